"""Killing or freezing the daemon or an engine loses no result, and shortens no host's delay."""

import os
import random
import re
import shutil
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

from scraperd.model.errors import Unreachable
from tests.support.daemon import eventually, titles
from tests.support.site import most_at_once, reply, sequence, silence, titled


def spread(site, hosts, each, ms=0):
    return [url for host in range(1, hosts + 1) for url in site.pages(each, host, ms)]


def expected(hosts, each):
    return [f"{host}-{n}" for host in range(1, hosts + 1) for n in range(each)]


def engine_pids(daemon):
    return {engine["pid"] for engine in daemon.client.status()["engines"]}


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def test_kills_at_any_moment_lose_nothing_and_change_no_result_that_was_seen(daemon, site):
    chance, seen = random.Random(7), {}
    task = daemon.add(spread(site, 8, 150, ms=10), delay=0.05)
    for _ in range(5):
        known = min(len(seen), 8 * 150 - 1)
        eventually(lambda known=known: daemon.client.show(task)["done"] > known)
        time.sleep(chance.uniform(0, 0.2))
        seen |= {result["n"]: (result, len(site.requests())) for result in daemon.client.results(task)}
        daemon.kill()
        daemon.start()
    results = daemon.finish(task)
    assert titles(results) == expected(8, 150)
    asked = [site.url(request.target, request.host) for request in site.requests()]
    assert all(results[n - 1] == result and result["url"] not in asked[then:] for n, (result, then) in seen.items())


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_an_engine_is_replaced_at_no_cost_to_its_urls(unstarted, site, signal_number):
    daemon = unstarted.configure(engines=1).start()
    task = daemon.add([site.route("/", sequence(silence, titled("again")))], timeout=60)
    eventually(site.requests)
    [victim] = engine_pids(daemon)
    os.kill(victim, signal_number)
    assert [(result["title"], result["attempts"]) for result in daemon.finish(task)] == [("again", 1)]
    assert not is_running(victim)


