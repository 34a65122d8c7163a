"""Pages whose values are too large, and bodies that stall or break off."""

from tests.support.daemon import titles
from tests.support.site import silence, titled

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: 90000\r\n\r\n"


def test_values_that_are_too_large_fail_only_their_own_page(shared_daemon, site):
    urls = [site.route("/", titled("nested", "<div>" * 200 + "x" * 200_000)), site.url("/page/fine")]
    results = shared_daemon.fetch(urls, each="div", fields={"html": "re:.+"})
    assert titles(results) == ["!too_large", "fine"]


def test_a_body_that_stops_after_a_whole_head_gives_its_title_and_no_fields(shared_daemon, site):
    def stops(start, then):
        return lambda request: request.connection.sendall(HEAD + start) or then(request)

    whole, part = b"<head><title>Here</title></head><body>Some", b"<head><title>Here</title><meta "
    routes = [stops(whole, silence), stops(whole, lambda request: None), stops(part, lambda request: None)]
    urls = [site.route(f"/{n}", route, 2) for n, route in enumerate(routes)]
    assert titles(shared_daemon.fetch(urls, timeout=30)) == ["Here", "Here", "!protocol"]
    assert titles(shared_daemon.fetch(urls[1:], fields={"text": "css:body"})) == ["!protocol"] * 2
    assert titles(shared_daemon.fetch(urls[1:], keep_pages=True)) == ["!protocol"] * 2
