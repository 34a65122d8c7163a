"""This module finds the items, the fields and the next page of a JSON response or an XML document."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any
from urllib.parse import parse_qs, urlsplit

from selectolax.lexbor import LexborNode

from scraperd.formats.mime import header_values
from scraperd.model.limits import spread
from scraperd.page.document import Document
from scraperd.page.learn.naming import field_name, unique_name
from scraperd.page.learn.places import jmespath_of
from scraperd.page.learn.trials import all_values
from scraperd.page.steps.step import StepContext

_MAX_DEPTH = 6
_MAX_FIELD_DEPTH = 3
_MAX_KEYS = 200
_MAX_FIELDS = 100
_SAMPLE_ITEMS = 100
_WRAPPING_KEYS = frozenset({"node", "attributes", "fields", "data", "_source", "properties", "item"})
_LIST_KEY = re.compile("(?i)results?|items|data|records|hits|edges|nodes|rows|entries|docs|products|value|content")
_NEXT_KEY = re.compile(r"(?i)(?:.*\.)?_?next(?:_?page)?(?:_?(?:url|link|href|uri)|\.href|\.url)?\"?")
# APIs name the cursor in a response after the parameter that takes it.
_CURSOR_PARAMETERS = {
    "nextpagetoken": "pageToken",
    "next_page_token": "page_token",
    "next_token": "next_token",
    "nexttoken": "nextToken",
    "next_cursor": "cursor",
    "nextcursor": "cursor",
    "endcursor": "after",
    "after": "after",
    "next_page": "page",
    "nextpage": "page",
    "next_offset": "offset",
    "nextoffset": "offset",
}

Path = list[str | int]


def data_columns(document: Document, each: str | None = None) -> tuple[str | None, dict[str, str]]:
    """Returns the spec for `--each`, or None if the data is one record, and a field for each of a record's values.

    If `each` is given, the fields are those of its items.
    """
    if document.is_xml:
        return _xml_columns(document.root.node) if document.root and not each else (each, {})
    if each:
        return each, _json_fields(all_values(each, StepContext(document)))
    data = document.json
    path, items = max(_lists_in(data, []), key=lambda found: _list_merit(*found), default=([], []))
    own = _json_fields([data]) if isinstance(data, dict) else {}
    # A record may have a list of its own, such as a product's images. A response about a list has little else.
    is_record = path and "id" in own and not _LIST_KEY.fullmatch(str(path[-1]))
    if not items or is_record:
        return None, own
    return f"json:{jmespath_of(path)}", _json_fields(items)


def _lists_in(data: Any, path: Path) -> Iterator[tuple[Path, list[Any]]]:
    """Yields each list of objects or of lists with its path. A response that is a list itself may hold anything."""
    if isinstance(data, list) and data and (not path or isinstance(data[0], dict | list)):
        yield path, data
        if len(data) <= 2 and len(path) < _MAX_DEPTH:  # some APIs answer [{"page": 1}, [items]]
            for index, each in enumerate(data):
                yield from (
                    found for found in _lists_in(each, [*path, index]) if len(found[1]) > 2 and "id" not in each
                )
    elif isinstance(data, dict) and len(path) < _MAX_DEPTH:
        for key, value in islice(data.items(), _MAX_KEYS):
            yield from _lists_in(value, [*path, key])


def _list_merit(path: Path, items: list[Any]) -> float:
    width = len(_json_fields(items[:3]))
    return float(len(items) * width**0.5 * (4 if path and _LIST_KEY.fullmatch(str(path[-1])) else 1))


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    """Yields the values of a record with their paths. A list within the record is one value."""
    if isinstance(value, dict) and len(path) < _MAX_FIELD_DEPTH:
        for key, each in islice(value.items(), _MAX_KEYS):
            yield from _leaves(each, [*path, key])
    elif isinstance(value, list) and not path:
        for index, each in enumerate(value[:_MAX_KEYS]):
            yield [index], each
    else:
        yield path, value


def _json_fields(items: Sequence[Any]) -> dict[str, str]:
    """Returns a field for each path that has a value in some item, named as its keys are spelt."""
    leaves = (leaf for item in spread(items, _SAMPLE_ITEMS) for leaf in _leaves(item, []))
    paths = dict.fromkeys(tuple(path) for path, value in leaves if value not in (None, "", []))
    fields: dict[str, str] = {}
    for path in islice(paths, _MAX_FIELDS):
        keys = [f"column_{key + 1}" if isinstance(key, int) else key for key in path]
        named = [key for key in keys[:-1] if key not in _WRAPPING_KEYS] + keys[-1:]
        name = re.sub(r"\W+", "_", "_".join(named)).strip("_") or "value"
        fields[unique_name(name, fields)] = f"json:{jmespath_of(list(path))}"
    return fields


def _xml_columns(root: LexborNode) -> tuple[str | None, dict[str, str]]:
    nodes = root.css("*")[: 100 * _SAMPLE_ITEMS]
    counts = Counter(node.tag for node in nodes if node.parent and next(node.iter(), None))
    repeated = [tag for tag, count in counts.items() if count > 1]  # the outermost comes first
    tag = next((each for each in ("item", "entry") if counts[each]), repeated[0] if repeated else None)
    fields: dict[str, str] = {}
    for item in spread([node for node in nodes if node.tag == tag], _SAMPLE_ITEMS) if tag else [root]:
        for name, spec in islice(_xml_fields(item), _MAX_KEYS):
            if spec not in fields.values() and len(fields) < _MAX_FIELDS:
                fields[unique_name(field_name(name) or "value", fields)] = spec
    return tag and f"css:{tag.replace(':', '|')}", fields


def _xml_fields(item: LexborNode) -> Iterator[tuple[str, str]]:
    yield from ((name, f"css::scope::attr({name})") for name in item.attributes if re.fullmatch(r"[\w-]+", name))
    for child in item.iter():
        name, start = (child.tag or "").rpartition(":")[2], f"css:> {(child.tag or '').replace(':', '|')}"
        if name == "link" or "href" in child.attrs or "url" in child.attrs:
            yield name, f"{start} >> url"
        elif re.fullmatch("(?i)pubdate|published|updated|date|lastmod", name):
            yield "date" if name.lower() == "pubdate" else name, f"{start} >> date"
        elif text := child.text().strip():
            yield name, f"{start} >> text" if "</" in text else start


def data_paging(document: Document, url: str) -> dict[str, str]:
    """Returns the options that lead from a response with items to its next page, as far as it shows the way."""
    if any(re.search(r"""(?i)rel\s*=\s*["']?next""", each) for each in header_values(document.headers, "link")):
        return {"next": "rel"}
    if document.is_xml:
        return {"next": "rel"} if document.root and document.root.node.css_first('[rel="next"]') else {}
    leaves = [
        each
        for each in _leaves(document.json, [])
        if isinstance(each[1], str | int) and each[1] not in ("", True, False)
    ]
    query = parse_qs(urlsplit(url).query, keep_blank_values=True)
    for path, value in leaves if isinstance(document.json, dict) else ():
        spec, key = f"json:{jmespath_of(path)}", str(path[-1]).lower()
        if _NEXT_KEY.fullmatch(jmespath_of(path)) and re.match(r"https?://|[/?]", str(value)):
            return {"next": spec}
        if key in _CURSOR_PARAMETERS:
            return {"next": spec, "next_param": _CURSOR_PARAMETERS[key]}
    return {"next_param": "page"} if query.get("page", [""])[0].isdecimal() else {}
