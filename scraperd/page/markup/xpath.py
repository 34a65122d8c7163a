"""This module compiles XPath 1.0 expressions, and evaluates them on the lxml copy of a tree."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from lxml import etree

from scraperd.model.errors import FetchError
from scraperd.page.markup.dom import Element

_NAMESPACES = {"re": "http://exslt.org/regular-expressions"}
_STRING = r""""[^"]*"|'[^']*'"""
_FROM_ROOT = re.compile(rf"{_STRING}|(?P<lead>^\s*|[(|,]\s*)(?=//)")
_NAME = r"[^\W\d][\w.-]*+"
_NAME_TEST = re.compile(
    rf"{_STRING}|(?P<at>@\s*|attribute::)?(?<![\w.-])(?P<name>{_NAME}(?::{_NAME})?+)(?!\s*(?:\(|::)|:\*)"
)
_CALL = re.compile(rf"(?<![\w.-])({_NAME}(?::{_NAME})?)\s*\(")
_OPERATORS = ("and", "or", "div", "mod")
_CALLABLE = re.compile(
    "node|text|comment|processing-instruction|and|or|div|mod|last|position|count|id|local-name|namespace-uri|name"
    "|string|concat|starts-with|contains|substring(-before|-after)?|string-length|normalize-space|translate|boolean"
    "|not|true|false|lang|number|sum|floor|ceiling|round|re:(test|match|replace)"
)
# The patterns below are matched against the output of `_mask`, in which each string and predicate is a run of #.
_STEP = rf"(?:@?(?:{_NAME}(?::{_NAME})?+|\*)(?!\()|text\(\)|node\(\))#*"
_DOWNWARD_PATH = re.compile(rf"\s*(?:\.?//?)?{_STEP}(?://?{_STEP})*\s*")
_ABSOLUTE_PATH = re.compile(r"(?<![\w.*#)/])/(?!/)(?:[\w.:@*/#-]|(?<=text)\(\)|(?<=node)\(\))*")
_NO_PATH = re.compile(rf"(?:(?!id\(|lang\(){_NAME}\((?!\s*\))|\)[\w.:@*/#-]*|[\s(,|#\d=<>!+])*")

Evaluate = Callable[[etree._Element], Any]


def compile_search(expression: str) -> Callable[[Element, bool], list[Any]]:
    """Compiles an expression into a function `search(element, is_within)` that returns its matches.

    If `is_within` is true, a leading `//` searches inside the element and not the whole page. Raises ValueError for an
    invalid expression.
    """
    _check_names(re.sub(_STRING, "''", expression))
    within = _FROM_ROOT.sub(lambda found: found[0] if found["lead"] is None else f"{found[0]}.", expression)
    names = [name for found in _NAME_TEST.finditer(expression) if (name := _name_in(found))]

    @lru_cache(maxsize=16)
    def compiled(is_within: bool, resolved_names: tuple[str, ...], prefixes: tuple[tuple[str, str], ...]) -> Evaluate:
        resolved = dict(zip(names, resolved_names, strict=True))
        text = _NAME_TEST.sub(
            lambda found: resolved.get(_name_in(found), found[0]), within if is_within else expression
        )
        unknown = {prefix: f"urn:{prefix}" for prefix in re.findall(rf"({_NAME}):\*", text)}
        return _evaluator(text, unknown | dict(prefixes) | _NAMESPACES)

    try:
        compiled(False, tuple(name.replace(":", "_") for name in names), ())(etree.Element("html"))
    except (etree.XPathError, re.error, TypeError) as error:
        raise ValueError(f"it is no XPath 1.0: {error}") from None

    def search(start: Element, is_within: bool) -> list[Any]:
        lxml_tree = start.dom.lxml_tree
        try:
            if not (evaluate := lxml_tree.searches.get((expression, is_within))):
                evaluate = compiled(is_within, tuple(map(lxml_tree.resolve_name, names)), lxml_tree.prefixes)
                lxml_tree.searches[expression, is_within] = evaluate
            found = evaluate(lxml_tree.copies[start.node.mem_id])
        except (etree.XPathError, re.error, TypeError) as error:
            raise FetchError("parse", f"The XPath {expression} failed on this page: {error}.") from None
        return [
            Element(lxml_tree.nodes[each], start.dom) if each in lxml_tree.nodes else _plain_value(each)
            for each in (found if isinstance(found, list) else [found])
        ]

    return search


def starts_at_root(expression: str) -> bool:
    """Says whether the expression gives the same result from every element, so that it can run once for a page."""
    return bool(_NO_PATH.fullmatch(_ABSOLUTE_PATH.sub("#", _mask(expression))))


def _name_in(found: re.Match[str]) -> str:
    """Returns the element name or the @attribute name in a match of `_NAME_TEST`, or "" for a string or an operator."""
    if not found["name"] or (found["name"] in _OPERATORS and not found["at"]):
        return ""
    return f"@{found['name']}" if found["at"] else found["name"]


def _mask(expression: str) -> str:
    """Replaces each string and predicate with as many # characters, so that patterns see only the path's structure."""
    masked = re.sub(_STRING, lambda found: "#" * len(found[0]), expression)
    blanked = 1
    while blanked:
        masked, blanked = re.subn(r"\[[^\[\]]*\]", lambda found: "#" * len(found[0]), masked)
    return masked


def _evaluator(expression: str, namespaces: dict[str, str]) -> Evaluate:
    """Compiles the expression with lxml, splitting a path such as `a//b` so that each `a` is searched separately.

    libxml2 would compare the matches under each `a` with those under every other, which takes quadratic time.
    """
    masked = _mask(expression)
    split = masked.rfind("//")
    if not _DOWNWARD_PATH.fullmatch(masked) or split < 0 or not masked[:split].strip(" ."):
        return etree.XPath(expression, namespaces=namespaces, smart_strings=False)
    outer = _evaluator(expression[:split], namespaces)
    inner = _evaluator(f".{expression[split:]}", namespaces)

    def evaluate(start: etree._Element) -> list[Any]:
        found: list[Any] = []
        searched: set[etree._Element] = set()
        for element in filter(etree.iselement, outer(start)):
            if searched.isdisjoint(element.iterancestors()):
                found += inner(element)
            searched.add(element)
        return found

    return evaluate


def _check_names(expression: str) -> None:
    """Raises ValueError for a variable or an unknown function. libxml2 would notice only when a page reaches it."""
    if "$" in expression:
        raise ValueError("it has a variable, and none is defined")
    for called in _CALL.findall(expression):
        if not _CALLABLE.fullmatch(called):
            raise ValueError(f"XPath 1.0 has no function {called}()")


def _plain_value(found: Any) -> Any:
    """Converts an XPath result that is not an element of the tree to a JSON value."""
    if isinstance(found, float):
        return None if not math.isfinite(found) else int(found) if found.is_integer() else found
    return found if isinstance(found, str | bool) else "".join(found.itertext()) if etree.iselement(found) else None
