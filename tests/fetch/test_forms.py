"""Tasks that POST a form or a JSON body, filled in from the list."""

import pytest

from scraperctl import BadInput
from tests.support.daemon import titles
from tests.support.site import reply, titled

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
