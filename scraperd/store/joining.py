"""Adds URLs to a task that exists, and keeps count of its busiest hosts."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from scraperd.model.joiner import Joiner, reached_key
from scraperd.model.task import BUSIEST_HOSTS, Task
from scraperd.store.base import Tx


def join(
    tx: Tx, task: Task, joiners: Sequence[Joiner], room: int | None = None, *, are_links: bool = False
) -> list[Joiner]:
    """Adds those that the task has not seen, up to `room`, and returns them. The task must be saved afterwards."""
    distinct: dict[str, Joiner] = {}
    for joiner in joiners:
        distinct.setdefault(joiner.key, joiner)
    if not distinct:
        return []
    seen = _seen(tx, task, distinct)
    fresh = [joiner for key, joiner in distinct.items() if key not in seen]
    if fresh and are_links and task.has_reached:
        reached = _seen(tx, task, [reached_key(joiner.key) for joiner in fresh])
        fresh = [joiner for joiner in fresh if reached_key(joiner.key) not in reached]
    if room is not None and len(fresh) > room:
        add_counts(task.skipped_links, {"max_pages": len(fresh) - room})
        del fresh[room:]
    if fresh:
        numbered = list(enumerate(fresh, task.last_n + 1))
        tx.run("add_urls", task=task.id, batch=[[n, joiner.entry, joiner.input] for n, joiner in numbered])
        tx.run("add_seen", task=task.id, batch=sorted([joiner.key] for joiner in fresh))
        names = {joiner.host: joiner.name for joiner in fresh}
        make_pending(tx, task, [(joiner.host, n, None, None) for n, joiner in numbered], names)
        task.last_n += len(fresh)
        task.total += len(fresh)
    return fresh


def note_reached(tx: Tx, task: Task, keys: Collection[str]) -> None:
    """Redirects have led to these URLs, so that links to them need not be fetched."""
    if keys:
        marks = set(map(reached_key, keys))
        tx.run("add_seen", task=task.id, batch=sorted([mark] for mark in marks - _seen(tx, task, marks)))
        task.has_reached = True


def _seen(tx: Tx, task: Task, keys: Iterable[str]) -> set[str]:
    return set(tx.items("already_seen", str, task=task.id, batch=[[key] for key in keys]))


def make_pending(
    tx: Tx, task: Task, rows: Sequence[tuple[int, int, float | None, str | None]], names: Mapping[int, str]
) -> None:
    """Puts each (host, n, due, progress) at the back of its host's line. `names` need not name every host."""
    tickets = enumerate(rows, task.last_ticket + 1)
    tx.run("add_pending", task=task.id, batch=[[host, ticket, *rest] for ticket, (host, *rest) in tickets])
    task.last_ticket += len(rows)
    added = Counter(host for host, *_ in rows)
    tx.news.add_pending(task.id, added)
    count_hosts(task, added)
    for host, count in added.most_common(BUSIEST_HOSTS // 4):
        if host not in task.busiest and names.get(host):
            least = min(task.busiest, key=lambda key: task.busiest[key][1], default=0)
            if len(task.busiest) >= BUSIEST_HOSTS:
                if task.busiest[least][1] >= count:
                    break
                del task.busiest[least]
            task.busiest[host] = (names[host], tx.value("count_pending", task=task.id, host=host))


def count_hosts(task: Task, change: Mapping[int, int]) -> None:
    """Brings the busiest hosts up to date with rows that came or went."""
    counts = {host: (name, count + change.get(host, 0)) for host, (name, count) in task.busiest.items()}
    task.busiest = {host: (name, count) for host, (name, count) in counts.items() if count > 0}


def add_counts(counts: dict[str, int], change: Mapping[str, int]) -> None:
    for key, amount in change.items():
        counts[key] = counts.get(key, 0) + amount
        if not counts[key]:
            del counts[key]


def offline_host(n: int) -> int:
    """An offline task asks no host, so its URLs stand under a few made-up ones, spread over the shards."""
    return (n % 16) << 59
