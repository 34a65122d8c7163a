"""What changed since the last run."""

import os
import random
import signal
import time

import pytest

from scraperctl import BadInput, Refused
from tests.support.daemon import eventually
from tests.support.shop import PRICE, Shop, page, shelf
from tests.support.site import silence

ITEMS = {"each": "li", "fields": {"tea": "css:i"} | PRICE, "next": "rel", "key": "tea"}


class Job:
    def __init__(self, daemon, name, urls, **options):
        self.daemon, self.urls, self.options = daemon, urls, {"name": name, "since": name, "fields": PRICE} | options

    def start(self, **more):
        self.task = self.daemon.add(self.urls, no_robots=True, **self.options | more)
        return self.task

    def night(self, **more):
        self.start(**more)
        return self.changes()

    def changes(self):
        """Each as its kind, its page or tea, and the price before and after."""
        self.results = self.daemon.finish(self.task)
        rows = list(self.daemon.client.changes(self.task))
        counts = {kind: sum(row["change"] == kind for row in rows) for kind in ("new", "changed", "gone")}
        assert self.daemon.client.show(self.task)["changes"] == counts
        return sorted(map(brief, rows), key=str)


def brief(row):
    name = (row["now"] or row["was"]).get("tea") or row["url"].rsplit("/", 1)[1]
    return row["change"], name, *(row[when] and row[when]["price"] for when in ("was", "now"))


@pytest.fixture
def job(shared_daemon, request):
    return lambda urls, **options: Job(shared_daemon, request.node.name[:150], urls, **options)


@pytest.mark.parametrize("by", ["etag", "date", "ignoring"])
def test_pages_are_new_changed_and_gone_once_whatever_the_server_makes_of_conditions(job, site, by):
    shop = Shop(site, {name: page(n) for n, name in enumerate("abcd", 1)}, by=by)
    run = job([(shop.url(name), {"note": "x"}) for name in "abcd"])
    assert [kind for kind, *_ in run.night()] == ["new"] * 4
    shop.pages |= {"b": page(2.5), "c": 404, "e": page(5)}
    run.urls = [(shop.url(name), {"note": "another"}) for name in "abce"]
    assert run.night() == [
        ("changed", "b", 2, 2.5),
        ("gone", "c", 3, None),
        ("gone", "d", 4, None),
        ("new", "e", None, 5),
    ]
    assert [result["change"] for result in run.results] == ["same", "changed", "gone", "new"]
    assert (run.results[0]["status"], run.results[0]["fields"]) == (200 if by == "ignoring" else 304, {"price": 1})
    assert run.night() == []


def test_the_list_of_tasks_has_the_counts(job, site, shared_daemon):
    shop = Shop(site, {name: page(1) for name in "abcde"})
    run = job([shop.url(name) for name in "abcde"])
    run.night()
    shop.pages |= {"a": page(2), "b": page(2), "c": 404}
    run.night()
    table = shared_daemon.ctl("list", "--all").stdout
    assert {"NEW/CHANGED/GONE", "5/0/0", "0/2/1"} <= set(table.split())


def test_a_304_carries_links_next_pages_and_kept_bodies_along_from_night_to_night(job, site, shared_daemon):
    shop = Shop(
        site, {"a": page(1, "b") + '<link rel=next href="/c"><img src="/f">', "b": page(2), "c": page(3), "f": "x"}
    )
    run = job([shop.url("a")], depth=1, next="rel", download="img", keep_pages=True, keep_links=True)
    for _ in range(3):
        shop.statuses.clear()
        changes = run.night()
        if since := shared_daemon.client.show(run.task)["since"]:
            shared_daemon.client.delete(since)
    assert (changes, shop.statuses) == ([], [304] * 4)
    kept = {page["url"]: (page["status"], page["body"].decode()) for page in shared_daemon.client.pages(run.task)}
    assert kept == {shop.url(name): (200, body) for name, body in shop.pages.items()}
    [first, *_] = next(shared_daemon.client.result_batches(run.task, links=True))
    assert first["links"] == [[shop.url("b"), "b"], [shop.url("f"), ""]]


def test_other_fields_are_fetched_anew_and_one_more_is_no_change(job, site):
    shop = Shop(site, {"a": page(1)})
    run = job([shop.url("a")])
    run.night()
    assert run.night(fields=PRICE | {"name": "css:title"}) == [] and shop.statuses == [200, 200]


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
def test_what_a_run_may_only_have_missed_is_not_gone_and_is_carried_on(job, site, fault, options):
    whole = {"a": page(1, "b"), "b": page(2, "c"), "c": page(3)}
    shop = Shop(site, whole)
    run = job([shop.url("a")], depth=5, require="price")
    run.night()
    shop.pages = whole | fault
    assert [change for change in run.night(**options) if change[1] != "a"] == []
    shop.pages = whole | {"c": page(9)}
    assert [change for change in run.night() if change[1] != "a"] == [("changed", "c", 3, 9)]


def test_a_page_that_is_first_found_by_a_longer_way_does_not_make_its_links_gone(job, site):
    shop = Shop(site, {"a": page(1, "b", "c"), "b": page(2, "c"), "c": page(3, "d"), "d": page(4)})
    run = job([shop.url("a")], depth=2)
    run.night()
    shop.pages["a"] = page(1, "b")
    assert run.night() == []


def test_a_failure_casts_doubt_only_on_its_own_site_and_a_link_that_is_always_broken_on_none(job, site):
    one = Shop(site, {"a": page(1, "b", "x"), "b": page(2), "x": 500})
    two = Shop(site, {"c": page(3, "d"), "d": page(4)}, host=2)
    run = job([one.url("a"), two.url("c")], depth=5)
    run.night()
    one.pages["a"], two.pages["c"] = page(1, "x"), 503
    assert run.night() == [("gone", "b", 2, None)]


