"""No host is hammered, and no host waits for another."""

import contextlib
import threading

import pytest

from tests.support.daemon import eventually, titles
from tests.support.site import Site, most_at_once, moved, reply, sequence, silence, titled


def hanging(site, count, host=1):
    site.route("*", silence, host)
    return [site.url(f"/{n}", host) for n in range(count)]


def states(daemon):
    return sorted((fetcher["state"], fetcher["host"]) for fetcher in daemon.client.fetchers())


def test_each_permit_is_held_through_the_delay_whatever_the_task_or_port(shared_daemon, site):
    with contextlib.closing(Site()) as other_port:
        lists = site.pages(6, 11, ms=50), other_port.pages(6, 11, ms=50)
        for task in [shared_daemon.add(urls, delay=0.3) for urls in lists]:
            shared_daemon.finish(task)
        assert most_at_once(site.requests() + other_port.requests(), held=0.29) == 2


def test_a_strict_tasks_limits_apply_to_a_lax_one_and_they_take_turns(daemon, site):
    daemon.client.slots(2)
    daemon.add(site.pages(2000, ms=20), per_host=1)
    eventually(site.requests)
    daemon.fetch([site.url(f"/page/lax{n}?ms=20") for n in range(10)], per_host=8)
    assert most_at_once(site.requests()) == 1
    turns = "".join("L" if "lax" in request.target else "s" for request in site.requests()).strip("s")
    assert "LLL" not in turns and "sss" not in turns


def test_the_configs_limit_for_a_host_holds_and_a_reload_changes_it(unstarted, site):
    daemon = unstarted.configure('[hosts."*"]\nper_host = 3\n[hosts."127.0.2.1"]\nper_host = 1').start()
    daemon.add(hanging(site, 9, 1) + hanging(site, 9, 2), per_host=5, timeout=600)
    eventually(lambda: (len(site.requests(1)), len(site.requests(2))) == (1, 3))
    daemon.configure('[hosts."127.0.2.1"]\nper_host = 2').client.reload()
    eventually(lambda: (len(site.requests(1)), len(site.requests(2))) == (2, 5))
    assert {host["host"]: (host["permits"], host["held"], host["pending"]) for host in daemon.client.hosts()} == {
        "127.0.2.1": (2, 2, 9),
        "127.0.2.2": (5, 5, 9),
    }


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_bound_the_requests_of_all_engines_together(shared_daemon, site, threads):
    shared_daemon.fetch([url for host in range(20, 36) for url in site.pages(2, host, ms=60)], threads=threads)
    assert most_at_once(site.requests()) == threads


def test_one_engine_gets_all_the_threads_if_it_has_all_the_work(shared_daemon, site):
    task = shared_daemon.add(hanging(site, 30, 40), threads=20, per_host=30, timeout=600)
    eventually(lambda: len(site.requests()) == 20)
    assert eventually(lambda: shared_daemon.client.show(task)["limited_by"] in ("threads", "cpu"))
    shared_daemon.client.delete(task, force=True)


def test_waiting_hosts_use_no_thread_and_a_long_run_holds_up_no_other(daemon, site):
    task = daemon.add(site.pages(20_000) + [site.url("/page/x", host) for host in range(2, 30)], threads=1, delay=600)
    eventually(lambda: daemon.client.show(task)["done"] == 30)
    assert states(daemon) == sorted(
        [("idle", None), ("lock", "127.0.2.1"), ("wait", "127.0.2.1")]
        + [("wait", f"127.0.2.{host}") for host in range(1, 30)]
    )
    shown = daemon.client.show(task)
    assert shown["seconds_left"] >= 9998 * 600
    eventually(lambda: daemon.client.show(task)["limited_by"] == "hosts")


def test_more_waiting_hosts_than_memory_holds_leave_room_for_the_rest(unstarted, site, names):
    names.names["*.many.test"] = ["127.0.2.1"]
    daemon = unstarted.configure(f'[network]\nresolvers = ["{names.address}"]', engines=1).start()
    site.route("*", reply("<title>One</title>", headers={"Connection": "close"}))
    urls = [site.url(f"/{n}").replace("127.0.2.1", f"h{host}.many.test") for host in range(2600) for n in range(2)]
    task = daemon.add(urls, per_host=1, delay=3600, no_robots=True, timeout=60)
    eventually(lambda: daemon.client.show(task)["done"] >= 2600, seconds=120)
    assert len({request.headers["host"] for request in site.requests()}) == len(site.requests()) == 2600
    assert len(daemon.client.hosts()) < 2600 + 1024


def test_an_edit_shortens_the_delay_that_is_being_held(shared_daemon, site):
    task = shared_daemon.add(site.pages(5, 41), delay=3600)
    eventually(lambda: len(site.requests()) == 2)
    shared_daemon.client.edit(task, {"delay": 0})
    assert len(shared_daemon.finish(task, seconds=30)) == 5


