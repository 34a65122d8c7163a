"""This module reads JavaScript's object and array literals as JSON values, without running any code.

Beyond JSON, a literal may have bare keys, other quotes and escapes, comments and trailing commas. A value that only a
script could work out, such as a variable or a call, becomes None, and the rest of the literal is kept.
"""

import re
from contextlib import suppress
from typing import Any

# A string or comment that is never closed runs to its end, so that no part of the text is scanned twice.
STRING = r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?"""
COMMENT = r"(?<![:\\])//[^\n]*|/\*.*?(?:\*/|\Z)"

_TOKEN = re.compile(rf"""{COMMENT}|({STRING}|[^\s{{}}\[\](),:"'`/]++|\S)""", re.DOTALL)
_QUOTES = ('"', "'", "`")
_OPENING, _CLOSING = ("{", "[", "("), ("}", "]", ")")
_CONSTANTS = {"true": True, "false": False, "!0": True, "!1": False}
_NUMBER = re.compile(r"[-+]?(?:(0[xXbBoO]\w+|0|[1-9][\d_]*)|[\d_]*\.[\d_]*(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)", re.ASCII)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}


def parse_literal(source: str) -> Any:
    """Parses the object or array that the source starts with. Returns None if it is cut short or is a block of code."""
    tokens = [token for token in reversed(_TOKEN.findall(source)) if token]  # the next one is at the end
    try:
        return _container(tokens)
    except (IndexError, RecursionError):
        return None


def _container(tokens: list[str]) -> Any:
    """Takes an object or an array from the tokens. A member that has no key, such as a method, is left out."""
    is_object = tokens.pop() == "{"
    pairs, members = {}, []
    while tokens[-1] not in _CLOSING:
        if is_object and tokens[-2] == ":":
            key = string_value(key) if (key := tokens.pop()).startswith(_QUOTES) else key
            tokens.pop()
            pairs[key] = _value(tokens)
        else:
            members.append(_value(tokens))
        if tokens[-1] == ",":
            tokens.pop()
    tokens.pop()
    return (pairs if pairs or not members else None) if is_object else members


def _value(tokens: list[str]) -> Any:
    """Takes everything up to the next comma or closing bracket, and returns its value if that is a single literal."""
    value = None
    if tokens[-1] in ("{", "["):
        value = _container(tokens)
    elif tokens[-1] not in (",", "(", *_CLOSING):
        value = _scalar(tokens.pop())
    depth = 0
    while depth or (tokens[-1] != "," and tokens[-1] not in _CLOSING):
        token, value = tokens.pop(), None
        depth += (token in _OPENING) - (token in _CLOSING)
    return value


def _scalar(token: str) -> Any:
    if token.startswith(_QUOTES):
        return None if token[0] == "`" and "${" in token else string_value(token)
    if number := _NUMBER.fullmatch(token):
        with suppress(ValueError):
            return int(token, 0) if number[1] else float(token)
    return _CONSTANTS.get(token)


def string_value(quoted: str) -> str:
    """Returns the value of a quoted JavaScript string."""
    if "\\" not in quoted:
        return quoted[1:-1]

    def character(found: re.Match[str]) -> str:
        return _ESCAPED.get(found[4], found[4]) if found[4] else chr(int(found[1] or found[2] or found[3], 16))

    return _ESCAPE.sub(character, quoted[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
