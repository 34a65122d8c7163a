"""A real engine in this process, whose one task has no more lanes than it would among a thousand."""

import contextlib

import msgspec
import pytest

from scraperd.engine.schedule import loans, windows
from scraperd.model.options import Options
from scraperd.model.result import Entry
from scraperd.model.urls import host_key
from scraperd.protocol import engine_messages
from tests.engine.test_killing_fetchers import Supervised
from tests.support.site import silence


class WithManyHosts(Supervised):
    def _hear(self):
        pending = {job.ticket: msgspec.structs.replace(job, host=key_of(job.entry.url)) for job in self._jobs}
        while True:
            message = msgspec.msgpack.decode(self._frames.receive(), type=engine_messages.ToSupervisor)
            if isinstance(message, engine_messages.Report):
                self.outcomes += [pending.pop(outcome.place.ticket) for outcome in message.outcomes]
                self._send(engine_messages.Ack([outcome.place for outcome in message.outcomes]))
            else:
                self._send(engine_messages.UrlBatch([supply(need, pending.values()) for need in message.needs], []))


def key_of(url):
    return host_key(url.split("/")[2].split(":")[0])


def supply(need, pending):
    low, high = need.scan or (1, 0)
    scanned = sorted({job.host for job in pending if low <= job.host <= high})[: need.hosts]
    lanes = dict.fromkeys(scanned, (0, engine_messages.SCAN_ROWS)) | {host: rest for host, *rest in need.lanes}
    jobs = []
    for host, (taken, count) in lanes.items():
        jobs += [job for job in pending if job.host == host and job.ticket > taken][:count]
    return engine_messages.TaskUrls(need.task, msgspec.json.encode(jobs).decode(), scanned)


@pytest.mark.parametrize("slow", ["to answer", "by its delay"])
def test_slow_hosts_that_fill_a_tasks_lanes_keep_no_other_waiting_and_keep_their_limits(site, monkeypatch, slow):
    monkeypatch.setattr(windows, "MAX_LANES", 2)
    monkeypatch.setattr(windows, "SHELVE_SECONDS", 1e9)
    monkeypatch.setattr(loans, "SPARE_LANES", 0)
    start = 89 << 55  # of the task's lap
    *slow_hosts, last = sorted(range(1, 6), key=lambda host: (host_key(f"127.0.2.{host}") - start) % 2**63)
    for host in slow_hosts if slow == "to answer" else ():
        site.route("*", silence, host)
    urls = [site.url(f"/{n}", host) for host in slow_hosts for n in range(9)] + site.pages(1, last)
    options = Options(per_host=1, delay=0 if slow == "to answer" else 600, timeout=600, no_robots=True)
    with contextlib.closing(WithManyHosts(map(Entry, urls), options)) as rig:
        rig.until(lambda: site.requests(last) and all(map(site.requests, slow_hosts)))
        assert len(site.requests()) == 5
