"""Change detection: what a task with --since reports as new, changed or gone."""

import os
import random
import signal
import time

import pytest

from scraperctl import BadInput, Refused
from tests.support.daemon import eventually
from tests.support.shop import PRICE, Shop, page, shelf
from tests.support.site import silence

pytestmark = pytest.mark.both_stores

ITEMS = {"each": "li", "fields": {"tea": "css:i"} | PRICE, "next": "rel", "key": "tea"}


class RepeatedTask:
    """A task that is added again and again under one name, and compares each run with the one before."""

    def __init__(self, daemon, name, urls, **options):
        self.daemon, self.urls, self.options = daemon, urls, {"name": name, "since": name, "fields": PRICE} | options

    def start(self, **more):
        self.id = self.daemon.add(self.urls, no_robots=True, **self.options | more)
        return self.id

    def run_once(self, **more):
        self.start(**more)
        return self.changes()

    def changes(self):
        """Waits for the current run, and returns the `summary` of each of its changes."""
        self.results = self.daemon.finish(self.id)
        rows = list(self.daemon.client.changes(self.id))
        counts = {kind: sum(row["change"] == kind for row in rows) for kind in ("new", "changed", "gone")}
        assert self.daemon.client.show(self.id)["changes"] == counts
        return sorted(map(summary, rows), key=str)


def summary(row):
    """Returns a change as its kind, the name of its page or item, and the price before and after."""
    name = (row["now"] or row["was"]).get("tea") or row["url"].rsplit("/", 1)[1]
    return row["change"], name, *(row[when] and row[when]["price"] for when in ("was", "now"))


@pytest.fixture
def repeated(shared_daemon, request):
    return lambda urls, **options: RepeatedTask(shared_daemon, request.node.name[:150], urls, **options)


@pytest.mark.parametrize("by", ["etag", "date", "ignoring"])
def test_each_change_is_reported_once_however_the_server_treats_conditional_requests(repeated, site, by):
    shop = Shop(site, {name: page(n) for n, name in enumerate("abcd", 1)}, by=by)
    task = repeated([(shop.url(name), {"note": "x"}) for name in "abcd"])
    assert [kind for kind, *_ in task.run_once()] == ["new"] * 4
    shop.pages |= {"b": page(2.5), "c": 404, "e": page(5)}
    task.urls = [(shop.url(name), {"note": "another"}) for name in "abce"]
    assert task.run_once() == [
        ("changed", "b", 2, 2.5),
        ("gone", "c", 3, None),
        ("gone", "d", 4, None),
        ("new", "e", None, 5),
    ]
    assert [result["change"] for result in task.results] == ["same", "changed", "gone", "new"]
    assert (task.results[0]["status"], task.results[0]["fields"]) == (200 if by == "ignoring" else 304, {"price": 1})
    assert task.run_once() == []


def test_list_shows_the_counts_of_new_changed_and_gone(repeated, site, shared_daemon):
    shop = Shop(site, {name: page(1) for name in "abcde"})
    task = repeated([shop.url(name) for name in "abcde"])
    task.run_once()
    shop.pages |= {"a": page(2), "b": page(2), "c": 404}
    task.run_once()
    table = shared_daemon.ctl("list", "--all").stdout
    assert {"NEW/CHANGED/GONE", "5/0/0", "0/2/1"} <= set(table.split())


def test_a_304_reuses_the_links_next_pages_and_kept_bodies_of_the_previous_run(repeated, site, shared_daemon):
    shop = Shop(
        site, {"a": page(1, "b") + '<link rel=next href="/c"><img src="/f">', "b": page(2), "c": page(3), "f": "x"}
    )
    task = repeated([shop.url("a")], depth=1, next="rel", download="img", keep_pages=True, keep_links=True)
    for _ in range(3):
        shop.statuses.clear()
        changes = task.run_once()
        if since := shared_daemon.client.show(task.id)["since"]:
            shared_daemon.client.delete(since)
    assert (changes, shop.statuses) == ([], [304] * 4)
    kept = {page["url"]: (page["status"], page["body"].decode()) for page in shared_daemon.client.pages(task.id)}
    assert kept == {shop.url(name): (200, body) for name, body in shop.pages.items()}
    [first, *_] = next(shared_daemon.client.result_batches(task.id, links=True))
    assert first["links"] == [[shop.url("b"), "b"], [shop.url("f"), ""]]


