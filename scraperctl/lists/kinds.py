"""Tells which kind of list a stream holds, and hands it to that kind's reader."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from scraperctl.client.upload import Row
from scraperctl.lists.cells import BLANKS, Reading, take_sample
from scraperctl.lists.characters import check_encoding, decode, split_lines
from scraperctl.lists.delimited import split_rows
from scraperctl.lists.json_lists import is_json, json_rows
from scraperctl.lists.plain import plain_rows
from scraperctl.lists.separators import find_separator
from scraperctl.lists.tables import find_layout, table_rows
from scraperctl.lists.unpacking import CHUNK_BYTES, Workbook, unpacked
from scraperd.model.errors import BadInput

_NO_LISTS = {
    r"%PDF-": "it is a PDF, not a list; save the URLs as text",
    r"\{\\rtf": "it is rich text (RTF); save it as plain text",
    r"<(?:\?xml|!doctype|html|table)\b": "it is HTML or XML, not a list; save the URLs as text or CSV",
}
# A browser puts a sentence above the XML that it shows, and people copy both.
_MAY_BE_SITEMAP = re.compile(
    r"\A(?:<(?!https?:|!doctype html|html)|(?:.*\n){1,5}<(?:\?xml|urlset|sitemapindex)\b)", re.I
)
_FENCED = re.compile(r"\s*```\w*\r?\n(.*\n)```\s*", re.DOTALL)  # as pasted from Markdown
_SEPARATOR_HINT = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t]*\s*', re.IGNORECASE)  # as Excel reads it


def read_list(file: IO[bytes], reading: Reading) -> Iterator[Row]:
    if reading.encoding:
        check_encoding(reading.encoding)
    with unpacked(file) as content:
        if isinstance(content, Workbook):
            from scraperctl.lists.workbook import workbook_rows

            yield from workbook_rows(content.file, reading._replace(tabular=True))
        else:
            yield from _text_rows(decode(content, reading.encoding, reading.note), reading)


def _text_rows(chunks: Iterator[str], reading: Reading) -> Iterator[Row]:
    head = "".join(islice(chunks, 2))
    if len(head) < CHUNK_BYTES // 2 and (fenced := _FENCED.fullmatch(head)):
        head = "\n" + fenced[1]
    start = head.lstrip(BLANKS)
    if _MAY_BE_SITEMAP.search(start):
        from scraperctl.lists.saved_sitemap import sitemap_rows
        from scraperd.model.sitemap_xml import find_root

        if root := find_root(head):
            return sitemap_rows(root, chunks, reading)
    chunks = chain([head], chunks)
    for pattern, message in _NO_LISTS.items():
        if re.match(pattern, start, re.IGNORECASE):
            raise BadInput(message)
    if is_json(start):
        return json_rows(head, chunks, reading)
    lines = split_lines(chunks)
    sample = take_sample(lines)
    separator: str | None
    if sample and (hint := _SEPARATOR_HINT.fullmatch(sample[0])):
        separator, sample[0] = hint[1], "\n"
    else:
        separator = find_separator(sample, reading)
    if separator is None:
        return plain_rows(sample, lines, reading)
    rows = split_rows(chain(sample, lines), separator)
    first_rows = take_sample(rows)
    return table_rows(chain(first_rows, rows), find_layout(first_rows, reading), reading, separator)
