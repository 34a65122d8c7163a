"""What follows from a run's verdict in a real daemon: its baseline, `accept`, hooks, and the history of a job."""

import contextlib
import csv
import io
import json
import sqlite3

import pytest

from scraperctl import BadInput, NoSuchTask, Refused
from tests.support.daemon import Daemon, eventually
from tests.support.shop import PRICE, Shop, page, shelf
from tests.support.site import dead_url, reply

pytestmark = pytest.mark.both_stores

ITEMS = {"each": "li", "fields": {"tea": "css:i"} | PRICE, "next": "rel", "key": "tea"}
TEAS = [(f"t{n}", n) for n in range(1, 13)]


@pytest.fixture(scope="module")
def shared_daemon(store):
    with contextlib.closing(Daemon(store())) as daemon:
        hooks = '[hooks]\nalarm = ["false"]\nnews = ["true"]'
        yield daemon.configure(f"max_active_tasks = 50\n{hooks}", engines=1).start()


class Job:
    """Runs one list again and again under the test's name."""

    def __init__(self, daemon, name, urls, **options):
        self.client, self.name, self.urls = daemon.client, name, urls
        self._daemon, self._options = daemon, {"name": name, "since": name, "no_robots": True} | options

    def run(self, **more):
        options = {key: value for key, value in (self._options | more).items() if value is not None}
        return self.client.wait(self._daemon.add(self.urls, **options))

    def changes(self, task):
        rows = list(self.client.changes(task["id"]))
        assert len(rows) == sum(self.client.show(task["id"])["changes"].values())
        return sorted((row["change"], (row["now"] or row["was"])["price"]) for row in rows)

    def hooks(self, task):
        return [event["text"] for event in self.client.log(task["id"]) if event["kind"] == "hook"]


def checks(task):
    return [problem["check"] for problem in task["problems"]]


@pytest.fixture
def listing(shared_daemon, site, request):
    """A shop with twelve teas on two pages, and a job that watches it."""
    shop = Shop(site, {"one": shelf(TEAS[:6], "two"), "two": shelf(TEAS[6:])})
    return shop, Job(shared_daemon, request.node.name[:150], [shop.url("one")], **ITEMS)


@pytest.fixture
def products(shared_daemon, site, request):
    """A shop with twelve product pages, and a job that watches them."""
    shop = Shop(site, {name: page(price) for name, price in TEAS})
    return shop, Job(shared_daemon, request.node.name[:150], [*map(shop.url, shop.pages)], fields=PRICE)


@pytest.mark.parametrize("is_deleted", [False, True], ids=["kept", "deleted"])
def test_a_change_on_a_bad_night_comes_with_the_next_good_run(listing, is_deleted):
    shop, job = listing
    good = job.run()
    shop.pages = {"one": shelf([("t1", 50), *TEAS[1:6]], "two"), "two": 503}
    assert job.run()["verdict"] == "bad" and job.client.show(f"{job.name}@good")["id"] == good["id"]
    if is_deleted:
        job.client.delete(good["id"])
        with pytest.raises(NoSuchTask, match="good run"):
            job.client.show(f"{job.name}@good")
    shop.pages, first_page = {"one": shelf(TEAS[:2])}, shop.pages["one"]
    shrunk = job.run()
    assert (checks(shrunk), shrunk["rows_before"], job.changes(shrunk)) == (["rows"], 12, [])
    shop.pages = {"one": first_page, "two": shelf(TEAS[6:])}
    mended = job.run()
    assert (mended["verdict"], mended["since"], job.changes(mended)) == ("good", good["id"], [("changed", 50)])
    with pytest.raises(Refused, match=f"later run {mended['id']} is good"):
        job.client.accept(shrunk["id"])


def test_an_accepted_run_has_its_gone_items_calls_its_hook_and_is_the_baseline(listing, shared_daemon):
    shop, job = listing
    job.run()
    shop.pages = {"one": shelf(TEAS[:2])}
    shrunk = job.run(on_failure="alarm", on_change="news")
    assert eventually(lambda: job.hooks(shrunk)) == ["hook alarm failed with exit code 1"]
    warnings = [line for line in shared_daemon.log().splitlines() if "warning" in line.lower() and job.name in line]
    assert "the run is bad (rows)" in warnings[0]
    again = job.run()
    assert again["verdict"] == "bad"
    accepted = job.client.accept(shrunk["id"])
    with pytest.raises(Refused, match="has the same changes"):
        job.client.accept(again["id"])
    assert (accepted["verdict"], accepted["problems"], accepted["accepted"]) == ("good", [], shrunk["problems"])
    assert job.changes(shrunk) == [("gone", price) for _, price in TEAS[2:]]
    eventually(lambda: "hook news succeeded" in job.hooks(shrunk))
    after = job.run()
    assert (after["verdict"], job.changes(after)) == ("good", [])


