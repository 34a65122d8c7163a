"""The programs that are timed against each other. Each is a command that turns a list into a file of JSON Lines."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from bench.machine import CONTESTANT_CORE
from bench.node import running
from bench.pages import FIELDS
from tests.support.postgres import Postgres

Extraction = Literal["titles", "fields", "main"]

PEERS = Path(__file__).parents[1] / "peers"
FIELD_FLAGS = [
    f"--field={name}=css:{selector}" + (f"::attr({attribute})" if attribute else "")
    for name, (selector, attribute) in FIELDS.items()
]
WORK_FLAGS: dict[Extraction, list[str]] = {"titles": [], "fields": FIELD_FLAGS, "main": ["--field=main=main"]}
FULL_SPEED = ["--threads=100", "--per-host=2", "--delay=0"]


class Contestant(NamedTuple):
    """A program to time: scraperd in some configuration, or another crawler."""

    name: str
    # Given the list and the output's path, starts what the command needs, and gives the command.
    prepare: Callable[[Path, Path], contextlib.AbstractContextManager[list[str]]]
    cores: frozenset[int] = CONTESTANT_CORE
    may_differ: float = 0.0  # the share of pages on which its values may differ from a browser's


def scraperd(
    name: str,
    *flags: str,
    engines: int = 1,
    nodes: int = 1,
    database: Postgres | None = None,
    cores: frozenset[int] = CONTESTANT_CORE,
    resolver: str | None = None,
) -> Contestant:
    """Returns a contestant that runs `scraperctl run` against new daemons with an empty store, all on `cores`.

    A later flag overrides an earlier one, so `flags` can override FULL_SPEED.
    """

    @contextlib.contextmanager
    def prepare(listed: Path, output: Path) -> Iterator[list[str]]:
        store = database.new_database() if database else None
        with running(nodes, engines=engines, store=store, config=config_for(resolver)) as started:
            yield started[0].scraperctl("run", listed, "-o", output, "--max-wait=15m", *FULL_SPEED, *flags)

    return Contestant(name, prepare, cores)


def config_for(resolver: str | None) -> str:
    return f'[network]\nresolvers = ["{resolver}"]' if resolver else ""


def scrapy(python: Path, work: Extraction, resolver: str | None = None) -> Contestant:
    return _peer("Scrapy", python, PEERS / "scrapy_spider.py", work, *([resolver] if resolver else []))


def aiohttp(python: Path) -> Contestant:
    return _peer("aiohttp and selectolax", python, PEERS / "aiohttp_script.py")


def _peer(name: str, *command: object) -> Contestant:
    return Contestant(name, lambda *paths: contextlib.nullcontext([*map(str, command + paths)]), may_differ=0.05)
