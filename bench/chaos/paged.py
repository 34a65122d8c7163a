"""The second task: paged, behind a login, and on a host that it shares with the long list."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from bench import report
from bench.node import Node
from bench.servers.archive import ACCOUNT, API, LOGIN, SHELVES, Archive
from bench.urls import HOSTS

SESSIONS = 15  # that the pages need, which is within the burst of logins that a task may make


def archive_for(size: int) -> Archive:
    """It has as many pages as its host has of the list, so that the two tasks end at about the same time."""
    pages = max(size // HOSTS // SHELVES, 5)
    return Archive(pages, session_pages=max(SHELVES * pages // SESSIONS, 10))


def add_paged(node: Node, origin: str, **options: Any) -> int:
    urls = [f"{origin}{API}?shelf={shelf}" for shelf in range(SHELVES)]
    paging = {"each": "json:rows", "next": "json:cursor", "next_param": "cursor"}
    return int(node.add(urls, login=origin + LOGIN, login_fields=ACCOUNT, **paging, **options))


def count_items(wanted: list[str], results: Iterable[dict[str, Any]]) -> dict[str, int]:
    """What must all be 0."""
    seen = Counter[str]()
    for result in results:
        seen.update(item["id"] for item in result.get("items") or ())
        if not result["ok"]:
            report.line("a failed page", str(result))
    lost = sum(item not in seen for item in wanted)
    return {"paged items lost": lost, "paged items doubled": seen.total() - (len(wanted) - lost)}
