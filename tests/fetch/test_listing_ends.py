"""Paging tells a listing's real end from a failure, and gives no item twice."""

import json
import random
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.daemon import eventually
from tests.support.site import moved, reply, sequence, silence, titled

pytestmark = pytest.mark.both_stores

ITEMS = {"each": "li", "fields": {"name": "css:i"}}
BY_LINK, BY_NUMBER = {"next": "rel"}, {"next_param": "page"}
both_ways = pytest.mark.parametrize("paging", [BY_LINK, BY_NUMBER], ids=["link", "number"])


def number(request):
    return int(parse_qs(urlsplit(request.target).query).get("page", [1])[0])


def teas(*pages):
    return [f"{page}-{n}" for page in pages for n in range(5)]


def listing(names, following=None):
    link = f"<a rel=next href='?page={following}'>Next</a>" if following else ""
    return titled("Teas", "".join(f"<li><i>{name}</i></li>" for name in names) + link)


class Shelf:
    """A listing at /teas with `pages` pages of five items. `broken` has other answers for some page numbers."""

    def __init__(self, site, pages=4):
        self.pages, self.broken, self.url = pages, {}, site.url("/teas")
        site.route("*", self.answer)

    def answer(self, request):
        if other := self.broken.get(n := number(request)):
            return other(request) if callable(other) else other
        return listing(teas(n) if n <= self.pages else [], n < self.pages and n + 1)


def names(results):
    return [item["name"] for result in results for item in result.get("items") or ()]


def errors(results):
    return [result["detail"] for result in results if not result["ok"]]


@both_ways
@pytest.mark.parametrize(
    "stand_in",
    [
        titled("Teas", "Estamos en mantenimiento"),
        titled("Teas", "<form><input type=password></form>"),
        titled("Hmm", "Kurz geschlossen"),
        reply(" \n"),
        moved("/teas"),
    ],
    ids=["maintenance", "login", "unknown", "empty", "first page"],
)
def test_an_error_page_with_status_200_fails_and_a_retry_goes_on_from_it(shared_daemon, site, paging, stand_in):
    shelf = Shelf(site)
    shelf.broken[3] = stand_in
    results = shared_daemon.finish(task := shared_daemon.add([shelf.url], **ITEMS, **paging))
    assert (names(results), results[-1]["ok"], results[-1]["url"]) == (teas(1, 2), False, f"{shelf.url}?page=3")
    [message] = [each["message"] for each in shared_daemon.client.show(task)["problems"] if each["check"] == "paging"]
    assert message.startswith(f"Page 3 of {shelf.url} failed, so the later pages were not read.")
    shelf.broken.clear()
    shared_daemon.client.retry(task)
    assert names(shared_daemon.finish(task)) == teas(1, 2, 3, 4)


def test_a_site_that_closes_mid_listing_is_detected_by_rechecking_the_previous_page(shared_daemon, site):
    shelf, closed = Shelf(site), titled("Hmm", "Kurz geschlossen")
    shelf.broken = {2: sequence(listing(teas(2)), closed), 3: closed, 4: closed}
    [error] = errors(shared_daemon.fetch([shelf.url], **ITEMS, **BY_NUMBER))
    assert "the page before it has lost its items too" in error


@pytest.mark.parametrize(
    "ending",
    [reply('{"code": "rest_post_invalid_page_number"}', 400), reply(""), titled("Oh", "Slut"), moved("/teas")],
    ids=["WordPress", "empty", "unknown", "first page"],
)
def test_a_listing_ends_where_every_later_page_number_gives_the_same_odd_response(shared_daemon, site, ending):
    shelf = Shelf(site)
    shelf.broken = {3: ending, 4: ending}
    results = shared_daemon.fetch([shelf.url], **ITEMS, **BY_NUMBER)
    assert (names(results), errors(results)) == (teas(1, 2), [])
    assert "pages end here" in results[-1]["detail"] and len(results[-1]["redirects"]) <= 1


def test_a_400_that_does_not_say_why_is_a_failure(shared_daemon, site):
    shelf = Shelf(site)
    shelf.broken[2] = reply('{"error": "Result window is too large"}', 400)
    assert shared_daemon.fetch([shelf.url], **ITEMS, **BY_NUMBER)[-1]["error"] == "http"


