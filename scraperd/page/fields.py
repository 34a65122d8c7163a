"""The kinds of field. A new kind is a function from its expression to a `Take`, and an entry in `KINDS`."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any, Literal, NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.model.errors import suggestion
from scraperd.page import json_data
from scraperd.page.css import compile_selector
from scraperd.page.document import Document
from scraperd.page.mime import header_text, header_values
from scraperd.page.tree import collapse

# From the page, the item (with --each) and whether all matches are wanted, to the matches. Only the first may be used.
Take = Callable[[Document, LexborNode | None, bool], list[Any]]
Need = Literal["headers", "html", "text"]

_CSS_PART = re.compile(r"::(?:text|(attr|url)\(\s*[\"']?([^\s\"'()]+)[\"']?\s*\))\s*$")


class Field(NamedTuple):
    name: str
    every: bool
    needs: Need
    take: Take

    def value(self, document: Document, item: LexborNode | None = None) -> Any:
        found = self.take(document, item, self.every)
        return found if self.every else found[0] if found else None


def _css(expression: str) -> Take:
    part = _CSS_PART.search(expression)
    form, attribute = (part[1], (part[2] or "").lower()) if part else (None, "")
    selector = compile_selector((expression[: part.start()].strip() or ":scope") if part else expression)

    def read(document: Document, node: LexborNode) -> str | None:
        if not form:
            return collapse(node.text())
        if attribute not in (attributes := node.attrs):
            return None
        return attributes.sget(attribute) if form == "attr" else document.absolute(attributes.sget(attribute))

    def take(document: Document, item: LexborNode | None, every: bool) -> list[Any]:
        if not (start := item or document.root):
            return []
        if not every:
            if not (first := selector.find(start, first=True)):
                return []
            if (value := read(document, first[0])) is not None:
                return [value]
        return [value for node in selector.find(start) if (value := read(document, node)) is not None]

    return take


def _xpath(expression: str) -> Take:
    from scraperd.page.xpath import compile_search

    search = compile_search(expression)

    def take(document: Document, item: LexborNode | None, every: bool) -> list[Any]:
        start = item or document.root
        return search(document.xml, start, item is not None) if start and document.xml else []

    return take


def _re(expression: str) -> Take:
    try:
        pattern = re.compile(expression)
    except (re.error, OverflowError) as error:
        raise ValueError(f"it is no regular expression: {error}") from None
    group = min(pattern.groups, 1)

    def take(document: Document, item: LexborNode | None, every: bool) -> list[Any]:
        if (text := item.html if item else document.text) is None:
            return []
        values = (found[0] if found[group] is None else found[group] for found in pattern.finditer(text))
        return list(islice(values, None if every else 1))

    return take


def _header(expression: str) -> Take:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name := expression.strip().lower(), re.ASCII):
        raise ValueError("it is no header's name")
    return lambda document, item, every: [header_text(value) for value in header_values(document.headers, name)]


def _jmespath(data: Callable[[Document], Any]) -> Callable[[str], Take]:
    def compile_kind(expression: str) -> Take:
        search = json_data.compile_search(expression)

        def take(document: Document, item: LexborNode | None, every: bool) -> list[Any]:
            found = search(data(document))
            return [] if found is None else found if every and isinstance(found, list) else [found]

        return take

    return compile_kind


KINDS: dict[str, tuple[Need, Callable[[str], Take]]] = {
    "css": ("html", _css),
    "xpath": ("html", _xpath),
    "re": ("text", _re),
    "header": ("headers", _header),
    "jsonld": ("html", _jmespath(lambda document: document.json_ld)),
    "json": ("text", _jmespath(lambda document: document.json)),
}


def compile_field(name: str, spec: str) -> Field:
    """Raises ValueError, saying what is wrong with the spec."""
    kind, _, expression = spec.partition(":")
    if kind not in KINDS:
        kinds = ", ".join(f"{known}:" for known in KINDS)
        raise ValueError(f"it must start with one of {kinds} (as in css:h1).{suggestion(kind, KINDS)}".rstrip("."))
    if not expression.strip():
        raise ValueError(f"an expression must follow {kind}:")
    needs, compile_kind = KINDS[kind]
    return Field(name.removesuffix("[]"), name.endswith("[]"), needs, compile_kind(expression))
