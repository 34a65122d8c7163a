"""--template: a line of the user's own form for each row."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from scraperctl.exports.columns import Rows, cell_text
from scraperd.model.errors import BadInput
from scraperd.model.text import printable

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]+)\}|[{}]|\\[tn\\]")
_LITERALS = {"{{": "{{", "}}": "}}", r"\t": "\t", r"\n": "\n", "\\\\": "\\"}


class Template(NamedTuple):
    form: str  # for str.format, with bare {} alone, so that a name can reach no attribute
    names: tuple[str, ...]


def parse_template(text: str) -> Template:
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


def template_text(template: Template, batches: Iterable[Rows]) -> Iterator[str]:
    for rows in batches:
        yield "".join([template.form.format(*map(printable, map(cell_text, row))) for row in rows])
