"""Runs the tasks of a chaos run and two jobs while the faults are injected, and prints the report."""

import contextlib
import gzip
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import filterfalse

from bench import report
from bench.chaos.faults import Fault, crash_database, inject
from bench.chaos.levels import KilledJob
from bench.chaos.tasks import (
    add_paged,
    add_with_actions,
    count_items,
    count_list_results,
    count_rendered,
    describe,
    fetched_again,
    is_listed,
    is_subrequest,
    member_urls,
    paged_api_for,
    shell_urls,
)
from bench.nights import NightlyJob
from bench.node import BenchDaemon, running
from bench.pages import BenchPage
from bench.servers.paged_api import FORM_TARGET
from bench.servers.site import BenchSite, LoggedRequest, PolitenessLimit, breaches
from bench.servers.slow import slow_site
from bench.urls import HOSTS, addresses, page_url
from scraperd.model.errors import ScraperdError
from tests.support.daemon import eventually
from tests.support.postgres import Postgres

LATENCY = 0.02
USUAL = PolitenessLimit(permits=2, delay=0.15)
# A restart outlasts the usual delay by itself. These hosts show whether a delay is kept across one.
STRICT = PolitenessLimit(permits=1, delay=2.0)
STRICT_HOSTS = addresses(HOSTS + 10)[HOSTS:]
STALLED_AFTER = 120  # seconds with no request


class RunProgress:
    """Collects the servers' log as the run goes on, and notices if a task's count of results ever goes down."""

    def __init__(self, site: BenchSite, tasks: list[int]) -> None:
        self._site = site
        self._last_request = time.monotonic()
        self._most_results = dict.fromkeys(tasks, 0)
        self.requests: list[LoggedRequest] = []
        self.targets: set[str] = set()
        self.taken_back = 0

    def wait(self) -> None:
        """Sleeps briefly and reads the new requests from the log. Raises WrongOutput if the run has stalled."""
        time.sleep(0.02)
        if new := self._site.log.take(settle=False):
            self._last_request = time.monotonic()
        elif time.monotonic() - self._last_request > STALLED_AFTER:
            raise report.WrongOutput(f"stuck: no request for {STALLED_AFTER} s, after {len(self.targets)} URLs")
        self.requests += new
        self.targets.update(request.target for request in new if is_listed(request))

    def ask(self, node: BenchDaemon) -> bool:
        """Asks the node for each task's count of results, and returns whether all the tasks have completed."""
        try:
            views = {task: node.client.show(task) for task in self._most_results}
        except ScraperdError:
            return False
        for task, view in views.items():
            if view["status"] == "stopped" and "password was sent" in view["stopped_because"]:
                # Two faults in a row hit the same login. It then stops by design, so that no account is locked.
                report.line("a login was resumed", f"task {task}")
                with contextlib.suppress(ScraperdError):
                    node.client.resume(task)
            elif view["status"] == "stopped":
                raise report.WrongOutput(f"task {task} has stopped: {view['stopped_because']}")
            results = view["total"] - view["pending"]
            self.taken_back += max(0, self._most_results[task] - results)
            self._most_results[task] = results
        return all(view["status"] == "completed" for view in views.values())


