"""A page of another site cannot act with the task's cookies or credentials."""

import pytest

from tests.support.browser import scripted
from tests.support.site import moved, reply, titled

pytestmark = pytest.mark.browser
COOKIES = {"Set-Cookie": "strict=1; SameSite=Strict\r\nSet-Cookie: lax=1; SameSite=Lax\r\nSet-Cookie: unset=1"}
EVERYTHING = {"strict", "lax", "unset", "key"}
WORDS = "Some words. " * 20


def carried(site, case):
    """The names of the cookies that the case's one request had, and "key" if it had the task's credentials."""
    [request] = site.requests(1, f"/page/{case}")
    names = {pair.partition("=")[0] for pair in request.headers.get("cookie", "").split("; ") if pair}
    return names | ({"key"} if "x-key" in request.headers else set())


def crawl(daemon, site, pages, **options):
    """Serves each page on its host, and reaches it through a listed URL on host 1 that sets the cookies."""
    urls = [
        site.route(f"/start-{case}", moved(site.route(f"/{case}", page, host), COOKIES))
        for case, (host, page, _) in pages.items()
    ]
    daemon.fetch(urls, render=True, per_host=4, headers={"X-Key": "secret"}, **options)
    assert {case: carried(site, case) for case in pages} == {case: sent for case, (_, _, sent) in pages.items()}


@pytest.mark.parametrize("session", [False, True])
def test_a_navigation_carries_only_what_its_page_may_send(render_daemon, site, session):
    def to(case):
        return site.url(f"/page/{case}")

    def via(case, host, status=302):
        return site.route(f"/via-{case}", reply(status=status, headers={"Location": to(case)}), host)

    def posting(url, target="_self"):
        return scripted("f.submit()", f"<form id=f method=post action={url} target={target}><input name=a></form>")

    def going(url):
        return scripted(f"location = '{url}'")

    def framing(page):
        frame = site.route("/frame", page, 2)
        return titled("", f"<iframe sandbox='allow-scripts allow-forms allow-top-navigation' src={frame}></iframe>")

    beside_a_frame = f"<iframe src={site.url('/page/ad', 2)} onload=\"location = '{to('own-framing')}'\"></iframe>"
    pages = {
        "own-post": (1, posting(to("own-post")), EVERYTHING),
        "own-redirected": (1, going(via("own-redirected", 1)), EVERYTHING),
        "own-framing": (1, titled("", beside_a_frame), EVERYTHING),
        "out-and-back": (1, going(via("out-and-back", 2)), EVERYTHING - {"key"}),
        "post": (2, posting(to("post")), set()),
        "post-307": (2, posting(via("post-307", 1, 307)), set()),
        "post-303": (2, posting(via("post-303", 1, 303)), {"lax", "unset"}),
        "get": (2, going(to("get")), {"lax", "unset"}),
        "refresh": (2, reply(f"<meta http-equiv=refresh content='0; url={to('refresh')}'>"), {"lax", "unset"}),
        "frame": (1, framing(posting(to("frame"), "_top")), set()),
    }
    crawl(render_daemon, site, pages, session=session)


def test_a_subrequest_carries_only_what_its_frame_may_send(render_daemon, site):
    def to(case):
        return site.url(f"/page/{case}")

    def call(url):
        return f"fetch('{url}', {{mode: 'no-cors', credentials: 'include'}})"

    def framing(case, page):
        return titled("", f"{WORDS}<iframe src={site.route(f'/frame-{case}', page, 2)}></iframe>")

    form = f"<iframe name=i></iframe><form id=f method=post target=i action={to('form')}></form>"
    worker = f'new Worker(URL.createObjectURL(new Blob(["{call(to("worker"))}"]))); setTimeout(() => 0, 1500)'
    pages = {
        "own": (1, scripted(call(site.route("/via", moved(to("own")))), WORDS), EVERYTHING),
        "back": (1, scripted(call(site.route("/via", moved(to("back")), 2)), WORDS), EVERYTHING - {"key"}),
        "fetch": (2, scripted(call(to("fetch")), WORDS), set()),
        "form": (2, scripted("f.submit()", WORDS + form), set()),
        "frame": (1, framing("frame", scripted(call(to("frame")))), set()),
        "nested": (1, framing("nested", titled("", f"<iframe src={to('nested')}></iframe>")), set()),
        "worker": (1, framing("worker", scripted(worker)), set()),
    }
    crawl(render_daemon, site, pages)
