"""What a response's Content-Type headers come to, by the rule of the Fetch standard."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_TOKEN = r"[\w!#$%&'*+.^`|~-]+"
_VALUE = re.compile(r'(?:[^,"]+|"(?:[^"\\]|\\.)*"?)+')
_ESSENCE = re.compile(rf"\s*({_TOKEN}/{_TOKEN})\s*(?=;|$)", re.ASCII)
_PARAMETER = re.compile(r';\s*([^;=]*)(?:=(?:"((?:[^"\\]|\\.)*)[^;]*|([^;]*)))?')


class ContentType(NamedTuple):
    essence: str  # empty if none was sent, or none that parses
    charset: str | None


def parse_content_type(values: Iterable[str]) -> ContentType:
    sent = ",".join(values)
    return _remembered(sent) if len(sent) < 100 else _parse(sent)


def _parse(sent: str) -> ContentType:
    """Of several types the last counts, and keeps the charset of an earlier one of the same type."""
    found = ContentType("", None)
    for value in _VALUE.findall(sent):
        if not (start := _ESSENCE.match(value)) or (essence := start[1].lower()) == "*/*":
            continue
        parameters = _PARAMETER.findall(value, start.end())
        labels = (quoted.replace("\\", "") or bare for name, quoted, bare in parameters if name.lower() == "charset")
        found = ContentType(essence, next(filter(None, labels), found.charset if essence == found.essence else None))
    return found


_remembered = lru_cache(maxsize=128)(_parse)
