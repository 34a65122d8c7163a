"""A site behind a login form that has a CSRF token."""

import itertools
import threading
from urllib.parse import parse_qsl

from tests.support.site import moved, reply, titled

FORM = """<form action=/search><input name=q></form><form method=post action=/enter>
<input type=hidden name=token value=t0k><input name=user><input type=password name=pass><button>Go</button></form>"""
PASSWORD = "s3 cr&t"


class Members:
    """Serves the form and the pages behind it. `options` has the task options that log in.

    A session expires after `lasts` pages. `/public/…` needs no session, and `/closed/…` redirects everyone to the form.
    """

    def __init__(self, site, lasts=10**9, host=1, refusal=None, links=""):
        self.tries, self.password, self.sets_cookie = 0, PASSWORD, True
        self._sessions, self._lasts, self._refusal, self._links = {}, lasts, refusal, links
        self._serials, self._lock = itertools.count(), threading.Lock()
        site.route("*", self.answer, host)
        self.options = {"login": site.url("/login", host), "login_fields": {"user": "ann", "pass": PASSWORD}}

    def answer(self, request):
        with self._lock:
            cookies = dict(pair.partition("=")[::2] for pair in request.headers.get("cookie", "").split("; "))
            if request.target.startswith("/login"):
                return reply(f"<title>Sign in</title>{FORM}", headers={"Set-Cookie": "token=t0k"})
            if request.target == "/enter":
                return self._enter(request, cookies)
            if request.target.startswith("/public/"):
                return titled(request.target)
            if request.target.startswith("/closed/"):
                return moved("/login")
            if self._sessions.get(cookies.get("id"), 0) <= 0:
                return self._refusal or moved(f"/login?next={request.target}", {"Set-Cookie": "id=nobody; Path=/"})
            self._sessions[cookies["id"]] -= 1
            return titled(request.target, self._links)

    def _enter(self, request, cookies):
        self.tries += 1
        origin = f"http://{request.headers['host']}"
        sent = dict(parse_qsl(request.body.decode())), cookies.get("token"), request.headers.get("origin")
        if sent != ({"token": "t0k", "user": "ann", "pass": self.password}, "t0k", origin):
            return moved("/login?failed=ann")
        self._sessions[session := f"sess{next(self._serials)}"] = self._lasts
        return moved("/public/home", {"Set-Cookie": f"id={session}"} if self.sets_cookie else {})