def test_adding_a_field_fetches_pages_in_full_and_is_not_a_change(repeated, site):
    shop = Shop(site, {"a": page(1)})
    task = repeated([shop.url("a")])
    task.run_once()
    assert task.run_once(fields=PRICE | {"name": "css:title"}) == [] and shop.statuses == [200, 200]


@pytest.mark.parametrize(
    ("fault", "options"),
    [
        ({"b": 503}, {}),
        ({"b": "<title>Robot?</title>"}, {}),
        ({"a": 404}, {}),
        ({}, {"max_pages": 2}),
        ({}, {"depth": 1}),
    ],
    ids=["failed", "missing", "no start", "max_pages", "narrower"],
)
def test_a_page_that_a_run_may_have_missed_is_not_gone_and_keeps_its_previous_values(repeated, site, fault, options):
    whole = {"a": page(1, "b"), "b": page(2, "c"), "c": page(3)}
    shop = Shop(site, whole)
    task = repeated([shop.url("a")], depth=5, require="price")
    task.run_once()
    shop.pages = whole | fault
    assert [change for change in task.run_once(**options) if change[1] != "a"] == []
    shop.pages = whole | {"c": page(9)}
    assert [change for change in task.run_once() if change[1] != "a"] == [("changed", "c", 3, 9)]


def test_a_page_that_is_first_found_by_a_longer_way_does_not_make_its_links_gone(repeated, site):
    shop = Shop(site, {"a": page(1, "b", "c"), "b": page(2, "c"), "c": page(3, "d"), "d": page(4)})
    task = repeated([shop.url("a")], depth=2)
    task.run_once()
    shop.pages["a"] = page(1, "b")
    assert task.run_once() == []


def test_a_page_is_gone_despite_a_failure_on_another_site_or_a_link_that_was_always_broken(repeated, site):
    one = Shop(site, {"a": page(1, "b", "x"), "b": page(2), "x": 500})
    two = Shop(site, {"c": page(3, "d"), "d": page(4)}, host=2)
    task = repeated([one.url("a"), two.url("c")], depth=5, max_failed="100%")
    task.run_once()
    one.pages["a"], two.pages["c"] = page(1, "x"), 503
    assert task.run_once() == [("gone", "b", 2, None)]


def test_a_failed_sitemap_or_source_of_a_chain_makes_nothing_gone(repeated, site, shared_daemon):
    shop = Shop(site, {"a": page(1), "list": page(0, "a")})
    shop.pages["map"] = f"<urlset><url><loc>{shop.url('a')}</loc></url></urlset>"
    mapped, chained = repeated([shop.url("map")], sitemap=True), RepeatedTask(shared_daemon, "chained", [])
    for expected in ([("new", "a", None, 1)], []):
        source = shared_daemon.add([shop.url("list")], fields={"link": "css:a::url(href)"})
        assert mapped.run_once() == chained.run_once(**{"from": f"{source}:link"}) == expected
        shop.pages |= {"map": 404, "list": 500}


def test_a_retry_and_an_append_bring_the_changes_up_to_date(repeated, site, shared_daemon):
    shop, client = Shop(site, {"a": page(1, "b"), "b": page(2), "c": page(3)}), shared_daemon.client
    task = repeated([shop.url("a"), shop.url("c")], depth=1)
    task.run_once()
    shop.pages["a"], task.urls = 500, [shop.url("a")]
    task.start(stopped=True)
    client.append(task.id, [shop.url("c")])
    with pytest.raises(Refused, match="being compared"):
        client.delete(client.show(task.id)["since"])
    with pytest.raises(BadInput, match="only a copy"):
        client.edit(task.id, {"since": "other"})
    client.delete(client.show(task.id)["since"], force=True)
    client.resume(task.id)
    assert task.changes() == []
    shop.pages["a"] = page(7)
    client.retry(task.id)
    assert task.changes() == [("changed", "a", 1, 7), ("gone", "b", 2, None)]


def test_a_stopped_run_gives_what_it_has_seen_and_nothing_gone(repeated, site, shared_daemon):
    shop = Shop(site, {"a": page(1), "b": page(2)})
    task = repeated([shop.url("a"), shop.url("b")])
    task.run_once()
    shop.pages["a"], task.urls = page(5), [shop.url("a"), site.route("/hang", silence)]
    task.start(timeout=60)
    eventually(lambda: shared_daemon.client.show(task.id)["changes"]["changed"])
    shared_daemon.client.stop(task.id)
    assert list(map(summary, shared_daemon.client.changes(task.id))) == [("changed", "a", 1, 5)]