@both_ways
def test_a_list_that_ends_earlier_than_last_time_is_checked(shared_daemon, site, paging, request):
    shelf, name = Shelf(site), request.node.name

    def gone():
        options = {"name": name, "since": name, "expect": ["rows >= 0"], "optional": ["name"]}
        shared_daemon.finish(task := shared_daemon.add([shelf.url], **options, **ITEMS, **paging))
        return sorted(row["was"]["name"] for row in shared_daemon.client.changes(task) if row["change"] == "gone")

    gone()
    closed = titled("Teas", "Back soon")
    for shelf.broken in ({2: listing([])}, {1: listing([])}, {1: closed, 2: closed}):
        assert gone() == []
    shelf.broken.clear()
    shelf.pages = 3
    assert gone() == teas(4)


def test_graphql_errors_are_retried_and_are_not_the_end(shared_daemon, site):
    page = '{"data": {"rows": [{"name": "%s"}], "next": %s}}'
    throttled = reply('{"errors": [{"message": "Throttled"}]}')
    site.route("/", sequence(reply(page % ("a", '"x"')), throttled, reply(page % ("b", '"y"')), throttled))
    options = {"json_body": {"after": None}, "each": "json:data.rows", "next": "json:data.next", "next_param": "after"}
    results = shared_daemon.fetch([site.url("/")], retries=1, **options)
    assert (names(results), errors(results)) == (["a", "b"], ['The answer has GraphQL errors: "Throttled".'])


class Feed:
    """An API with `pages` pages of five items. The page `cut` names no next one. Cursors differ from night to night."""

    def __init__(self, site, refusal):
        self.pages, self.cut, self.night, self._refusal = 4, None, 0, refusal
        self.url = site.url("/")
        site.route("*", self.answer)

    def answer(self, request):
        cursor = json.loads(request.body)["after"] if request.body else request.target.partition("=")[2]
        night, n = map(int, cursor.split("x")) if cursor else (self.night, 1)
        if night != self.night and self._refusal:
            return self._refusal
        after = f"{self.night}x{n + 1}" if n < self.pages and n != self.cut else None
        rows = [{"name": name} for name in teas(n) if n <= self.pages]
        return reply(json.dumps({"rows": rows, "after": after, "next": after and f"/?after={after}"}))

    def run(self, daemon, name, **paging):
        """Returns the next night's verdict, and the items that it reports as gone."""
        self.night += 1
        daemon.finish(task := daemon.add([self.url], name=name, since=name, each="json:rows", retries=0, **paging))
        gone = [row["was"]["name"] for row in daemon.client.changes(task) if row["change"] == "gone"]
        return daemon.client.show(task)["verdict"], sorted(gone)


BY_CURSOR = {"next": "json:after", "next_param": "after"}


@pytest.mark.parametrize(
    "paging",
    [BY_CURSOR, BY_CURSOR | {"json_body": {"after": None}}, {"next": "json:next"}],
    ids=["url", "body", "link"],
)
def test_cursors_that_end_earlier_than_last_time_are_checked(shared_daemon, site, paging, request):
    feed, name = Feed(site, None), request.node.name
    feed.run(shared_daemon, name, **paging)
    feed.cut = 3
    assert feed.run(shared_daemon, name, **paging) == ("bad", [])
    feed.cut, feed.pages = None, 3
    assert feed.run(shared_daemon, name, **paging) == ("good", teas(4))


@pytest.mark.parametrize("refusal", [reply("", 500), reply('{"error": "The cursor has expired"}')], ids=["500", "200"])
def test_if_the_last_runs_cursor_is_refused_only_a_second_short_run_reports_items_as_gone(
    shared_daemon, site, refusal, request
):
    feed, name = Feed(site, refusal), request.node.name
    feed.run(shared_daemon, name, **BY_CURSOR)
    feed.pages = 3
    assert [feed.run(shared_daemon, name, **BY_CURSOR) for _ in range(2)] == [("good", []), ("good", teas(4))]


def test_a_script_control_on_a_later_page_cuts_the_list_unless_it_is_a_placeholder(shared_daemon, site):
    def problems(control, pages, next="css:nav > *"):
        shelf = Shelf(site, pages)
        for n, link in enumerate(["<a href=?page=2>Next</a>", control], 1):
            shelf.broken[n] = titled("Teas", f"<li><i>{n}</i></li><nav class=pager>{link}</nav>")
        results = shared_daemon.finish(task := shared_daemon.add([shelf.url], next=next, **ITEMS))
        assert not errors(results)
        return " ".join(each["message"] for each in shared_daemon.client.show(task)["problems"])

    for control in ("<a href=# onclick='load(3)'>Next</a>", "<a href=# data-page=3>Next</a>", "<button>Next</button>"):
        assert "has a next link that only a script can follow" in problems(control, 2)
    assert "only a script" in problems("<button>Next</button>", 2, "auto")
    assert "still has new items" in problems("<a href=#>Next</a>", 3)
    assert problems("<a href='javascript:void(0);'>Next</a>", 2) == ""


