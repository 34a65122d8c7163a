"""Every kind of step, and how it is written."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from scraperd.page.steps import converting, matching, selecting, shaping, structured
from scraperd.page.steps.step import Need, Step


class Kind(NamedTuple):
    make: Callable[[str], Step]  # from what follows the colon; raises ValueError for a bad one
    takes: Literal["expression", "language", "nothing"]  # after a colon; a language may be left out
    needs: tuple[Need, ...] = ()  # of the response, as the first step. A kind that needs nothing cannot be first.
    follows: bool = True  # whether it can come after another


KINDS = {
    "css": Kind(selecting.css, "expression", ("markup",)),
    "xpath": Kind(selecting.xpath, "expression", ("markup",)),
    "re": Kind(matching.pattern, "expression", ("text",)),
    "json": Kind(structured.json, "expression", ("text",)),
    "jsonld": Kind(structured.json_ld, "expression", ("markup",), follows=False),
    "schema": Kind(structured.schema, "expression", ("markup", "text"), follows=False),
    "header": Kind(matching.header, "expression", ("headers",), follows=False),
    "main": Kind(shaping.main, "nothing", ("markup", "text", "pdf"), follows=False),
    "drop": Kind(selecting.drop, "expression"),
    "text": Kind(shaping.text, "nothing"),
    "markdown": Kind(shaping.markdown, "nothing"),
    "html": Kind(shaping.html, "nothing"),
    "words": Kind(shaping.words, "nothing"),
    "number": Kind(converting.number, "language"),
    "date": Kind(converting.date, "language"),
    "url": Kind(converting.url, "nothing"),
}


def written(name: str) -> str:
    return f"{name}:" if name in KINDS and KINDS[name].takes == "expression" else name
