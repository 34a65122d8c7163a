"""POST, next pages, and what comes along from a listing."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from scraperctl import BadInput
from tests.support.daemon import titles
from tests.support.site import moved, reply, titled

ROWS = {"each": "json:rows", "fields": {"id": "json:id"}}


def api(*ids, headers=None, **more):
    body = json.dumps({"rows": [{"id": n} for n in ids], **more})
    return reply(body, headers={"Content-Type": "application/json"} | (headers or {}))


def query(request):
    return dict(parse_qsl(urlsplit(request.target).query))


def ids(results):
    assert all(result["ok"] for result in results), results
    return [item["id"] for result in results for item in result["items"]]


def test_a_lists_values_stay_data_in_a_form_and_come_back_as_input_in_a_copy_too(shared_daemon, site):
    url = site.route("/find", lambda request: titled(f"{request.method} {request.body.decode()}".replace("&", " ")))
    task = shared_daemon.add(["grün {x}", "a&b=c"], url_template=url, form=["q={}", "tag=a", "tag=b"])
    for results in (shared_daemon.finish(task), shared_daemon.finish(shared_daemon.client.copy(task)["task"]["id"])):
        assert titles(results) == ["POST q=gr%C3%BCn+%7Bx%7D tag=a tag=b", "POST q=a%26b%3Dc tag=a tag=b"]
        assert [result["input"] for result in results] == [{"value": "grün {x}"}, {"value": "a&b=c"}]


def test_cells_go_into_a_json_body_and_other_braces_are_text(shared_daemon, site):
    url = site.route("/q", lambda request: reply(request.body, headers={"Content-Type": "application/json"}))
    body = {"query": "{teas{id}}", "variables": {"q": "is {word}"}}
    results = shared_daemon.fetch([(url, {"word": '"hi"'}), (url, {"n": 1})], json_body=body, fields={"echo": "json:@"})
    assert [result["fields"]["echo"] for result in results] == [
        body | {"variables": {"q": q}} for q in ('is "hi"', "is ")
    ]
    with pytest.raises(BadInput, match="Did you mean word"):
        shared_daemon.add([(url, {"word": "x"})], json_body={"q": "is {wrod}"})


def test_a_body_follows_only_307_and_308_within_its_origin_and_links_are_fetched_with_get(shared_daemon, site):
    targets = [(302, "/page/a"), (308, "/b"), (307, site.url("/page/c", 2))]
    urls = [site.route(f"/{status}", reply("", status, {"Location": to})) for status, to in targets]
    site.route("/b", titled("b", '<a href="/page/d">d</a>'))
    assert titles(shared_daemon.fetch(urls, form=["k=v"], depth=1)) == ["a", "b", "!redirect", "d"]
    sent = [(r.method, r.body) for target in ("/page/a", "/b", "/page/d") for r in site.requests(target=target)]
    assert sent == [("GET", b""), ("POST", b"k=v"), ("GET", b"")] and not site.requests(2)


def test_next_pages_keep_their_depth_and_input_and_end_at_one_that_was_seen(shared_daemon, site):
    for n, following in ((1, 2), (2, 3), (3, 1)):
        site.route(f"/{n}", titled(n, f'<b><a href="/page/d{n}">x</a></b><a rel=next href="/{following}">x</a>'))
    results = shared_daemon.fetch([(site.url("/1"), {"shelf": "A"})], next="rel", links="b a", depth=1)
    found = sorted((result["title"], result["depth"], result.get("input")) for result in results)
    assert found == [*((n, 0, {"shelf": "A"}) for n in "123"), *((f"d{n}", 1, None) for n in "123")]


def test_a_link_header_and_a_cursor_lead_on(shared_daemon, site):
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


def test_endless_cursors_with_nothing_new_end_and_say_so(shared_daemon, site):
    site.route("*", lambda request: api(after=int(query(request).get("c", 0)) + 1))
    task = shared_daemon.add([site.url("/")], next="json:after", next_param="c", optional=["id"], **ROWS)
    assert (
        len(shared_daemon.finish(task)) == 10 and "next page was not followed" in shared_daemon.ctl("wait", task).stderr
    )


def test_a_cursor_that_comes_round_to_the_first_one_doubles_no_page(shared_daemon, site):
    site.route("*", lambda request: api(n := json.loads(request.body)["at"], after=(n + 1) % 3))
    results = shared_daemon.fetch([site.url("/")], json_body={"at": 0}, next="json:after", next_param="at", **ROWS)
    assert ids(results) == [0, 1, 2]


@pytest.mark.parametrize("paging", [{"next_param": "page"}, {"next": "rel"}], ids=["number", "rel"])
def test_a_listing_goes_on_though_the_items_stand_only_on_the_pages_that_it_links_to(shared_daemon, site, paging):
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


def test_a_listings_fields_come_along_to_its_details(shared_daemon, site):
    listing = site.route("/", titled("Shelf", '<li><a href="/page/0">Assam</a><li><a href="/page/1">Sencha</a>'))
    first = shared_daemon.add([listing], each="li", fields={"tea": "css:a", "link": "css:a::attr(href)"})
    with pytest.raises(BadInput, match="Did you mean tea"):
        shared_daemon.add([], **{"from": f"{first}:link"}, carry="tae")
    shared_daemon.finish(second := shared_daemon.add([], **{"from": f"{first}:link"}, carry="tea,title"))
    table = shared_daemon.ctl("results", second, "--template", "{title} {input.tea} {input.title}").stdout
    assert table == "0 Assam Shelf\n1 Sencha Shelf\n"
