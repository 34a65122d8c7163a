"""A real engine in this process, so that a fetcher can be killed in each of its states."""

import contextlib
import math
import time

import gevent
import msgspec
import pytest
from gevent.socket import socketpair

from scraperd.engine.core import Engine
from scraperd.model.config import Network
from scraperd.model.entry import Entry
from scraperd.model.options import Options
from scraperd.model.urls import SHARDS, host_key
from scraperd.protocol import engine_messages as messages
from scraperd.protocol.frames import FrameStream
from scraperd.protocol.parse_marker import ParseMarker
from tests.support.site import most_at_once, silence

HOST = host_key("127.0.2.1")


class FakeSupervisor:
    """Plays the supervisor for one task on one host."""

    def __init__(self, entries, options):
        ours, theirs = self._sockets = socketpair()
        self.engine, self.outcomes = Engine(theirs, ParseMarker()), []
        self._frames = FrameStream(ours, 2**20)
        self._urls = [messages.PendingUrl(HOST, n, n, 0, None, entry) for n, entry in enumerate(entries, 1)]
        shards = dict.fromkeys(range(SHARDS), messages.Takeover(-1e9, 0, 0))
        self._send(messages.Lease(math.inf))
        self._send(
            messages.Plan(1, [messages.Assignment(1, 0, options, True, False, False)], shards, 0, {}, Network(), 600)
        )
        self._send(messages.ThreadGrant(1, {1: 10}))
        self._serving, self._answering = gevent.spawn(self.engine.serve), gevent.spawn(self._answer_engine)

    def _send(self, message):
        self._frames.send(msgspec.msgpack.encode(message))

    def _answer_engine(self):
        while True:
            message = msgspec.msgpack.decode(self._frames.receive(), type=messages.ToSupervisor)
            if isinstance(message, messages.Report):
                self.outcomes += message.outcomes
            else:
                urls, self._urls = self._urls, []
                self._send(messages.UrlBatch([messages.TaskUrls(1, msgspec.json.encode(urls).decode(), [])], []))

    def fetchers(self, state):
        return [fetcher for fetcher in self.engine._pool.fetchers if fetcher.state == state]

    def until(self, condition):
        with gevent.Timeout(30):
            while not (value := condition()):
                gevent.sleep(0.005)
        return value

    def close(self):
        self._answering.kill()
        self._sockets[0].close()
        self._serving.join()
        gevent.killall([fetcher.greenlet for fetcher in self.engine._pool.fetchers])
        self._sockets[1].close()


@pytest.mark.parametrize("kills", [1, 2])
@pytest.mark.parametrize("state", ["lock", "run", "wait", "idle"])
def test_a_fetcher_killed_in_any_state_loses_no_permit_gains_none_and_forgets_no_url(site, state, kills):
    urls = [site.route("/stuck", silence)] * (state == "run") + site.pages(6, ms=30)
    options = Options(per_host=2, delay=0.25, timeout=60, no_robots=True)
    with contextlib.closing(FakeSupervisor(map(Entry, urls), options)) as rig:
        [host] = rig.until(lambda: list(rig.engine._hosts))
        rig.until(lambda: site.requests(target="/stuck" if state == "run" else None))
        if state == "run":
            rig.until(lambda: len(rig.outcomes) == 6)
        victim = rig.until(lambda: rig.fetchers(state))[0]
        for _ in range(kills):
            rig.engine._pool.kill(victim)
        rig.until(lambda: victim.greenlet.dead)
        rig.until(lambda: len(rig.outcomes) == len(urls) and not host.permits.held)
        assert sorted(outcome.pending_key.ticket for outcome in rig.outcomes) == list(range(1, len(urls) + 1))
        assert sum(isinstance(outcome, messages.Defer) for outcome in rig.outcomes) == (state == "run")
        assert most_at_once([r for r in site.requests() if r.target != "/stuck"], held=0.24) <= 2
        host.permits.set_limit(2)
        taken = [gevent.spawn(host.permits.take) for _ in range(3)]
        gevent.sleep(0.01)
        assert [greenlet.dead for greenlet in taken] == [True, True, False]
        taken[2].kill()


def test_a_link_from_a_public_page_may_not_lead_to_a_private_address(site):
    entries = [Entry(site.url("/page/found"), public=True), Entry(site.url("/page/listed"))]
    with contextlib.closing(FakeSupervisor(entries, Options(delay=0))) as rig:
        rig.until(lambda: len(rig.outcomes) == 2)
        assert {outcome.pending_key.ticket: outcome.error for outcome in rig.outcomes} == {1: "denied", 2: None}
    assert [request.target for request in site.requests()] == ["/page/listed"]


def test_a_stalled_event_loop_makes_no_page_time_out(site):
    with contextlib.closing(FakeSupervisor([Entry(site.url("/page/a?ms=100"))], Options(timeout=1.5, delay=0))) as rig:
        rig.until(site.requests)
        time.sleep(2)  # blocks the hub
        assert rig.until(lambda: rig.outcomes)[0].error is None


def test_a_fault_of_our_own_is_not_blamed_on_the_site_nor_retried(site, monkeypatch):
    monkeypatch.setattr("scraperd.engine.fetch.extract.take_values", lambda attempt, hop: 1 / 0)
    with contextlib.closing(FakeSupervisor([Entry(site.url("/page/a"))], Options(delay=0, retries=2))) as rig:
        [outcome] = rig.until(lambda: rig.outcomes)
    assert outcome.error == "internal" and "scraperd itself (ZeroDivisionError" in outcome.result
