"""What one task found out with its own user agent, certificates, proxy or timeout does not affect another task."""

import ssl

import trustme

from tests.support.daemon import eventually, titles
from tests.support.site import Site, reply, sequence, silence

FORBIDDING = reply("User-agent: *\nDisallow: /\n", headers={"Content-Type": "text/plain"})


def test_a_robots_txt_counts_only_for_tasks_that_would_get_the_same(shared_daemon, site):
    site.route("/robots.txt", lambda request: reply("") if "x-key" in request.headers else FORBIDDING, host=1)
    site.route(
        "/robots.txt", lambda request: FORBIDDING if "scraperd" in request.headers["user-agent"] else reply("", 403), 2
    )
    urls = [site.url("/page/a", host) for host in (1, 2)]
    assert titles(shared_daemon.fetch(urls, user_agent="shunned", headers={"X-Key": "1"})) == ["a", "a"]
    for _ in range(2):
        assert titles(shared_daemon.fetch(urls)) == ["!robots", "!robots"]
    assert len(site.requests(target="/robots.txt")) == 4


def test_a_robots_txt_that_was_refused_is_asked_for_again_by_the_next_task(shared_daemon, site):
    site.route("/robots.txt", sequence(reply("", 403), FORBIDDING), host=3)
    site.route("/robots.txt", sequence(reply("", 429), FORBIDDING), host=4)
    urls = [site.url("/page/a", host) for host in (3, 4)]
    assert titles(shared_daemon.fetch(urls)) == ["a", "a"]
    assert titles(shared_daemon.fetch(urls)) == ["!robots", "!robots"]


def test_one_tasks_fallback_to_http_does_not_apply_to_another_task(shared_daemon):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.2.5").configure_cert(context)
    site = Site(context, plain_too=True)
    bare = site.url("/page/a", 5).removeprefix("https://")
    [distrusting] = shared_daemon.fetch([bare], no_robots=True)
    trust = {"name": "ca.pem", "text": authority.cert_pem.bytes().decode()}
    [trusting] = shared_daemon.fetch([bare], no_robots=True, ca_file=trust, headers={"Authorization": "secret"})
    site.close()
    assert (distrusting["final_url"], trusting["final_url"]) == (f"http://{bare}", f"https://{bare}")
    assert all(isinstance(r.connection, ssl.SSLSocket) for r in site.requests() if "authorization" in r.headers)


def test_a_host_that_is_too_slow_for_one_task_is_not_down_for_another(shared_daemon, site):
    site.route("/page/b", reply("<title>b</title>"), host=6)
    site.route("*", silence, host=6)
    hasty = shared_daemon.add(site.pages(200, 6), timeout=0.05, per_host=20, no_robots=True)

    def host():
        return next((host for host in shared_daemon.client.hosts() if host["host"] == "127.0.2.6"), {})

    eventually(lambda: "failed" in (host().get("resting") or ""))
    assert host()["permits_set_by"] == "the host, which is down"
    patient = shared_daemon.add([site.url("/hang", 6), site.url("/page/b", 6)], timeout=60, no_robots=True)
    eventually(lambda: shared_daemon.client.show(patient)["done"])
    for task in (hasty, patient):
        shared_daemon.client.delete(task, force=True)


def test_a_task_that_is_slowed_by_another_shows_which_one(shared_daemon, site):
    slow = shared_daemon.add(site.pages(50, 7), delay=30, name="plodder")
    quick = shared_daemon.add(site.pages(50, 7, ms=500))
    eventually(lambda: f"127.0.2.7 that is set by task {slow} (plodder)" in shared_daemon.ctl("show", quick).stdout)
    assert f"task {slow} (plodder)" in shared_daemon.ctl("hosts").stdout
    assert shared_daemon.client.show(slow)["slowed_by"] is None
    for task in (slow, quick):
        shared_daemon.client.delete(task, force=True)
