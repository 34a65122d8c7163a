"""Pages that need their scripts, and the browsers that a daemon has started for them."""

import contextlib
import json
import time

import psutil

from tests.support.site import reply, titled

APP = """fetch('/api' + location.pathname).then(r => r.json()).then(tea => {
    document.title = tea.name; document.body.insertAdjacentHTML('beforeend', `<h1>${tea.name}</h1>`) })"""


def scripted(script, body="", title="Loading"):
    return titled(title, f"{body}<script>{script}</script>")


def javascript(text, headers=None):
    return reply(text, headers={"Content-Type": "text/javascript"} | (headers or {}))


def as_json(value, status=200, headers=None):
    return reply(json.dumps(value), status, {"Content-Type": "application/json"} | (headers or {}))


def slowly(route, seconds=0.1):
    return lambda request: time.sleep(seconds) or route


def app(site, count, host=1):
    """URLs of shells, whose shared script asks an API for the title and heading "Tea N"."""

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
