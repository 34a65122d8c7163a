"""The daemon obeys robots.txt, backs off from hosts that throttle it or are down, and avoids denied addresses."""

import contextlib
import ssl
import threading
import time

import pytest
import trustme

from tests.support.daemon import eventually, titles
from tests.support.site import Site, dead_url, most_at_once, moved, reply, sequence, titled


def robots(text):
    return reply(text, headers={"Content-Type": "text/plain"})


def test_robots_txt_is_read_once_and_applies_to_every_redirect(shared_daemon, site):
    site.route("/robots.txt", moved(site.route("/rules", robots("User-agent: *\nDisallow: /page/no"), 2)))
    urls = [site.url("/page/yes"), site.url("/page/no"), site.route("/", moved(site.url("/page/no2")), 3)]
    assert titles(shared_daemon.fetch(urls)) == ["yes", "!robots", "!robots"]
    assert titles(shared_daemon.fetch(urls)) == ["yes", "!robots", "!robots"]
    assert len(site.requests(1, "/robots.txt")) == 1
    assert titles(shared_daemon.fetch(urls, no_robots=True)) == ["yes", "no", "no2"]


def test_robots_txt_is_matched_on_the_user_agent_that_is_sent(shared_daemon, site):
    site.route("/robots.txt", robots("User-agent: picky\nDisallow: /"))
    assert titles(shared_daemon.fetch(site.pages(1), headers=["User-Agent: Picky/2"])) == ["!robots"]
    assert titles(shared_daemon.fetch(site.pages(1))) == ["1-0"]


def test_a_failing_robots_txt_forbids_all_but_only_after_the_retries(shared_daemon, site):
    site.route("/robots.txt", reply(status=500), 4)
    site.route("/robots.txt", sequence(reply(status=503), robots("")), 5)
    results = shared_daemon.fetch([*site.pages(30, 4), *site.pages(2, 5), dead_url(6)], retries=1)
    assert titles(results) == ["!robots"] * 30 + ["5-0", "5-1", "!connect"]
    assert len(site.requests(4, "/robots.txt")) == 2


def test_crawl_delay_means_one_permit_held_that_long(shared_daemon, site):
    site.route("/robots.txt", robots("User-agent: *\nCrawl-delay: 0.4"), 7)
    shared_daemon.fetch(site.pages(4, 7), per_host=9)
    assert most_at_once(site.requests(), held=0.39) == 1


def test_retry_after_cools_down_the_whole_host_and_the_hosts_command_says_why(shared_daemon, site):
    site.route("*", reply(status=429, headers={"Retry-After": 10**9}), 8)
    task = shared_daemon.add([site.url(f"/{n}", 8) for n in range(5)] + site.pages(3, 9), per_host=1, retries=1)
    eventually(lambda: shared_daemon.client.show(task)["done"] == 3)
    [host] = eventually(lambda: [host for host in shared_daemon.client.hosts() if "429" in (host["resting"] or "")])
    assert (host["host"], host["pending"], len(site.requests(8))) == ("127.0.2.8", 5, 1)
    assert 3500 < host["rest_seconds"] <= 3600
    eventually(lambda: shared_daemon.client.show(task)["seconds_left"] > 3500)
    rest = shared_daemon.client.show(task)["resting"]
    assert (rest["host"], rest["reason"]) == ("127.0.2.8", "it answered 429 with Retry-After")
    assert "127.0.2.8 rests until 2" in shared_daemon.ctl("show", task).stdout


