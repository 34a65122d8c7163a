"""Changes, links and downloads, from a real daemon to the user's files."""

import csv
import json
import re
import shlex
from pathlib import Path

import psycopg
import pytest
from warcio.archiveiterator import ArchiveIterator

from tests.support.site import reply, sequence, titled

UNITS = Path(__file__).parents[2] / "systemd"
FAST = ("--delay", 0, "--retries", 0)


def table(path, *names):
    with path.open(newline="") as file:
        return [tuple(row[name] for name in names) for row in csv.DictReader(file)]


@pytest.mark.parametrize("unit", ["scraperd-job@.service", "user/scraperd-job@.service"])
def test_a_job_writes_its_changes_beside_its_results_once_it_has_since(shared_daemon, site, tmp_path, unit):
    url, options, output = site.route("/tea", titled("Tea")), tmp_path / "job.toml", tmp_path / "shop.csv"
    command = re.search(r"ExecStart=.* (run .*)", (UNITS / unit).read_text())[1].replace("%i", tmp_path.name)
    command = shlex.split(command.replace("$", "").format(LIST=url, OPTIONS=options, OUTPUT=output))
    options.write_text("delay = 0")
    shared_daemon.ctl(*command)
    assert set(tmp_path.iterdir()) == {options, output}
    options.write_text(f'delay = 0\nsince = "job-{tmp_path.name}"')
    site.route("/tea", titled("Chai"))
    shared_daemon.ctl(*command)
    assert table(output, "title", "change") == [("Chai", "changed")]
    assert table(tmp_path / "shop.changes.csv", "title", "was.title") == [("Chai", "Tea")]


def test_a_bad_run_leaves_the_last_changes_alone(shared_daemon, site, tmp_path):
    path = tmp_path / "changes.csv"
    command = ["run", site.route("/tea", titled("Tea")), *FAST, "--name", "bad", "--changes", "-o", path]
    assert "--since" in shared_daemon.ctl(*command, code=2).stderr
    shared_daemon.ctl(*command, "--since", "bad")
    site.route("/tea", reply(status=500))
    shared_daemon.ctl(*command, "--since", "bad", code=4)
    assert table(path, "change", "title") == [("new", "Tea")] and table(tmp_path / "changes.csv.partial") == []


def test_counts_are_shown_and_duplicate_keys_are_warned_of(shared_daemon, site):
    rows = "<tr><th>tea<th>price<tr><td>assam<td>1<tr><td>assam<td>2<tr><td>chai<td>3"
    url = site.route("/", titled("Shop", f"<table>{rows}</table>"))
    run = shared_daemon.ctl(
        "run", url, *FAST, "--name", "twice", "--since", "twice", "--table", "table", "--key", "tea"
    )
    changes = shared_daemon.ctl("changes", "twice", "--template", "{change} {tea} {price}")
    assert "new chai 3" in changes.stdout
    assert all(re.search("duplicate keys: 1, .*assam", done.stderr) for done in (run, changes))
    assert re.search(r"Changes:? +\d new, 0 changed, 0 gone", shared_daemon.ctl("show", "twice").stdout)


def test_a_field_beside_a_table_adds_a_column_or_replaces_one(shared_daemon, site, tmp_path):
    url = site.route("/", titled("Shop", "<table><tr><th>tea<th>price<tr><td><a href=/a>assam</a><td>€1,50</table>"))
    fields = ("--field", "link=css:a::attr(href)", "--field", "price=json:price >> number")
    path = tmp_path / "teas.csv"
    name = ("--name", "beside", "--since", "beside")
    shared_daemon.ctl("run", url, *FAST, *name, "--table", "table", *fields, "-o", path, "--changes-beside")
    assert path.read_text().splitlines()[0].endswith(",change,tea,price,link")
    for written in (path, tmp_path / "teas.changes.csv"):
        assert table(written, "tea", "price", "link") == [("assam", "1.5", "/a")]


def test_paging_that_a_failure_cut_short_is_reported(shared_daemon, site):
    url = site.route("/", titled("Shop", "<a rel=next href=/broken>more</a>"))
    site.route("/broken", reply(status=403))
    assert "later pages were not read" in shared_daemon.ctl("run", url, *FAST, "--next", "rel", code=4).stderr


def test_a_broken_link_is_reported_on_each_page_that_holds_it(shared_daemon, site):
    lost = site.route("/lost", reply(status=404))
    other = site.route("/b", titled("B", '<a href="/lost#top">Old</a><a href="mailto:a@a.example">Mail</a>'))
    start = site.route("/", titled("A", '<a href="/b">B</a><a href="/lost">Lost</a>'))
    report = shared_daemon.ctl("run", start, *FAST, "--depth", 3, "--link-report", "--failed").stdout
    rows = [(row["page"], row["text"], row["url"], row["status"]) for row in map(json.loads, report.splitlines())]
    assert rows == [(start, "Lost", lost, 404), (other, "Old", f"{lost}#top", 404)]


