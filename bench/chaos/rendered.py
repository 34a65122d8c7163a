"""The third task: pages that a script fills from two requests, on the hosts of the long list."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from bench import report
from bench.servers.log import Request
from bench.servers.slow import SHELL, SHELL_DATA
from bench.urls import HOSTS


def shells(origins: list[str], size: int) -> list[str]:
    """So many that they last about as long as the list."""
    return [f"{origins[n % HOSTS]}{SHELL}{n}" for n in range(max(size // 200, 20))]


def is_by_a_script(request: Request) -> bool:
    """Such a request is made under its page's permit, and so owes no delay of its own."""
    return request.target.startswith(SHELL_DATA)


def count_rendered(urls: list[str], results: Iterable[dict[str, Any]]) -> dict[str, int]:
    """What must all be 0."""
    seen, wrong = Counter[str](), 0
    for result in results:
        seen[result["url"]] += 1
        n = result["url"].rpartition("/")[2]
        if result["title"] != f"{n}a {n}b":
            wrong += 1
            report.line("a wrong rendered page", str(result))
    lost = sum(url not in seen for url in urls)
    doubled = seen.total() - (len(urls) - lost)
    return {"rendered pages lost": lost, "rendered pages doubled": doubled, "rendered pages wrong": wrong}
