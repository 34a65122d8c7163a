"""Tasks that POST a form or a JSON body, or that send a page's own form, filled in from the list."""

import itertools
import os
from urllib.parse import parse_qsl, urlsplit

import pytest

from scraperctl import BadInput
from scraperd.model.limits import MAX_NEXT_FORM_CHARS
from tests.support.daemon import titles
from tests.support.site import moved, reply, sequence, titled

pytestmark = pytest.mark.both_stores


def test_list_values_are_escaped_in_a_form_and_shown_as_input_also_in_a_copy(shared_daemon, site):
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


ROWS = {"each": "li", "fields": {"row": "css::scope"}}


def sent(request):
    return dict(parse_qsl(urlsplit(request.target).query) + parse_qsl(request.body.decode()))


def rows(results):
    assert all(result["ok"] for result in results), results
    return [item["row"] for result in results for item in result["items"]]


def test_submit_presses_the_named_button_and_a_retry_gets_a_fresh_token(shared_daemon, site):
    tokens = itertools.count()
    form = "<form method=post action=/found><input type=hidden name=t value=%d><input name=q>"
    buttons = "<button name=in value=teas>Teas</button><button id=pots name=in value=pots>Pots</button></form>"
    site.route("/", lambda request: titled("Search", form % next(tokens) + buttons))
    site.route("/found", sequence(reply("", 503), lambda request: titled(" ".join(sent(request).values()))))
    options = {"url_template": site.url("/"), "submit": "#pots", "form": ["q={}", "extra=x"], "retries": 1}
    assert titles(shared_daemon.fetch(["blue"], **options)) == ["1 blue pots x"]


@pytest.mark.parametrize(
    ("selector", "pair", "detail"),
    [("#nope", "term=a", "matches nothing"), ("h1", "term=a", "no form"), ("form", "trem=a", "Did you mean term")],
)
def test_a_form_or_an_input_that_is_not_there_fails_the_page(shared_daemon, site, selector, pair, detail):
    url = site.route("/", titled("Search", "<h1>Search</h1><form><input name=term></form>"))
    [result] = shared_daemon.fetch([url], submit=selector, form=[pair])
    assert result["error"] == "missing" and detail in result["detail"] and len(site.requests()) == 1


def test_of_several_forms_the_one_with_the_named_inputs_is_sent_or_else_their_inputs_are_listed(shared_daemon, site):
    url = site.route("/", titled("Search", "<form><input name=email></form><form action=/hits><input name=q></form>"))
    site.route("*", lambda request: titled(sent(request)["q"]))
    assert titles(shared_daemon.fetch([url], submit="form", form=["q=tea"])) == ["tea"]
    [result] = shared_daemon.fetch([url], submit="form", form=["term=tea"])
    assert result["detail"].endswith("It has email. The page's other forms have q.")


def test_searches_that_the_site_keeps_in_its_session_do_not_mix(shared_daemon, site):
    sessions, searches = itertools.count(), {}

    def answer(request):
        session, page = request.headers.get("cookie"), int(sent(request).get("page", 1))
        if request.target == "/":
            cookie = None if session else f"s={next(sessions)}"
            return reply("<form method=post action=/find><input name=q></form>", headers={"Set-Cookie": cookie})
        if request.method == "POST":
            searches[session] = sent(request)["q"]
            return moved("/hits")
        if request.target.startswith("/detail"):
            return titled("Detail", f"<li>{'known' if session in searches else 'unknown'}")
        link = "<a rel=next href=/hits?page=2>Next</a>" if page == 1 else "<b><a href=/detail>More</a></b>"
        return titled("Hits", f"<li>{searches[session]}{page}</li>{link}")

    site.route("*", answer)
    options = {"url_template": site.url("/"), "submit": "form", "form": ["q={}"], "next": "rel", "links": "b a"}
    found = rows(shared_daemon.fetch(["a", "b", "c"], per_host=1, **options, **ROWS))
    assert sorted(found) == ["a1", "a2", "b1", "b2", "c1", "c2", "known"]


@pytest.mark.parametrize("method", ["get", "post"])
def test_page_numbers_count_up_through_a_submitted_form(shared_daemon, site, method):
    def hits(request):
        page = int(sent(request).get("page", 1))
        return titled("Hits", f"<li>{sent(request)['q']}{page}") if page < 3 else titled("Slut", "Slut")

    site.route("*", hits)
    url = site.route("/", titled("Search", f"<form method={method} action=/hits><input name=q></form>"))
    assert rows(shared_daemon.fetch([url], submit="form", form=["q=a"], next_param="page", **ROWS)) == ["a1", "a2"]


def grid(pager, state_chars=10):
    """Returns an ASP.NET page with three pages of rows, whose last page still has its pager."""
    padding = os.urandom(state_chars // 2).hex()

    def answer(request):
        values = sent(request)
        is_next = values.get("__EVENTARGUMENT") == "Page$Next" or "next" in values or "next.x" in values
        page = min(int(values["__VIEWSTATE"][0]) + 1, 3) if is_next and values["__VIEWSTATE"][1:] == padding else 1
        state = f"<input type=hidden name=__VIEWSTATE value={page}{padding}><input type=submit name=search>"
        return titled("Grid", f"<form method=post>{state}<li>{page}</li>{pager}</form>")

    return answer


POSTBACK = """<a id=next href="javascript:__doPostBack(&#39;grid&#39;,&#39;Page$Next&#39;)">Next</a>"""


@pytest.mark.parametrize(
    "pager", [POSTBACK, "<input id=next type=image name=next>", "<p id=next><button name=next value=1>Next</button>"]
)
def test_next_sends_the_form_of_a_postback_or_a_button(shared_daemon, site, pager):
    assert rows(shared_daemon.fetch([site.route("/", grid(pager))], next="#next", **ROWS)) == ["1", "2", "3"]


def test_a_large_view_state_works_up_to_its_limit_and_a_failed_page_can_be_retried(shared_daemon, site):
    answer = grid(POSTBACK, MAX_NEXT_FORM_CHARS - 1000)
    url = site.route("/", sequence(answer, reply("", 500), answer))
    task = shared_daemon.add([url], next="#next", **ROWS)
    assert titles(shared_daemon.finish(task)) == ["Grid", "!http"]
    shared_daemon.client.retry(task)
    assert rows(shared_daemon.finish(task)) == ["1", "2", "3"]
    [result] = shared_daemon.fetch([site.route("/", grid(POSTBACK, MAX_NEXT_FORM_CHARS))], next="#next", **ROWS)
    assert "has a form of over 4,194,304 characters" in result["detail"]


def test_the_pages_of_a_postback_pager_are_told_apart_from_run_to_run(shared_daemon, site, request):
    options = {"next": "#next", "fields": {"row": "css:li"}, "name": request.node.name, "since": request.node.name}
    url = site.route("/", grid(POSTBACK))
    for expected in (3, 0):
        shared_daemon.finish(task := shared_daemon.add([url], **options))
        assert len(list(shared_daemon.client.changes(task))) == expected
