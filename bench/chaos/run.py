"""A long list, a paged task and a rendered one, from their start to their end, through the planned faults."""

import contextlib
import gzip
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import filterfalse

from bench import report
from bench.chaos.faults import Fault, crash_database, strike
from bench.chaos.paged import add_paged, archive_for, count_items
from bench.chaos.rendered import count_rendered, is_by_a_script, shells
from bench.chaos.verdict import count_faults, describe, fetched_again, is_listed
from bench.node import Node, running
from bench.pages import Page
from bench.servers.archive import FORM_TARGET
from bench.servers.log import Limit, Request, breaches
from bench.servers.site import Site
from bench.servers.slow import slow_site
from bench.urls import HOSTS, addresses, page_url
from scraperd.model.errors import ScraperdError
from tests.support.daemon import eventually
from tests.support.postgres import Postgres

LATENCY = 0.02
USUAL = Limit(permits=2, delay=0.15)
# A restart outlasts the usual delay by itself. These hosts show whether a delay is kept across one.
STRICT = Limit(permits=1, delay=2.0)
STRICT_HOSTS = addresses(HOSTS + 10)[HOSTS:]
STALLED_AFTER = 120  # seconds with no request


class Progress:
    """The servers' record so far, and whether a count of results that a client has seen was ever taken back."""

    def __init__(self, site: Site, tasks: list[int]) -> None:
        self._site = site
        self._last_request = time.monotonic()
        self._most_results = dict.fromkeys(tasks, 0)
        self.requests: list[Request] = []
        self.targets: set[str] = set()
        self.taken_back = 0

    def wait(self) -> None:
        time.sleep(0.02)
        if new := self._site.log.take(settle=False):
            self._last_request = time.monotonic()
        elif time.monotonic() - self._last_request > STALLED_AFTER:
            raise report.WrongOutput(f"stuck: no request for {STALLED_AFTER} s, after {len(self.targets)} URLs")
        self.requests += new
        self.targets.update(request.target for request in new if is_listed(request))

    def ask(self, node: Node) -> bool:
        """Notes the counts of results, and says whether the tasks are completed."""
        try:
            views = {task: node.client.show(task) for task in self._most_results}
        except ScraperdError:
            return False
        for task, view in views.items():
            if view["status"] == "stopped":
                raise report.WrongOutput(f"task {task} has stopped: {view['stopped_because']}")
            results = view["total"] - view["pending"]
            self.taken_back += max(0, self._most_results[task] - results)
            self._most_results[task] = results
        return all(view["status"] == "completed" for view in views.values())


def run(size: int, faults: list[Fault], node_count: int) -> bool:
    """Whether every promise held."""
    pages = [Page(gzip.compress(f"<title>Page {n}</title><p>Text".encode()), f"Page {n}", {}) for n in range(997)]
    ceilings = "".join(
        f'[hosts."{host}"]\nper_host = {STRICT.permits}\ndelay = {STRICT.delay}\n' for host in STRICT_HOSTS
    )
    archive = archive_for(size)
    with contextlib.ExitStack() as stack:
        site = stack.enter_context(slow_site(pages, LATENCY, HOSTS + len(STRICT_HOSTS), archive=archive))
        database = stack.enter_context(contextlib.closing(Postgres())).start() if node_count > 1 else None
        store = database.new_database() if database else None
        nodes = stack.enter_context(running(node_count, engines=2, store=store, config=ceilings))
        origins = 5 * site.origins[:HOSTS] + site.origins[HOSTS:]  # the strict hosts get a fifth of a share
        urls = [page_url(origins[n % len(origins)], n, len(pages)) for n in range(size)]
        start = time.monotonic()
        manners = {"per_host": USUAL.permits, "delay": USUAL.delay, "retries": 2}
        nodes[0].ctl("slots", 3)
        task = nodes[0].add(urls, threads=100, **manners)
        paged = add_paged(nodes[0], site.origins[0], **manners)
        rendered = nodes[0].add(drawn := shells(site.origins, size), render=True, threads=2, **manners)
        progress = Progress(site, [task, paged, rendered])
        struck, thaws = _inflict(faults, nodes, database, progress, until=0.98 * size)

        lifted = time.time()  # or the strict hosts would make the end a long wait
        for node in nodes:
            eventually(node.configure().client.status)
            node.client.reload()
        while not progress.ask(nodes[0]):
            progress.wait()
        requests = progress.requests + site.log.take()
        counts = count_faults(urls, nodes[-1].client.results(task), pages)
        counts |= count_items(archive.items, nodes[-1].client.results(paged))
        counts |= count_rendered(drawn, nodes[-1].client.results(rendered))

    under_ceiling = [request for request in requests if request.host in STRICT_HOSTS and request.start < lifted]
    found = breaches(filterfalse(is_by_a_script, requests), USUAL) | breaches(under_ceiling, STRICT)
    found |= breaches(requests, USUAL._replace(delay=0))
    counts |= {"results seen and then taken back": progress.taken_back, "breaches of a host's limit": len(found)}
    report.heading(f"{size:,} URLs through {len(struck)} of {len(faults)} faults in {time.monotonic() - start:.0f} s")
    for (action, victim), times in sorted(Counter((fault.action, fault.victim) for fault in struck).items()):
        report.figure(f"{action}: {victim}", times, "times")
    for label, count in counts.items():
        report.figure(label, count, "", most=0)
    for request, early in sorted(found.items())[:10]:
        report.line("a breach", describe(request, early, thaws))
    report.figure("URLs fetched again", fetched_again(requests), f"in {len(requests):,} requests")
    logins = sum(request.target == FORM_TARGET for request in requests)
    report.figure("logins", logins, f"for {len(archive.items):,} paged items")
    report.figure("faults while paging", _during("/archive/", struck, requests), "times")
    report.figure("faults while rendering", _during("/app/", struck, requests), f"for {len(drawn):,} rendered pages")
    return not any(counts.values()) and len(struck) == len(faults)


def _during(prefix: str, struck: list[Fault], requests: list[Request]) -> int:
    """How many faults were due before the last request for such a target."""
    end = max(request.start for request in requests if request.target.startswith(prefix))
    seen = len({request.target for request in requests if is_listed(request) and request.start < end})
    return sum(fault.after < seen for fault in struck)


def _inflict(
    faults: list[Fault], nodes: list[Node], database: Postgres | None, progress: Progress, until: float
) -> tuple[list[Fault], list[float]]:
    """The faults that came before `until` URLs were seen, and the times of thaws. Those of different nodes overlap."""
    struck: list[Fault] = []
    outcomes: list[Future[float | None]] = []
    latest: dict[Node | Postgres, Future[float | None]] = {}

    def is_free(target: Node | Postgres) -> bool:
        if target in latest and latest[target].done():
            latest.pop(target).result()
        return target not in latest

    with ThreadPoolExecutor(len(nodes) + 1) as pool:
        for fault in faults:
            candidates: Sequence[Node | Postgres] = [database] if database and fault.victim == "database" else nodes
            while not (free := [*filter(is_free, candidates)]) or len(progress.targets) < fault.after:
                progress.wait()
            if len(progress.targets) > until:
                break
            target = free[fault.pick % len(free)]
            if isinstance(target, Node):
                progress.ask(target)
                latest[target] = pool.submit(strike, target, fault)
            else:
                latest[target] = pool.submit(crash_database, target, fault)
            outcomes.append(latest[target])
            struck.append(fault)
            if len(struck) % 20 == 0:
                print(f"{len(struck)} faults, {len(progress.targets):,} URLs", flush=True)
    return struck, [thaw for outcome in outcomes if (thaw := outcome.result())]
