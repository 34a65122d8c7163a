"""The verdict on a run, as a pure function of its counts and those of its last good run."""

import re

import msgspec
import pytest

from scraperd.model.changes import ChangeCounts, Tracking
from scraperd.model.counts import ChainSource, RowCounts, add_violation, count_results
from scraperd.model.entry import Entry, EntryExtras, Paging, Provenance
from scraperd.model.errors import BadInput
from scraperd.model.expectations import failures_allowed
from scraperd.model.options import Options, apply_options, check_options
from scraperd.model.result import Incomplete, Result, ResultExtras
from scraperd.model.task import Task, shown_task
from scraperd.model.verdict import as_last_good_run, judge
from tests.support.trade import BREAKAGES, OPTIONS, TradingShop

ITEMS = {"each": "li", "fields": {"sku": "css:i", "price": "css:b"}}
PAGED = ITEMS | {"next": "rel"}


def page(items=None, *, before=0, error=None, status=200, fields=None, incomplete=None, url="http://shop.test/"):
    """Returns the entry and the result of a page that has `before` others ahead of it in its listing."""
    found = Provenance(0, url, "page", "", ()) if before else None
    entry = Entry(url, False, found, EntryExtras(paging=Paging(before=before)) if before else None)
    result = Result(0, 0, 1, status, error=error, detail=error and f"It answered {status}.", items=items, fields=fields)
    result.extras = incomplete and ResultExtras(incomplete=Incomplete(incomplete, "A request failed."))
    return entry, result


def teas(count, start=0, **same):
    return [{"sku": f"t{n}", "price": n + 1} | same for n in range(start, start + count)]


def failed(status=503, **more):
    return page(error="http", status=status, **more)


def run(pages, options=ITEMS, after=None, **attributes):
    """Returns a judged task with these results, whose last good run is `after`."""
    task = Task(id=7, name="shop", options=apply_options(Options(), check_options(options)), **attributes)
    task.counts, task.last_good, seen = RowCounts(), after and as_last_good_run(after), set()
    for entry, result in pages:
        task.total, task.done = task.total + 1, task.done + (not result.error)
        task.errors = {"http": task.failed + 1} if result.error else task.errors
        task.item_columns = task.item_columns or [*(result.items or [()])[0]]
        unique = count_results(task.counts, [(entry, result)], task.options)
        for value in ((rule, key) for rule, keys in unique.items() for key in keys):
            if value in seen:
                add_violation(task.counts, *value)
            seen.add(value)
    task.verdict = judge(task)
    return task


def checks(*args, **kwargs):
    return [problem.check for problem in run(*args, **kwargs).verdict.problems]


def test_rows_are_items_or_else_good_pages_and_zero_is_a_value():
    shown = shown_task(run([page(teas(3, price=0)), page(teas(1, price="")), failed()]), None)
    assert (shown["verdict"], shown["rows"], shown["filled"]) == ("good", 4, {"sku": 1, "price": 0.75})
    pages = [page(fields={"ok": False}), page(fields={"ok": []}), failed()]
    shown = shown_task(run(pages, {"fields": {"ok": "json:ok"}}), None)
    assert (shown["rows"], shown["filled"]) == (2, {"ok": 0.5})


def test_the_counts_do_not_grow_with_the_rows():
    task = run([page(teas(500, 500 * n, price="x" * 1000)) for n in range(10)], ITEMS | {"expect": "price > 0"})
    assert task.counts.rows == 5000 and len(msgspec.json.encode(task.counts)) < 600


@pytest.mark.parametrize(("limit", "total", "allowed"), [("3", 5, 3), ("50%", 5, 2), ("2.3%", 1000, 23), ("0%", 9, 0)])
def test_max_failed_is_a_number_or_a_share(limit, total, allowed):
    assert failures_allowed(limit, total) == allowed


@pytest.mark.parametrize(
    ("pages", "options", "expected"),
    [
        ([page(teas(2)), failed()], ITEMS, []),
        ([page(teas(2)), failed()], ITEMS | {"max_failed": 0}, ["failed"]),
        ([page(teas(2, price=None))], ITEMS, ["empty"]),
        ([page(teas(2, price=None))], ITEMS | {"optional": "price"}, []),
        ([page([])], ITEMS, ["empty"]),
        ([page([])], {"table": "table"}, ["empty"]),
        ([page(teas(2))], {"table": "table", "key": "SKU"}, ["empty"]),
        ([page(teas(2)), failed(404, before=1)], PAGED, ["paging"]),
        ([page(teas(2)), failed()], PAGED, []),
        ([page(teas(2), incomplete="paging")], PAGED, ["paging"]),
        ([page(teas(2)), failed(incomplete="rendering")], ITEMS, ["paging"]),
        ([page(fields={"a": 1}), failed(incomplete="rendering")], {"fields": {"a": "css:a"}}, []),
    ],
)
def test_a_run_is_judged_by_itself(pages, options, expected):
    assert checks(pages, options) == expected