def test_a_rate_limit_costs_no_attempt_even_if_it_refuses_robots_txt(shared_daemon, site):
    refusal = reply(status=403, headers={"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 0.3})
    site.route("/robots.txt", sequence(refusal, robots("User-agent: *\nDisallow: /page/no")), 19)
    results = shared_daemon.fetch([site.route("/", sequence(refusal, titled("open")), 19), site.url("/page/no", 19)])
    assert [*titles(results), results[0]["attempts"]] == ["open", "!robots", 1]
    refused, served = site.requests(19)
    assert served.start - refused.start >= 0.3


def test_the_last_answer_of_a_quota_is_good_and_delays_the_next_request(shared_daemon, site):
    site.route("*", reply("<title>fine</title>", headers={"RateLimit": '"default";r=0;t=1'}), 20)
    assert titles(shared_daemon.fetch([site.url(f"/{n}", 20) for n in range(2)], per_host=1)) == ["fine"] * 2
    assert most_at_once(site.requests(), held=0.9) == 1


def test_a_rate_limit_that_never_ends_fails_the_url(shared_daemon, site):
    [result] = shared_daemon.fetch([site.route("/", reply(status=403, headers={"Retry-After": 0}), 21)])
    assert (result["error"], len(site.requests())) == ("http", 6) and "rate limit" in result["detail"]


def test_a_host_that_keeps_throttling_is_slowed(shared_daemon, site):
    push = reply(status=429, headers={"Retry-After": 0})
    site.route("*", sequence(push, push, titled("fine")), 10)
    assert titles(shared_daemon.fetch([site.url(f"/{n}", 10) for n in range(4)], per_host=1, retries=2)) == ["fine"] * 4
    assert most_at_once(site.requests()[1:5], held=0.25) == 1


def test_a_host_that_stays_down_is_probed_and_then_given_up_until_a_retry(unstarted, site):
    daemon = unstarted.configure('host_down_after = "2s"').start()
    urls = site.pages(300)
    site.close()
    task = daemon.add(urls + site.pages(1, 2))
    daemon.finish(task)
    errors = daemon.client.show(task)["errors"]
    assert 20 < errors["connect"] < 30 and errors["connect"] + errors["host_down"] == 300
    site.listen(1)
    daemon.client.retry(task)
    assert all(result["ok"] for result in daemon.finish(task))


def test_a_name_with_no_scheme_gets_https_where_that_works_and_else_http(shared_daemon, site):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.2.12").configure_cert(context)
    with contextlib.closing(Site(tls=context)) as secure:
        urls = [*secure.pages(1, 12), *site.pages(2, 13), dead_url(14)]
        trusted = {"name": "ca.pem", "text": authority.cert_pem.bytes().decode()}
        results = shared_daemon.fetch([url.partition("//")[2] for url in urls], ca_file=trusted)
    assert titles(results) == ["12-0", "13-0", "13-1", "!connect"]
    assert [result["final_url"] for result in results] == urls


def test_a_denied_network_is_reached_by_no_name_and_no_redirect(unstarted, site, names):
    names.names["inside.test"] = ["127.0.2.9"]
    daemon = unstarted.configure(f'[network]\ndeny = ["127.0.2.9"]\nresolvers = ["{names.address}"]').start()
    by_name = site.url("/page/x", 9).replace("127.0.2.9", "inside.test")
    urls = [by_name, site.route("/", moved(by_name)), by_name.replace("inside", "unknown"), site.url("/page/ok")]
    assert titles(daemon.fetch(urls)) == ["!denied", "!denied", "!dns", "ok"]
    assert not [request for request in site.log if request.host == 9]


def test_redirects_end_after_twenty_hops(shared_daemon, site):
    site.route("*", lambda request: moved(f"/{int(request.target[1:]) - 1}"), 15)
    site.route("/0", titled("there"), 15)
    assert titles(shared_daemon.fetch([site.url("/20", 15), site.url("/21", 15)])) == ["there", "!redirect"]


def test_throttled_requests_that_were_in_flight_together_count_once(shared_daemon, site):
    together = threading.Barrier(8)

    def push(request):
        time.sleep(0.05 * together.wait(20))
        return reply(status=429, headers={"Retry-After": 0})

    site.route("*", sequence(*[push] * 8, titled("fine")), 16)
    task = shared_daemon.add([site.url(f"/{n}", 16) for n in range(8)], per_host=8, retries=1, no_robots=True)
    assert titles(shared_daemon.finish(task, seconds=30)) == ["fine"] * 8


@pytest.mark.parametrize("answer", [reply(status=502), lambda request: None], ids=["bad gateway", "hangs up"])
def test_a_host_that_accepts_connections_but_serves_no_page_counts_as_down(unstarted, site, answer):
    daemon = unstarted.configure('host_down_after = "2s"').start()
    site.route("*", answer)
    found = titles(daemon.fetch([site.url(f"/{n}") for n in range(300)]))
    assert 190 < found.count("!host_down") <= 200


def test_a_crawl_delay_on_a_second_port_applies_to_permits_that_are_already_held(shared_daemon, site):
    shared_daemon.fetch(site.pages(1, 17))
    with contextlib.closing(Site()) as other_port:
        other_port.route(
            "/robots.txt", lambda request: time.sleep(0.2) or robots("User-agent: *\nCrawl-delay: 0.4"), 17
        )
        assert all(result["ok"] for result in shared_daemon.fetch(other_port.pages(4, 17), per_host=4))
        assert most_at_once(other_port.requests(), held=0.39) == 1


def test_a_robots_txt_that_moves_to_a_dead_port_of_its_host_gives_that_error(shared_daemon, site):
    site.route("/robots.txt", moved(dead_url(18)), 18)
    assert titles(shared_daemon.fetch(site.pages(1, 18))) == ["!connect"]


def test_the_retries_of_a_few_bad_urls_do_not_make_a_host_count_as_down(unstarted, site):
    daemon = unstarted.configure('host_down_after = "1s"').start()
    bad = [site.route(f"/{n}", reply(status=502)) for n in range(70)]
    assert titles(daemon.fetch(bad + site.pages(1), retries=2)) == ["!http"] * 70 + ["1-0"]
