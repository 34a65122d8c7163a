"""How an option or a config key is declared once, so that its flag, check and reference row all come from that."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple, get_type_hints

import msgspec

from scraperd.model.errors import BadInput, suggestion
from scraperd.model.units import parse_duration, parse_size, show_duration, show_size

Check = Callable[[Any], Any]  # returns the value in its stored form, or raises ValueError with the reason


class Setting(NamedTuple):
    """Goes into the `Annotated` type of a struct's field."""

    check: Check
    metavar: str  # empty for a switch
    help: str
    default: str = ""  # in words, where the value itself would not tell a reader enough
    flag: str = ""  # where it is not the key with - for _
    repeatable: bool = False
    choices: tuple[str, ...] = ()
    opposite: str = ""  # the flag that turns a switch off, where it is neither on nor off by default


class Declared(NamedTuple):
    key: str
    attribute: str
    default: Any
    setting: Setting
    heading: str = ""  # stands before the Setting in the type, where a struct's settings are listed in groups

    @property
    def flag(self) -> str:
        return self.setting.flag or "--" + self.key.replace("_", "-")


@cache
def declarations(struct: type[msgspec.Struct]) -> dict[str, Declared]:
    """A struct's settings by key, in the order in which they are declared."""
    hints = get_type_hints(struct, include_extras=True)
    blank = struct()
    return {
        field.encode_name: Declared(field.encode_name, field.name, getattr(blank, field.name), *reversed(notes))
        for field in msgspec.structs.fields(struct)
        if (notes := getattr(hints[field.name], "__metadata__", ()))
    }


def checked(struct: type[msgspec.Struct], values: object, what: str, prefix: str = "") -> dict[str, Any]:
    """The given values in their stored form, by key. `what` is the word for a key in a message."""
    if not isinstance(values, Mapping):
        raise BadInput(f"{prefix.rstrip('.') or what} must be a table")
    known = declarations(struct)
    result = {}
    for key, value in values.items():
        if key not in known:
            raise BadInput(f"unknown {what} {prefix}{key}.{suggestion(str(key), known)}")
        try:
            result[key] = known[key].setting.check(value)
        except ValueError as error:
            raise BadInput(f"bad value for {prefix}{key}: {error}") from None
    return result


def switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("expected true or false")
    return value


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("expected some text")
    if re.search("[\x00\ud800-\udfff]", value):
        raise ValueError("expected valid UTF-8 with no NUL")
    return value


def texts(value: object) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list | tuple) else [value]))


def whole(low: int, high: int) -> Check:
    def check(value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,18}\s*", value):
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
            raise ValueError(f"expected a whole number from {low} to {high}, not {value!r}")
        return value

    return check


def duration(low: float, high: float) -> Check:
    return _bounded(parse_duration, show_duration, low, high)


def size(low: int, high: int) -> Check:
    return _bounded(parse_size, show_size, low, high)


def _bounded(parse: Callable[[object], float], show: Callable[[float], str], low: float, high: float) -> Check:
    def check(value: object) -> float:
        amount = parse(value)
        if not low <= amount <= high:
            raise ValueError(f"expected {show(low)} to {show(high)}, not {value}")
        return amount

    return check


def one_of(*choices: str) -> Check:
    def check(value: object) -> str:
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"expected {' or '.join(choices)}, not {value!r}.{suggestion(str(value), choices)}")
        return value

    return check
