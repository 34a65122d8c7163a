"""Takes a client's list from the socket into a scratch file."""

from typing import Any

import msgspec

from scraperd.model.column_names import ColumnNames
from scraperd.model.errors import BadInput
from scraperd.model.joiner import Joiner, listed_joiner
from scraperd.model.limits import MAX_LINE_CHARS
from scraperd.model.options import Options, shown_options
from scraperd.model.urls import fill_template
from scraperd.store.base import as_json
from scraperd.store.scratch import Scratch
from scraperd.supervisor.control.caller import Caller

_decode_columns = msgspec.json.Decoder(dict[str, Any]).decode


def receive_list(caller: Caller, scratch: Scratch, options: Options) -> list[str]:
    """Takes the client's list into the scratch file. Returns the names of its other columns."""
    names = ColumnNames()
    template = options.url_template

    def joiner(row: str | tuple[str, str]) -> Joiner:
        url, columns = (row, None) if isinstance(row, str) else (row[0], _canonical(row[1], names))
        return listed_joiner(fill_template(template, url.strip()) if template and url.strip() else url, columns)

    for rows in caller.rows(shown_options(options)):
        scratch.add(map(joiner, rows))
    scratch.sort()
    if scratch.bad == scratch.distinct:
        hint = " For a list of ids or keywords, use --url-template." if scratch.bad and not template else ""
        raise BadInput(f"the list holds no URL.{hint}")
    return list(names.known)


def _canonical(text: str, names: ColumnNames) -> str | None:
    if len(text) > 8 * MAX_LINE_CHARS:  # as JSON, a row also holds its names, and escapes
        raise BadInput(f"the list has a row of over {MAX_LINE_CHARS:,} characters")
    try:
        columns = _decode_columns(text)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise BadInput(f"a row's columns are no JSON object: {error}") from None
    names.add(columns)
    return as_json(columns) if columns else None
