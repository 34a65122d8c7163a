"""Parses a response's Content-Type headers by the rules of the WHATWG Fetch standard."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_TOKEN = r"[\w!#$%&'*+.^`|~-]+"
_VALUE = re.compile(r'(?:[^,"]+|"(?:[^"\\]|\\.)*"?)+')
_ESSENCE = re.compile(rf"\s*({_TOKEN}/{_TOKEN})\s*(?=;|$)", re.ASCII)
_PARAMETER = re.compile(r';\s*([^;=]*)(?:=(?:"((?:[^"\\]|\\.)*)[^;]*|([^;]*)))?')


class ContentType(NamedTuple):
    """A media type without its parameters, such as text/html, and the charset that came with it."""

    essence: str  # empty if none was sent, or none that parses
    charset: str | None


def parse_content_type(values: Iterable[str]) -> ContentType:
    sent = ",".join(values)
    return _parse_cached(sent) if len(sent) < 100 else _parse(sent)


def _parse(sent: str) -> ContentType:
    """Parses the joined headers. If there are several types, the last one counts.

    If that has no charset, it keeps the charset of an earlier header with the same type.
    """
    found = ContentType("", None)
    for value in _VALUE.findall(sent):
        if not (start := _ESSENCE.match(value)) or (essence := start[1].lower()) == "*/*":
            continue
        parameters = _PARAMETER.findall(value, start.end())
        labels = (quoted.replace("\\", "") or bare for name, quoted, bare in parameters if name.lower() == "charset")
        found = ContentType(essence, next(filter(None, labels), found.charset if essence == found.essence else None))
    return found


_parse_cached = lru_cache(maxsize=128)(_parse)
