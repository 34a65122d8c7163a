"""Tests `suggest`, --auto and `repair` through a daemon. The tests of what they learn are in `tests/page/learn/`."""

import json
import tomllib

import pytest

from tests.page.learn.learning import TEAS
from tests.support.site import reply, titled

QUICK = ("--delay", "0", "--retries", "0")
CARD = "<li class=product><a href=/t/{0}>{1}</a> <b class=price>€{0}.50</b>"


def shelf(card=CARD):
    return "<ul>" + "".join(card.format(n, tea) for n, tea in enumerate(TEAS)) + "</ul>"


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_suggested_job_runs_and_holds_no_secret(shared_daemon, site, tmp_path):
    url = site.route("/teas", titled("Teas", shelf()))
    done = shared_daemon.ctl("suggest", url, *QUICK, "--header", "X-Key: hush", "--require", "price")
    job = tomllib.loads(done.stdout)
    assert (job["urls"], job["headers"], job["require"]) == ([url], {"X-Key": "{env:X_KEY}"}, ["price"])
    assert "hush" not in done.stdout + done.stderr and "Ceylon Uva" in done.stderr
    assert site.requests(target="/teas")[0].headers["x-key"] == "hush"
    (tmp_path / "teas.toml").write_text(done.stdout.replace("{env:X_KEY}", "hush"))
    found = json_lines(shared_daemon.ctl("run", tmp_path / "teas.toml", "--format", "jsonl"))
    assert [row["title"] for row in found] == TEAS


@pytest.mark.both_stores
def test_auto_learns_from_a_few_pages_and_runs_a_whole_list_from_stdin(shared_daemon, site):
    urls = [site.route(f"/{n}", titled("T", f"<p>Lot: <b>L{n}</b>")) for n in range(12)]
    done = shared_daemon.ctl("run", "-", *QUICK, "--example", "lot=L0", stdin="\n".join(urls))
    assert [result["fields"]["lot"] for result in json_lines(done)] == [f"L{n}" for n in range(12)]
    assert sum(len(site.requests(target=f"/{n}")) for n in range(12)) == 12 + 5


def test_a_table_from_auto_has_the_learned_columns_under_their_own_names(shared_daemon, site):
    url = site.route("/teas", titled("Teas", shelf()))
    header, first, *_ = shared_daemon.ctl("run", url, *QUICK, "--auto", "--format", "csv").stdout.splitlines()
    assert header == "title,price,link,url,error" and first.startswith(f"{TEAS[0]},0.5,")


def test_samples_obey_robots_txt_and_a_failure_queues_nothing(shared_daemon, site):
    site.route("/robots.txt", reply("User-agent: *\nDisallow: /", headers={"Content-Type": "text/plain"}), host=7)
    url, before = site.route("/teas", titled("Teas", shelf()), host=7), shared_daemon.client.list("all")
    assert "robots" in shared_daemon.ctl("add", url, *QUICK, "--auto", code=4).stderr
    assert not site.requests(target="/teas") and len(shared_daemon.client.list("all")) == len(before)


def test_a_job_is_repaired_by_its_file_or_its_name(shared_daemon, site, tmp_path):
    url, path = site.route("/teas", titled("Teas", shelf())), tmp_path / "shelf.toml"
    fields = '[fields]\ntea = "css:a"  # the name\nprice = "css:.price >> number"\n'
    path.write_text(f'urls = ["{url}"]\ndelay = 0\neach = ".product"\n{fields}')
    before = json_lines(shared_daemon.ctl("run", path, "--format", "jsonl"))
    site.route("/teas", titled("Teas", shelf(CARD.replace("product", "tile").replace("price", "cost"))))
    assert f"scraperctl repair {path}" in shared_daemon.ctl("run", path, code=4).stderr
    by_file, by_name = shared_daemon.ctl("repair", path).stdout, shared_daemon.ctl("repair", "shelf").stdout
    assert by_file == path.read_text().replace(".product", ".tile").replace(".price", ".cost")
    path.write_text(by_name)
    assert json_lines(shared_daemon.ctl("run", path, "--format", "jsonl")) == before


def test_each_level_of_a_job_is_repaired(shared_daemon, site, tmp_path):
    def publish(card, detail):
        for n in range(len(TEAS)):
            site.route(f"/t/{n}", titled("Tea", detail.format(f"Lot {n}7")))
        return site.route("/teas", titled("Teas", shelf(card)))

    url, path = publish(CARD, "<p class=lot>{}</p>"), tmp_path / "levels.toml"
    listing = 'each = ".product"\nfollow = "css:a"\nfields = { price = "css:.price >> number" }'
    path.write_text(f'urls = ["{url}"]\ndelay = 0\n[[level]]\n{listing}\n[[level]]\nfield = "lot=css:.lot"\n')
    before = sorted(shared_daemon.ctl("run", path, "--format", "csv").stdout.splitlines())
    publish("<li class=tile><a href=/like>Like</a><h3><a href=/t/{0}>{1}</a></h3><i>€{0}.50</i>", "<p id=batch>{}</p>")
    for text in [shared_daemon.ctl("repair", each).stdout for each in (path, "levels")]:
        path.write_text(text)
        assert sorted(shared_daemon.ctl("run", path, "--format", "csv").stdout.splitlines()) == before


@pytest.mark.parametrize("has_levels", [False, True])
def test_an_item_that_left_during_a_redesign_is_gone_after_the_repair(shared_daemon, site, tmp_path, has_levels):
    url, path = site.route("/teas", titled("Teas", shelf())), tmp_path / f"redesign{has_levels}.toml"
    site.route("*", titled("Tea", "<p class=lot>7</p>"))
    listing = 'each = ".product"\nfields = { tea = "css:a" }\n'
    levels = f'[[level]]\n{listing}follow = "css:a"\n[[level]]\nfield = "lot=css:.lot"\n'
    path.write_text(f'urls = ["{url}"]\ndelay = 0\nkey = "tea"\n{levels if has_levels else listing}')
    shared_daemon.ctl("run", path)
    cards = "".join(f"<li class=tile><a href=/t/{n}>{tea}</a></li>" for n, tea in enumerate(TEAS[:-1]))
    site.route("/teas", titled("Teas", f"<ul>{cards}</ul>"))
    path.write_text(shared_daemon.ctl("repair", path).stdout)
    shared_daemon.ctl("run", path)
    changes = shared_daemon.client.changes(path.stem)
    assert [(row["change"], row["was"]["tea"]) for row in changes] == [("gone", TEAS[-1])]


@pytest.mark.browser
def test_a_page_that_needs_its_scripts_is_rendered(shared_daemon, site):
    url = site.route("/app", titled("Teas", f"<script>document.body.innerHTML = {json.dumps(shelf())}</script>"))
    found = shared_daemon.client.suggest([url], {"delay": 0})
    assert found["options"]["render"] and found["rows"][0]["title"] == TEAS[0]
