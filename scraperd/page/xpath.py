"""XPath 1.0 over a copy of the browser's tree."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborNode

from scraperd.model.errors import FetchError
from scraperd.page.tree import collapse

XmlTree = dict[int, etree._Element]  # each element's copy, by its `mem_id`

_NAMESPACES = {"re": "http://exslt.org/regular-expressions"}
_STRING = r""""[^"]*"|'[^']*'"""
_FROM_ROOT = re.compile(rf"{_STRING}|(?P<lead>^\s*|[(|,]\s*)(?=//)")
_NAMED = re.compile(r"(?<![\w.-])(?:(?P<prefix>[^\W\d][\w.-]*):(?!:))?(?P<name>[^\W\d][\w.-]*|\*)\s*(?P<call>\()?")
_CALLABLE = re.compile(
    "node|text|comment|processing-instruction|and|or|div|mod|[*]|last|position|count|id|local-name|namespace-uri|name"
    "|string|concat|starts-with|contains|substring(-before|-after)?|string-length|normalize-space|translate|boolean"
    "|not|true|false|lang|number|sum|floor|ceiling|round|re:(test|match|replace)"
)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_STRING_VALUE = etree.XPath("string()", smart_strings=False)


def compile_search(expression: str) -> Callable[[XmlTree, LexborNode, bool], list[Any]]:
    """A function from a tree, a node to start from, and whether that is an item, to the matches."""
    _check_names(re.sub(_STRING, "''", expression))
    within = _FROM_ROOT.sub(lambda found: found[0] if found["lead"] is None else f"{found[0]}.", expression)
    try:
        in_page, in_item = (
            etree.XPath(text, namespaces=_NAMESPACES, smart_strings=False) for text in (expression, within)
        )
        in_page(etree.Element("html"))
    except (etree.XPathError, re.error, TypeError) as error:
        raise ValueError(f"it is no XPath 1.0: {error}") from None

    def search(tree: XmlTree, start: LexborNode, is_item: bool) -> list[Any]:
        try:
            found = (in_item if is_item else in_page)(tree[start.mem_id])
        except (etree.XPathError, re.error, TypeError) as error:
            raise FetchError("parse", f"The XPath {expression} failed on this page: {error}.") from None
        values = map(_value, found if isinstance(found, list) else [found])
        return [value for value in values if value is not None]

    return search


def _check_names(expression: str) -> None:
    """libxml2 itself finds these faults only on a page that leads to them."""
    if "$" in expression:
        raise ValueError("it has a variable, and none is defined")
    for prefix, name, call in _NAMED.findall(expression):
        if call and not _CALLABLE.fullmatch(called := f"{prefix}:{name}" if prefix else name):
            raise ValueError(f"XPath 1.0 has no function {called}()")
        if prefix and not call:
            raise ValueError(f"names have no namespace here: write {prefix}_{name} for {prefix}:{name}")


def _value(found: Any) -> Any:
    if isinstance(found, float):
        return None if not math.isfinite(found) else int(found) if found.is_integer() else found
    if isinstance(found, str | bool):
        return found
    return collapse(_STRING_VALUE(found)) if etree.iselement(found) else None


def copy_tree(root: LexborNode) -> XmlTree:
    """Elements and text. Names are in lower case and have no namespace."""
    copies = {root.mem_id: etree.Element("html", _attributes(root))}
    pending = [root]
    while pending:
        node = pending.pop()
        parent, last = copies[node.mem_id], None
        for child in node.iter(include_text=True):
            if child.is_element_node:
                last = copies[child.mem_id] = etree.SubElement(parent, _name(child.tag), _attributes(child))
                pending.append(child)
            elif not (text := child.text_content):
                continue
            elif last is None:
                parent.text = (parent.text or "") + _text(text)
            else:
                last.tail = (last.tail or "") + _text(text)
    return copies


def _attributes(node: LexborNode) -> dict[str, str]:
    return {_name(name): _text(value or "") for name, value in node.attributes.items()}


@lru_cache(maxsize=256)
def _name(name: str) -> str:
    return re.sub(r"[^a-z0-9_.-]|^[0-9.-]|^$", "_", name.lower())


def _text(text: str) -> str:
    if text.isprintable():
        return text
    return _NOT_XML.sub(lambda found: " " if found[0] == "\f" else "\ufffd", text)
