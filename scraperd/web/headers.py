"""Parses the values of HTTP date headers and of the Link header (RFC 8288). This module does no I/O."""

import re
from calendar import timegm
from collections.abc import Iterator
from email.utils import parsedate_tz

_QUOTED = r'"(?:[^"\\]|\\.)*+"?'
_LINK = re.compile(rf'<([^<>]*)>((?:{_QUOTED}|[^",<])*+)')
_PARAMETER = re.compile(rf";\s*+([^\s=;]*+)\s*+(?:=\s*+({_QUOTED}|[^;]*))?")


def parse_date(text: str) -> float | None:
    """Returns an HTTP date as seconds since the epoch, or None if it is invalid. A date with no zone is read as GMT."""
    try:
        parts = parsedate_tz(text)
        return None if parts is None else float(timegm(parts[:6]) - (parts[9] or 0))
    except (ValueError, OverflowError, IndexError):
        return None


def relations_in(header: str) -> Iterator[tuple[str, str]]:
    """Yields each relation of a Link header, in lower case, with its target. Only a link's first `rel` counts."""
    for target, parameters in _LINK.findall(header):
        relations = next((value for name, value in _PARAMETER.findall(parameters) if name.lower() == "rel"), "")
        for relation in relations.strip("\"' \t").lower().split():
            yield relation, target.strip()
