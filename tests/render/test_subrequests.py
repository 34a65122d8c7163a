"""A rendered page's requests obey host limits, robots.txt and the address guard, and carry the right headers."""

import contextlib
import socket

import pytest

from tests.support.browser import app, as_json, javascript, scripted, slowly
from tests.support.daemon import eventually, titles
from tests.support.proxy import ProxyServer
from tests.support.site import most_at_once, moved, reply, sequence, silence, titled

pytestmark = pytest.mark.browser
CORS_HEADERS = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}


def fetching(*urls, init="{}"):
    """A page whose title becomes the statuses of these requests, with 0 for one that fails."""
    calls = f"{[*urls]}.map(url => fetch(url, {init}).then(r => r.status, () => 0))"
    return scripted(f"Promise.all({calls}).then(all => document.title = all.join(' '))", "Some words. " * 20)


def test_no_host_has_more_open_requests_than_its_limit(render_daemon, site):
    site.route("*", slowly(as_json(1, headers=CORS_HEADERS), 0.05), 3)
    wanted = [f"/page/{n}?ms=50" for n in range(4)] + [site.url(f"/{n}", 3) for n in range(4)]
    urls = [site.route(f"/{n}", fetching(*wanted), host) for host in (1, 2) for n in range(3)]
    assert set(titles(render_daemon.fetch(urls, render=True))) == {" ".join(["200"] * 8)}
    assert [most_at_once(site.requests(host)) for host in (1, 2, 3)] == [2, 2, 2]


def test_a_permit_that_a_page_has_borrowed_is_held_through_the_delay(render_daemon, site):
    render_daemon.fetch([site.url("/page/first")], render=True)  # so that robots.txt is known
    task = render_daemon.add([site.route("/", fetching("/page/a?ms=300", "/page/b?ms=300"))], render=True, delay=1.5)
    render_daemon.finish(task)
    render_daemon.fetch([site.url("/page/after")])
    *_, a, b, after = site.requests()
    assert most_at_once([a, b]) == 2 and after.start >= max(a.end, b.end) + 1.5


def test_a_request_that_hangs_holds_up_neither_its_page_nor_others(render_daemon, site):
    site.route("/poll", silence)
    polling = scripted("fetch('/poll'); fetch('/page/x').then(() => document.write('<title>Polled</title><h1>'))")
    blocked = titled("Blocked", f"<script src={site.route('/ad.js', silence, 9)}></script><h1>")
    urls = [site.route("/", page, host) for host, page in enumerate([polling, blocked, blocked, blocked], 1)]
    results = render_daemon.fetch(urls, render=True, per_host=1, wait_for="h1", timeout=9)
    assert titles(results) == ["Polled", "Blocked", "Blocked", "Blocked"]


def test_robots_txt_and_the_address_guard_hold_for_each_request_and_each_redirect(render_daemon, site):
    site.route("/robots.txt", reply("User-agent: *\nDisallow: /private"))
    site.route("/robots.txt", reply("User-agent: *\nDisallow: /"), 2)
    denied = site.url("/page/x", 99)
    wanted = ["/page/x", "/private", site.url("/page/x", 2), denied, site.route("/go", moved(denied))]
    assert titles(render_daemon.fetch([site.route("/", fetching(*wanted, init="{mode: 'no-cors'}"))], render=True)) == [
        "200 0 0 0 0"
    ]
    assert not site.requests(1, "/private") and not site.requests(2) and not [r for r in site.log if r.host == 99]


