"""Passes a body to the parser, piece by piece, until it has heard enough."""

from collections.abc import Iterable, Iterator
from functools import partial

from scraperd.engine.parser import Parsing
from scraperd.model.errors import FetchError
from scraperd.model.options import Options
from scraperd.model.result import Result
from scraperd.page.reader import Page, Reader
from scraperd.web.net.dialer import deadline

PATIENCE_SECONDS = 1.0  # for a piece that the page could do without


def read(reader: Reader, pieces: Iterable[bytes], parse: Parsing, kept: list[bytes] | None = None) -> Page:
    """With `kept`, all the pieces are read and added to it, however few the page needs."""
    page, is_enough, rest = None, False, iter(pieces)
    while kept is not None or not is_enough:
        try:
            piece = _next_soon(rest) if page and kept is None else next(rest, None)
        except FetchError:
            if page and kept is None:
                return page
            raise
        if piece is None:
            break
        if not is_enough:
            page, is_enough = parse(partial(_feed, reader, piece))
        if kept is not None:
            kept.append(piece)
    return page if page and is_enough else parse(reader.finish)


def _feed(reader: Reader, piece: bytes) -> tuple[Page | None, bool]:
    return (reader.finish(), True) if reader.feed(piece) else (reader.fallback(), False)


def _next_soon(pieces: Iterator[bytes]) -> bytes | None:
    with deadline(PATIENCE_SECONDS, lambda: FetchError("timeout", "the body stalled")):
        return next(pieces, None)


def take_from(page: Page, result: Result, options: Options) -> None:
    """Fills in the result. Raises FetchError if the page lacks the one thing that the task wants."""
    result.title, result.fields, result.items = page.title, page.fields, page.items
    if page.title is None and options.wants_title_only:
        kind = result.content_type or "of no stated type"
        raise FetchError("notitle", "the page has no title" if page.is_html else f"the response is {kind}, not HTML")
