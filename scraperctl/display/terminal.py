"""Writes data to stdout and everything else to stderr, as suits what each is connected to."""

import contextlib
import os
import sys
from collections.abc import Iterable
from typing import TextIO

from scraperctl.display.lines import Line, Span, Text, line, painted


def is_screen(stream: TextIO) -> bool:
    """Whether escape sequences mean anything there."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def has_colour(stream: TextIO) -> bool:
    return is_screen(stream) and not os.environ.get("NO_COLOR")


def columns(stream: TextIO) -> int | None:
    """The terminal's width. None in a pipe, where nothing is cut."""
    if not stream.isatty():
        return None
    stated = os.environ.get("COLUMNS", "")
    return (int(stated) if stated.isdecimal() else 0) or os.get_terminal_size(stream.fileno()).columns or 80


def print_lines(lines: Iterable[Line]) -> None:
    colour = has_colour(sys.stdout)
    sys.stdout.writelines(painted(spans, colour).rstrip() + "\n" for spans in lines)
    sys.stdout.flush()


def print_json(value: object, *, one_line: bool = False) -> None:
    """In ASCII, so that no character of a page can act on a terminal."""
    import json

    print(json.dumps(value, indent=2 if sys.stdout.isatty() and not one_line else None), flush=True)


def note(*parts: Text) -> None:
    with contextlib.suppress(OSError):  # a note that nobody can read is no reason to fail
        print(painted(line(*parts), has_colour(sys.stderr)), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(Span("Note: ", "yellow"), message)


def complain(message: str) -> None:
    note(Span("scraperctl: ", "red"), message)
