"""Finds each page's next link with autopager, or its title, author and date with trafilatura.

It reads a JSON list of pages, and prints the CPU milliseconds for each, as the least of three rounds.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial

import autopager
import trafilatura

PEERS: dict[str, Callable[[str], object]] = {
    "autopager": partial(autopager.urls, direct=False, prev=False),
    "trafilatura": trafilatura.extract_metadata,
}


def milliseconds(html: str) -> float:
    started = time.process_time()
    PEERS[sys.argv[1]](html)
    return 1000 * (time.process_time() - started)


for page in json.load(sys.stdin):
    print(min(milliseconds(page) for _ in range(3)))
