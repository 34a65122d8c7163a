"""CSS selectors: checked once, then matched in a page or in one of its items."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

# lexbor has no :scope, so the element that a search starts from carries this attribute while it lasts.
_MARK = "scraperd-scope"
_SCOPE = re.compile(r"""("[^"]*"|'[^']*'|\\.)|:scope\b|^(?=>)""")


class Selector(NamedTuple):
    query: str

    def find(self, start: LexborNode, *, first: bool = False) -> list[LexborNode]:
        """The matches among `start` and its descendants, each once, in the page's order."""
        if scoped := _MARK in self.query:
            start.attrs[_MARK] = ""
        found = list(filter(None, [start.css_first(self.query)])) if first else start.css(self.query)
        if scoped:
            del start.attrs[_MARK]
        return list({node.mem_id: node for node in found}.values()) if "," in self.query else found


def compile_selector(text: str) -> Selector:
    """Raises ValueError for a bad one."""
    query = _SCOPE.sub(lambda found: found[1] or f"[{_MARK}]", text.strip())
    try:
        # CSS closes an open bracket at the end of its input, which would let a selector pass that was cut short.
        for checked in (query, f"{query},a"):
            LexborHTMLParser("").css(checked)
    except SelectolaxError:
        hint = ' To match by text, use :lexbor-contains("text") or xpath:' if ":contains(" in text else ""
        raise ValueError(f"it is no CSS selector, or not one that is supported.{hint}".removesuffix(".")) from None
    return Selector(query)
