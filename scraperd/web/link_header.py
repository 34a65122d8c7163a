"""Reads the Link header (RFC 8288). No I/O."""

import re
from collections.abc import Iterator

_QUOTED = r'"(?:[^"\\]|\\.)*+"?'
_LINK = re.compile(rf'<([^<>]*)>((?:{_QUOTED}|[^",<])*+)')
_PARAMETER = re.compile(rf";\s*+([^\s=;]*+)\s*+(?:=\s*+({_QUOTED}|[^;]*))?")


def relations_in(header: str) -> Iterator[tuple[str, str]]:
    """Each relation, in lower case, with its target. Only a link's first `rel` counts."""
    for target, parameters in _LINK.findall(header):
        relations = next((value for name, value in _PARAMETER.findall(parameters) if name.lower() == "rel"), "")
        for relation in relations.strip("\"' \t").lower().split():
            yield relation, target.strip()
