"""Reads pending URLs for the engines, host by host."""

from collections import defaultdict
from collections.abc import Sequence

from scraperd.protocol.link import SCAN_HOSTS, SCAN_ROWS, Feed, HostNote, Need, Supply
from scraperd.store.base import Tx


def feed(tx: Tx, needs: Sequence[Need], working: Sequence[int]) -> Feed:
    supplies: list[Supply] = []
    new_hosts: set[int] = set()
    for need in needs:
        scanned = []
        if need.scan:
            low, high = need.scan
            scanned = tx.items("scan_hosts", int, task=need.task, low=low, high=high, limit=SCAN_HOSTS)
        asked = {host for host, _, _ in need.lanes}
        lanes = [*need.lanes, *((host, 0, SCAN_ROWS) for host in scanned if host not in asked)]
        supplies.append(Supply(need.task, _jobs(tx, need.task, lanes), scanned))
        opened = [(host, 0, SCAN_ROWS) for host, taken, _ in lanes if not taken]
        new_hosts.update(host for host, _, _ in opened)
        # Other tasks that have URLs on these hosts share their permits and limits, wherever their own scans stand.
        for other in working if opened else ():
            if other != need.task and (jobs := _jobs(tx, other, opened)) != "[]":
                supplies.append(Supply(other, jobs, [], asked=False))
    return Feed(supplies, host_notes(tx, new_hosts))


def _jobs(tx: Tx, task: int, lanes: Sequence[tuple[int, int, int]]) -> str:
    by_count = defaultdict(list)
    for host, taken, count in lanes:
        by_count[count].append([host, taken])
    parts = (tx.value("jobs", task=task, now=tx.now, batch=batch, limit=count) for count, batch in by_count.items())
    return f"[{','.join(filter(None, parts))}]"


def host_notes(tx: Tx, hosts: set[int]) -> list[HostNote]:
    if not hosts:
        return []
    found = tx.items("host_notes", tuple[float, HostNote], now=tx.now, batch=[[host] for host in hosts])
    for left, note in found:
        note.rest = min(max(left, 0.0), note.rest)  # never longer than it was, whatever the clock did
    return [note for _, note in found]


def count_pending(tx: Tx, task: int, hosts: Sequence[int]) -> list[int]:
    return tx.items("count_pending_by_host", int, task=task, batch=[[host] for host in hosts])
