"""Makes a chained task's URLs of another task's results."""

from collections.abc import Iterator, Mapping
from typing import Any

from scraperd.model.bodies import check_places, places_in
from scraperd.model.errors import BadInput, suggestion
from scraperd.model.joiner import Joiner, listed_joiner, with_value
from scraperd.model.options import Options
from scraperd.model.result import ResultRow
from scraperd.model.task import Task
from scraperd.model.text import without_password
from scraperd.model.urls import fill_template, has_scheme, parse_url
from scraperd.store import records
from scraperd.store.base import Tx, as_json

CHAINABLE_KEYS = ("url", "final_url")


def source_of(tx: Tx, options: Options) -> tuple[Task, str]:
    """The task and field that `--from` names. Refuses a field that it cannot have, for `--carry` too."""
    name, _, field = (options.source or "").rpartition(":")
    source = records.find(tx, name)
    records.check_understood(source, "take URLs from")
    known = [*source.options.field_names, *source.item_columns, *CHAINABLE_KEYS]
    carried = [*known, "title", *source.input_columns]
    if source.status == "completed" or not source.options.has_own_columns:  # else its pages have yet to name them
        for wanted, among in [(field, known), *((name, carried) for name in options.carry)]:
            if wanted not in among:
                has = ", ".join(among[:50])
                raise BadInput(f"{source.label} has no field {wanted}.{suggestion(wanted, among)} It has {has}.")
    check_places(options.body, input_columns(options))
    return source, field


def input_columns(options: Options) -> list[str]:
    columns = dict.fromkeys(options.carry)
    return list(with_value(columns, "?") if options.url_template and places_in(options.body) else columns)


def named_by(row: ResultRow, field: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each value of the field, with the values that stand beside it."""
    if row.result.error is None:
        urls = {"url": row.entry.url, "final_url": row.result.final_url or row.entry.url}
        page = {**(row.input or {}), "title": row.result.title, **{key: without_password(urls[key]) for key in urls}}
        for values in (urls, row.result.fields or {}, *(row.result.items or ())):
            for text in _texts(values.get(field)):
                yield text, page | (row.result.fields or {} if values is urls else values)


def chained_joiner(options: Options, field: str, row: ResultRow, value: str, beside: Mapping[str, Any]) -> Joiner:
    columns = {name: beside.get(name) for name in options.carry}
    if template := options.url_template:
        in_body = value if places_in(options.body) else None
        columns = {name: columns.get(name, value) for name in input_columns(options)}
        url, cells = fill_template(template, value), as_json(columns) if columns else None
        return listed_joiner(url, cells, value=in_body, routes=options.renders)
    url = value if field == "url" else _absolute(value, row.result.final_url or row.entry.url)
    return listed_joiner(url, as_json(columns) if columns else None, row.result.public, routes=options.renders)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for part in value:
            yield from _texts(part)
    elif value is not None and (text := str(value).strip()):
        yield text


def _absolute(value: str, page: str) -> str:
    """A field may hold an href as it was written."""
    url = None if has_scheme(value) or value.startswith("www.") else parse_url(value, page)
    return url.href if url else value
