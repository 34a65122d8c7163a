"""Reads pending URLs for the engines, host by host."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from scraperd.protocol.engine_messages import (
    SCAN_ROWS,
    SavedHostState,
    StricterTaskSearch,
    TaskUrls,
    UrlBatch,
    UrlRequest,
)
from scraperd.store.base import Tx, as_json

_FIRST_RIVALS = 32  # tried for all hosts at once; for the rest, a statement for each host costs less


def feed(tx: Tx, want: UrlRequest) -> UrlBatch:
    supplies: list[TaskUrls] = []
    new_hosts: set[int] = set()
    for need in want.needs:
        scanned = []
        if need.scan:
            low, high = need.scan
            scanned = tx.items("scan_hosts", int, task=need.task, low=low, high=high, limit=need.hosts)
        asked = {host for host, _, _ in need.lanes}
        lanes = [*need.lanes, *((host, 0, SCAN_ROWS) for host in scanned if host not in asked)]
        supplies.append(TaskUrls(need.task, _jobs(tx, need.task, lanes, want.lane_bytes), scanned))
        new_hosts.update(host for host, taken, _ in lanes if not taken)
    rivals = [found for search in want.searches for found in _rivals(tx, search)]
    return UrlBatch(supplies, host_notes(tx, new_hosts), rivals)


def _jobs(tx: Tx, task: int, lanes: Sequence[tuple[int, int, int]], lane_bytes: int) -> str:
    by_count = defaultdict(list)
    for host, taken, count in lanes:
        by_count[count].append([host, taken])
    parts = (
        tx.value("jobs", task=task, now=tx.now, batch=batch, limit=count, bytes=lane_bytes)
        for count, batch in by_count.items()
    )
    return f"[{','.join(filter(None, parts))}]"


def _rivals(tx: Tx, search: StricterTaskSearch) -> Iterator[tuple[int, int]]:
    """For each host, the first of the tasks that has pending URLs there."""
    pairs = [(task, host) for task in search.tasks[:_FIRST_RIVALS] for host in search.hosts]
    found = set(tx.items("with_pending", tuple[int, int], batch=pairs))
    first = {host: task for task, host in reversed(pairs) if (task, host) in found} if found else {}
    yield from ((task, host) for host, task in first.items())
    if rest := [[task] for task in search.tasks[_FIRST_RIVALS:]]:
        batch = as_json(rest)
        for host in set(search.hosts) - first.keys():
            yield from ((task, host) for (task,) in tx.rows("first_with_pending", host=host, batch=batch))


def host_notes(tx: Tx, hosts: set[int]) -> list[SavedHostState]:
    if not hosts:
        return []
    found = tx.items("host_notes", tuple[float, SavedHostState], now=tx.now, batch=[[host] for host in hosts])
    for left, note in found:
        note.rest = min(max(left, 0.0), note.rest)  # never longer than it was, whatever the clock did
    return [note for _, note in found]


def count_pending(tx: Tx, task: int, hosts: Sequence[int]) -> list[int]:
    return tx.items("count_pending_by_host", int, task=task, batch=[[host] for host in hosts])
