"""Parses a --template, which gives each row a line of the user's own form."""

import re
from typing import NamedTuple

from scraperd.model.errors import BadInput

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]+)\}|[{}]|\\[tn\\]")
_LITERALS = {"{{": "{{", "}}": "}}", r"\t": "\t", r"\n": "\n", "\\\\": "\\"}


class Template(NamedTuple):
    """A parsed template."""

    form: str  # for str.format; it has only bare {} fields, so that a name cannot reach an attribute
    names: tuple[str, ...]  # the column for each of those fields


def parse_template(text: str) -> Template:
    """Parses a template such as '{url} {title}'. Raises BadInput for a stray brace, or if it names no column."""
    names = []

    def translated(token: re.Match[str]) -> str:
        if token[1]:
            names.append(token[1].strip())
            return "{}"
        if token[0] not in _LITERALS:
            raise BadInput(
                f"--template has a {token[0]} with no column's name at character {token.start() + 1}; "
                "write {url} for a column, and {{ or }} for a brace"
            )
        return _LITERALS[token[0]]

    form = _TOKEN.sub(translated, text)
    if not names:
        raise BadInput("--template names no column; write them in braces, as in '{url} {title}'")
    return Template(form if form.endswith("\n") else form + "\n", tuple(names))
