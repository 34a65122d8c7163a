"""Logging in to an API with --login-token."""

import json
from urllib.parse import parse_qsl

import pytest

from scraperd.model.options import Options
from scraperd.model.urls import parse_url
from scraperd.web.cookies import Jar
from scraperd.web.profile import Profile
from scraperd.web.request import Request
from tests.support.daemon import eventually, titles
from tests.support.site import moved, reply, titled

ACCOUNT = {"user": "ann", "pass": "s3 cr&t"}


class Api:
    """Gives tokens that are good for three requests each. `outages` has the numbers of the logins that get a 503."""

    def __init__(self, site, outages=()):
        self.logins, self._uses, self._outages = 0, {}, outages
        site.route("*", self._page)
        self.options = {"login": site.route("/token", self._log_in), "login_fields": ACCOUNT}
        self.options |= {"login_token": "json:access", "no_robots": True}

    def _log_in(self, request):
        self.logins += 1
        if self.logins in self._outages or json.loads(request.body) != ACCOUNT:
            return reply("{}", 503 if self.logins in self._outages else 401, {"Retry-After": "0"})
        self._uses[f"Bearer secret{self.logins}"] = 3
        return reply(json.dumps({"access": f"secret{self.logins}", "kind": "secret"}))

    def spends(self, token):
        """Uses the token for one request, and returns whether it was still good."""
        self._uses[token] = self._uses.get(token, 0) - 1
        return self._uses[token] >= 0

    def _page(self, request):
        return titled(request.target) if self.spends(request.headers.get("authorization")) else reply("", 401)


def why_stopped(daemon, task):
    eventually(lambda: daemon.status_of(task) == "stopped")
    return daemon.client.show(task)["stopped_because"]


@pytest.mark.both_stores
def test_a_token_is_renewed_through_an_outage_and_is_never_shown(shared_daemon, site):
    api, paths = Api(site, outages=(2, 3)), [f"/{n}" for n in range(9)]
    task = shared_daemon.add(map(site.url, paths), per_host=1, keep_pages=True, **api.options)
    results, client = shared_daemon.finish(task), shared_daemon.client
    assert titles(results) == paths and api.logins == 5
    shown = repr([client.show(task), client.log(task), results, list(client.pages(task))]) + shared_daemon.log()
    assert "secret1" not in shown and "secret5" not in shown


def test_a_token_goes_only_to_the_listed_origin(shared_daemon, site):
    api, url = Api(site), site.route("/away", moved(site.route("/there", reply("", 401), 2)))
    assert titles(shared_daemon.fetch([url], **api.options)) == ["!http"] and api.logins == 1
    assert [request.headers.get("authorization") for request in site.requests(2)] == [None]


@pytest.mark.parametrize(("scheme", "header"), [("https", b"Bearer t0k"), ("http", None)])
def test_a_token_that_came_over_https_does_not_go_over_http(scheme, header):
    profile, url = Profile(Options(login="https://a.test/token"), {}), parse_url(f"{scheme}://a.test/")
    assert profile.apply_headers(Request(url), url, Jar(), "t0k").headers.get("Authorization") == header


def test_an_oauth_grant_is_sent_as_a_form_and_a_token_may_come_in_a_header(shared_daemon, site):
    grant = {"grant_type": "client_credentials"}
    login = site.route("/token", reply("", headers={"Authorization": "Bearer t0k"}))
    url = site.route("/me", lambda request: titled(request.headers["authorization"]))
    results = shared_daemon.fetch([url], login=login, login_fields=grant, login_token="header:authorization")
    assert titles(results) == ["Bearer t0k"]
    assert site.requests(target="/me")[0].headers["accept"].startswith("application/json")
    assert [dict(parse_qsl(request.body.decode())) for request in site.requests(target="/token")] == [grant]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"login_fields": {"user": "ann", "pass": "no"}}, "401"),
        ({"login_token": "json:token"}, "finds no text in the answer, which has the keys access, kind"),
        ({"login_token": "re:.+"}, "is no token"),
    ],
)
def test_a_login_that_gives_no_token_stops_the_task_at_once(shared_daemon, site, change, message):
    api = Api(site)
    why = why_stopped(shared_daemon, shared_daemon.add([site.url("/0")], **api.options | change))
    assert message in why and "secret" not in why and api.logins == 1


def test_a_token_that_the_api_repeats_is_hidden(shared_daemon, site):
    token = "eyJhbGci.eyJhdWQi" + "x7" * 150
    login = site.route("/token", reply(json.dumps({"access": token})))
    url = site.route("/1", reply(json.dumps({"rows": [{"by": token}], "next": f"/2?t={token}"})))
    site.route("*", reply(json.dumps({"error": f"{token} is refused"})))
    options = {"login": login, "login_fields": ACCOUNT, "login_token": "json:access", "no_robots": True, "retries": 0}
    task = shared_daemon.add([url], each="json:rows", next="json:next", keep_pages=True, **options)
    first, second = shared_daemon.finish(task)
    assert first["items"] == [{"by": "***"}] and '"***…"' in second["detail"]
    assert site.requests(target=f"/2?t={token}")
    kept = repr(next(iter(shared_daemon.client.pages(task))))
    assert "***" in kept and "eyJh" not in kept + repr([second, shared_daemon.client.show(task)])


def test_a_token_in_a_next_link_stays_hidden_when_it_is_renewed_and_is_no_change(shared_daemon, site):
    api = Api(site)

    def page(request):
        if not api.spends(token := request.headers["authorization"]):
            return reply("", 401)
        n = int(request.target[1])
        return titled("Page", f"<a rel=next href='/{n + 1}?t={token.split()[1]}'>" * (n < 5))

    site.route("*", page)
    for _ in range(2):
        task = shared_daemon.add([site.url("/1")], next="rel", name="renewed", since="renewed", **api.options)
        results = shared_daemon.finish(task)
        assert [result["url"] for result in results[1:]] == [site.url(f"/{n}?t=***") for n in range(2, 6)]
        assert "secret" not in repr(results)
    assert api.logins == 4 and list(shared_daemon.client.changes(task)) == []
