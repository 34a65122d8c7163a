"""This module recognizes two kinds of markup whose text would mislead if it were read like any other.

Libraries such as KaTeX and MathJax write a formula twice, once to be seen and once to be spoken. Syntax highlighters
put line numbers among the code.
"""

import re
from functools import lru_cache

from selectolax.lexbor import LexborNode

TEX_SCRIPT = 'script[type^="math/tex"]'

_FORMULA_TAGS = ("math", "mjx-container")
_CLASSES = re.compile(
    r"(?<!\S)(?:(?P<formula>katex|mwe-math-element|MathJax(?:_Preview|_Display|_CHTML|_SVG)?)"
    r"|lnt?|lineno(?:s|div)?|line-?num(?:ber)?s?|\S+-line-number|hljs-ln-numbers|(?:rouge-)?gutter|blob-num)(?!\S)"
)
_find_class = lru_cache(maxsize=512)(_CLASSES.search)  # a page repeats a few classes many times
_OPERATORS = {"msup": "^", "msub": "_", "mfrac": "/", "msubsup": "_^", "munderover": "_^"}  # between their children
_MAX_DEPTH = 30


def formula_or_line_number(node: LexborNode, tag: str, classes: str | None) -> str | None:
    """Returns the text that stands for the element: a formula's source, or "" for one that is to be left out.

    Returns None for an ordinary element.
    """
    if tag == "script":
        return " ".join(node.text().split()) if _is_tex_script(node) else None
    found = _find_class(classes) if classes else None
    if tag in _FORMULA_TAGS or (found and found["formula"]):
        return _formula(node)
    return "" if found and _numbers_lines(node) else None


def _is_tex_script(node: LexborNode) -> bool:
    return node.tag == "script" and node.attrs.sget("type").startswith("math/tex")


def _formula(node: LexborNode) -> str | None:
    """Returns a formula's TeX, or else its MathML on one line. It is empty if a script after it has the source."""
    following = node.next
    for _ in range(2):  # MathJax 2 writes a preview, the formula, and then its source
        if following is not None and following.is_element_node and _is_tex_script(following):
            return ""
        following = following.next if following is not None and following.is_element_node else None
    if (math := node.css_first("math")) is None:
        return None
    tex = math.css_first('annotation[encoding="application/x-tex"]')
    return " ".join((tex.text() if tex else math.attrs.sget("alttext") or _linear(math, _MAX_DEPTH)).split())


def _linear(node: LexborNode, depth: int) -> str:
    """Writes MathML on one line, with signs for powers, indices, fractions and roots."""
    children = [child for child in node.iter() if child.is_element_node and not (child.tag or "").startswith("annot")]
    if not children or not depth:
        return node.text(strip=True)
    parts = [_linear(child, depth - 1) for child in children]
    if operators := _OPERATORS.get(node.tag or ""):
        operands = [part if part.isalnum() or len(part) == 1 else f"({part})" for part in parts]
        return operands[0] + "".join(map(str.__add__, operators, operands[1:]))
    return f"√({''.join(parts)})" if node.tag == "msqrt" else "".join(parts)


def _numbers_lines(node: LexborNode) -> bool:
    """Says whether the element holds only digits, and stands inside code or in a row beside it."""
    if not "".join(node.text().split()).rstrip(".:").isdecimal():
        return False
    outer: LexborNode | None = node
    for _ in range(5):
        if (outer := outer.parent if outer else None) is None or not outer.is_element_node:
            return False
        if outer.tag in ("pre", "code") or (outer.tag == "tr" and outer.css_first("pre, code, [class*=code]")):
            return True
    return False
