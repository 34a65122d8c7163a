"""Runs a real engine in this process, whose one task has as few host queues as it would among a thousand tasks."""

import contextlib

import msgspec
import pytest

from scraperd.engine.scheduler import queues
from scraperd.model.entry import Entry
from scraperd.model.options import Options
from scraperd.model.urls import host_key
from scraperd.protocol import engine_messages as messages
from tests.engine.test_fetchers import FakeSupervisor
from tests.support.site import silence


class ManyHostsSupervisor(FakeSupervisor):
    """Stands in for the supervisor and the store, for one task on several hosts."""

    def _answer_engine(self):
        pending = {url.ticket: msgspec.structs.replace(url, host=key_of(url.entry.url)) for url in self._urls}
        while True:
            message = msgspec.msgpack.decode(self._frames.receive(), type=messages.ToSupervisor)
            if isinstance(message, messages.Report):
                self.outcomes += [pending.pop(outcome.pending_key.ticket) for outcome in message.outcomes]
                self._send(messages.Ack([outcome.pending_key for outcome in message.outcomes]))
            else:
                self._send(messages.UrlBatch([supply(need, pending.values()) for need in message.task_requests], []))


def key_of(url):
    return host_key(url.split("/")[2].split(":")[0])


def supply(need, pending):
    low, high = need.scan or (1, 0)
    scanned = sorted({url.host for url in pending if low <= url.host <= high})[: need.hosts]
    batches = dict.fromkeys(scanned, (0, messages.SCAN_ROWS)) | {host: rest for host, *rest in need.queues}
    urls = []
    for host, (taken, count) in batches.items():
        urls += [url for url in pending if url.host == host and url.ticket > taken][:count]
    return messages.TaskUrls(need.task, msgspec.json.encode(urls).decode(), scanned)


@pytest.mark.parametrize("slow", ["to answer", "by its delay"])
def test_slow_hosts_that_fill_a_tasks_queues_delay_no_other_host_and_keep_their_limits(site, monkeypatch, slow):
    monkeypatch.setattr(queues, "MAX_QUEUES", 2)
    monkeypatch.setattr(queues, "EVICT_SECONDS", 1e9)
    monkeypatch.setattr(queues, "OVERFLOW_QUEUES", 0)
    start = 89 << 55  # of the task's scan
    *slow_hosts, last = sorted(range(1, 6), key=lambda host: (host_key(f"127.0.2.{host}") - start) % 2**63)
    for host in slow_hosts if slow == "to answer" else ():
        site.route("*", silence, host)
    urls = [site.url(f"/{n}", host) for host in slow_hosts for n in range(9)] + site.pages(1, last)
    options = Options(per_host=1, delay=0 if slow == "to answer" else 600, timeout=600, no_robots=True)
    with contextlib.closing(ManyHostsSupervisor(map(Entry, urls), options)) as rig:
        rig.until(lambda: site.requests(last) and all(map(site.requests, slow_hosts)))
        assert len(site.requests()) == 5
