"""This module parses JSON as sites really write it, and searches it with JMESPath.

The JSON may be wrapped in JSONP or an anti-XSSI prefix, be embedded in a script, or be a JavaScript literal.
"""

import json
import math
import re
from collections.abc import Callable, Iterator
from html import unescape
from typing import Any

from selectolax.lexbor import LexborNode

from scraperd.page.structured.javascript import COMMENT, STRING, parse_literal, string_value

_WRAPPER = re.compile(
    r"""\s*(?:\)\]\}'?,?|while\s*\(\w+\);|for\s*\(;;\);|\{\}\s*&&|throw [^;\n]*;"""  # against XSSI
    r"""|(?:/\*.*?\*/\s*)?(?:typeof [^&\n]*&&\s*|[\w$.]+\s*&&\s*)?[\w$.]+(?:\[[^\]\n]*\])?\s*\("""  # JSONP
    r"""|(?:(?:var|let|const)\s+)?[\w$.]+\s*=)\s*(?=[\[{])""",
    re.DOTALL,
)
_TOKEN = re.compile(rf"(?P<parse>JSON\.parse\(\s*)?(?P<string>(?<!\w)(?:{STRING}))|{COMMENT}|[\[\]{{}}]", re.DOTALL)
_BEFORE_A_VALUE = re.compile(r"(?:^|[=(,:;?|&>/\n]|\breturn|\bdefault)\s*$")
_LINE = re.compile(r"\S[^\n]*")
_FIRST_KEY = re.compile(r"""\{\s*(?:["']|[\w$]+\s*:)""")
_HTML_COMMENT = re.compile(r"\s*<!--(?!\s*[\[{]).*?-->", re.DOTALL)
_CDATA_OR_COMMENT_MARKS = re.compile(r"(?:\s|<!--|(?://\s*|/\*\s*)?<!\[CDATA\[(?:\s*\*/)?)*+")

MAX_DEPTH = 64  # how deeply a field's value may nest, since the encoders that carry it are recursive

_SURROGATES = re.compile("[\ud800-\udfff]")


def _loads(text: str) -> Any:
    """Parses JSON, or returns None if it is invalid. Line breaks inside strings are common, so they are accepted."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def load_body(text: str) -> Any:
    """Parses a response body that is JSON, with or without a wrapper. JSON Lines give a list, and other text None."""
    if (value := _loads(text)) is not None:
        return value
    if wrapper := _WRAPPER.match(text, 0, 1000):
        return next(_literals(text[wrapper.end() :]), None)
    records = []
    for line in _LINE.finditer(text):
        if not isinstance(record := _loads(line[0]), dict | list):
            return None
        records.append(record)
    return records or None


def values_in(text: str) -> Iterator[Any]:
    """Yields the text's value if the whole text is JSON, and otherwise each non-empty object and array inside it."""
    if (value := _loads(text)) is not None:
        return iter([value])
    wrapper = _WRAPPER.match(text, 0, 1000)
    return filter(None, _literals(text[wrapper.end() :] if wrapper else text))


def _literals(script: str) -> Iterator[Any]:
    """Yields the outermost object and array literals in a script, and the argument of each `JSON.parse`.

    A literal that cannot be parsed gives None. Its inner literals are not tried, because a part would be mistaken for
    the whole.
    """
    start = depth = 0
    for token in _TOKEN.finditer(script):
        if token["parse"] and not depth:
            yield _loads(string_value(token["string"]))
        elif token[0] in ("{", "[") and (depth or _opens_a_value(script, token.start())):
            start, depth = start if depth else token.start(), depth + 1
        elif token[0] in ("}", "]") and depth:
            depth -= 1
            if not depth:
                yield _json_or_javascript(script[start : token.end()])


def _opens_a_value(script: str, at: int) -> bool:
    """Says whether the bracket at this position opens a literal, and not a block of code or a subscript."""
    if _FIRST_KEY.match(script, at):
        return True
    before = script[max(0, at - 40) : at]
    is_block = script[at] == "{" and before.rstrip().endswith(("=>", ")"))
    return not is_block and bool(_BEFORE_A_VALUE.search(before))


def _json_or_javascript(source: str) -> Any:
    """Parses one literal as JSON, or else as JavaScript. Returns None if both fail."""
    value = _loads(source)
    return parse_literal(source) if value is None else value


def json_ld_objects(root: LexborNode) -> list[dict[str, Any]]:
    """Returns the top-level objects of the page's JSON-LD scripts, in document order."""
    scripts = root.css("script[type*='application/ld+json' i]")
    return [each for script in scripts for value in _script_values(script.text()) for each in objects_in(value)]


def objects_in(value: Any) -> list[dict[str, Any]]:
    """Returns the objects in a list, or a list of the value itself if that is an object."""
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _script_values(text: str) -> list[Any]:
    """Parses a JSON-LD script, which may be wrapped in comment or CDATA markers, or have its quotes HTML-escaped."""
    if (value := _loads(text)) is not None:
        return [value]
    for leading in (_HTML_COMMENT, _CDATA_OR_COMMENT_MARKS):
        if found := leading.match(text):
            text = text[found.end() :]
    return list(_literals(text if '"' in text else unescape(text)))


def parse_jmespath(expression: str) -> dict[str, Any]:
    """Returns the syntax tree of a JMESPath expression. Raises ValueError if the expression is invalid."""
    import jmespath

    try:
        parsed: Any = jmespath.compile(expression).parsed
    except jmespath.exceptions.JMESPathError as error:
        raise ValueError(f"it is no JMESPath: {str(error).splitlines()[0].removesuffix(', for expression:')}") from None
    _check_calls(parsed)
    return dict(parsed)


def compile_jmespath(expression: str) -> Callable[[Any], Any]:
    """Compiles a JMESPath expression into a function that searches JSON data and returns a storable value."""
    from jmespath.visitor import TreeInterpreter

    interpreter, parsed = TreeInterpreter(), parse_jmespath(expression)
    return lambda data: make_storable(evaluate_jmespath(interpreter, parsed, data))


def evaluate_jmespath(interpreter: Any, parsed: dict[str, Any], data: Any) -> Any:
    """Runs a parsed expression on the data. Returns None if the data has a shape that the expression cannot handle."""
    try:
        return None if data is None else interpreter.visit(parsed, data)
    except (ValueError, TypeError, ArithmeticError, RecursionError):
        return None


def _check_calls(node: Any) -> None:
    """Raises ValueError for an unknown function or a wrong number of arguments.

    jmespath itself would notice only when some data reaches the call.
    """
    from jmespath.functions import Functions

    if node["type"] == "function_expression":
        name, given = node["value"], len(node["children"])
        if not (function := Functions.FUNCTION_TABLE.get(name)):
            raise ValueError(f"JMESPath has no function {name}()")
        wanted: Any = function["signature"]
        if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
            raise ValueError(f"{name}() takes {len(wanted)} argument(s), not {given}")
    for child in node["children"]:
        if isinstance(child, dict):
            _check_calls(child)


def make_storable(value: Any, depth: int = MAX_DEPTH) -> Any:
    """Returns a copy of a JSON value that can be encoded and stored.

    Lone surrogates become U+FFFD. NaN, infinities and anything nested too deeply become None.
    """
    if isinstance(value, str):
        return str(_SURROGATES.sub("\ufffd", value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list) and depth:
        return [make_storable(each, depth - 1) for each in value]
    if isinstance(value, dict) and depth:
        return {make_storable(key, 0): make_storable(each, depth - 1) for key, each in value.items()}
    return value if isinstance(value, int) else None