def test_urls_count_as_lost_only_if_the_last_good_run_read_them(products):
    shop, job = products
    job.run()
    shop.pages["t1"] = 503
    assert job.run()["verdict"] == "good"
    shop.pages["t2"] = 503
    assert job.run()["verdict"] == "good"
    shop.pages |= {"t3": 403, "t4": 500}
    lost = job.run()
    assert checks(lost) == ["lost"] and lost["problems"][0]["message"].startswith("2 of the 10 URLs")
    shop.pages |= {name: page(price) for name, price in TEAS[:4]}
    job.client.retry(lost["id"])
    assert (job.client.wait(lost["id"])["verdict"], job.client.show(lost["id"])["rows"]) == ("good", 12)


def test_a_bad_run_keeps_the_bodies_that_the_next_runs_304s_need(products):
    shop, job = products
    job.run(keep_pages=True)
    good_pages, shop.pages = shop.pages, dict.fromkeys(shop.pages, page(0))
    assert checks(job.run(keep_pages=True)) == ["distinct"]
    job.client.delete(f"{job.name}@good")
    shop.pages = good_pages
    assert job.run(keep_pages=True)["failed"] == 0 and shop.statuses[-12:] == [304] * 12
    assert len(list(job.client.pages(job.name))) == 12


def test_a_shorter_list_does_not_make_a_run_bad(products):
    _, job = products
    job.run()
    job.urls = job.urls[:2]
    assert job.run()["verdict"] == "good"


@pytest.mark.parametrize(("listed", "expected"), [("small", []), ("large", ["rows"])])
def test_a_shorter_list_excuses_only_the_pages_that_the_removed_urls_led_to(
    shared_daemon, site, request, listed, expected
):
    shop = Shop(site, {name: page(price) for name, price in TEAS})
    shop.pages |= {"small": page(20), "large": page(21, "shelf"), "shelf": page(22, *dict(TEAS))}
    job = Job(shared_daemon, request.node.name, [shop.url("small"), shop.url("large")], fields=PRICE, links="a")
    job.run()
    shop.pages["large"], job.urls = page(21), [shop.url(listed)]
    assert checks(job.run()) == expected


def test_runs_are_compared_without_since_if_they_ask_for_it(listing):
    shop, job = listing
    job.run(since=None)
    shop.pages = {"one": shelf(TEAS[:2])}
    assert checks(job.run(since=None, compare_runs=True, keep_runs=1)) == ["rows"]
    eventually(lambda: len(list(job.client.history(job.name))) == 1)
    assert checks(job.run(since=None, compare_runs=True)) == ["rows"]
    assert job.run(since=None)["verdict"] == "good"


def test_unique_looks_across_pages_and_retry_judges_by_new_rules(listing):
    shop, job = listing
    shop.pages["two"] = shelf([("t7", 1), ("t8", 8), ("t9", 8)])
    task = job.run(expect=["unique tea", "unique price"])
    [problem] = task["problems"]
    assert "'unique price'" in problem["message"] and "2 of the values" in problem["message"]
    job.client.retry(task["id"], {"expect": ["unique tea", "price between 1 and 8"]})
    assert job.client.wait(task["id"])["verdict"] == "good"


def test_wait_may_have_a_limit_of_its_own_which_is_not_stored(products):
    shop, job = products
    shop.pages["t1"] = 500
    task = job.run(max_failed=0)
    verdicts = [job.client.wait(task["id"], max_failed=limit)["verdict"] for limit in ("10%", None)]
    assert verdicts == ["good", "bad"]


def test_require_fails_a_page_on_which_half_of_the_items_lack_the_field(shared_daemon, site):
    shop = Shop(site, {"most": shelf([*TEAS[:2], ("t", "")]), "half": shelf([*TEAS[:1], ("t", "")])})
    results = shared_daemon.fetch([*map(shop.url, shop.pages)], **ITEMS, require="price")
    assert [result["detail"] for result in results] == [None, "The required field price is empty in 1 of 2 items."]