def test_a_page_that_was_not_modified_is_saved_at_the_same_path(shared_daemon, site, tmp_path):
    url = site.route(
        "/same",
        sequence(
            reply("<title>Tea</title>", headers={"ETag": '"1"'}), reply(status=304, headers={"Content-Type": None})
        ),
    )
    command = ["run", url, *FAST, "--name", "same", "--since", "same", "--save-to"]
    first, second = (json.loads(shared_daemon.ctl(*command, tmp_path / folder).stdout) for folder in "ab")
    assert (second["status"], second["file"]) == (304, first["file"])
    assert (tmp_path / "b" / second["file"]).read_text() == "<title>Tea</title>"


def test_downloads_are_saved_and_archived_at_once(shared_daemon, site, tmp_path):
    image = site.route("/tea.png", reply(b"\x89PNG", headers={"Content-Type": "image/png"}))
    start = site.route("/", titled("A", '<img src="/tea.png">'))
    shared_daemon.ctl("run", start, *FAST, "--download", "img", "--save-to", tmp_path, "-o", tmp_path / "x.warc")
    assert [file.read_bytes() for file in tmp_path.glob("*/tea.png")] == [b"\x89PNG"]
    with (tmp_path / "x.warc").open("rb") as file:
        assert image in [record.rec_headers["WARC-Target-URI"] for record in ArchiveIterator(file)]


@pytest.mark.parametrize("name", ["out.csv", "out.db"])
def test_a_good_run_removes_the_partial_file_of_a_bad_one(shared_daemon, site, tmp_path, name):
    command = ["run", site.route("/tea", sequence(reply(status=404), titled("Tea"))), *FAST, "-o", tmp_path / name]
    assert f"{name}.partial" in shared_daemon.ctl(*command, code=4).stderr
    assert [file.name for file in tmp_path.iterdir()] == [f"{name}.partial"]
    shared_daemon.ctl(*command)
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_a_key_that_no_item_has_or_that_has_nothing_to_compare_is_an_error(shared_daemon, site):
    url = site.route("/", titled("Shop", "<table><tr><th>tea<th>price<tr><td>assam<td>1</table>"))
    options = (url, *FAST, "--table", "table", "--key", "tae")
    assert "needs --since" in shared_daemon.ctl("add", *options, code=2).stderr
    misspelt = shared_daemon.ctl("run", *options, "--name", "typo", "--since", "typo", code=4)
    assert "no item has tae" in misspelt.stderr and "Did you mean tea" in misspelt.stderr


def test_a_sitemap_has_a_row_in_a_table_only_if_it_failed_and_always_has_a_json_result(shared_daemon, site):
    def xml(root, entry, *urls):
        entries = "".join(f"<{entry}><loc>{url}</loc></{entry}>" for url in urls)
        return reply(f"<{root}>{entries}</{root}>", headers={"Content-Type": "application/xml"})

    page, lost = site.route("/tea", titled("Tea")), site.route("/lost.xml", reply(status=404))
    pages = site.route("/pages.xml", xml("urlset", "url", page))
    index = site.route("/index.xml", xml("sitemapindex", "sitemap", pages, lost))
    rows = shared_daemon.ctl("run", index, *FAST, "--sitemap", "--name", "mapped", "--template", "{url}").stdout
    assert sorted(rows.split()) == [lost, page]
    results = map(json.loads, shared_daemon.ctl("results", "mapped").stdout.splitlines())
    assert {it["url"] for it in results if it.get("is_sitemap")} == {index, pages, lost}


def test_a_field_is_saved_without_keeping_the_pages(shared_daemon, site, tmp_path):
    url = site.route("/brew", titled("Brew", "<h1>Brew</h1>"))
    flags = ("--field", "body=css:h1 >> markdown", "--save-field", "body", "--save-to", tmp_path, "--data-only")
    row = json.loads(shared_daemon.ctl("run", url, *FAST, *flags, "--name", "brew").stdout)
    assert row["file"].endswith("/brew.md") and (tmp_path / row["file"]).read_text() == "# Brew\n"
    assert not shared_daemon.client.show("brew")["options"]["keep_pages"]


@pytest.mark.postgres
def test_a_nightly_load_survives_a_bad_night_and_never_shows_its_password(shared_daemon, site, postgres):
    url = site.route("/tea", sequence(titled("Tea"), reply(status=500), titled("Chai")))
    database = postgres.new_database().replace("@", ":hunter2@")
    command = [
        "run",
        url,
        *FAST,
        "--name",
        "load",
        "--since",
        "load",
        "--data-only",
        "-o",
        database,
        "--changes-beside",
    ]
    tables = "SELECT array_agg(tablename::text ORDER BY tablename) FROM pg_tables WHERE schemaname = 'public'"
    with psycopg.connect(database, autocommit=True) as connection:
        shared_daemon.ctl(*command)
        said = shared_daemon.ctl(*command, code=4).stderr
        assert "the table results.partial of postgresql://" in said and "hunter2" not in said
        assert connection.execute("SELECT title FROM results").fetchall() == [("Tea",)]
        shared_daemon.ctl(*command)
        assert connection.execute('SELECT title, "was.title" FROM results_changes').fetchall() == [("Chai", "Tea")]
        assert connection.execute(tables).fetchone() == (["results", "results_changes", "scraperctl_deliveries"],)
