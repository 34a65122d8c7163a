"""The formats that programs and spreadsheets read: JSON Lines, JSON, CSV and TSV."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec

from scraperctl.exports.columns import Rows, cell_text
from scraperd.model.text import printable

# JSON allows these bare, but a terminal obeys them, or a reader of lines breaks at them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# Spreadsheets pass over leading blanks, and some take the full-width signs for the plain ones.
_FORMULA = r"[\t\r\n]|[\s\x00-\x1f\ufeff\u200b]*+[-=+@＝＋－＠]"
_NUMBER = r" *[-+](?:[0-9]++(?:[.,][0-9]++)*+\.?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?%? *\Z"
_runs_in_a_spreadsheet = re.compile(f"(?={_FORMULA})(?!{_NUMBER})").match
# A TSV is quoted only where it must be, so that cut and awk can read nearly any.
_NEEDS_QUOTES = {",": re.compile('[^,"\r\n]*+[,"\r\n]').match, "\t": re.compile(' *"|[^\t\r\n]*+[\t\r\n]').match}


def json_lines_text(batches: Iterable[list[dict[str, Any]]]) -> Iterator[str]:
    encoder = msgspec.json.Encoder()
    return (_escaped(encoder.encode_lines(batch).decode()) for batch in batches)


def json_array_text(batches: Iterable[list[dict[str, Any]]]) -> Iterator[str]:
    started = False
    for lines in filter(None, json_lines_text(batches)):
        yield (",\n" if started else "[\n") + lines[:-1].replace("\n", ",\n")
        started = True
    yield "\n]\n" if started else "[]\n"


def delimited_text(
    names: Sequence[str], batches: Iterable[Rows], separator: str, *, terminal: bool, raw: bool
) -> Iterator[str]:
    needs_quotes = _NEEDS_QUOTES[separator]
    end = "\r\n" if separator == "," else "\n"

    def cell(value: Any) -> str:
        if type(value) is int:
            return str(value)
        text = printable(cell_text(value)) if terminal else cell_text(value)
        if not raw and _runs_in_a_spreadsheet(text):
            text = "'" + text
        return '"' + text.replace('"', '""') + '"' if needs_quotes(text) else text

    for rows in chain([[list(names)]], batches):
        lines = [separator.join(["" if value is None else cell(value) for value in row]) for row in rows]
        yield "".join([(line or '""') + end for line in lines])  # readers pass over a line that is empty


def _escaped(text: str) -> str:
    if text.isascii() and "\x7f" not in text:
        return text
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
