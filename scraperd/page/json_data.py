"""JSON from pages: read leniently, searched with JMESPath, and made safe to store."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

from selectolax.lexbor import LexborNode

MAX_DEPTH = 64  # of a field's value; the encoders that carry it are recursive

_SURROGATES = re.compile("[\ud800-\udfff]")
_OPENING = re.compile(r"(?:\s|<!--|<!\[CDATA\[|/\*|\*/|//)*")


def load(text: str) -> Any:
    """None for what is no JSON. Line breaks within strings are common, and pass."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def linked_data(root: LexborNode) -> list[Any]:
    """The page's JSON-LD objects in their order, and after them the members of each @graph."""
    objects = [
        each
        for script in root.css("script[type*='application/ld+json' i]")
        for each in _objects(_load_script(script.text()))
    ]
    return objects + [member for each in objects for member in _objects(each.get("@graph"))]


def _load_script(text: str) -> Any:
    """Sites wrap JSON in comment or CDATA marks, and leave a semicolon after it."""
    opening = _OPENING.match(text, 0, 1000)
    assert opening
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, opening.end())[0]
    except (ValueError, RecursionError):
        return None


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def compile_search(expression: str) -> Callable[[Any], Any]:
    """Raises ValueError for a bad expression. Data of a shape that the expression cannot work on gives None."""
    import jmespath

    try:
        compiled = jmespath.compile(expression)
    except jmespath.exceptions.JMESPathError as error:
        raise ValueError(f"it is no JMESPath: {str(error).splitlines()[0].removesuffix(', for expression:')}") from None
    _check_calls(compiled.parsed)

    def search(data: Any) -> Any:
        try:
            return None if data is None else _storable(compiled.search(data), MAX_DEPTH)
        except (ValueError, TypeError, ArithmeticError, RecursionError):
            return None

    return search


def _check_calls(node: Any) -> None:
    """jmespath itself finds these faults only on data that leads to the call."""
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


def _storable(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return _SURROGATES.sub("\ufffd", value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list) and depth:
        return [_storable(each, depth - 1) for each in value]
    if isinstance(value, dict) and depth:
        return {_storable(key, 0): _storable(each, depth - 1) for key, each in value.items()}
    return value if isinstance(value, int) else None
