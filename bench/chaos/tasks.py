"""Sets up the tasks of a chaos run, and checks their results.

There are four: a long list, a paged API behind a login, pages that a script fills from two requests, and pages that
need actions, behind a login that a script draws. They all share the list's hosts, so the hosts' limits must hold
across tasks.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from bench import report
from bench.node import BenchDaemon
from bench.pages import BenchPage
from bench.servers.paged_api import ACCOUNT, API, LOGIN, SHELVES, PagedApi
from bench.servers.site import LoggedRequest
from bench.servers.slow import MEMBERS, MEMBERS_LOGIN, SHELL, SHELL_DATA
from bench.urls import HOSTS, page_of

SESSIONS = 15  # the paged task needs this many logins, which is within the burst that a task may make


def count_list_results(urls: list[str], results: Iterable[dict[str, Any]], pages: list[BenchPage]) -> dict[str, int]:
    """Counts the long list's lost, doubled and wrong results. Each count must be 0. A failure counts as wrong."""
    seen, wrong = Counter[str](), 0
    for result in results:
        seen[result["url"]] += 1
        if result["title"] != pages[page_of(result["url"])].title or not result["ok"]:
            wrong += 1
            if wrong <= 3:
                report.line("a wrong result", str(result))
    lost = sum(url not in seen for url in urls)
    return {"results lost": lost, "results doubled": seen.total() - (len(urls) - lost), "results wrong": wrong}


def is_listed(request: LoggedRequest) -> bool:
    """Returns whether the request is for a URL of the long list."""
    return request.is_page and not request.target.startswith(("/archive/", "/app/"))


def fetched_again(requests: list[LoggedRequest]) -> int:
    """Counts the requests for URLs of the long list that had been requested before."""
    targets = [request.target for request in requests if is_listed(request)]
    return len(targets) - len(set(targets))


def describe(request: LoggedRequest, early: float, thaws: list[float]) -> str:
    """Describes a request that came too early.

    A process that froze between its last check and its write sends the request when it resumes. The description points
    that case out, but it still counts as a breach.
    """
    woke = [request.start - thaw for thaw in thaws if 0 <= request.start - thaw < 0.5]
    stray = f", {1000 * min(woke):.0f} ms after a frozen process woke" if woke else ""
    return f"{request.host}{request.target} came {1000 * early:.1f} ms early{stray}"


def paged_api_for(size: int) -> PagedApi:
    """Returns an API with as many pages as the long list has on its host, so the two tasks end together."""
    pages = max(size // HOSTS // SHELVES, 5)
    return PagedApi(pages, session_pages=max(SHELVES * pages // SESSIONS, 10))


def add_paged(node: BenchDaemon, origin: str, **options: Any) -> int:
    """Adds the task that logs in and pages through the API, and returns its id."""
    urls = [f"{origin}{API}?shelf={shelf}" for shelf in range(SHELVES)]
    paging = {"each": "json:rows", "next": "json:cursor", "next_param": "cursor"}
    return int(node.add(urls, login=origin + LOGIN, login_fields=ACCOUNT, **paging, **options))


def count_items(wanted: list[str], results: Iterable[dict[str, Any]]) -> dict[str, int]:
    """Counts the paged task's lost and doubled items. Each count must be 0."""
    seen = Counter[str]()
    for result in results:
        seen.update(item["id"] for item in result.get("items") or ())
        if not result["ok"]:
            report.line("a failed page", str(result))
    lost = sum(item not in seen for item in wanted)
    return {"paged items lost": lost, "paged items doubled": seen.total() - (len(wanted) - lost)}


def shell_urls(origins: list[str], size: int) -> list[str]:
    """Returns the URLs of the rendered task: enough of them to last about as long as the long list."""
    return [f"{origins[n % HOSTS]}{SHELL}{n}" for n in range(max(size // 200, 20))]


def is_subrequest(request: LoggedRequest) -> bool:
    """Returns whether a page's script made the request. Such a request uses its page's permit, with no delay."""
    return request.target.startswith(SHELL_DATA)


def member_urls(origin: str, size: int) -> list[str]:
    return [f"{origin}{MEMBERS}{n}" for n in range(max(size // 1000, 8))]


def add_with_actions(node: BenchDaemon, origin: str, urls: list[str], **options: Any) -> int:
    """Adds the task that logs in with the browser and types into each page, and returns its id."""
    actions = ["fill #word = tea", "press Tab"]
    return int(node.add(urls, login=origin + MEMBERS_LOGIN, login_fields=ACCOUNT, do=actions, **options))


def count_rendered(what: str, urls: list[str], results: Iterable[dict[str, Any]], title: str) -> dict[str, int]:
    """Counts a rendered task's lost, doubled and wrong results. Each count must be 0. `title` has {n} for the page."""
    seen, wrong = Counter[str](), 0
    for result in results:
        seen[result["url"]] += 1
        if result["title"] != title.format(n=result["url"].rpartition("/")[2]) or not result["ok"]:
            wrong += 1
            report.line("a wrong rendered page", str(result))
    lost = sum(url not in seen for url in urls)
    return {f"{what} lost": lost, f"{what} doubled": seen.total() - (len(urls) - lost), f"{what} wrong": wrong}