def test_a_task_that_had_no_since_can_be_compared_with_and_duplicate_keys_are_reported(repeated, site, shared_daemon):
    shop = Shop(site, {"one": shelf([("assam", 1), ("chai", 2), ("mate", 3), ("mate", 4)])})
    first = shared_daemon.add([shop.url("one")], each="li", fields=ITEMS["fields"])
    shared_daemon.finish(first)
    shop.pages = {"one": shelf([("chai", 8), ("mate", 3)], "two"), "two": shelf([("chai", 9), ("assam", 1.5)])}
    task = repeated([shop.url("one")], **ITEMS)
    assert task.run_once(since=first) == [("changed", "assam", 1, 1.5)]
    assert shared_daemon.client.show(task.id)["duplicate_keys"] == {"count": 1, "some": ["chai"]}
    shop.pages["two"] = shelf([("assam", 1.5)])
    assert task.run_once() == [("changed", "chai", 2, 8)]
    assert 'scraperd_changes_total{kind="changed"}' in shared_daemon.client.metrics()


def as_pages(prices, rng):
    """A tree in which any page may hang under any that was made before it."""
    names, links = ["top", *prices], {}
    for at, name in enumerate(names[1:], 1):
        links.setdefault(names[rng.randrange(at)] if rng.random() < 0.3 else names[at // 3], []).append(name)
    return {name: page(prices.get(name, 0), *links.get(name, ())) for name in names}, prices | {"top": 0}


def as_items(prices, rng):
    teas = rng.sample(list(prices.items()), len(prices)) if rng.random() < 0.5 else list(prices.items())
    parts = [teas[start : start + 4] for start in range(0, len(teas), 4)]
    names = ["top", *(f"p{n}" for n in range(1, len(parts))), None]
    return {names[n]: shelf(part, names[n + 1]) for n, part in enumerate(parts)}, prices


@pytest.mark.parametrize(("lay_out", "options"), [(as_pages, {"depth": 50}), (as_items, ITEMS)], ids=["pages", "items"])
def test_over_many_runs_with_failures_and_kills_exactly_the_true_changes_are_reported_once(
    daemon, site, lay_out, options
):
    rng, shop, reported = random.Random(1), Shop(site, {}), {}
    prices, task = (
        {f"t{n}": n for n in range(1, 15)},
        RepeatedTask(daemon, "nightly", [shop.url("top")], require="price", **options),
    )
    for night in range(14):
        prices = {tea: price + (rng.random() < 0.2) for tea, price in prices.items() if rng.random() > 0.08}
        prices |= {f"t{rng.randrange(25)}": 50 + night for _ in range(2)}
        shop.pages, truth = lay_out(prices, rng)
        failing = rng.sample(sorted(shop.pages), rng.choice([0, 0, 1, 2]) if night < 13 else 0)
        shop.pages |= {name: rng.choice([500, 403, "<title>Are you a robot?</title>"]) for name in failing}
        task.start()
        if night % 4 == 1:
            time.sleep(rng.random() / 10)
            if daemon.store:  # a node that is killed would have to wait for its own lease
                os.kill(rng.choice(daemon.client.status()["engines"])["pid"], signal.SIGKILL)
            else:
                daemon.kill()
                daemon.start()
        changes = task.changes()
        if daemon.client.show(task.id)["verdict"] == "bad":  # its changes come again with the next good run
            assert night < 13
            continue
        for kind, name, was, now in changes:
            assert (was, now) == (reported.pop(name, None), truth.get(name)) and was != now, (night, kind, name)
            reported |= {} if now is None else {name: now}
        assert failing or reported == truth, night


@pytest.mark.parametrize("options", [{}, {"each": "li"}, {"each": "li", "key": "tea"}], ids=["page", "items", "keyed"])
def test_a_relative_date_that_only_ages_is_no_change_even_after_a_304(repeated, site, options):
    def posted(when, price=4):
        return f"<title>T</title><li><i>Assam</i><b>{price}</b><u>{when}</u>"

    shop = Shop(site, {"a": posted("3 hours ago")}, by="etag")
    task = repeated([shop.url("a")], fields={"tea": "css:i", "posted": "css:u >> date"} | PRICE, **options)
    task.run_once()
    assert (task.run_once(), task.results[0]["status"]) == ([], 304)
    shop.pages["a"] = posted("1 day ago")
    assert task.run_once() == []
    shop.pages["a"] = posted("1 day ago", price=5)
    assert task.run_once() != []
