"""A page that is not the one wanted fails, or the user gets a warning about it."""

import csv
import io

from tests.support.daemon import titles
from tests.support.site import moved, reply, sequence, titled


def test_require_and_fail_if_fail_a_page_until_the_user_retries_it(shared_daemon, site):
    good = titled("Tea", "<b>4.50</b>")
    pages = [good, sequence(titled("Empty"), good), sequence(titled("In", "<b>x</b><input type=password>"), good)]
    options = {"fields": {"price": "css:b"}, "require": "price", "fail_if": "css:[type=password]", "retries": 2}
    task = shared_daemon.add([site.route(f"/{n}", page) for n, page in enumerate(pages)], **options)
    assert titles(shared_daemon.finish(task)) == ["Tea", "!missing", "!unwanted"]
    shared_daemon.client.retry(task)
    assert titles(shared_daemon.finish(task)) == ["Tea"] * 3


def test_empty_fields_are_reported_and_optional_allows_them(shared_daemon, site):
    urls = [site.route("/", titled("T", "<h2>x</h2>")), site.url("/page/a")]
    flags = ["--delay", 0, "--field", "motto=css:h2"]
    assert "motto on 1 of 2 pages" in shared_daemon.ctl("run", *urls, *flags).stderr
    shared_daemon.ctl("run", urls[1], *flags, code=4)
    shared_daemon.ctl("run", urls[1], *flags, "--optional", "motto")
    assert "Did you mean motto" in shared_daemon.ctl("add", urls[1], *flags, "--optional", "moto", code=2).stderr
    assert titles(shared_daemon.fetch([site.route("/bare", reply("<p>"))], optional="title")) == [None]


def test_many_urls_that_end_on_one_page_are_warned_of(shared_daemon, site):
    lost = [site.route(f"/m/{n}", moved(f"/page/in?back=%2Fm%2F{n}")) for n in range(5)]
    moved_on = [site.route(f"/p/{n}", moved(f"/page/p?id={n}")) for n in range(6)]
    warning = shared_daemon.ctl("run", *lost, *moved_on, "--delay", 0).stderr
    assert f"5 or more of 11 URLs were redirected to one page, {site.url('/page/in')}." in warning


def test_a_challenge_is_named_whatever_its_status(shared_daemon, site):
    pages = [reply("<script>window._cf_chl_opt={}</script>", 403), titled("Wait", '<script id="anubis_challenge">')]
    results = shared_daemon.fetch([site.route(f"/{n}", page) for n, page in enumerate(pages)])
    assert titles(results) == ["!http", "!unwanted"]
    assert "by Cloudflare" in results[0]["detail"] and "by Anubis" in results[1]["detail"]


def test_try_shows_what_an_error_page_says_and_hides_a_secret_in_it(shared_daemon, site, tmp_path):
    (tmp_path / "key").write_text("k3y-0123456789")
    url = site.route("/", reply("<title>Members only</title><p>The key k3y-0123456789 has expired.", 403))
    shown = shared_daemon.ctl("try", url, "--delay", 0, "--header", f"X-Key: {{file:{tmp_path}/key}}").stdout
    assert "Title Members only Text The key *** has expired. Result http" in " ".join(shown.split())


def test_a_run_that_is_bad_for_its_failures_says_why_the_first_one_failed(shared_daemon, site):
    url = site.route("/", reply("", 403))
    said = shared_daemon.ctl("run", url, "--delay", 0, "--data-only", code=4).stderr
    assert f"The first failure was {url}: The server answered 403" in said


def test_a_link_to_where_a_redirect_led_is_not_fetched_again_though_a_listed_url_is(shared_daemon, site):
    site.route("/teas", moved("/teas/"))
    site.route("/teas/", titled("Teas", '<a href="/teas/">x</a>'))
    assert titles(shared_daemon.fetch([site.url("/teas")], depth=3)) == ["Teas"]
    assert titles(shared_daemon.fetch([site.url("/teas"), site.url("/teas/")], depth=3)) == ["Teas"] * 2


def test_the_keys_of_json_items_become_columns_and_a_run_with_no_item_exits_4(shared_daemon, site):
    pages = ['[{"id": 1, "title": "Assam"}]', '[{"id": 2, "new": true}]']
    urls = [
        site.route(f"/{n}", reply(page, headers={"Content-Type": "application/json"})) for n, page in enumerate(pages)
    ]
    table = shared_daemon.ctl("run", *urls, "--delay", 0, "--each", "json:@", "--format", "csv").stdout
    rows = [(row["id"], row["fields.title"], row["new"]) for row in csv.DictReader(io.StringIO(table))]
    assert rows == [("1", "Assam", ""), ("2", "", "true")]
    assert "no page had an item" in shared_daemon.ctl("run", urls[0], "--delay", 0, "--table", "#t", code=4).stderr


def test_cookies_that_are_for_no_listed_host_are_warned_of(shared_daemon, site, tmp_path):
    (tmp_path / "c.txt").write_text("127.0.2.2\tFALSE\t/\tFALSE\t0\ta\t1\n")
    for host in (1, 2):
        added = shared_daemon.ctl("add", site.url("/", host), "--stopped", "--cookies", tmp_path / "c.txt")
        assert ("no cookie in c.txt" in added.stderr) == (host == 1)


def test_a_name_with_no_scheme_falls_back_to_http_only_without_credentials(shared_daemon, site):
    bare = site.url("/page/a").removeprefix("http://")
    [refused] = shared_daemon.fetch([bare], headers={"X-Api-Key": "hunter2"}, timeout=2, no_robots=True)
    assert "listed with http://" in refused["detail"] and not site.requests(target="/page/a")
    [plain] = shared_daemon.fetch([bare], headers={"Accept-Language": "de"}, timeout=2, no_robots=True)
    assert plain["title"] == "a"


def test_a_files_secure_cookie_is_not_sent_by_plain_http_even_to_this_machine(shared_daemon, site):
    text = "127.0.2.1\tFALSE\t/\tFALSE\t0\ta\t1\n127.0.2.1\tFALSE\t/\tTRUE\t0\tb\t2\n"
    shared_daemon.fetch([site.url("/page/a")], cookies={"name": "cookies.txt", "text": text})
    assert site.requests(target="/page/a")[0].headers["cookie"] == "a=1"
