"""The actions of --do, such as `click CSS` or `fill CSS = TEXT`: their syntax, and the placeholders in their values."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from scraperd.model.bodies import fill_placeholders
from scraperd.model.errors import suggestion
from scraperd.model.limits import MAX_ACTION_WAIT
from scraperd.model.text import format_duration, parse_duration

VERBS = ("click", "hover", "check", "fill", "select", "press", "wait")
KEY_CODES = {
    "Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "Space": 32, "PageUp": 33, "PageDown": 34, "End": 35,
    "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Delete": 46,
}  # fmt: skip
_KEY_NAMES = {name.lower(): name for name in KEY_CODES} | {"esc": "Escape", "return": "Enter"}
# The selector ends at the first = that is outside its brackets, parentheses and strings.
_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_SELECTOR_PARTS = re.compile(rf"{_STRING}|\\.|[\[\]()=]")


class Action(NamedTuple):
    """One parsed action."""

    text: str  # As the user wrote it, with its placeholders. Messages show this, and never a value from the list.
    verb: str
    selector: str = ""
    value: str = ""  # The text to type, the option to choose, or the key to press.
    seconds: float = 0.0
    is_optional: bool = False  # It starts with `maybe`.

    def filled(self, cells: Mapping[str, Any]) -> "Action":
        """Returns a copy whose text to type or select has its placeholders filled in from a row of the list.

        Placeholders are never filled in the selector.
        """
        return self._replace(value=fill_placeholders(self.value, cells)) if self.takes_text else self

    @property
    def takes_text(self) -> bool:
        return self.verb in ("fill", "select")


@lru_cache(maxsize=256)
def parse_action(text: str) -> Action:
    """Parses an action. Raises ValueError with the reason if it is invalid. Its selector is checked later."""
    verb, rest = _first_word(text)
    if is_optional := verb == "maybe":
        verb, rest = _first_word(rest)
    if verb not in VERBS:
        raise ValueError(f"{verb!r} is no action.{suggestion(verb, VERBS)} They are {', '.join(VERBS)}, and maybe")
    action = Action(text.strip(), verb, is_optional=is_optional)
    if verb == "press":
        return action._replace(value=_key(rest))
    if verb == "wait" and re.match(r"\.?\d", rest):
        if not 0 <= (seconds := parse_duration(rest)) <= MAX_ACTION_WAIT:
            raise ValueError(f"wait takes at most {format_duration(MAX_ACTION_WAIT)}")
        return action._replace(seconds=seconds)
    selector, value = _split_at_equals(rest, verb) if action.takes_text else (rest, "")
    if not (selector := selector.removeprefix("css:").strip()):
        raise ValueError(f"{verb} needs a CSS selector")
    if re.search(r"(?<!\\)\{[^{}]*\}", selector):
        raise ValueError("a placeholder such as {} may stand only in the value of fill or select, and in no selector")
    return action._replace(selector=selector, value=value)


def _first_word(text: str) -> tuple[str, str]:
    word, rest = [*text.split(maxsplit=1), "", ""][:2]
    return word.lower(), rest.strip()


def _key(name: str) -> str:
    if len(name) == 1:
        return name
    if (key := _KEY_NAMES.get(name.lower())) is None:
        raise ValueError(f"press takes one character, or one of {', '.join(KEY_CODES)}")
    return key


def _split_at_equals(text: str, verb: str) -> tuple[str, str]:
    depth = 0
    for part in _SELECTOR_PARTS.finditer(text):
        depth += {"[": 1, "(": 1, "]": -1, ")": -1}.get(part[0], 0)
        if part[0] == "=" and not depth:
            return text[: part.start()], text[part.end() :].strip()
    raise ValueError(f"expected {verb} CSS = {'TEXT' if verb == 'fill' else 'OPTION'}")
