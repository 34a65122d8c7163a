"""Logging in through a form, logging in again when the session ends, and sharing cookies within a site."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.daemon import eventually, titles
from tests.support.members import FORM, PASSWORD, Members
from tests.support.site import moved, reply, titled

pytestmark = pytest.mark.both_stores


def paths(count, folder="m"):
    return [f"/{folder}/{n}" for n in range(count)]


def stopped(daemon, task):
    eventually(lambda: daemon.status_of(task) == "stopped")
    return daemon.client.show(task)


@pytest.mark.parametrize(
    "refusal", [None, reply("", 401), titled("Denied", FORM), reply(FORM, 403)], ids=["redirect", "401", "form", "403"]
)
def test_a_login_is_made_again_once_for_all_fetchers_when_its_session_ends(shared_daemon, site, refusal):
    members, wanted = Members(site, lasts=12, refusal=refusal), paths(30) + paths(5, "public")
    task = shared_daemon.add(map(site.url, wanted), per_host=8, keep_pages=True, **members.options)
    results = shared_daemon.finish(task)
    assert titles(results) == wanted and {result["attempts"] for result in results} == {1} and members.tries == 3
    client = shared_daemon.client
    shown = repr([client.show(task), client.log(task), results, list(client.pages(task))]) + shared_daemon.log()
    assert PASSWORD not in shown and "sess0" not in shown


def test_pages_forbidden_to_the_user_fail_after_a_few_logins_and_the_others_succeed(shared_daemon, site):
    members = Members(site)
    results = shared_daemon.fetch(map(site.url, paths(3) + paths(25, "closed")), per_host=25, **members.options)
    assert titles(results) == paths(3) + ["!login"] * 25 and members.tries <= 6


def test_forbidden_pages_scattered_through_a_list_do_not_each_cause_a_login(shared_daemon, site):
    members = Members(site)
    wanted = [path for pair in zip(paths(15), paths(15, "closed"), strict=True) for path in pair]
    results = shared_daemon.fetch(map(site.url, wanted), per_host=1, **members.options)
    assert titles(results)[1::2] == ["!login"] * 15 and members.tries == 2


def test_a_wrong_password_that_the_site_does_not_report_is_sent_twice_although_public_pages_open(shared_daemon, site):
    members = Members(site)
    members.sets_cookie = False
    wanted = (paths(12) + paths(12, "public")) * 3
    urls = [site.url(f"{path}?{n}") for n, path in enumerate(wanted)]
    results = shared_daemon.fetch(urls, per_host=1, **members.options)
    assert [result["error"] for result in results] == (["login"] * 12 + [None] * 12) * 3 and members.tries == 2
    assert "the password is wrong or the page is closed" in results[0]["detail"]


def test_closed_pages_do_not_use_up_the_logins_that_expiring_sessions_need(shared_daemon, site):
    members = Members(site, lasts=5)
    wanted = paths(5) + paths(10, "closed") + paths(25)[5:]
    results = shared_daemon.fetch(map(site.url, wanted), per_host=1, **members.options)
    assert titles(results) == paths(5) + ["!login"] * 10 + paths(25)[5:]


def test_sessions_of_posted_pages_are_renewed_as_often_as_they_end(shared_daemon, site):
    members = Members(site, lasts=4)
    results = shared_daemon.fetch(map(site.url, paths(40)), per_host=1, form=["q=tea"], **members.options)
    assert titles(results) == paths(40) and members.tries == 10


def test_a_form_for_editing_an_account_is_not_mistaken_for_the_login_form(shared_daemon, site):
    members = Members(site, links=FORM.replace("<button>", "<input type=email name=mail><button>"))
    assert titles(shared_daemon.fetch([site.url("/m/0")], **members.options)) == ["/m/0"] and members.tries == 1


def test_retry_logs_in_again_for_a_session_whose_end_went_unnoticed(shared_daemon, site):
    members = Members(site, lasts=2, refusal=reply("{}", 403))
    task = shared_daemon.add(map(site.url, paths(3)), per_host=1, **members.options)
    assert titles(shared_daemon.finish(task)) == [*paths(2), "!http"]
    shared_daemon.ctl("retry", task)
    assert titles(shared_daemon.finish(task)) == paths(3)


def test_a_site_that_is_one_script_can_be_crawled_behind_its_login(shared_daemon, site):
    def script(request):
        if request.method == "POST":
            return moved("/wiki.php?id=0", {"Set-Cookie": "in=1"})
        is_in = "cookie" in request.headers
        return titled(request.target, '<a href="?id=1">x</a>' if is_in else FORM.replace("/enter", "/wiki.php"))

    site.route("*", script)
    login = {"login": site.url("/wiki.php"), "login_fields": {"user": "ann", "pass": PASSWORD}}
    results = shared_daemon.fetch([site.url("/wiki.php?id=0")], depth=1, **login)
    assert titles(results) == ["/wiki.php?id=0", "/wiki.php?id=1"]


@pytest.mark.parametrize(("status", "tries"), [(200, 1), (401, 1), (403, 1), (422, 1), (429, 2)])
def test_however_a_login_is_refused_its_form_is_sent_twice_at_most(shared_daemon, site, status, tries):
    site.route("/enter", reply(FORM, status, {"Retry-After": "0" if status == 429 else None}))
    login = {"login": site.route("/login", titled("In", FORM)), "login_fields": {"user": "ann", "pass": PASSWORD}}
    task = stopped(shared_daemon, shared_daemon.add(site.pages(2), retries=5, **login))
    assert (len(site.requests(target="/enter")), task["pending"]) == (tries, 2)


def test_a_refused_login_stops_the_task_until_the_password_is_corrected(shared_daemon, site):
    members = Members(site)
    members.password = "another"
    task = shared_daemon.add(map(site.url, paths(5)), **members.options)
    assert "refused the values" in shared_daemon.ctl("wait", task, code=5).stderr
    assert (members.tries, stopped(shared_daemon, task)["pending"]) == (1, 5)
    shared_daemon.client.edit(task, {"login_fields": {"pass": "another"}})
    assert shared_daemon.client.resume(task)["stopped_because"] is None
    assert titles(shared_daemon.finish(task)) == paths(5)


def test_a_login_that_only_seems_to_work_stops_the_task_after_two_tries(shared_daemon, site):
    members = Members(site)
    members.sets_cookie = False
    task = stopped(shared_daemon, shared_daemon.add(map(site.url, paths(50)), **members.options))
    assert (members.tries, task["pending"]) == (2, 50) and "still ask for a login" in task["stopped_because"]


@pytest.mark.parametrize("way", ["action", "redirect", "307"])
def test_login_values_go_to_no_other_site(shared_daemon, site, way):
    elsewhere = Members(site, host=2).options
    page = {
        "action": titled("In", FORM.replace("/enter", site.url("/enter", 2))),
        "redirect": moved(elsewhere["login"]),
    }
    site.route("/enter", reply("", 307, {"Location": site.url("/enter", 2)}))
    login = site.route("/login", page.get(way, titled("In", FORM)))
    task = stopped(shared_daemon, shared_daemon.add(site.pages(1), **elsewhere | {"login": login}))
    assert "127.0.2.2" in task["stopped_because"] and not any(request.body for request in site.requests(2))


def test_a_crawl_behind_a_login_does_not_log_itself_out(shared_daemon, site):
    members = Members(
        site,
        links='<a href="/m/1">1</a><a href="/account/log-out">x</a><a href="/login?next=/">x</a>'
        '<a href="/m/bye">Abmelden</a>',
    )
    task = shared_daemon.add([site.url("/m/0")], depth=3, **members.options)
    assert titles(shared_daemon.finish(task)) == paths(2) and members.tries == 1
    assert shared_daemon.client.show(task)["skipped_links"] == {"login": 6}


def test_a_login_on_two_pages_is_passed_on_to_another_site_and_made_again(shared_daemon, site):
    def enter(request):
        sent = dict(parse_qsl(request.body.decode() or urlsplit(request.target).query))
        if sent == {"who": "ann", "pass": PASSWORD}:
            relay = f"<form method=post action={site.url('/back', 2)}><input type=hidden name=SAMLResponse value=7>"
            return titled("Wait", relay)
        second = f"<form method=post action=/enter><input type=hidden name=who value={sent.get('user')}>"
        return titled("In", f"{second}<input type=password name=pass>" if sent else first)

    def members_only(request):
        if request.body == b"SAMLResponse=7":
            sessions.append(2)
            return reply("", headers={"Set-Cookie": "in=1"})
        sessions[-1] -= 1
        return titled(request.target, "" if "cookie" in request.headers and sessions[-1] >= 0 else first)

    first, sessions = "<form action=/enter><input name=user></form>", []
    site.route("*", enter)
    site.route("*", members_only, 2)
    login = {"login": site.url("/login"), "login_fields": {"user": "ann", "pass": PASSWORD}}
    results = shared_daemon.fetch([site.url(path, 2) for path in paths(3)], per_host=1, no_robots=True, **login)
    assert titles(results) == paths(3) and len(sessions) == 2


def test_try_shows_a_logins_steps_and_the_names_that_its_form_has(shared_daemon, site, tmp_path):
    members = Members(site)
    (tmp_path / "password").write_text(f"{PASSWORD}\r\n")
    flags = ["try", site.url("/m/0"), "--delay", 0, "--login", members.options["login"], "--login-field", "user=ann"]
    good = shared_daemon.ctl(*flags, "--login-field", f"pass=@{tmp_path / 'password'}", "--json").stdout
    hops = [(step["method"], step["status"]) for step in json.loads(good)["steps"] if step["step"] == "hop"]
    assert hops == [("GET", 200), ("POST", 302), ("GET", 200), ("GET", 200)] and PASSWORD not in good
    shown_text = " ".join(shared_daemon.ctl(*flags, "--login-field", f"pass={PASSWORD}").stdout.split())
    enter = site.url("/enter")
    assert f"Login form token, user, pass Sending token, user, pass to {enter}" in shown_text
    assert f"302 POST {enter}" in shown_text and PASSWORD not in shown_text
    misspelt = " ".join(shared_daemon.ctl(*flags, "--login-field", "passw=x").stdout.split())
    assert "Did you mean pass? It has token, user, pass" in misspelt and members.tries == 2


def test_a_login_on_another_host_of_the_site_is_made_again_too(unstarted, site, names):
    def on(host, path):
        return site.url(path).replace("127.0.2.1", f"{host}.shop.test")

    def answer(request):
        if request.target == "/enter":
            sessions.append(3)
            return moved(on("www", "/home"), {"Set-Cookie": f"id={len(sessions) - 1}; Domain=shop.test"})
        if request.target.startswith("/door"):
            return titled("In", FORM)
        if not sessions[session := int(request.headers["cookie"].removeprefix("id="))]:
            return moved(on("auth", "/door?why=expired"))
        sessions[session] -= 1
        return titled(request.target)

    sessions = []
    site.route("*", answer)
    names.names["*.shop.test"] = ["127.0.2.1"]
    daemon = unstarted.configure(f'[network]\nresolvers = ["{names.address}"]').start()
    login = {"login": on("auth", "/door"), "login_fields": {"user": "ann", "pass": PASSWORD}}
    results = daemon.fetch([on(f"h{n}", path) for n, path in enumerate(paths(8))], **login)
    assert titles(results) == paths(8) and len(sessions) == 4


def test_cookies_pass_between_a_sites_hosts_outlast_a_crash_and_stay_in_their_task(unstarted, site, names):
    def page(request):
        n = int(request.target[1:])
        link = site.url(f"/{n + 1}").replace("127.0.2.1", f"h{n + 1}.shop.test") if n < 9 else "#"
        headers = {"Set-Cookie": f"turn={n + 1}; Domain=shop.test"}
        return reply(f"<title>{request.headers.get('cookie')}</title><a href={link}>x</a>", headers=headers)

    site.route("*", page)
    names.names["*.shop.test"] = ["127.0.2.1"]
    daemon = unstarted.configure(f'[network]\nresolvers = ["{names.address}"]').start()
    start, options = site.url("/0").replace("127.0.2.1", "h0.shop.test"), {"links": "a", "scope": "domain"}
    task = daemon.add([start], **options)
    eventually(lambda: daemon.client.show(task)["done"] >= 2)
    daemon.terminate() if daemon.store else daemon.kill()  # A killed PostgreSQL node would wait for its old lease.
    daemon.start()
    assert titles(daemon.finish(task)) == ["None", *(f"turn={n}" for n in range(1, 10))]
    assert titles(daemon.fetch([start], **options, session=False)) == ["None"] * 10
