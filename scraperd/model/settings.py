"""Declares a task option or a config key in one place, from which its flag, check, help and reference row all come.

The checks for common kinds of value are here too. Each returns the value's stored form, or raises ValueError.
"""

import re
from collections.abc import Callable, Mapping
from enum import Flag, auto
from functools import cache
from typing import Any, NamedTuple, get_type_hints

import msgspec

from scraperd.model.errors import BadInput, suggestion
from scraperd.model.text import format_duration, format_size, parse_duration, parse_size

Check = Callable[[Any], Any]  # returns the value in its stored form, or raises ValueError with the reason


class Trait(Flag):
    """What other parts of the code need to know about an option. `options_with` selects the options that have one."""

    NONE = 0
    SHAPES_VALUES = auto()  # It affects what is taken from a response, so a change rules out reuse after a 304.
    SHAPES_REACH = auto()  # It affects which pages or items a run can find, and so which may be reported as gone.
    IDENTIFIES = auto()  # It affects how a server sees the task, or which servers the task trusts.
    FOR_LOGIN = auto()  # It says how to reach a site, so the task's login uses it too.
    FINDS_URLS = auto()  # It adds URLs that the user did not list, so results get the columns depth and parent.
    DEFINES_LIST = auto()  # It says how the list is read, so a copy of the task cannot change it.
    SETS_PACE = auto()  # `show` displays it even when it is at its default.
    IS_FILE = auto()  # It names a file. The client reads that, and passes on a FileText.
    TAKES_SECRETS = auto()  # It may hold {env:NAME} and {file:PATH}, which the client replaces with their values.
    HAS_PLACEHOLDERS = auto()  # It may hold {} and {COLUMN}, which are filled in from the list.
    WHOLE_JOB = auto()  # All the levels of a job share it.
    AT_START = auto()  # It says how the URLs that a level starts from are requested, so no later level inherits it.
    NO_FLAG = auto()  # It can be given only in TOML or through the socket.
    NAMES_HOOK = auto()  # It names a command under [hooks] in the daemon's config.
    JUDGES = auto()  # The verdict depends on it, so a `retry` that changes it judges a completed task again.
    READS_AT_FILES = auto()  # A value of the form @FILE stands for that file's text.


class Setting(NamedTuple):
    """Describes one option or config key. It goes into the `Annotated` type of the struct's field."""

    check: Check
    metavar: str  # empty for a switch
    help: str
    default: str = ""  # the default in words, if the value itself would not tell a reader enough
    flag: str = ""  # the flag, if it is not simply the key with hyphens for underscores
    repeatable: bool = False
    choices: tuple[str, ...] = ()
    opposite: str = ""  # the flag that turns a switch off, where it is neither on nor off by default
    traits: Trait = Trait.NONE
    hide: Callable[[Any], Any] | None = None  # for a value that may hold a secret: returns what users may see of it


class Declaration(NamedTuple):
    """A `Setting` together with the key, attribute name and default of the field that it was declared on."""

    key: str
    attribute: str
    default: Any
    setting: Setting
    heading: str = ""  # the group that help lists it under; it stands before the Setting in the type

    @property
    def flag(self) -> str:
        return self.setting.flag or "--" + self.key.replace("_", "-")


@cache
def declarations(struct: type[msgspec.Struct]) -> dict[str, Declaration]:
    """Returns a struct's settings by key, in the order in which they are declared."""
    hints = get_type_hints(struct, include_extras=True)
    blank = struct()
    return {
        field.encode_name: Declaration(field.encode_name, field.name, getattr(blank, field.name), *reversed(notes))
        for field in msgspec.structs.fields(struct)
        if (notes := getattr(hints[field.name], "__metadata__", ()))
    }


def check_settings(struct: type[msgspec.Struct], values: object, what: str, prefix: str = "") -> dict[str, Any]:
    """Checks a table of settings, and returns their stored forms by key. Raises BadInput, naming the key at fault.

    `what` is the word that messages use for a key, and `prefix` is the path of the table within its file.
    """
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


def integer(low: int, high: int) -> Check:
    def check(value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,18}\s*", value):
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
            raise ValueError(f"expected a whole number from {low} to {high}, not {value!r}")
        return value

    return check


def duration(low: float, high: float) -> Check:
    return _bounded(parse_duration, format_duration, low, high)


def size(low: int, high: int) -> Check:
    return _bounded(parse_size, format_size, low, high)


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
