"""The stored frontier: adds URLs to a task, and reads its pending URLs for the engines, host by host.

Each URL of a task has a number `n`, a row in the table `urls`, and a key in `seen` that keeps duplicates out. Until it
has a result it also has a row in `pending`, where a rising ticket number orders the URLs of each host.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from scraperd.model.entry import NewUrl, reached_key
from scraperd.model.task import BUSIEST_HOSTS, Task
from scraperd.protocol.engine_messages import (
    SCAN_ROWS,
    SavedHostState,
    StricterTaskSearch,
    TaskUrls,
    UrlBatch,
    UrlRequest,
)
from scraperd.store.base import Tx, as_json

_TASKS_IN_FIRST_QUERY = 32  # in a search for stricter tasks; for the rest, a query for each host costs less


def add_urls(
    tx: Tx, task: Task, new_urls: Sequence[NewUrl], max_new: int | None = None, *, are_links: bool = False
) -> list[NewUrl]:
    """Adds the URLs that the task has not seen, at most `max_new` of them, and returns those that it added.

    With `are_links`, it also skips URLs that a redirect has reached. The caller must save the task afterwards.
    """
    distinct: dict[str, NewUrl] = {}
    for new_url in new_urls:
        distinct.setdefault(new_url.key, new_url)
    if not distinct:
        return []
    seen = already_seen(tx, task.id, distinct)
    unseen = [new_url for key, new_url in distinct.items() if key not in seen]
    if unseen and are_links and task.has_reached:
        reached = already_seen(tx, task.id, [reached_key(new_url.key) for new_url in unseen])
        unseen = [new_url for new_url in unseen if reached_key(new_url.key) not in reached]
    if max_new is not None and len(unseen) > max_new:
        add_counts(task.skipped_links, {"max_pages": len(unseen) - max_new})
        del unseen[max_new:]
    if unseen:
        numbered = list(enumerate(unseen, task.last_n + 1))
        tx.run("add_urls", task=task.id, batch=[[n, new_url.entry, new_url.input] for n, new_url in numbered])
        tx.run("add_seen", task=task.id, batch=sorted([new_url.key] for new_url in unseen))
        names = {new_url.host: new_url.name for new_url in unseen}
        make_pending(tx, task, [(new_url.host, n, None, None) for n, new_url in numbered], names)
        task.last_n += len(unseen)
        task.total += len(unseen)
    return unseen


def mark_redirect_targets(tx: Tx, task: Task, keys: Collection[str]) -> None:
    """Records that redirects have led to the URLs with these keys, so that links to them are not fetched again."""
    if keys:
        mark_seen(tx, task, set(map(reached_key, keys)))
        task.has_reached = True


def mark_seen(tx: Tx, task: Task, keys: set[str]) -> None:
    """Adds keys to the task's table `seen` without adding URLs, as for redirect targets and a listing's items."""
    if keys:
        tx.run("add_seen", task=task.id, batch=sorted([key] for key in keys))


def already_seen(tx: Tx, task: int, keys: Iterable[str]) -> set[str]:
    return set(tx.items("already_seen", str, task=task, batch=[[key] for key in keys]))


def make_pending(
    tx: Tx, task: Task, rows: Sequence[tuple[int, int, float | None, str | None]], names: Mapping[int, str]
) -> None:
    """Adds rows to the table `pending`, each with a new ticket, which puts it at the back of its host's queue.

    A row has the host's key, the URL's number, the time when it is due or None, and its `Progress` as JSON or None.

    It also updates `task.busiest`, the few hosts with the most pending URLs, from which the time left is estimated. A
    host can be added to those only if `names` maps its key to its name.
    """
    tickets = enumerate(rows, task.last_ticket + 1)
    tx.run("add_pending", task=task.id, batch=[[host, ticket, *rest] for ticket, (host, *rest) in tickets])
    task.last_ticket += len(rows)
    added = Counter(host for host, *_ in rows)
    tx.notification.add_pending(task.id, added)
    update_busiest_hosts(task, added)
    for host, count in added.most_common(BUSIEST_HOSTS // 4):
        if host not in task.busiest and names.get(host):
            least = min(task.busiest, key=lambda key: task.busiest[key][1], default=0)
            if len(task.busiest) >= BUSIEST_HOSTS:
                if task.busiest[least][1] >= count:
                    break
                del task.busiest[least]
            task.busiest[host] = (names[host], tx.value("count_pending", task=task.id, host=host))


def put_back(tx: Tx, task: Task, host: int, ticket: int, n: int, progress: str) -> None:
    """Makes a URL pending again under its old ticket, and has the engines read the task's queues from their start."""
    tx.run("add_pending", task=task.id, batch=[[host, ticket, n, None, progress]])
    update_busiest_hosts(task, {host: 1})
    task.generation += 1
    tx.notification.queue_changed = True


