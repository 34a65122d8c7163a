"""The messages between the supervisor and the process that learns selectors."""

from typing import Any

from msgspec import Struct

from scraperd.model.options import Options


class SamplePage(Struct):
    """A fetched page to learn from."""

    url: str
    headers: list[tuple[str, str]]
    body: bytes
    known_rows: list[dict[str, Any]] = []  # for a repair, what the last good run took from this URL


class LearningRequest(Struct):
    """Asks for selectors for these pages: new ones, or with `is_repair` corrections to those in `options`."""

    pages: list[SamplePage]
    options: Options
    examples: dict[str, list[str]] = {}
    is_repair: bool = False


class Suggestion(Struct):
    """The options that were learned, and the first rows that they give. With a `failure`, nothing was learned."""

    options: dict[str, Any] = {}
    rows: list[dict[str, Any]] = []
    row_count: int = 0  # of the pages that `rows` is from
    notes: list[str] = []
    broken: list[str] = []  # the options and fields that a repair could not correct
    failure: str | None = None
    has_scripts: bool = False  # whether the first page might show more if it were rendered
