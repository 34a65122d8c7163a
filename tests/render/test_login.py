"""A login whose form a script draws, and whose session lives in the browser's storage."""

import json

import pytest

from tests.support.browser import as_json, scripted
from tests.support.daemon import eventually, titles
from tests.support.site import moved, titled

pytestmark = pytest.mark.browser
TWO_STEPS = """const step = (input, then) => {
        document.body.innerHTML = input + '<button>Forgot it?</button><button id=b>Next</button>';
        b.onclick = () => then(document.querySelector('input').value) };
    step('<input placeholder=Email>', user => step('<input type=password>', async password => {
        const answer = await fetch('/session', {method: 'POST', body: `${user} ${password}`});
        if (answer.ok) { localStorage.token = await answer.json(); location = '/home' } }))"""
APP = """fetch('/api' + location.pathname, {headers: {Authorization: localStorage.token}})
    .then(async answer => document.title = answer.ok ? await answer.json() : 'Who?')"""


def serve_app(site):
    """Returns the login's options. The first token opens only the first page."""

    def session(request):
        return as_json(f"key-{len(site.requests(1, '/session'))}", 200 if request.body == b"ann leaf" else 401)

    def api(request):
        is_valid = request.headers["authorization"] == ("key-1" if request.target == "/api/1" else "key-2")
        return as_json("Members' tea", 200 if is_valid else 401)

    site.route("/session", session)
    site.route("/home", scripted("0", "Welcome"))
    site.route("*", lambda request: api(request) if request.target.startswith("/api/") else scripted(APP))
    return {"render": True, "per_host": 1, "login": site.route("/login", scripted(TWO_STEPS, "<body>"))}


def test_the_stored_token_is_renewed_kept_secret_and_not_shared_with_other_tasks(render_daemon, site):
    urls, login = [site.url("/1"), site.url("/2")], serve_app(site)
    task = render_daemon.add(urls, **login, login_fields={"user": "ann", "password": "leaf"})
    assert titles(render_daemon.finish(task)) == ["Members' tea"] * 2 and len(site.requests(1, "/session")) == 2
    shown = json.dumps([render_daemon.client.show(task), render_daemon.client.log(task), render_daemon.log()])
    assert "key-" not in shown and "leaf" not in shown
    render_daemon.fetch(urls[:1], render=True)
    assert site.requests(1, "/api/1")[-1].headers["authorization"] == "undefined"


def test_a_wrong_password_is_sent_once_and_stops_the_task(render_daemon, site):
    task = render_daemon.add([site.url("/1")], **serve_app(site), login_fields={"user": "ann", "password": "no"})
    eventually(lambda: render_daemon.status_of(task) == "stopped", 60)
    assert "refused" in render_daemon.client.show(task)["stopped_because"] and len(site.requests(1, "/session")) == 1


@pytest.mark.parametrize(("host", "status"), [(1, "completed"), (2, "stopped")])
def test_a_drawn_form_is_posted_only_to_the_site_of_the_login(render_daemon, site, host, status):
    action = site.route("/enter", moved(site.route("/home", titled("Home")), {"Set-Cookie": "in=1"}), host)
    form = f"<form method=post action={action}><input name=user><input name=pw type=password><button></form>"
    login = site.route("/login", scripted(f"document.body.innerHTML = '{form}'", "<body>"))
    url = site.route("/", lambda request: titled(request.headers.get("cookie")))
    task = render_daemon.add([url], render=True, login=login, login_fields={"user": "ann", "pw": "leaf"})
    eventually(lambda: render_daemon.status_of(task) == status, 60)
    assert [request.body for request in site.requests(target="/enter")] == [b"user=ann&pw=leaf"] * (host == 1)
    assert titles(render_daemon.client.results(task)) == ["in=1"] * (host == 1)