def test_a_chain_is_bad_if_its_source_was_bad_or_was_deleted():
    sources = [ChainSource(3), ChainSource(3, is_bad=True), ChainSource(3, was_deleted=True)]
    assert [checks([page(teas(2))], chain_source=source) for source in sources] == [[], ["source"], ["source"]]


def test_a_verdict_names_a_few_incomplete_listings_and_counts_the_rest():
    pages = [part for n in range(50) for part in (page(teas(1)), failed(before=1, url=f"http://shop.test/{n}"))]
    messages = [problem.message for problem in run(pages, PAGED).verdict.problems]
    assert len(messages) == 4 and "http://shop.test/0" in messages[0] and "503" in messages[0] and "47" in messages[3]


@pytest.mark.parametrize(
    ("items", "more", "expected"),
    [
        (teas(10), {}, []),
        (teas(9), {}, ["rows"]),
        (teas(9), {"expect": "rows >= 0"}, []),
        (teas(9), {"expect": "rows <= 100"}, ["rows"]),
        (teas(17), {"expect": "rows >= 90%"}, ["expect"]),
        (teas(18), {"expect": "rows >= 90%"}, []),
        (teas(10) + teas(10, 10, price=None), {}, []),
        (teas(9) + teas(11, 9, price=None), {}, ["filled"]),
        (teas(9) + teas(11, 9, price=None), {"optional": "price"}, []),
        (teas(9) + teas(11, 9, price=None), {"expect": "filled price >= 40%"}, []),
        (teas(9) + teas(11, 9, price=None), {"expect": "filled sku >= 40%"}, ["filled"]),
        (teas(20, price=None), {}, ["empty"]),
        (teas(20, price=10), {}, ["distinct"]),
        (teas(20, price=[1, 2]), {}, ["distinct"]),
        (teas(19, price=10) + teas(1), {}, []),
        (teas(20, colour="red"), {"fields": ITEMS["fields"] | {"colour": "css:u"}}, []),
        ([{"sku": f"t{n}"} for n in range(20)], {"fields": {"sku": "css:i"}}, []),
    ],
)
def test_a_run_is_compared_with_the_last_good_one(items, more, expected):
    task = run([page(items)], ITEMS | more, after=run([page(teas(20))]))
    assert [problem.check for problem in task.verdict.problems] == expected
    assert all("accept 7" in problem.message for problem in task.verdict.problems if problem.check != "empty")


def test_a_last_good_run_of_under_ten_rows_is_not_compared_with():
    assert checks([page(teas(1))], after=run([page(teas(9))])) == []


def test_losing_a_common_column_makes_a_run_bad_and_losing_a_rare_one_does_not():
    whole = {"each": "json:rows"}
    before = run([page(teas(19) + teas(1, 19, note="rare"))], whole)
    assert checks([page(teas(20))], whole, after=before) == []
    assert checks([page([{"sku": n} for n in range(20)])], whole, after=before) == ["filled"]


@pytest.mark.parametrize(("lost", "expected"), [(2, []), (3, ["lost"])])
def test_over_a_tenth_of_the_urls_failing_is_bad(lost, expected):
    pages = [page(teas(1, n)) for n in range(20)]
    assert checks(pages, after=run(pages), tracking=Tracking(counts=ChangeCounts(lost=lost))) == expected
    assert checks([*pages[lost:], *[failed()] * lost], after=run(pages)) == expected
    assert checks([*pages[lost:], *[failed(410)] * lost], after=run(pages)) == []


@pytest.mark.parametrize(("failures", "expected"), [(5, []), (25, ["lost"])])
def test_a_longer_list_may_have_its_share_of_failures(failures, expected):
    pages = [page(teas(1, n)) for n in range(100)]
    assert checks([*pages[failures:], *[failed()] * failures], after=run([*pages[:19], failed()])) == expected


def test_fewer_rows_make_a_run_bad_only_if_the_same_pages_gave_more_before():
    before, same_pages = run([page(teas(100)), page(teas(12, 100))]), Tracking(counts=ChangeCounts(rows_before=12))
    assert checks([page(teas(12))], after=before, tracking=same_pages) == []
    assert checks([page(teas(5))], after=before, tracking=same_pages) == ["rows"]
    both, cut = [page(teas(6)), page(teas(6, 6))], {"skipped_links": {"max_pages": 1}}
    assert checks(both, ITEMS | {"max_pages": 2}, after=before, tracking=same_pages, **cut) == []
    assert checks(both, ITEMS | {"exclude": "sale"}, after=before, tracking=same_pages) == []
    assert checks(both, after=before, tracking=same_pages) == ["rows"]