def test_a_task_whose_source_is_deleted_stops_by_itself(shared_daemon, site):
    client, source = shared_daemon.client, shared_daemon.add(site.pages(1), stopped=True)
    chained = shared_daemon.add([], name="orphan", on_failure="alarm", **{"from": f"{source}:url"})
    client.delete(source)
    eventually(lambda: [event for event in client.log(chained) if event["kind"] == "hook"])
    assert 'scraperd_job_good{name="orphan"} 0' in client.metrics()
    client.resume(chained)
    assert checks(client.wait(chained)) == ["source"]


def test_jobs_and_the_metrics_show_the_newest_run_of_each_name(listing, shared_daemon):
    shop, job = listing
    good, unnamed = job.run(), shared_daemon.add(job.urls)
    shop.pages = {"one": shelf(TEAS[:2])}
    bad = job.run()
    done = shared_daemon.ctl("jobs", "--json", code=4)
    views = {view["id"]: view for view in json.loads(done.stdout)}
    assert not views.keys() & {good["id"], unnamed}
    assert views[bad["id"]] == {key: bad[key] for key in views[bad["id"]] if key in bad} | {
        "last_good_at": good["completed_at"]
    }
    shared_daemon.add(job.urls, name=job.name, stopped=True)  # the metrics keep to the last run that has ended
    metrics = job.client.metrics()
    assert f'job_rows{{name="{job.name}"}} 2.0' in metrics and f'job_good{{name="{job.name}"}} 0.0' in metrics


def test_history_has_every_run_and_an_items_values_in_the_good_ones(listing, shared_daemon, tmp_path):
    shop, job = listing
    for price, more in [(1, {"since": None}), (2, {}), (3, {"expect": "rows > 99"}), (None, {}), (5.5, {})]:
        shop.pages["two"] = shelf([*TEAS[6:], *([("mate", price)] if price else [])])
        job.run(**more)
    assert [row["price"] for row in job.client.history(job.name, key="mate")] == [1, 2, 5.5]
    runs = csv.DictReader(io.StringIO(shared_daemon.ctl("history", job.name, "--format", "csv").stdout))
    assert [(run["verdict"], run["checks"], run["gone"]) for run in runs][2:4] == [
        ("bad", "expect", "0"),
        ("good", "", "1"),
    ]
    shared_daemon.ctl("history", job.name, "--key", "mate", "-o", tmp_path / "mate.sqlite")
    with contextlib.closing(sqlite3.connect(tmp_path / "mate.sqlite")) as db:
        assert [row[2:] for row in db.execute("SELECT * FROM results")][-1] == ("mate", 5.5, shop.url("two"))
    job.run(key=None)
    with pytest.raises(BadInput, match="no key"):
        list(job.client.history(job.name, key="mate"))


def test_history_finds_a_page_by_its_url_or_by_its_value_in_the_list(products):
    shop, job = products
    job.urls = list(shop.pages)
    for price, since in [(1, None), (2, None), (3, job.name), (4, job.name)]:
        shop.pages["t5"], job.urls = page(price), job.urls[::-1]
        job.run(since=since, url_template=shop.url("{}"))
    for key in ("t5", shop.url("t5#reviews")):
        assert [row["price"] for row in job.client.history(job.name, key=key)] == [1, 2, 3, 4]
    assert list(job.client.history(job.name, key="t99")) == []


def test_show_names_a_host_that_refuses_connections_and_gives_no_time_left(shared_daemon):
    task = shared_daemon.add([f"{dead_url(9)}{n}" for n in range(20)], delay=3, retries=2)
    view = eventually(lambda: (view := shared_daemon.client.show(task))["limited_by"] == "failures" and view)
    shared_daemon.client.delete(task, force=True)
    assert "refused" in view["failing"]["detail"] and (view["seconds_left"], view["slowed_by"]) == (None, None)


def test_unique_finds_each_duplicate_once_among_many_rows(shared_daemon, site):
    pages = [[*range(n * 4000, (n + 1) * 4000), "again"] for n in range(3)]
    urls = [site.route(f"/{n}", reply(json.dumps([{"id": it} for it in ids]))) for n, ids in enumerate(pages)]
    task = shared_daemon.client.wait(shared_daemon.add(urls, each="json:@", expect=["unique id"], no_robots=True))
    [problem] = task["problems"]
    assert task["rows"] == 12_003 and "2 of the values" in problem["message"] and "again" in problem["message"]