def update_busiest_hosts(task: Task, change: Mapping[int, int]) -> None:
    """Adds `change`, which is by host, to the numbers of pending URLs on the task's busiest hosts."""
    counts = {host: (name, count + change.get(host, 0)) for host, (name, count) in task.busiest.items()}
    task.busiest = {host: (name, count) for host, (name, count) in counts.items() if count > 0}


def add_counts(counts: dict[str, int], change: Mapping[str, int]) -> None:
    """Adds `change` to `counts` in place, and drops the keys that reach zero."""
    for key, amount in change.items():
        counts[key] = counts.get(key, 0) + amount
        if not counts[key]:
            del counts[key]


def offline_host(n: int) -> int:
    """Returns a made-up host key for a URL of an offline task, so that its work is spread over the shards."""
    return (n % 16) << 59


def read_pending(tx: Tx, request: UrlRequest) -> UrlBatch:
    """Answers an engine's request for pending URLs, both on hosts that it names and on those that a scan finds.

    The reply also has the stored state of hosts that are new to the engine, and the stricter tasks that it asked about.
    """
    task_urls: list[TaskUrls] = []
    new_hosts: set[int] = set()
    for task_request in request.task_requests:
        scanned = []
        if task_request.scan:
            low, high = task_request.scan
            scanned = tx.items("scan_hosts", int, task=task_request.task, low=low, high=high, limit=task_request.hosts)
        asked = {host for host, _, _ in task_request.queues}
        host_queues = [*task_request.queues, *((host, 0, SCAN_ROWS) for host in scanned if host not in asked)]
        task_urls.append(
            TaskUrls(
                task_request.task, _read_host_queues(tx, task_request.task, host_queues, request.queue_bytes), scanned
            )
        )
        new_hosts.update(host for host, taken, _ in host_queues if not taken)
    stricter_tasks = [found for search in request.searches for found in _find_stricter_tasks(tx, search)]
    return UrlBatch(task_urls, host_states(tx, new_hosts), stricter_tasks)


def _read_host_queues(tx: Tx, task: int, host_queues: Sequence[tuple[int, int, int]], bytes_per_host: int) -> str:
    """Returns the next pending URLs of some hosts, as JSON. Each host comes as (host, last ticket taken, count)."""
    by_count = defaultdict(list)
    for host, taken, count in host_queues:
        by_count[count].append([host, taken])
    parts = (
        tx.value("pending_by_host", task=task, now=tx.now, batch=batch, limit=count, bytes=bytes_per_host)
        for count, batch in by_count.items()
    )
    return f"[{','.join(filter(None, parts))}]"


def _find_stricter_tasks(tx: Tx, search: StricterTaskSearch) -> Iterator[tuple[int, int]]:
    """Yields (task, host) for each host of the search, with the first of its tasks that has pending URLs there."""
    pairs = [(task, host) for task in search.tasks[:_TASKS_IN_FIRST_QUERY] for host in search.hosts]
    found = set(tx.items("with_pending", tuple[int, int], batch=pairs))
    first = {host: task for task, host in reversed(pairs) if (task, host) in found} if found else {}
    yield from ((task, host) for host, task in first.items())
    if rest := [[task] for task in search.tasks[_TASKS_IN_FIRST_QUERY:]]:
        batch = as_json(rest)
        for host in set(search.hosts) - first.keys():
            yield from ((task, host) for (task,) in tx.rows("first_with_pending", host=host, batch=batch))


def host_states(tx: Tx, hosts: set[int]) -> list[SavedHostState]:
    """Returns the stored state of these hosts, each with the time that is left of its cool-down."""
    if not hosts:
        return []
    found = tx.items("host_states", tuple[float, SavedHostState], now=tx.now, batch=[[host] for host in hosts])
    for left, state in found:
        state.cool_down = min(max(left, 0.0), state.cool_down)  # never longer than it was, whatever the clock did
    return [state for _, state in found]


def count_pending(tx: Tx, task: int, hosts: Sequence[int]) -> list[int]:
    """Returns the number of the task's pending URLs on each of the hosts."""
    return tx.items("count_pending_by_host", int, task=task, batch=[[host] for host in hosts])
