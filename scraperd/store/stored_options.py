"""Writes a task's options for nodes of any version, and finds out on reading whether this one understands them."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from scraperd.model.errors import BadInput
from scraperd.model.options import Options
from scraperd.model.settings import declarations

Vet = Callable[[Options], object]  # raises BadInput, with the reason, if this node cannot do what the options ask

# Every node knows these, so they are stored even at their defaults, which may then differ between versions.
# Never add to them. Any other option is stored only where it is used, so its default must never change.
KNOWN_TO_ALL = frozenset({
    "name", "threads", "per_host", "delay", "timeout", "retries", "keep", "parser", "no_robots", "max_size", "headers",
    "user_agent", "cookies", "proxy", "proxies", "ca_file", "insecure", "column", "url_template", "fields", "each",
    "depth", "links", "scope", "include", "exclude", "max_pages", "outside", "sitemap", "keep_pages", "offline", "from",
    "on_complete", "preset",
})  # fmt: skip
_SHORT_CHARS = 8192
_TYPES = {field.encode_name: field.type for field in msgspec.structs.fields(Options)}


class Understood(NamedTuple):
    options: Options  # the unread ones stand at their defaults
    unread: tuple[str, ...]
    objection: str | None  # why this node must not work by them


def encode_options(options: Options) -> str:
    stored = {
        key: value
        for key, declared in declarations(type(options)).items()
        if (value := getattr(options, declared.attribute)) != declared.default or key in KNOWN_TO_ALL
    }
    return msgspec.json.encode(stored).decode()


def decode_options(doc: str, vet: Vet) -> Understood:
    """Remembers its answers: each commit loads its tasks, and a check may have a long file to go through."""
    return (_decode_short if len(doc) < _SHORT_CHARS else _decode_long)(doc, vet)


def _decode(doc: str, vet: Vet) -> Understood:
    known = declarations(Options)
    values, unread, unknown = {}, [], []
    for key, stored in msgspec.json.decode(doc).items():
        if key not in known:
            unread.append(key)
            unknown.append(f"the option {key}")
            continue
        declared = known[key]
        try:
            values[declared.attribute] = value = _whole_value(key, stored)
            if value != declared.default:
                declared.setting.check(value)
        except ValueError:
            if declared.attribute not in values:
                unread.append(key)
            unknown.append(f"the value of {key}")  # which may be a secret
    options = Options(**values)
    objection = f"it does not know {' or '.join(unknown)}" if unknown else _objection(options, vet)
    return Understood(options, tuple(unread), objection)


_decode_short = lru_cache(maxsize=2048)(_decode)  # enough for a task in every slot
_decode_long = lru_cache(maxsize=32)(_decode)


def _whole_value(key: str, stored: object) -> Any:
    """Raises ValueError if the value, or any part of it, does not fit this version's type."""
    value = msgspec.convert(stored, _TYPES[key])
    if not _is_within(stored, msgspec.to_builtins(value)):
        raise ValueError(key)
    return value


def _is_within(stored: object, read: Any) -> bool:
    """Whether every key of the stored value was read. msgspec passes over those that a struct lacks."""
    if isinstance(stored, dict):
        return all(key in read and _is_within(part, read[key]) for key, part in stored.items())
    return not isinstance(stored, list) or all(map(_is_within, stored, read))


def _objection(options: Options, vet: Vet) -> str | None:
    try:
        vet(options)
    except BadInput as error:
        return str(error).removesuffix(".")
    return None