def run(size: int, faults: list[Fault], node_count: int) -> bool:
    """Does a chaos run, and returns whether every guarantee held."""
    pages = [BenchPage(gzip.compress(f"<title>Page {n}</title><p>Text".encode()), f"Page {n}", {}) for n in range(997)]
    ceilings = "".join(
        f'[hosts."{host}"]\nper_host = {STRICT.permits}\ndelay = {STRICT.delay}\n' for host in STRICT_HOSTS
    )
    archive = paged_api_for(size)
    with contextlib.ExitStack() as stack:
        site = stack.enter_context(slow_site(pages, LATENCY, HOSTS + len(STRICT_HOSTS), archive=archive))
        database = stack.enter_context(contextlib.closing(Postgres())).start() if node_count > 1 else None
        store = database.new_database() if database else None
        nodes = stack.enter_context(running(node_count, engines=2, store=store, config=ceilings))
        origins = 5 * site.origins[:HOSTS] + site.origins[HOSTS:]  # the strict hosts get a fifth of a share
        urls = [page_url(origins[n % len(origins)], n, len(pages)) for n in range(size)]
        start = time.monotonic()
        politeness = {"per_host": USUAL.permits, "delay": USUAL.delay, "retries": 2}
        nodes[0].ctl("slots", 6)
        task = nodes[0].add(urls, threads=100, **politeness)
        paged = add_paged(nodes[0], site.origins[0], **politeness)
        rendered = nodes[0].add(rendered_urls := shell_urls(site.origins, size), render=True, threads=2, **politeness)
        members = member_urls(site.origins[1], size)
        with_actions = add_with_actions(nodes[0], site.origins[1], members, threads=1, **politeness)
        progress = RunProgress(site, [task, paged, rendered, with_actions])
        job = stack.enter_context(contextlib.closing(NightlyJob(nodes[0], seed=size)))
        killed_job = stack.enter_context(contextlib.closing(KilledJob(nodes[0], seed=size)))
        with job.running_meanwhile(), killed_job.running_meanwhile():
            injected, thaws = _inject_all(faults, nodes, database, progress, until=0.98 * size)

        lifted = time.time()  # or the strict hosts would make the end a long wait
        for node in nodes:
            eventually(node.configure().client.status)
            node.client.reload()
        while not progress.ask(nodes[0]):
            progress.wait()
        requests = progress.requests + site.log.take()
        counts = count_list_results(urls, nodes[-1].client.results(task), pages)
        counts |= count_items(archive.items, nodes[-1].client.results(paged))
        job.run_night(is_flawless=True)
        counts |= job.mistakes | killed_job.mistakes()
        counts |= count_rendered("rendered pages", rendered_urls, nodes[-1].client.results(rendered), "{n}a {n}b")
        counts |= count_rendered(
            "pages with actions", members, nodes[-1].client.results(with_actions), "{n}tea session"
        )

    under_ceiling = [request for request in requests if request.host in STRICT_HOSTS and request.start < lifted]
    found = breaches(filterfalse(is_subrequest, requests), USUAL) | breaches(under_ceiling, STRICT)
    found |= breaches(requests, USUAL._replace(delay=0))
    counts |= {"results seen and then taken back": progress.taken_back, "breaches of a host's limit": len(found)}
    report.heading(f"{size:,} URLs through {len(injected)} of {len(faults)} faults in {time.monotonic() - start:.0f} s")
    for (action, victim), times in sorted(Counter((fault.action, fault.victim) for fault in injected).items()):
        report.figure(f"{action}: {victim}", times, "times")
    for label, count in counts.items():
        report.figure(label, count, "", most=0)
    for request, early in sorted(found.items())[:10]:
        report.line("a breach", describe(request, early, thaws))
    report.figure("URLs fetched again", fetched_again(requests), f"in {len(requests):,} requests")
    logins = sum(request.target == FORM_TARGET for request in requests)
    report.figure("logins", logins, f"for {len(archive.items):,} paged items")
    report.figure("faults while paging", _during("/archive/", injected, requests), "times")
    report.figure(
        "faults while rendering", _during("/app/", injected, requests), f"for {len(rendered_urls):,} rendered pages"
    )
    report.figure("nights of the job", job.nights, f"of which {job.broken_nights} were broken")
    report.figure("runs of the job with levels", killed_job.runs, f"of which {killed_job.kills} lost their client")
    return not any(counts.values()) and len(injected) == len(faults)


def _during(prefix: str, injected: list[Fault], requests: list[LoggedRequest]) -> int:
    """Counts the faults that were due before the last request for a target with this prefix."""
    end = max(request.start for request in requests if request.target.startswith(prefix))
    seen = len({request.target for request in requests if is_listed(request) and request.start < end})
    return sum(fault.after < seen for fault in injected)


def _inject_all(
    faults: list[Fault], nodes: list[BenchDaemon], database: Postgres | None, progress: RunProgress, until: float
) -> tuple[list[Fault], list[float]]:
    """Injects each fault when it is due, until the servers have seen `until` URLs. Faults on different nodes overlap.

    Returns the faults that were injected, and the times when frozen processes resumed.
    """
    injected: list[Fault] = []
    outcomes: list[Future[float | None]] = []
    latest: dict[BenchDaemon | Postgres, Future[float | None]] = {}

    def is_free(target: BenchDaemon | Postgres) -> bool:
        if target in latest and latest[target].done():
            latest.pop(target).result()
        return target not in latest

    with ThreadPoolExecutor(len(nodes) + 1) as pool:
        for fault in faults:
            candidates: Sequence[BenchDaemon | Postgres] = (
                [database] if database and fault.victim == "database" else nodes
            )
            while not (free := [*filter(is_free, candidates)]) or len(progress.targets) < fault.after:
                progress.wait()
            if len(progress.targets) > until:
                break
            target = free[fault.pick % len(free)]
            if isinstance(target, BenchDaemon):
                progress.ask(target)
                latest[target] = pool.submit(inject, target, fault)
            else:
                latest[target] = pool.submit(crash_database, target, fault)
            outcomes.append(latest[target])
            injected.append(fault)
            if len(injected) % 20 == 0:
                print(f"{len(injected)} faults, {len(progress.targets):,} URLs", flush=True)
    return injected, [thaw for outcome in outcomes if (thaw := outcome.result())]