def test_a_next_link_that_stops_matching_makes_a_run_bad_only_if_the_first_page_is_full():
    before = run([page(teas(6)), page(teas(2, 6), before=1)], PAGED)
    assert before.verdict.notes == [] and "--next" in run([page(teas(6))], PAGED).verdict.notes[0]
    assert checks([page(teas(6))], PAGED, after=before) == ["paging"]
    assert checks([page(teas(5))], PAGED, after=before) == []
    assert checks([page(teas(6))], PAGED | {"max_pages": 1}, after=before, skipped_links={"max_pages": 1}) == []
    with_a_long_page = run([page(teas(6)), page(teas(2, 6), before=1), page(teas(30, 8))], PAGED)
    assert checks([page(teas(30))], PAGED, after=with_a_long_page) == []


@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        ("rows>=4", True), ("ROWS > 4", False), ("rows = 4", True), ("rows between 1 and 1,000", True),
        ("rows >= 90 %", True), ("filled price >= 75%", True), ("filled price ≥ 75.1%", False),
        ("filled price >= 3", True), ("price between -1 and 30", True), ("price between 1 and 29.9", False),
        ("price > 1", False), ("sku between 0 and 9", False), ("unique sku", False), ("unique price", True),
    ],
)  # fmt: skip
def test_a_run_is_bad_exactly_when_it_breaks_a_rule_of_expect(rule, holds):
    items = [{"sku": "a", "price": 1}, {"sku": "b", "price": "2.5"}, {"sku": "a", "price": [3, 30]}, {"sku": "c"}]
    assert checks([page(items)], ITEMS | {"expect": rule}) == ([] if holds else ["expect"])


def test_a_rule_for_a_column_that_no_item_has_does_not_hold():
    assert checks([page(teas(3))], {"table": "table", "expect": "unique SKU"}) == ["expect"]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("many rows", "is no rule"),
        ("unique", "is no rule"),
        ("unique skus", "Did you mean sku?"),
        ("row >= 5", "Did you mean rows?"),
        ("price between 9 and 1", "lower number first"),
        ("price >= 95%", "filled price"),
        ("filled price >= 0.95", "share up to 100%"),
        ("rows >= " + "9" * 600, "500 characters"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_rule_is_refused(rule, said):
    with pytest.raises(BadInput, match=re.escape(said)):
        run([], ITEMS | {"expect": rule})


def test_a_task_of_an_earlier_release_is_judged_by_the_checks_of_that_release():
    old = Task(id=1, name="old", options=run([]).options, total=3, done=3, empty_fields={"price": 2})
    assert judge(old).problems == []
    old.empty_fields["price"] = 3
    assert [problem.check for problem in judge(old).problems] == ["empty"]


def night(shop, after):
    """Reads all of the shop's listings, trying a page twice, and returns the judged task."""
    pages = []
    for target in shop.listed:
        for before in range(100):
            status, body = shop.answer(target)
            status, body = (status, body) if status == 200 else shop.answer(target)
            pages.append(page(cards_in(body), before=before) if status == 200 else failed(status, before=before))
            if not (link := re.search(r'class=next href="(.*?)"', body)):
                break
            target = target.partition("?")[0] + link[1]
    return run(pages, OPTIONS, after)


def cards_in(html):
    """Returns the items that the shop's selectors give. Regular expressions keep a hundred nights quick."""
    cards = []
    for card in re.findall("<li class=card>(.*?)</li>", html):
        texts = dict(re.findall(r"(?:class=|<)(sku|name|price|del)>([^<]*)", card))
        price, was = (re.search(r"[\d.]+", texts.get(name, "")) for name in ("price", "del"))
        cards.append(
            {
                "sku": texts["sku"],
                "name": texts["name"],
                "price": price and float(price[0]),
                "was": was and float(was[0]),
            }
        )
    return cards


def test_a_hundred_nights_of_ordinary_trade_raise_no_alarm():
    shop, last = TradingShop(seed=1), None
    for number in range(100):
        shop.trade()
        last = night(shop, last)
        assert last.verdict.problems == [], number
    assert last.rows > 200


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_broken_night_is_bad(breakage):
    shop = TradingShop(seed=2)
    good = night(shop, None)
    shop.trade()
    shop.breakage, shop.failing = BREAKAGES[breakage], set()
    assert night(shop, good).is_bad