def test_long_pages_that_differ_only_at_their_ends_are_no_repeats(shared_daemon, site):
    site.route("*", lambda request: titled("Scan", " " * 2**20 + str(min(number(request), 3))))
    results = shared_daemon.fetch([site.url("/?page=1")], keep_pages=True, **BY_NUMBER)
    assert [result["detail"] for result in results[:3]] == [None] * 3 and len(results) == 4


def test_a_last_page_may_name_the_first_by_another_url(shared_daemon, site):
    shelf = Shelf(site, pages=2)
    shelf.broken[2] = listing(teas(2), 1)
    site.route("/teas?page=1", moved("/teas"))
    results = shared_daemon.fetch([shelf.url], require=["name"], **ITEMS, **BY_LINK)
    assert (names(results), errors(results)) == (teas(1, 2), [])


@both_ways
@pytest.mark.parametrize("last", [1, 3])
def test_endless_copies_of_the_last_page_end_even_if_shuffled_and_with_new_adverts(shared_daemon, site, paging, last):
    def page(request):
        n = number(request)
        return listing([*random.Random(n).sample(teas(min(n, last)), 5), f"advert {n}"], n + 1)

    site.route("*", page)
    results = shared_daemon.fetch([site.url("/")], max_pages=40, **ITEMS, **paging)
    assert sorted(name for name in names(results) if "advert" not in name) == teas(*range(1, last + 1))
    assert len(results) < 16 and not errors(results)


@pytest.mark.parametrize(
    "shown",
    [lambda n: range(n), lambda n: range(max(n - 8, 0), n), lambda n: [0, 1, 2, n - 1]],
    ids=["growing", "sliding", "pinned"],
)
def test_pages_with_one_new_item_each_are_all_read(shared_daemon, site, shown):
    site.route("*", lambda request: listing(shown((n := number(request)) + 7), n < 15 and n + 1))
    found = names(shared_daemon.fetch([site.url("/")], **ITEMS, **BY_LINK))
    assert len(found) == len(set(found)) and found[-1] == "21"


def test_items_that_differ_only_in_what_is_not_taken_are_all_given(shared_daemon, site):
    site.route(
        "*", lambda r: titled("Teas", f"<li>Tea {(n := number(r))} <i>5</i></li><a rel=next href=?page={n % 3 + 1}>")
    )
    assert names(shared_daemon.fetch([site.url("/?page=1")], **ITEMS, **BY_LINK)) == ["5"] * 3


def test_listings_do_not_hide_each_others_items_and_an_offline_copy_agrees(shared_daemon, site):
    site.route("*", lambda request: listing(["a", "b"], 2) if number(request) == 1 else listing(["b", "c"]))
    task = shared_daemon.add([site.url("/x"), site.url("/y")], keep_pages=True, **ITEMS, **BY_LINK)
    assert sorted(names(shared_daemon.finish(task))) == [*"aabbcc"]
    copy = shared_daemon.client.copy(task, {"offline": True})["task"]["id"]
    assert sorted(names(shared_daemon.finish(copy))) == [*"aabbcc"]


def test_no_item_is_given_twice_across_a_crash(daemon, site):
    shelf = Shelf(site)
    shelf.broken[3] = sequence(silence, listing([*teas(1), "new"]))
    task = daemon.add([shelf.url], timeout=60, **ITEMS, **BY_LINK)
    eventually(lambda: site.requests(target="/teas?page=3"))
    daemon.kill()
    assert names(daemon.start().finish(task)) == [*teas(1, 2), "new"]


def test_a_200_with_an_empty_body_fails_a_task_that_takes_something_from_it(shared_daemon, site):
    url = site.route("/", reply("", headers={"X-Stock": "3"}))
    assert shared_daemon.fetch([url], fields={"price": "css:b"})[0]["error"] == "protocol"
    assert shared_daemon.fetch([url], fields={"stock": "header:x-stock"})[0]["fields"] == {"stock": "3"}