def test_status_reports_an_engine_in_a_crash_loop_and_exits_1(unstarted, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os, sys\nif 'scraperd.engine' in sys.orig_argv: os._exit(7)\n")
    daemon = unstarted.configure(engines=1).start({"PYTHONPATH": str(tmp_path)})
    eventually(lambda: daemon.client.status()["halted"])
    status = daemon.ctl("status", code=1)
    assert "crash loop (the last one exited with 7" in status.stderr and "running" not in status.stdout


def test_engines_end_with_their_supervisor_even_when_frozen(daemon, site):
    daemon.fetch(spread(site, 12, 1))
    pids = engine_pids(daemon)
    os.kill(min(pids), signal.SIGSTOP)
    daemon.process.kill()
    eventually(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize("source", ["option", "crawl-delay", "retry-after", "task that has left"])
def test_a_crash_loop_keeps_the_delays(unstarted, site, source):
    daemon = unstarted.configure(engines=1).start()
    if source == "crawl-delay":
        site.route("/robots.txt", reply("User-agent: *\nCrawl-delay: 4", headers={"Content-Type": "text/plain"}))
    if source == "retry-after":
        site.route("/page/1-0", reply(status=503, headers={"Retry-After": 4}))
    first = daemon.add(site.pages(1), per_host=1, delay=4 if source in ("option", "task that has left") else 0)
    daemon.finish(first)
    daemon.client.slots(0)
    task = daemon.add([site.url("/page/next")], per_host=1, delay=4 if source == "option" else 0)
    for _ in range(2):
        daemon.kill()
        daemon.start()
        daemon.client.slots(1)
    daemon.finish(task)
    assert most_at_once(site.requests(), held=3.95) == 1


def test_the_permits_of_requests_that_a_crash_cut_off_are_held_through_the_delay(unstarted, site):
    daemon = unstarted.configure(engines=1).start()
    task = daemon.add([site.route("/", sequence(silence, titled("again")))], per_host=1, delay=3, timeout=60)
    eventually(site.requests)
    killed_at = time.monotonic()
    daemon.kill()
    daemon.start().finish(task)
    assert site.requests()[1].start - killed_at > 3


def test_attempts_that_ended_survive_a_crash(daemon, site):
    task = daemon.add([site.route("/", sequence(reply(status=500), silence, reply(status=500)))], retries=1, timeout=60)
    eventually(lambda: len(site.requests()) == 2)
    daemon.kill()
    [result] = daemon.start().finish(task)
    assert (result["error"], result["attempts"], len(site.requests())) == ("http", 2, 3)


@pytest.mark.parametrize(
    ("markup", "options"),
    [("<div>" * 400_000, {"fields": {"x": "css:b"}}), ("a" * 60, {"fields": {"x": "re:(a+)+b"}})],
    ids=["in C", "in a pattern"],
)
def test_a_page_that_freezes_the_parser_fails_alone(unstarted, site, markup, options):
    daemon = unstarted.configure(engines=1).start()
    results = daemon.fetch([site.route("/bad", reply(markup), 9), *spread(site, 3, 10, ms=20)], timeout=3, **options)
    assert titles(results) == ["!parse", *expected(3, 10)]


def test_an_engine_that_outgrows_its_memory_is_drained_and_replaced(unstarted, site):
    daemon = unstarted.configure('max_engine_memory = "1MB"', engines=1).start()
    before = engine_pids(daemon)
    task = daemon.add(spread(site, 4, 2000, ms=30))
    eventually(lambda: engine_pids(daemon) - before)
    asked = len(site.requests())
    eventually(lambda: len(site.requests()) > asked + 20)
    daemon.client.pause(task)
    assert len({(request.host, request.target) for request in site.requests()}) == len(site.requests())
    assert "past max_engine_memory" in daemon.log()


def test_sigterm_lets_a_request_finish_and_cancels_one_that_will_not(daemon, site):
    stopping = threading.Event()
    urls = [site.route("/", lambda request: stopping.wait(60) and titled("finished")), site.route("/", silence, 2)]
    task = daemon.add(urls, timeout=600)
    eventually(lambda: len(site.requests()) == 2)
    daemon.process.terminate()
    eventually(lambda: "stopping" in daemon.log())
    stopping.set()
    assert daemon.process.wait(30) == 0 and not daemon.socket.exists()
    assert titles(daemon.start().client.results(task)) == ["finished"]


def test_a_list_that_a_crash_cut_short_never_shows_and_is_purged(daemon, site):
    def rows_in_store():
        with closing(sqlite3.connect(f"file:{daemon.state}/scraperd.db?mode=ro", uri=True)) as db:
            return db.execute("SELECT count(*) FROM urls").fetchone()[0]

    adding = ThreadPoolExecutor().submit(daemon.add, site.pages(150_000), stopped=True)
    eventually(rows_in_store, seconds=90)
    daemon.kill()
    assert isinstance(adding.exception(), Unreachable)
    assert daemon.start().client.list("all") == []
    eventually(lambda: rows_in_store() == 0)


def test_an_append_that_a_crash_cut_short_is_finished(daemon, site):
    task = daemon.add(site.pages(1), stopped=True)
    adding = ThreadPoolExecutor().submit(daemon.client.append, task, site.pages(60_000))
    eventually(lambda: daemon.client.show(task)["total"] > 1, seconds=90)
    daemon.kill()
    assert isinstance(adding.exception(), Unreachable)
    daemon.start()
    eventually(lambda: daemon.client.show(task)["total"] == 60_000, seconds=90)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_log_is_synced_before_a_command_is_confirmed_or_a_result_shown(unstarted, site):
    """A kill leaves the page cache whole, so only the system calls can show what a power cut would keep."""
    trace = unstarted.folder / "trace"
    strace = ["strace", "-f", "-y", "-s", "8192", "-e", "trace=pwrite64,fsync,fdatasync,sendto", "-o", trace]
    daemon = unstarted.configure(engines=1).start(prefix=strace)
    task = daemon.add([site.route("/", titled("mark-of-the-result"))], name="mark-of-the-command")
    assert titles(daemon.client.results(task, follow=True)) == ["mark-of-the-result"]
    daemon.client.shutdown()
    daemon.process.wait(30)
    calls = trace.read_text().splitlines()

    def first(pattern, after=0):
        return next(index for index, call in enumerate(calls) if index > after and re.search(pattern, call))

    for mark, frame in (("mark-of-the-command", "reply"), ("mark-of-the-result", "chunk")):
        written = first(rf"pwrite64\(\d+<[^>]*-wal>.*{mark}") if frame == "chunk" else first(r"-wal>.*added as")
        synced = first(r"sync\(\d+<[^>]*-wal>", written)
        thread = calls[synced].split()[0]
        finished = first(rf"^{thread} .*sync.*= 0", synced - 1)
        assert finished < first(rf"sendto\(.*{frame}.*{mark}")
