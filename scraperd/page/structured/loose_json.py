"""JSON as sites write it: behind wrappers, within scripts, as JavaScript literals, and in JSON-LD."""

import json
import re
from collections.abc import Iterator
from html import unescape
from typing import Any

from selectolax.lexbor import LexborNode

_WRAPPER = re.compile(
    r"""\s*(?:\)\]\}'?,?|while\s*\(\w+\);|for\s*\(;;\);|\{\}\s*&&|throw [^;\n]*;"""  # against XSSI
    r"""|(?:/\*.*?\*/\s*)?(?:typeof [^&\n]*&&\s*|[\w$.]+\s*&&\s*)?[\w$.]+(?:\[[^\]\n]*\])?\s*\("""  # JSONP
    r"""|(?:(?:var|let|const)\s+)?[\w$.]+\s*=)\s*(?=[\[{])""",
    re.DOTALL,
)
# A string or comment that is never closed runs to its end, so that no part of the text is scanned twice.
_STRING = r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?"""
_COMMENT = r"(?<![:\\])//[^\n]*|/\*.*?(?:\*/|\Z)"
_TOKEN = re.compile(rf"(?P<parse>JSON\.parse\(\s*)?(?P<string>(?<!\w)(?:{_STRING}))|{_COMMENT}|[\[\]{{}}]", re.DOTALL)
_BEFORE_A_VALUE = re.compile(r"(?:^|[=(,:;?|&>/\n]|\breturn|\bdefault)\s*$")
_LINE = re.compile(r"\S[^\n]*")
_FIRST_KEY = re.compile(r"""\{\s*(?:["']|[\w$]+\s*:)""")
_NOT_FOR_CHOMPJS = re.compile(
    rf"(?P<string>{_STRING})|{_COMMENT}|(?<![\w$])(?:undefined|void 0|![01])(?=\s*[,\]}}])", re.DOTALL
)
_CONSTANTS = {"undefined": "null", "void 0": "null", "!0": "true", "!1": "false"}
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_HTML_COMMENT = re.compile(r"\s*<!--(?!\s*[\[{]).*?-->", re.DOTALL)
_CDATA_OR_COMMENT_MARKS = re.compile(r"(?:\s|<!--|(?://\s*|/\*\s*)?<!\[CDATA\[(?:\s*\*/)?)*+")


def load(text: str) -> Any:
    """None for what is no JSON. Line breaks within strings are common, and pass."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def load_body(text: str) -> Any:
    """A response that is JSON, bare or behind a wrapper. JSON Lines are a list."""
    if (value := load(text)) is not None:
        return value
    if wrapper := _WRAPPER.match(text, 0, 1000):
        return next(literals(text[wrapper.end() :]), None)
    records = []
    for line in _LINE.finditer(text):
        if not isinstance(record := load(line[0]), dict | list):
            return None
        records.append(record)
    return records or None


def values_in(text: str) -> Iterator[Any]:
    """The text's value if it is JSON, else each object and list in it that is not empty."""
    if (value := load(text)) is not None:
        return iter([value])
    wrapper = _WRAPPER.match(text, 0, 1000)
    return filter(None, literals(text[wrapper.end() :] if wrapper else text))


def literals(script: str) -> Iterator[Any]:
    """The outermost objects and lists. One that cannot be read gives nothing, since a part would pass for the whole."""
    start = depth = 0
    for token in _TOKEN.finditer(script):
        if token["parse"] and not depth:
            yield load(_string_value(token["string"]))
        elif token[0] in ("{", "[") and (depth or _opens_a_value(script, token.start())):
            start, depth = start if depth else token.start(), depth + 1
        elif token[0] in ("}", "]") and depth:
            depth -= 1
            if not depth:
                yield _literal(script[start : token.end()])


def _opens_a_value(script: str, at: int) -> bool:
    """As against a block of code, or a subscript."""
    if _FIRST_KEY.match(script, at):
        return True
    before = script[max(0, at - 40) : at]
    is_block = script[at] == "{" and before.rstrip().endswith(("=>", ")"))
    return not is_block and bool(_BEFORE_A_VALUE.search(before))


def _literal(source: str) -> Any:
    if (value := load(source)) is not None:
        return value
    import chompjs

    try:
        return chompjs.parse_js_object(_NOT_FOR_CHOMPJS.sub(_for_chompjs, source))
    except (ValueError, RecursionError):
        return None


def _for_chompjs(found: re.Match[str]) -> str:
    """chompjs would read `undefined` and `!0` as strings, and knows only JSON's escapes."""
    return json.dumps(_string_value(found[0])) if found["string"] else _CONSTANTS.get(found[0], " ")


def _string_value(quoted: str) -> str:
    def character(found: re.Match[str]) -> str:
        return _ESCAPED.get(found[4], found[4]) if found[4] else chr(int(found[1] or found[2] or found[3], 16))

    return _ESCAPE.sub(character, quoted[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def linked_data(root: LexborNode) -> list[dict[str, Any]]:
    """The objects of the page's JSON-LD scripts, in their order."""
    scripts = root.css("script[type*='application/ld+json' i]")
    return [each for script in scripts for value in _script_values(script.text()) for each in objects_among(value)]


def objects_among(value: Any) -> list[dict[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _script_values(text: str) -> list[Any]:
    if (value := load(text)) is not None:
        return [value]
    for leading in (_HTML_COMMENT, _CDATA_OR_COMMENT_MARKS):
        if found := leading.match(text):
            text = text[found.end() :]
    return list(literals(text if '"' in text else unescape(text)))
