"""Helpers for tests of rendering: pages that need their scripts, and the processes of a daemon's browsers."""

import contextlib
import json
import time

import psutil

from tests.support.site import reply, titled

APP = """fetch('/api' + location.pathname).then(r => r.json()).then(tea => {
    document.title = tea.name; document.body.insertAdjacentHTML('beforeend', `<h1>${tea.name}</h1>`) })"""


def scripted(script, body="", title="Loading"):
    """Returns an HTML response that runs the script after its body."""
    return titled(title, f"{body}<script>{script}</script>")


def javascript(text, headers=None):
    return reply(text, headers={"Content-Type": "text/javascript"} | (headers or {}))


def as_json(value, status=200, headers=None):
    return reply(json.dumps(value), status, {"Content-Type": "application/json"} | (headers or {}))


def slowly(route, seconds=0.1):
    """Returns a route that sends the response after a delay."""
    return lambda request: time.sleep(seconds) or route


def app(site, count, host=1):
    """Serves a small single-page app, and returns the URLs of `count` of its pages.

    Each page is empty until a shared script has fetched its title and heading, "Tea N", from an API.
    """

    def answer(request):
        if request.target.startswith("/api/"):
            return as_json({"name": f"Tea {request.target.rpartition('/')[2]}"})
        return titled("Loading", "<img src=/photo.png><script src=/app.js></script>")

    site.route("*", answer, host)
    site.route("/app.js", javascript(APP, {"Cache-Control": "max-age=600"}), host)
    return [site.url(f"/tea/{n}", host) for n in range(count)]


def browser_processes(daemon):
    found = []
    for process in psutil.Process(daemon.process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [process] * ("chrom" in process.name())
    return found
