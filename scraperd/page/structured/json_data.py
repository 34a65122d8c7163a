"""JSON values: searched with JMESPath, and made safe to store."""

import math
import re
from collections.abc import Callable
from typing import Any

MAX_DEPTH = 64  # of a field's value; the encoders that carry it are recursive

_SURROGATES = re.compile("[\ud800-\udfff]")


def parse_jmespath(expression: str) -> dict[str, Any]:
    """Raises ValueError for a bad expression."""
    import jmespath

    try:
        parsed: Any = jmespath.compile(expression).parsed
    except jmespath.exceptions.JMESPathError as error:
        raise ValueError(f"it is no JMESPath: {str(error).splitlines()[0].removesuffix(', for expression:')}") from None
    _check_calls(parsed)
    return dict(parsed)


def compile_search(expression: str) -> Callable[[Any], Any]:
    from jmespath.visitor import TreeInterpreter

    interpreter, parsed = TreeInterpreter(), parse_jmespath(expression)
    return lambda data: storable(evaluated(interpreter, parsed, data))


def evaluated(interpreter: Any, parsed: dict[str, Any], data: Any) -> Any:
    """Data of a shape that the expression cannot work on gives None."""
    try:
        return None if data is None else interpreter.visit(parsed, data)
    except (ValueError, TypeError, ArithmeticError, RecursionError):
        return None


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


def storable(value: Any, depth: int = MAX_DEPTH) -> Any:
    if isinstance(value, str):
        return str(_SURROGATES.sub("\ufffd", value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list) and depth:
        return [storable(each, depth - 1) for each in value]
    if isinstance(value, dict) and depth:
        return {storable(key, 0): storable(each, depth - 1) for key, each in value.items()}
    return value if isinstance(value, int) else None
