"""Detects which type of list a stream holds, and hands it to the reader for that type."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from scraperctl.client.upload import Row
from scraperctl.lists.cells import BLANKS, ListOptions, take_sample
from scraperctl.lists.compression import CHUNK_BYTES, Workbook, unpacked
from scraperctl.lists.delimited import find_separator, split_rows
from scraperctl.lists.json import is_json, json_rows
from scraperctl.lists.plain import plain_rows
from scraperctl.lists.table import find_layout, table_rows
from scraperctl.lists.text import check_encoding, decode, split_lines
from scraperd.model.errors import BadInput

_OTHER_FILE_TYPES = {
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


def read_list(file: IO[bytes], options: ListOptions) -> Iterator[Row]:
    """Yields the rows of a list of any type, which may be compressed."""
    if options.encoding:
        check_encoding(options.encoding)
    with unpacked(file) as content:
        if isinstance(content, Workbook):
            from scraperctl.lists.workbook import workbook_rows

            yield from workbook_rows(content.file, options._replace(is_table=True))
        else:
            yield from _text_rows(decode(content, options.encoding, options.note), options)


def _text_rows(chunks: Iterator[str], options: ListOptions) -> Iterator[Row]:
    """Returns the rows of a list in text: a sitemap, JSON, a table or a plain list."""
    head = "".join(islice(chunks, 2))
    if len(head) < CHUNK_BYTES // 2 and (fenced := _FENCED.fullmatch(head)):
        head = "\n" + fenced[1]
    start = head.lstrip(BLANKS)
    if _MAY_BE_SITEMAP.search(start):
        from scraperctl.lists.sitemap import sitemap_rows
        from scraperd.formats.sitemaps import find_root

        if root := find_root(head):
            return sitemap_rows(root, chunks, options)
    chunks = chain([head], chunks)
    for pattern, message in _OTHER_FILE_TYPES.items():
        if re.match(pattern, start, re.IGNORECASE):
            raise BadInput(message)
    if is_json(start):
        return json_rows(head, chunks, options)
    lines = split_lines(chunks)
    sample = take_sample(lines)
    separator: str | None
    if sample and (hint := _SEPARATOR_HINT.fullmatch(sample[0])):
        separator, sample[0] = hint[1], "\n"
    else:
        separator = find_separator(sample, options)
    if separator is None:
        return plain_rows(sample, lines, options)
    rows = split_rows(chain(sample, lines), separator)
    first_rows = take_sample(rows)
    return table_rows(chain(first_rows, rows), find_layout(first_rows, options), options, separator)
