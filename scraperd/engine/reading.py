"""Passes a body to the parser, piece by piece, until it has heard enough."""

from collections.abc import Iterable
from functools import partial

from scraperd.engine.parser import Parsing
from scraperd.model.errors import FetchError
from scraperd.model.options import Options
from scraperd.model.result import Result
from scraperd.page.reader import Page, Reader


def read(reader: Reader, pieces: Iterable[bytes], parse: Parsing, kept: list[bytes] | None = None) -> Page:
    """With `kept`, all the pieces are read and added to it, however few the page needs."""
    page = None
    for piece in pieces:
        page = page or parse(partial(_feed, reader, piece))
        if kept is not None:
            kept.append(piece)
        elif page:
            break
    return page or parse(reader.finish)


def _feed(reader: Reader, piece: bytes) -> Page | None:
    return reader.finish() if reader.feed(piece) else None


def take_from(page: Page, result: Result, options: Options) -> None:
    """Fills in the result. Raises FetchError if the page lacks the one thing that the task wants."""
    result.title, result.fields, result.items = page.title, page.fields, page.items
    if page.title is None and options.wants_title_only:
        kind = result.content_type or "of no stated type"
        raise FetchError("notitle", "the page has no title" if page.is_html else f"the response is {kind}, not HTML")
