"""Rendering together with kept pages, changes, paging, logins and `try`."""

import json

import pytest

from tests.support.browser import app, as_json, scripted
from tests.support.daemon import titles
from tests.support.site import moved, reply, sequence, titled

pytestmark = pytest.mark.browser


def test_the_rendered_page_is_what_is_kept(render_daemon, site):
    render_daemon.finish(task := render_daemon.add(app(site, 1), render=True, keep_pages=True))
    asked = len(site.log)
    [result] = render_daemon.finish(
        render_daemon.client.copy(task, {"offline": True, "fields": {"head": "css:h1"}})["task"]["id"]
    )
    assert (result["fields"], result["rendered"], len(site.log)) == ({"head": "Tea 0"}, True, asked)


def test_the_shell_of_a_page_that_failed_is_not_kept(render_daemon, site):
    url = site.route("/", scripted("location = 'about:blank'"))
    render_daemon.finish(task := render_daemon.add([url], render=True, keep_pages=True))
    assert titles(render_daemon.finish(render_daemon.client.copy(task, {"offline": True})["task"]["id"])) == [
        "!bad_url"
    ]


@pytest.mark.parametrize("how", ["render", "render_if_needed"])
def test_changed_data_is_reported_even_if_the_pages_html_is_unchanged(render_daemon, site, how):
    shell = reply("<script src=/app.js></script><body>", headers={"ETag": '"1"'})
    [url] = app(site, 1)
    site.route("/tea/0", lambda request: reply(status=304) if "if-none-match" in request.headers else shell)
    site.route("/api/tea/0", sequence(as_json({"name": "Green"}), as_json({"name": "Black"})))
    nights = [render_daemon.fetch([url], name=how, since=how, **{how: True})[0] for _ in range(3)]
    assert [(night["title"], night["change"]) for night in nights] == [
        ("Green", "new"),
        ("Black", "changed"),
        ("Black", "same"),
    ]


def test_next_links_that_a_script_adds_are_followed(render_daemon, site):
    script = "n = +location.search.slice(1); document.write(`<li>${n}</li>`, n < 2 ? `<a href=?${n + 1}>Next</a>` : '')"
    site.route("*", scripted(script))
    results = render_daemon.fetch(
        [site.url("/?0")], render_if_needed=True, each="li", fields={"n": "css::scope >> number"}, next="a"
    )
    assert [result["items"] for result in results] == [[{"n": n}] for n in range(3)]


@pytest.mark.parametrize("shut_out", ["as it is", "by a script"])
def test_the_task_logs_in_again_when_a_subrequest_finds_the_session_ended(render_daemon, site, shut_out):
    logins = []

    def log_in(request):
        if request.method == "GET":
            return titled("Log in", "<form method=post><input name=user><input name=pw type=password></form>")
        logins.append(request)
        return moved(site.route("/welcome", titled("Welcome")), {"Set-Cookie": f"session={len(logins)}; HttpOnly"})

    def api(request):
        is_valid = request.headers.get("cookie") == ("session=1" if request.target == "/api/0" else "session=2")
        return as_json("Members' tea", 200 if is_valid else 401)

    otherwise = "location = '/login'" if shut_out == "by a script" else "0"
    script = f"fetch('/api' + location.pathname).then(async r => r.ok ? document.title = await r.json() : {otherwise})"
    urls = [site.route(f"/{n}", scripted(script, title="")) for n in range(2)]
    site.route("*", api)
    login = {"login": site.route("/login", log_in), "login_fields": {"user": "ann", "pw": "secret"}}
    assert (
        titles(render_daemon.fetch(urls, render=True, per_host=1, **login)) == ["Members' tea"] * 2 and len(logins) == 2
    )


def test_try_lists_the_requests_and_points_at_the_json(render_daemon, site):
    [url] = app(site, 1)
    site.route(
        "/tea/0",
        titled("", "<img src=/a.png><script src=/app.js></script><script src=//127.0.2.99:8000/x.js></script>"),
    )
    said = " ".join(render_daemon.ctl("try", url, "--render", "--delay=0").stdout.split())
    assert "refused http://127.0.2.99:8000/x.js" in said and f"cheaper: {site.url('/api/tea/0')}" in said
    steps = json.loads(render_daemon.ctl("try", url, "--render", "--delay=0", "--json").stdout)["steps"]
    requests = next(step for step in steps if step["step"] == "render")["requests"]
    assert {each["type"]: each["refused"] for each in requests}["image"] == "images are not loaded"