def test_a_redirect_to_another_host_takes_that_hosts_permit_and_keeps_its_cookies(shared_daemon, site):
    def wants_cookie(request):
        return titled("in" if "ticket=1" in request.headers.get("cookie", "") else "out")

    back = [site.route("/back", wants_cookie, host) for host in range(50, 58)]
    hub = [site.route(f"/{n}", moved(url), 60) for n, url in enumerate(back)]
    urls = [site.route("/", moved(url, {"Set-Cookie": "ticket=1"}), 50 + n) for n, url in enumerate(hub)]
    results = shared_daemon.fetch(urls, per_host=1, delay=0.2)
    assert titles(results) == ["in"] * 8
    assert results[0]["redirects"] == [{"url": urls[0], "status": 302}, {"url": hub[0], "status": 302}]
    assert most_at_once(site.requests(60), held=0.19) == 1


def test_a_stuck_fetcher_is_killed_and_its_url_is_tried_again(shared_daemon, site):
    urls = [site.route("/once", sequence(silence, titled("late")), 61), site.route("/never", silence, 61)]
    results = shared_daemon.fetch(urls, timeout=1, retries=1)
    assert (titles(results), [r["attempts"] for r in results]) == (["late", "!timeout"], [2, 2])
    assert results[1]["elapsed_ms"] >= 1000
    eventually(lambda: all(request.end for request in site.requests()))


def test_waiting_for_a_permit_or_for_robots_txt_is_not_charged_to_the_page(shared_daemon, site):
    def slowly(answer):
        return lambda request: threading.Event().wait(1.8) or answer

    site.route("/robots.txt", slowly(reply(status=404)), 62)
    site.route("*", slowly(titled("in time")), 62)
    results = shared_daemon.fetch([site.url(f"/{n}", 62) for n in range(2)], timeout=3, per_host=1)
    assert titles(results) == ["in time"] * 2


def test_auto_threads_climb_while_more_of_them_bring_more_pages(shared_daemon, site):
    task = shared_daemon.add(site.pages(4000, 63, ms=400), threads="auto", per_host=100, timeout=60)
    eventually(lambda: (shared_daemon.client.show(task)["threads"] or 0) > 32, seconds=60)
    shared_daemon.client.delete(task, force=True)


def test_a_strict_tasks_limits_still_apply_between_a_page_and_its_links(daemon, site):
    daemon.client.slots(2)
    site.route("*", lambda request: titled("next", f'<a href="/{int(request.target[1:]) + 1}">'))
    lax = daemon.add(site.pages(2000, ms=20), per_host=1, stopped=True)
    for url in site.pages(2000, ms=20):
        site.route(url.removeprefix(site.url("")), lambda request: threading.Event().wait(0.02) or titled("lax"))
    daemon.client.resume(lax)
    daemon.add([site.url("/0")], links="a", per_host=1)
    eventually(lambda: site.requests(1, "/1"))
    daemon.client.edit(lax, {"per_host": 8})
    eventually(lambda: site.requests(1, "/12"))
    assert most_at_once(site.requests()) == 1


def test_a_task_that_is_short_of_threads_keeps_no_permit_from_another(unstarted, site):
    daemon = unstarted.configure("max_active_tasks = 2", engines=1).start()
    stuck = daemon.add(hanging(site, 1, 2), threads=1, timeout=600)
    eventually(lambda: site.requests(2))
    other = daemon.add(site.pages(60, ms=30), per_host=1)
    eventually(lambda: site.requests(1))
    daemon.client.append(stuck, [site.url("/page/late")])
    assert len(daemon.finish(other, seconds=30)) == 60


def test_a_delay_that_was_shortened_is_not_owed_after_a_restart(daemon, site):
    task = daemon.add(site.pages(100, ms=20), delay=3600)
    eventually(lambda: daemon.client.show(task)["done"] == 2)
    daemon.client.edit(task, {"delay": 0})
    eventually(lambda: daemon.client.show(task)["done"] > 10)
    daemon.kill()
    assert len(daemon.start().finish(task, seconds=60)) == 100


def test_a_task_that_is_short_of_threads_still_gets_its_turns_on_a_shared_host(unstarted, site):
    daemon = unstarted.configure("max_active_tasks = 2", engines=1).start()
    daemon.add(site.pages(3000, ms=30), per_host=1)
    eventually(site.requests)
    daemon.add([*site.pages(3000, 2, ms=30), *(site.url(f"/page/mine{n}") for n in range(3))], threads=1)
    eventually(lambda: site.requests(1, "/page/mine2"))


def test_among_many_slots_a_strict_tasks_limits_apply_even_to_hosts_that_it_has_not_reached(unstarted, site):
    daemon, hosts = unstarted.configure(engines=1).start(), range(1, 101)
    daemon.client.slots(0)
    for host in hosts:
        site.route("*", silence, host)
    strict = daemon.add([site.url("/strict", host) for host in hosts], per_host=1, threads=100, timeout=600)
    for task in range(25):  # so that the strict one has queues on only 78 hosts
        daemon.add([site.url(f"/{task}/{n}", host) for host in hosts for n in range(3)], per_host=3, timeout=600)
    daemon.client.slots(26)
    eventually(lambda: len({request.host for request in site.requests()}) == len(hosts))
    assert {(host["permits"], host["held"]) for host in daemon.client.hosts(100)} == {(1, 1)}
    assert len(site.requests()) == len(hosts)
    daemon.client.delete(strict, force=True)
    eventually(lambda: {host["permits"] for host in daemon.client.hosts(100)} == {3})
