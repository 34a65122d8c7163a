"""Holds the results and the servers' record against the list and the limits."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from bench import report
from bench.pages import Page
from bench.servers.log import Request
from bench.urls import page_of


def count_faults(urls: list[str], results: Iterable[dict[str, Any]], pages: list[Page]) -> dict[str, int]:
    """What must all be 0. A URL whose result is a failure or another page's title is not lost, but it is wrong."""
    seen, wrong = Counter[str](), 0
    for result in results:
        seen[result["url"]] += 1
        if result["title"] != pages[page_of(result["url"])].title or not result["ok"]:
            wrong += 1
            if wrong <= 3:
                report.line("a wrong result", str(result))
    lost = sum(url not in seen for url in urls)
    return {"results lost": lost, "results doubled": seen.total() - (len(urls) - lost), "results wrong": wrong}


def is_listed(request: Request) -> bool:
    """Whether it is for a URL of the long list."""
    return request.is_page and not request.target.startswith(("/archive/", "/app/"))


def fetched_again(requests: list[Request]) -> int:
    targets = [request.target for request in requests if is_listed(request)]
    return len(targets) - len(set(targets))


def describe(request: Request, early: float, thaws: list[float]) -> str:
    """A process that froze between its last check and the write sends on waking. That is named, but still counted."""
    woke = [request.start - thaw for thaw in thaws if 0 <= request.start - thaw < 0.5]
    stray = f", {1000 * min(woke):.0f} ms after a frozen process woke" if woke else ""
    return f"{request.host}{request.target} came {1000 * early:.1f} ms early{stray}"
