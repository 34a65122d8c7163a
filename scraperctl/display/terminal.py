"""Prints data to stdout and messages to stderr, with colour only on a terminal."""

import contextlib
import os
import sys
from collections.abc import Iterable
from typing import TextIO

from scraperctl.display.text import Line, Span, Text, line, to_ansi


def supports_ansi(stream: TextIO) -> bool:
    """Returns whether the stream is a terminal that understands escape sequences."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def has_colour(stream: TextIO) -> bool:
    return supports_ansi(stream) and not os.environ.get("NO_COLOR")


def columns(stream: TextIO) -> int | None:
    """Returns the terminal's width, or None if the stream is not a terminal and nothing should be truncated."""
    if not stream.isatty():
        return None
    stated = os.environ.get("COLUMNS", "")
    return (int(stated) if stated.isdecimal() else 0) or os.get_terminal_size(stream.fileno()).columns or 80


def print_lines(lines: Iterable[Line]) -> None:
    colour = has_colour(sys.stdout)
    sys.stdout.writelines(to_ansi(spans, colour).rstrip() + "\n" for spans in lines)
    sys.stdout.flush()


def print_json(value: object, *, one_line: bool = False) -> None:
    """Prints a value as JSON, indented on a terminal.

    The output is ASCII, so a page's text cannot affect the terminal.
    """
    import json

    print(json.dumps(value, indent=2 if sys.stdout.isatty() and not one_line else None), flush=True)


def note(*parts: Text) -> None:
    """Prints a message on stderr."""
    with contextlib.suppress(OSError):  # a note that nobody can read is no reason to fail
        print(to_ansi(line(*parts), has_colour(sys.stderr)), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(Span("Note: ", "yellow"), message)


def print_error(message: str) -> None:
    note(Span("scraperctl: ", "red"), message)