def test_the_browser_has_no_network_of_its_own(render_daemon, site):
    with socket.create_server(("127.0.2.99", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(tcp.getsockname())
        at = f"127.0.2.99:{tcp.getsockname()[1]}"
        site.route("/w.js", javascript(f"fetch('http://{at}/'); new WebSocket('ws://{at}/')"))
        ways = [
            *(f"new {kind}('/w.js')" for kind in ("Worker", "SharedWorker")),
            "navigator.serviceWorker.register('/w.js')",
            f"new WebSocket('ws://{at}/')",
            f"new WebTransport('https://{at}/')",
            f"window.open('http://{at}/')",
            f"peer = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{at}'}}, "
            f"{{urls: 'turn:{at}?transport=tcp', username: 'a', credential: 'b'}}]}});"
            "peer.createDataChannel('x'); peer.setLocalDescription()",
            "setTimeout(() => document.title = 'Tried', 1500)",
        ]
        page = scripted("".join(f"try {{ {way} }} catch {{}};" for way in ways), f"<link rel=preconnect href=//{at}>")
        assert titles(render_daemon.fetch([site.route("/", page)], render=True)) == ["Tried"]
        for sock, take in ((tcp, tcp.accept), (udp, lambda: udp.recv(1))):
            sock.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()


def test_requests_use_the_tasks_headers_and_proxy_and_only_the_listed_origin_gets_credentials(render_daemon, site):
    other = site.route("/api", as_json(1, headers=CORS_HEADERS), 2)
    init = "{method: 'POST', body: new Blob(['thé']), headers: {'Host-Id': 'mine'}}"
    home = site.route("/", fetching("/page/a", other, init=init))
    away = site.route("/away", moved(site.route("/", fetching(site.url("/page/b"), init="{mode: 'no-cors'}"), 2)))
    with contextlib.closing(ProxyServer()) as proxy:
        options = {
            "headers": {"X-Key": "secret", "Accept-Language": "de"},
            "user_agent": "teabot/1",
            "proxy": proxy.url(),
        }
        assert titles(render_daemon.fetch([home, away], render=True, **options)) == ["200 200", "0"]
        assert len(proxy.log) >= len({request.connection for request in site.log})
    [own], [from_elsewhere] = site.requests(1, "/page/a"), site.requests(1, "/page/b")
    assert (own.body, own.headers["host-id"], own.headers["x-key"]) == ("thé".encode(), "mine", "secret")
    assert not any("x-key" in request.headers for request in [from_elsewhere, *site.requests(2)])
    assert {(r.headers["user-agent"], r.headers["accept-language"]) for r in site.log} == {("teabot/1", "de")}


def test_requests_from_a_cross_origin_frame_carry_no_credentials(render_daemon, site):
    def asking(name, frame=""):
        return f"<script>fetch('{site.url('/page/' + name)}', {{mode: 'no-cors'}})</script>{frame}"

    def blank(name):
        return f'<iframe srcdoc="{asking(name)}"></iframe>'

    own = site.route("/own", titled("", asking("own", blank("within-own"))))
    other = site.route("/other", titled("", asking("other", blank("within-other"))), 2)
    url = site.route("/", titled("Frames", f"<iframe src={own}></iframe><iframe src={other}></iframe>"))
    render_daemon.fetch([url], render=True, headers={"X-Key": "secret"})
    has_key = {r.target[6:]: "x-key" in r.headers for r in site.requests(1) if r.target.startswith("/page/")}
    assert has_key == {"own": True, "within-own": True, "other": False, "within-other": False}


def test_scripts_are_cached_as_their_headers_allow(render_daemon, site):
    def revalidated(request):
        return reply(status=304) if request.headers.get("if-none-match") else javascript("n++", {"ETag": '"1"'})

    site.route("/kept.js", javascript("var n = 1", {"Cache-Control": "max-age=60"}))
    site.route("/asked.js", revalidated)
    site.route("/never.js", javascript("document.title = ++n", {"Cache-Control": "no-store, max-age=60"}))
    site.route("*", titled("", "".join(f"<script src=/{name}.js></script>" for name in ("kept", "asked", "never"))))
    urls = [site.url(f"/{n}") for n in range(4)]
    assert titles(render_daemon.fetch(urls, render=True, per_host=4)) == ["3"] * 4
    assert [len(site.requests(1, f"/{name}.js")) for name in ("kept", "asked", "never")] == [1, 4, 4]
    assert sum("if-none-match" not in request.headers for request in site.requests(1, "/asked.js")) == 1


@pytest.mark.parametrize(("session", "second"), [(True, "by=script; open=1"), (False, "open=1")])
def test_cookies_reach_the_next_page_only_with_a_session_and_storage_never_does(render_daemon, site, session, second):
    script = """document.title = document.cookie.split('; ').sort().join('; ')
        + [localStorage.a, sessionStorage.a, name].join(''); document.cookie = 'by=script';
        localStorage.a = sessionStorage.a = name = 'left'; fetch('/api')"""
    cookies = {"Set-Cookie": "open=1\r\nSet-Cookie: hidden=1; HttpOnly"}
    site.route("*", reply(f"<script>{script}</script>" + "Some words. " * 20, headers=cookies))
    site.route("/api", as_json(1, headers={"Set-Cookie": "api=1; HttpOnly"}))
    for _ in range(2):
        results = render_daemon.fetch([site.url("/1"), site.url("/2")], render=True, per_host=1, session=session)
        assert titles(results) == ["open=1", second]
    assert sorted(site.requests(1, "/api")[0].headers["cookie"].split("; ")) == ["by=script", "hidden=1", "open=1"]
    assert ("api=1" in site.requests(1, "/2")[0].headers.get("cookie", "")) == session


def test_a_cookie_file_applies_to_subrequests_and_scripts_cannot_see_http_only_cookies(render_daemon, site):
    lines = [
        f"{mark}127.0.2.1\tFALSE\t/\tFALSE\t0\t{name}\t1" for mark, name in (("", "open"), ("#HttpOnly_", "hidden"))
    ]
    url = site.route("/", scripted("fetch('/page/x').then(() => document.title = document.cookie)"))
    assert titles(render_daemon.fetch([url], render=True, cookies={"name": "c.txt", "text": "\n".join(lines)})) == [
        "open=1"
    ]
    assert sorted(site.requests(1, "/page/x")[0].headers["cookie"].split("; ")) == ["hidden=1", "open=1"]


def test_a_navigation_by_a_script_is_followed_like_a_redirect(render_daemon, site):
    site.route("/robots.txt", reply("User-agent: *\nDisallow: /private"))
    site.route("/form", lambda request: titled(f"{request.method} {request.body.decode()}"))
    site.route("/file", reply(b"PK", headers={"Content-Type": "application/zip", "Content-Disposition": "attachment"}))
    site.route("/all.csv", reply("a,b", headers={"Content-Type": "text/csv"}))
    site.route("*", scripted("location.search += 'a'"))
    zipped = reply(b"PK", headers={"Content-Type": "application/zip"})
    scripts = {
        f"location = '{site.url('/page/There', 2)}'": "There",
        "location = '/private'": "!robots",
        "location = 'http://127.0.2.99:8000/'": "!denied",
        "document.title = 'Read'; location.reload()": "Read",
        "location.search += 'a'": "!redirect",
        "document.title = 'Shown'; location = '/all.csv'": "Shown",
        "location = 'about:blank'": "!bad_url",
        "f.submit()": "POST q=tea",
        "localStorage.ok ? document.title = 'Again' : (localStorage.ok = 1, location.reload())": "Again",
        f"document.title = 'Too'; location = '{site.route('/a.zip', zipped)}'": "Too",
        "document.title = 'Stays'; location = '/file'": "Stays",
        "history.pushState(0, '', '/else/where')": "Loading",
    }
    form = "<form id=f method=post action=/form><input name=q value=tea></form>" + "Some words. " * 20
    urls = [site.route(f"/{n}", scripted(script, form)) for n, script in enumerate(scripts)]
    results = render_daemon.fetch(urls, render=True, per_host=9)
    assert titles(results) == list(scripts.values())
    assert results[0]["redirects"] == [{"url": urls[0], "status": 200}] and results[-2]["redirects"] == []
    assert results[-1]["final_url"] == site.url("/else/where")


def test_a_429_for_a_subrequest_starts_a_cool_down_and_the_page_is_retried(render_daemon, site):
    urls = app(site, 1)
    site.route("/api/tea/0", sequence(as_json(0, 429, {"Retry-After": 2}), as_json({"name": "Tea 0"})))
    [result] = render_daemon.fetch(urls, render=True)
    assert (result["title"], result["attempts"]) == ("Tea 0", 1)
    assert site.requests(1, "/tea/0")[1].start >= site.requests(1, "/api/tea/0")[0].end + 2


def test_a_paused_tasks_page_makes_no_requests_and_is_finished_on_resume(render_daemon, site):
    script = """let n = 0; (function on() {
        fetch('/page/x?ms=100&' + n).then(() => ++n < 15 ? on() : document.title = 'Done') })()"""
    task = render_daemon.add([site.route("/", scripted(script))], render=True)
    eventually(lambda: len(site.requests()) > 2)
    render_daemon.client.pause(task)
    asked = len(site.log)
    eventually(lambda: not render_daemon.client.status()["engines"][0]["browser"]["tabs"])
    assert len(site.log) <= asked + 1  # one may have been on its way
    render_daemon.client.resume(task)
    assert titles(render_daemon.finish(task)) == ["Done"]


def test_a_script_that_retries_at_once_is_backed_off_and_may_still_succeed(render_daemon, site):
    site.route("/api", sequence(as_json(0, 503), as_json(0, 500), as_json(0)))
    script = "(function ask() { fetch('/api').then(r => r.ok ? document.title = 'Done' : ask()) })()"
    assert titles(render_daemon.fetch([site.route("/", scripted(script))], render=True)) == ["Done"]
    first, second, third = site.requests(1, "/api")
    assert second.start - first.end >= 0.75 and third.start - second.end >= 1.5


def test_data_requests_keep_the_crawl_delay_and_the_wait_costs_no_timeout(render_daemon, site):
    site.route("/robots.txt", reply("User-agent: *\nCrawl-delay: 1"))
    url = site.route("/", fetching(*(f"/page/{n}" for n in range(4))))
    assert titles(render_daemon.fetch([url], render=True, timeout=6)) == ["200 200 200 200"]
    assert most_at_once(site.requests(), held=0.95) == 1


def test_a_blocked_request_is_neither_sent_nor_missed(render_daemon, site):
    url = site.route("/", fetching(site.route("/broken", as_json(0, 500))))
    [result] = render_daemon.fetch([url], render=True, block=["/broken$"], fields={"absent": "css:b"})
    assert (result["title"], result["error"], site.requests(1, "/broken")) == ("0", None, [])
