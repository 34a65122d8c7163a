"""Makes the loopback hosts and the lists of URLs for the benchmarks. A URL's path names the page that answers it."""

import os
import socket
from collections.abc import Iterable
from pathlib import Path

HOSTS = 200
PAGE_PATTERN = r"^/(\d+)/"  # the number of the page, for a server
DOMAIN = "bench.test"  # of the hosts that have names
URL_LENGTH = 70
ROBOTS_TXT = "User-agent: *\nDisallow: /private/\n"


def addresses(count: int = HOSTS) -> list[str]:
    return [f"127.1.{n // 250}.{n % 250 + 1}" for n in range(count)]


def free_port() -> int:
    with socket.create_server((addresses(1)[0], 0)) as probe:
        return int(probe.getsockname()[1])


def page_url(origin: str, n: int, pages: int) -> str:
    """Returns the nth URL of a list. Every URL is distinct, but they share `pages` different pages."""
    return f"{origin}/{n % pages}/{n}/an-article-with-a-long-name-as-most-of-them-have"[:URL_LENGTH]


def page_of(url: str) -> int:
    """Returns the number of the page that answers this URL."""
    return int(url.split("/")[3])


def round_robin_urls(origins: list[str], count: int, pages: int) -> list[str]:
    """Returns a list that takes the hosts in turn, which is the best order for a crawler that reads it from the top."""
    return [page_url(origins[n % len(origins)], n, pages) for n in range(count)]


def named_origins(port: int, count: int) -> list[str]:
    """Returns origins with host names, which only the benchmark's resolver knows."""
    return [f"https://host-{n}.{DOMAIN}:{port}" for n in range(count)]


def write_list(path: Path, urls: Iterable[str]) -> Path:
    with path.open("w") as file:
        file.writelines(f"{url}\n" for url in urls)
        file.flush()
        os.fsync(file.fileno())  # or the disk would write it in the middle of what is measured
    return path
