"""Takes a client's list from the socket into a scratch file."""

import time
from typing import Any, NamedTuple

import msgspec

from scraperd.model.bodies import check_places, places_in
from scraperd.model.column_names import ColumnNames
from scraperd.model.cookie_files import has_cookies_for
from scraperd.model.errors import BadInput
from scraperd.model.joiner import Joiner, listed_joiner, with_value
from scraperd.model.limits import MAX_LINE_CHARS
from scraperd.model.options import Options, shown_options
from scraperd.model.urls import fill_template
from scraperd.store.base import as_json
from scraperd.store.scratch import ScratchFile
from scraperd.supervisor.control.caller import Caller

_decode_columns = msgspec.json.Decoder(dict[str, Any]).decode


class Received(NamedTuple):
    columns: list[str]  # the list's others
    warnings: list[str]


def receive_list(caller: Caller, scratch: ScratchFile, options: Options) -> Received:
    """Takes the client's list into the scratch file."""
    names = ColumnNames()
    template, fills_body = options.url_template, bool(options.url_template and places_in(options.body))
    is_for = has_cookies_for(options.cookies, time.time()) if options.cookies else None  # None, once one has applied

    def joiner(row: str | tuple[str, str]) -> Joiner:
        nonlocal is_for
        text, columns = (row.strip(), None) if isinstance(row, str) else (row[0].strip(), _columns(row[1]))
        value = text if fills_body and text else None
        if columns := with_value(columns or {}, value) if value else columns:
            names.add(columns)
        url = fill_template(template, text) if template and text else text
        found = listed_joiner(url, as_json(columns) if columns else None, value=value, routes=options.renders)
        if is_for and is_for(found.name):
            is_for = None
        return found

    for rows in caller.rows(shown_options(options)):
        scratch.add(map(joiner, rows))
    scratch.sort()
    if scratch.bad == scratch.distinct:
        hint = " For a list of ids or keywords, use --url-template." if scratch.bad and not template else ""
        raise BadInput(f"the list holds no URL.{hint}")
    check_places(options.body, names.known)
    if options.cookies and is_for:
        unused = f"no cookie in {options.cookies.name} is for a host of this list, or all that are have expired."
        return Received(list(names.known), [unused])
    return Received(list(names.known), [])


def _columns(text: str) -> dict[str, Any]:
    if len(text) > 8 * MAX_LINE_CHARS:  # as JSON, a row also holds its names, and escapes
        raise BadInput(f"the list has a row of over {MAX_LINE_CHARS:,} characters")
    try:
        return _decode_columns(text)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise BadInput(f"a row's columns are no JSON object: {error}") from None