def test_a_failed_sitemap_or_source_of_a_chain_makes_nothing_gone(job, site, shared_daemon):
    shop = Shop(site, {"a": page(1), "list": page(0, "a")})
    shop.pages["map"] = f"<urlset><url><loc>{shop.url('a')}</loc></url></urlset>"
    mapped, chained = job([shop.url("map")], sitemap=True), Job(shared_daemon, "chained", [])
    for expected in ([("new", "a", None, 1)], []):
        source = shared_daemon.add([shop.url("list")], fields={"link": "css:a::url(href)"})
        assert mapped.night() == chained.night(**{"from": f"{source}:link"}) == expected
        shop.pages |= {"map": 404, "list": 500}


def test_a_retry_and_an_append_bring_the_changes_up_to_date(job, site, shared_daemon):
    shop, client = Shop(site, {"a": page(1, "b"), "b": page(2), "c": page(3)}), shared_daemon.client
    run = job([shop.url("a"), shop.url("c")], depth=1)
    run.night()
    shop.pages["a"], run.urls = 500, [shop.url("a")]
    run.start(stopped=True)
    client.append(run.task, [shop.url("c")])
    with pytest.raises(Refused, match="being compared"):
        client.delete(client.show(run.task)["since"])
    with pytest.raises(BadInput, match="only a copy"):
        client.edit(run.task, {"since": "other"})
    client.delete(client.show(run.task)["since"], force=True)
    client.resume(run.task)
    assert run.changes() == []
    shop.pages["a"] = page(7)
    client.retry(run.task)
    assert run.changes() == [("changed", "a", 1, 7), ("gone", "b", 2, None)]


def test_a_stopped_run_gives_what_it_has_seen_and_nothing_gone(job, site, shared_daemon):
    shop = Shop(site, {"a": page(1), "b": page(2)})
    run = job([shop.url("a"), shop.url("b")])
    run.night()
    shop.pages["a"], run.urls = page(5), [shop.url("a"), site.route("/hang", silence)]
    run.start(timeout=60)
    eventually(lambda: shared_daemon.client.show(run.task)["changes"]["changed"])
    shared_daemon.client.stop(run.task)
    assert list(map(brief, shared_daemon.client.changes(run.task))) == [("changed", "a", 1, 5)]


def test_a_task_that_had_no_since_can_be_compared_with_and_duplicate_keys_are_reported(job, site, shared_daemon):
    shop = Shop(site, {"one": shelf([("assam", 1), ("chai", 2), ("mate", 3), ("mate", 4)])})
    first = shared_daemon.add([shop.url("one")], each="li", fields=ITEMS["fields"])
    shared_daemon.finish(first)
    shop.pages = {"one": shelf([("chai", 8), ("mate", 3)], "two"), "two": shelf([("chai", 9), ("assam", 1.5)])}
    run = job([shop.url("one")], **ITEMS)
    assert run.night(since=first) == [("changed", "assam", 1, 1.5)]
    assert shared_daemon.client.show(run.task)["duplicate_keys"] == {"count": 1, "some": ["chai"]}
    shop.pages["two"] = shelf([("assam", 1.5)])
    assert run.night() == [("changed", "chai", 2, 8)]
    assert 'scraperd_changes_total{kind="changed"}' in shared_daemon.client.metrics()


def as_pages(prices, chance):
    """A tree in which any page may hang under any that was made before it."""
    names, links = ["top", *prices], {}
    for at, name in enumerate(names[1:], 1):
        links.setdefault(names[chance.randrange(at)] if chance.random() < 0.3 else names[at // 3], []).append(name)
    return {name: page(prices.get(name, 0), *links.get(name, ())) for name in names}, prices | {"top": 0}


def as_items(prices, chance):
    teas = chance.sample(list(prices.items()), len(prices)) if chance.random() < 0.5 else list(prices.items())
    parts = [teas[start : start + 4] for start in range(0, len(teas), 4)]
    names = ["top", *(f"p{n}" for n in range(1, len(parts))), None]
    return {names[n]: shelf(part, names[n + 1]) for n, part in enumerate(parts)}, prices


@pytest.mark.parametrize(("lay_out", "options"), [(as_pages, {"depth": 50}), (as_items, ITEMS)], ids=["pages", "items"])
def test_over_many_nights_with_failures_and_kills_each_true_change_is_told_once_and_no_other(
    daemon, site, lay_out, options
):
    chance, shop, told = random.Random(1), Shop(site, {}), {}
    prices, run = (
        {f"t{n}": n for n in range(1, 15)},
        Job(daemon, "nightly", [shop.url("top")], require="price", **options),
    )
    for night in range(14):
        prices = {tea: price + (chance.random() < 0.2) for tea, price in prices.items() if chance.random() > 0.08}
        prices |= {f"t{chance.randrange(25)}": 50 + night for _ in range(2)}
        shop.pages, truth = lay_out(prices, chance)
        failing = chance.sample(sorted(shop.pages), chance.choice([0, 0, 1, 2]) if night < 13 else 0)
        shop.pages |= {name: chance.choice([500, 403, "<title>Are you a robot?</title>"]) for name in failing}
        run.start()
        if night % 4 == 1:
            time.sleep(chance.random() / 10)
            if daemon.store:  # a node that is killed would have to wait for its own lease
                os.kill(chance.choice(daemon.client.status()["engines"])["pid"], signal.SIGKILL)
            else:
                daemon.kill()
                daemon.start()
        for kind, name, was, now in run.changes():
            assert (was, now) == (told.pop(name, None), truth.get(name)) and was != now, (night, kind, name)
            told |= {} if now is None else {name: now}
        assert failing or told == truth, night
