"""Reads lists in JSON Lines, or in JSON arrays of any length. A value is a URL, a record or a table's row."""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from scraperctl.client.upload import Row
from scraperctl.lists.cells import BLANKS, ListOptions, NumberedRow, quoted, take_sample, trim, url_likeness
from scraperctl.lists.table import find_layout, pick_column, table_rows
from scraperctl.lists.text import split_lines
from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_LINE_CHARS

_MAX_DEPTH = 100
_COMMENTS = r"(?:(?:#|//\s)[^\r\n]*+\s*+)*+"
# Matches the start of JSON, but not an IPv6 address, a [heading] or a {placeholder}.
_START = re.compile(_COMMENTS + r'(?=\{\s*["}]|\[\s*(?:["{\[\]]|(?:-?[\d.]+|null)\s*(?:,|\]\s*$)))')
_SPACE = re.compile(r"[\s\ufeff\x1a]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
# pandas writes NaN for a missing value, so that becomes null. A number too large for a float stays text.
_DECODER = json.JSONDecoder(
    strict=False,
    parse_constant=lambda name: None if name == "NaN" else name,
    parse_float=lambda text: number if math.isfinite(number := float(text)) else text,
)


def is_json(start: str) -> bool:
    return _START.match(start) is not None


def json_rows(head: str, chunks: Iterator[str], options: ListOptions) -> Iterator[Row]:
    """Returns the rows of the JSON text in `chunks`. `head` is a copy of its start, which shows its layout."""
    lines = [line for line in re.split("[\r\n]+", head, maxsplit=50)[:50] if line[:1] in ("{", "[")]
    by_line = _is_json_lines(head, lines)
    values = _line_values(split_lines(chunks), options.keywords) if by_line else _document_values(_JsonScanner(chunks))
    sample = take_sample(values)
    if len(sample) == 1 and (wrapped := _wrapped_list(sample[0], options)) is not None:
        values = chain(wrapped, values)
        sample = take_sample(values)
    values = chain(sample, values)
    if sample and all(isinstance(value, list) for value in sample):
        layout = find_layout(list(_as_cells(iter(sample))), options)
        return table_rows(_as_cells(values), layout, options)
    return _record_rows(values, sample, options)


def _is_json_lines(head: str, lines: list[str]) -> bool:
    """Returns whether the text has one value on each line. If so, a broken line need not spoil the others."""
    if not lines:
        return False
    if re.match(rf"[\s\ufeff]*{_COMMENTS}\{{", head):
        return any(isinstance(_line_value(trim(line)), dict) for line in lines)
    first = _line_value(trim(lines[0]))  # several arrays are the rows of a table, or else the pages of one list
    is_row = isinstance(first, list) and not all(isinstance(cell, dict) or url_likeness(_text(cell)) for cell in first)
    return is_row and len(lines) > 1


def _record_rows(values: Iterator[Any], sample: list[Any], options: ListOptions) -> Iterator[Row]:
    """Yields a row for each JSON value.

    An object gives its URL, with its other keys as columns. Any other value is taken as the URL itself.
    """
    key = _pick_key(sample, options)
    for value in values:
        if not isinstance(value, dict):
            yield _text(value)
        elif not value:
            yield ""
        else:
            key = _pick_key([value], options) if key is None else key
            cell = value.get(key) if options.keywords else value.pop(key, None)
            yield (_text(cell), value) if value else _text(cell)


def _pick_key(sample: list[Any], options: ListOptions) -> str | None:
    """Returns the key that holds the URLs or keywords, or None if the sample has no record."""
    columns: dict[str, list[str]] = {}
    for record in sample:
        for key, value in record.items() if isinstance(record, dict) else ():
            columns.setdefault(key, []).append(_text(value))
    return pick_column(columns, options) if columns else None


def _wrapped_list(value: Any, options: ListOptions) -> list[Any] | None:
    """Returns the list in an object such as {"count": 2, "urls": [...]}, or None if the object is a record itself."""
    if not isinstance(value, dict):
        return None
    lists = [key for key, member in value.items() if isinstance(member, list) and member]
    if options.column in lists:
        lists = [options.column]
    elif options.column in value or any(isinstance(member, str) and url_likeness(member) for member in value.values()):
        return None
    if len(lists) != 1:
        return None
    options.note(f'read the list under "{lists[0]}"')
    return list(value[lists[0]])


def _as_cells(values: Iterator[Any]) -> Iterator[NumberedRow]:
    for number, value in enumerate(values, 1):
        yield number, [_text(cell) for cell in (value if isinstance(value, list) else [value])]


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip(BLANKS)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _line_values(lines: Iterator[str], keywords: bool) -> Iterator[Any]:
    for number, line in enumerate(lines, 1):
        if (line := line.strip(BLANKS)) and not line.startswith(("#", "// ")):
            value = _line_value(line)
            if keywords and value is line:  # it would pass for a keyword
                raise BadInput(f"line {number} is not valid JSON: {quoted(line)}")
            yield value


def _line_value(line: str) -> Any:
    """Parses one line. A line that is not JSON is returned as it is, so that it gets a bad_url result."""
    try:
        if len(line) < 2 * _MAX_DEPTH:
            return msgspec.json.decode(line)
    except ValueError:
        pass
    try:
        return _sanitized(_DECODER.decode(_without_last_comma(line)), line)
    except (ValueError, RecursionError):
        return line


def _without_last_comma(line: str) -> str:
    line = line.removesuffix(",")
    return line[:-1].rstrip().removesuffix(",") + "}" if line.endswith("}") else line


def _sanitized(value: Any, source: str) -> Any:
    """Replaces lone surrogates, which cannot be sent or stored. Raises RecursionError if the value nests too deeply."""
    if "\\ud" in source or "\\uD" in source:
        value = json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    if len(source) > 2 * _MAX_DEPTH and source.count("[") + source.count("{") > _MAX_DEPTH:
        level = [value]
        for _ in range(_MAX_DEPTH):
            nested = (
                item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
            )
            level = list(chain.from_iterable(nested))
        if level:
            raise RecursionError
    return value


class _JsonScanner:
    """Reads the values of a JSON text one by one. Its buffer is large enough for the longest value allowed."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._line = 1  # the line in which the buffer starts
        self.text = ""
        self.at = 0

    def peek(self) -> str:
        """Skips white space and returns the next character, or "" at the end."""
        while True:
            if len(self.text) - self.at <= MAX_LINE_CHARS:
                self._fill()
            if (char := self.text[self.at : self.at + 1]) in '",{':
                return char
            start, self.at = self.at, _SPACE.match(self.text, self.at).end()  # type: ignore[union-attr]
            if self.at == start:
                return char

    def value(self) -> Any:
        """Parses the value at the current position, and moves past it."""
        try:
            value, end = _DECODER.raw_decode(self.text, self.at)
            if end - self.at > MAX_LINE_CHARS:
                raise self._too_long()
            value, self.at = _sanitized(value, self.text[self.at : end]), end
        except json.JSONDecodeError as error:
            open_ended = error.msg.startswith("Unterminated") and len(self.text) - self.at > MAX_LINE_CHARS
            if open_ended or error.pos - self.at > MAX_LINE_CHARS:
                raise self._too_long() from None
            self.at = error.pos
            raise self.error_here(
                f"is not valid JSON: {error.msg.removesuffix(' at').removesuffix(' starting')}"
            ) from None
        except (RecursionError, ValueError):
            raise self.error_here(
                f"has a value nested over {_MAX_DEPTH} deep, or a number of thousands of digits"
            ) from None
        return value

    def error_here(self, what: str) -> BadInput:
        """Returns an error that names the current line."""
        line = self._line + self.text.count("\n", 0, self.at)
        return BadInput(f"line {line} {what}")

    def _too_long(self) -> BadInput:
        return self.error_here(
            f"starts a value over the limit of {MAX_LINE_CHARS:,} characters; "
            "if the list is inside it, take that out, as with jq .NAME"
        )

    def _fill(self) -> None:
        if (first := next(self._chunks, None)) is None:
            return
        self._line += self.text.count("\n", 0, self.at)
        parts = [self.text[self.at :], first]
        size = sum(map(len, parts))
        while size < 2 * MAX_LINE_CHARS and (chunk := next(self._chunks, None)) is not None:
            parts.append(chunk)
            size += len(chunk)
        self.text, self.at = "".join(parts), 0


def _document_values(scanner: _JsonScanner) -> Iterator[Any]:
    """Yields the members of each top-level array, and each other top-level value."""
    scanner.peek()
    if start := _START.match(scanner.text, scanner.at):
        scanner.at = start.end()
    while char := scanner.peek():
        if char != "[":
            yield scanner.value()
            continue
        scanner.at += 1
        while (char := scanner.peek()) != "]":
            if char:
                yield scanner.value()
            if (char := scanner.peek()) == ",":
                scanner.at += 1
            elif not char:
                raise scanner.error_here("ends in the middle of a JSON array; the file is cut short")
            elif char != "]":
                raise scanner.error_here("is not valid JSON: a comma or ] is missing")
        scanner.at += 1
