"""Turns a listed or found URL into the form in which it joins a task."""

from typing import Any

import msgspec

from scraperd.model.limits import MAX_URL_CHARS
from scraperd.model.result import Entry, MoreOfEntry, stored
from scraperd.model.urls import Url, host_key, host_name, parse_listed, url_key, with_route


class Joiner(msgspec.Struct, array_like=True, gc=False):
    key: str  # joiners with one key are one URL
    host: int
    name: str  # the host's; empty for a line that is no URL, which an engine then records as bad_url
    entry: str
    input: str | None = None  # a table's other columns, as JSON


def joiner(entry: Entry, url: Url | None, columns: str | None = None, apart: str = "") -> Joiner:
    """`url` is the entry's, parsed. `apart` keeps it from merging with the same URL in another role."""
    name = host_name(url) if url else ""
    identity = url.href if url else entry.url
    if columns or apart:
        identity = f"{identity} {apart} {columns}"
    return Joiner(url_key(identity), host_key(name), name, stored(entry), columns)


def listed_joiner(
    text: str, columns: str | None = None, public: bool = False, value: str | None = None, *, routes: bool = False
) -> Joiner:
    """`value` is what the list had in the URL's place, where a body needs it. For `routes`, see `with_route`."""
    # A line that is too long to be a URL keeps one character too many, so that it stays too long.
    text = text.strip()[: MAX_URL_CHARS + 1]
    more = None if value is None else MoreOfEntry(value)
    url = parse_listed(text)
    return joiner(Entry(text, public, None, more), with_route(url, text) if routes else url, columns)


def with_value(columns: dict[str, Any], value: str) -> dict[str, Any]:
    """The input of a row whose value goes into a body. A table's row has it among its columns already."""
    if any(str(cell).strip() == value for cell in columns.values()):
        return columns
    return {"value" if "value" not in columns else "list value": value, **columns}


def reached_key(key: str) -> str:
    """Among a task's seen keys, says that a redirect reached this URL. That keeps out links to it, but not a list."""
    return f">{key}"
