"""Pagination by next links, cursors and page numbers."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from scraperctl import BadInput
from scraperd.model.options import Options, apply_options, check_options
from tests.support.daemon import eventually
from tests.support.site import moved, reply, sequence, silence, titled

pytestmark = pytest.mark.both_stores

ROWS = {"each": "json:rows", "fields": {"id": "json:id"}}


def api(*ids, headers=None, **more):
    body = json.dumps({"rows": [{"id": n} for n in ids], **more})
    return reply(body, headers={"Content-Type": "application/json"} | (headers or {}))


def query(request):
    return dict(parse_qsl(urlsplit(request.target).query))


def ids(results):
    assert all(result["ok"] for result in results), results
    return [item["id"] for result in results for item in result["items"]]


def test_next_pages_keep_their_depth_and_input_and_end_at_one_that_was_seen(shared_daemon, site):
    for n, following in ((1, 2), (2, 3), (3, 1)):
        site.route(f"/{n}", titled(n, f'<b><a href="/page/d{n}">x</a></b><a rel=next href="/{following}">x</a>'))
    results = shared_daemon.fetch([(site.url("/1"), {"shelf": "A"})], next="rel", links="b a", depth=1)
    found = sorted((result["title"], result["depth"], result.get("input")) for result in results)
    assert found == [*((n, 0, {"shelf": "A"}) for n in "123"), *((f"d{n}", 1, None) for n in "123")]


def test_the_next_page_can_come_from_a_link_header_or_a_cursor(shared_daemon, site):
    site.route("/b", api(2))
    assert ids(
        shared_daemon.fetch([site.route("/a", api(1, headers={"Link": "</b>; rel=next"}))], next="rel", **ROWS)
    ) == [1, 2]
    pages = {None: api(1, after="x+/="), "x+/=": api(2, after=0), 0: api(3, after=None), "0": api(3)}
    site.route("*", lambda r: pages[json.loads(r.body)["variables"]["after"] if r.body else query(r).get("after")])
    paging = ROWS | {"next": "json:after", "next_param": "after"}
    assert ids(shared_daemon.fetch([site.url("/api?q=a%20b")], **paging)) == [1, 2, 3]
    assert site.requests()[-1].target == "/api?q=a%20b&after=0"
    body = {"variables": {"after": None, "q": "{}"}}
    assert ids(shared_daemon.fetch(["a", "b"], url_template=site.url("/api"), json_body=body, **paging)).count(3) == 2


@pytest.mark.parametrize(
    "ending", [api(), reply("", 404), api(3), moved("/?page=0")], ids=["empty", "404", "same", "first"]
)
def test_page_numbers_count_up_to_a_last_page_that_is_ok_and_has_no_items(shared_daemon, site, ending):
    site.route("*", lambda request: api(n) if (n := int(query(request)["page"])) <= 3 else ending)
    task = shared_daemon.add([site.url("/?page=0")], next_param="page", require=["id"], **ROWS)
    assert ids(results := shared_daemon.finish(task)) == [0, 1, 2, 3] and "pages end here" in results[-1]["detail"]
    assert "empty" not in shared_daemon.ctl("wait", task).stderr


def test_endless_cursors_with_nothing_new_end_after_ten_pages(shared_daemon, site):
    site.route("*", lambda request: api(after=int(query(request).get("c", 0)) + 1))
    results = shared_daemon.fetch([site.url("/")], next="json:after", next_param="c", **ROWS)
    assert len(results) == 10 and "10 in a row had nothing new" in results[-1]["detail"]


def test_a_cursor_that_returns_to_the_first_page_does_not_fetch_it_twice(shared_daemon, site):
    site.route("*", lambda request: api(n := json.loads(request.body)["at"], after=(n + 1) % 3))
    results = shared_daemon.fetch([site.url("/")], json_body={"at": 0}, next="json:after", next_param="at", **ROWS)
    assert ids(results) == [0, 1, 2]


@pytest.mark.parametrize("paging", [{"next_param": "page"}, {"next": "rel"}], ids=["number", "rel"])
def test_paging_continues_when_the_items_are_only_on_the_linked_pages(shared_daemon, site, paging):
    def page(request):
        if request.target.startswith("/d/"):
            return titled("Detail", f"<li>{request.target[3:]}")
        n = int(query(request).get("page", 1))
        return titled("List", f'<b><a href="/d/{n}">x</a></b><a rel=next href="?page={n + 1}">x</a>' * (n <= 12))

    site.route("*", page)
    results = shared_daemon.fetch([site.url("/")], links="b a", each="li", fields={"id": "css:li >> number"}, **paging)
    assert sorted(ids(results)) == list(range(1, 13))


def test_try_names_the_next_page(shared_daemon, site):
    url = site.route("/", api(1, after="x"))
    flags = ["try", url, "--delay", 0, "--each", "json:rows", "--next", "json:after", "--next-param", "at"]
    by_query, by_body = (shared_daemon.ctl(*flags, *more).stdout for more in ([], ["--form", "at="]))
    assert f"Next page {url}?at=x" in " ".join(by_query.split())
    assert f'Next page POST {url} (with "x" in its body)' in " ".join(by_body.split())


def test_try_says_why_there_is_no_next_page(shared_daemon, site):
    url = site.route("/", titled("List", '<a class=more href="#" onclick="more()">More</a>'))
    nothing, scripted = (
        shared_daemon.ctl("try", url, "--delay", 0, "--next", css).stdout for css in (".next", ".more")
    )
    assert "none: --next found nothing" in nothing and ".next gives nothing" in nothing
    assert "only a script can follow" in scripted


@pytest.mark.parametrize(
    ("first", "page_one"), [(0, None), (1, None), (1, reply("", 404))], ids=["0", "1", "no page=1"]
)
def test_a_url_without_a_page_number_gives_every_page_once_however_the_site_counts(
    shared_daemon, site, first, page_one
):
    site.route("*", lambda request: api(n) if (n := int(query(request).get("page", first))) < 4 else api())
    if page_one:
        site.route("/?page=1", page_one)
    assert ids(shared_daemon.fetch([site.url("/")], next_param="page", **ROWS)) == list(range(first, 4))


def test_a_robots_txt_that_forbids_page_one_does_not_cut_the_list(shared_daemon, site):
    site.route("/robots.txt", reply("User-agent: *\nDisallow: /*?page=1$"), 30)
    site.route("*", lambda request: api(n) if (n := int(query(request).get("page", 1))) < 3 else api(), 30)
    assert ids(shared_daemon.fetch([site.url("/", 30)], next_param="page", **ROWS)) == [1, 2]


@pytest.mark.parametrize(("name", "step"), [("skip", None), ("from", "items"), ("from", 3)])
def test_offsets_start_at_zero_and_count_items(shared_daemon, site, name, step):
    site.route("*", lambda request: api(*range(8)[int(query(request).get(name, 0)) :][:3]))
    results = shared_daemon.fetch([site.url("/")], next_param=name, **ROWS, **({"next_step": step} if step else {}))
    assert ids(results) == list(range(8)) and len(site.requests()) == 4


@pytest.mark.parametrize(
    "options",
    [
        {"next_step": 2},
        {"next_step": 0, "next_param": "at"},
        {"next_step": "items", "next_param": "at"},
        {"next_step": 2, "next_param": "at", "next": "json:at"},
        {"next": "json:at", "next_param": "at", "json_body": {"query": "{ teas { id } }"}},
    ],
)
def test_paging_options_that_cannot_work_are_refused(options):
    with pytest.raises(BadInput, match=r"next.step|no key at"):
        apply_options(Options(), check_options(options))


@pytest.mark.parametrize(
    "cursor", [lambda n: [n], lambda n: [n, "x"], lambda n: {"id": n}], ids=["one", "two", "object"]
)
def test_a_list_or_an_object_is_sent_whole_as_a_cursor(shared_daemon, site, cursor):
    cursors = [None, cursor(1), cursor(2), None]
    site.route("*", lambda r: api(n := cursors.index(json.loads(r.body)["after"]), last=cursors[n + 1]))
    paging = {"json_body": {"after": None}, "next": "json:last", "next_param": "after"}
    assert ids(shared_daemon.fetch([site.url("/")], **paging, **ROWS)) == [0, 1, 2]


def test_a_cursor_that_stays_the_same_is_sent_until_it_brings_nothing(shared_daemon, site):
    site.route("*", sequence(*(api(n, scroll="s") for n in range(4)), api(scroll="s")))
    task = shared_daemon.add([site.url("/")], next="json:scroll", next_param="id", require=["id"], **ROWS)
    assert ids(results := shared_daemon.finish(task)) == [0, 1, 2, 3] and len(results) == 5
    assert shared_daemon.client.show(task)["verdict"] == "good"


def test_a_lost_answer_makes_the_run_bad_if_the_cursor_moves_on_at_the_server(shared_daemon, site):
    site.route("*", sequence(api(0, scroll="s"), reply("", 504), api(2, scroll="s"), api(scroll="s")))
    task = shared_daemon.add([site.url("/")], next="json:scroll", next_param="id", retries=1, **ROWS)
    assert ids(shared_daemon.finish(task)) == [0, 2]
    assert [problem["check"] for problem in shared_daemon.client.show(task)["problems"]] == ["paging"]


def test_a_crash_makes_the_run_bad_if_the_cursor_moves_on_at_the_server(daemon, site):
    site.route("*", sequence(api(0, scroll="s"), api(1, scroll="s"), silence, api()))
    task = daemon.add([site.url("/")], next="json:scroll", next_param="id", **ROWS)
    eventually(lambda: len(site.requests(target="/?id=s")) == 2)
    daemon.kill()
    daemon.start()
    assert ids(daemon.finish(task)) == [0, 1]
    assert [problem["check"] for problem in daemon.client.show(task)["problems"]] == ["paging"]


def test_a_cursor_that_the_body_has_no_key_for_is_an_error_if_the_site_ignores_it(shared_daemon, site):
    site.route("*", api(1, after="x"))
    _, second = shared_daemon.fetch(
        [site.url("/")], json_body={"size": 1}, next="json:after", next_param="after", **ROWS
    )
    assert second["error"] == "unwanted" and "has no key after" in second["detail"]


def test_a_next_link_after_a_post_is_a_get_that_still_asks_for_json(shared_daemon, site):
    site.route("/2", api(2))
    assert ids(shared_daemon.fetch([site.route("/1", api(1, to="/2"))], form=["q=x"], next="json:to", **ROWS)) == [1, 2]
    assert [(r.method, r.headers["accept"][:16]) for r in site.requests()] == [
        ("POST", "application/json"),
        ("GET", "application/json"),
    ]


def test_a_task_without_fields_follows_every_page_even_if_all_have_the_same_words(shared_daemon, site):
    for n in range(15):
        site.route(f"/{n}", titled("Gallery", f"<img src={n}.jpg>" + f"<a rel=next href={n + 1}>Next</a>" * (n < 14)))
    assert len(shared_daemon.fetch([site.url("/0")], next="rel")) == 15
