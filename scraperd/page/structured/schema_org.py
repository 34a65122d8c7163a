"""This module indexes a page's schema.org objects, from JSON-LD, microdata and RDFa, for the `schema:` step."""

import re
from collections.abc import Iterator
from html import unescape
from typing import Any

from scraperd.model.errors import FetchError
from scraperd.page.structured.schema_types import is_type_or_subtype

MAX_PARTS = 50_000

_MAX_COMPARED = 20  # how many objects with one @id, or values of one property, a new one is compared with
_ENTITY = re.compile(r"&#?\w+;")
_VOCABULARY = re.compile(r"schema:|https?://schema\.org/")
_WRAPPERS = frozenset({"@value", "@list", "@set"})
_CONTAINERS = (dict, list)
_ALIASES = {"type": "@type", "id": "@id"}  # schema.org's context defines these

SchemaObject = dict[str, Any]


class VisibleText(str):
    """A value taken from an element's text. Its numbers are written for people, in the page's language."""


def simplified(objects: list[SchemaObject]) -> list[SchemaObject]:
    """Returns copies of JSON-LD objects in which the different ways to write one thing have become one.

    A value in `@value` or `@list` is unwrapped, a property loses its vocabulary's prefix, and under schema.org's
    context `type` and `id` stand for `@type` and `@id`.
    """
    copies: dict[int, Any] = {}  # a member of a @graph is also among the outermost objects
    pending: list[tuple[Any, Any, bool]] = []

    def copy_of(value: Any, has_context: bool) -> Any:
        while isinstance(value, dict) and (wrappers := _WRAPPERS.intersection(value)):
            value = value[min(wrappers)]
        if not isinstance(value, _CONTAINERS):
            return value
        if id(value) not in copies:
            copies[id(value)] = type(value)()
            pending.append((value, copies[id(value)], has_context))
        return copies[id(value)]

    outermost = []
    for each in objects:
        outermost.append(copy_of(each, False))
        while pending:
            source, copy, has_context = pending.pop()
            if isinstance(source, list):
                copy += [copy_of(member, has_context) for member in source]
                continue
            has_context = has_context or ("@context" in source and "schema.org" in str(source["@context"]))
            for key, value in source.items():
                copy[_VOCABULARY.sub("", key) if ":" in key else key] = copy_of(value, has_context)
            if has_context:
                copy |= {keyword: copy[key] for key, keyword in _ALIASES.items() if key in copy and keyword not in copy}
    return [each for each in outermost if isinstance(each, dict)]


class SchemaObjects:
    """An index of all of a page's objects, at any depth, by their @type and by their @id.

    Objects with one @id describe one thing, so the first of them is given the properties of the others.
    """

    def __init__(self, outermost: list[SchemaObject]) -> None:
        self._by_id: dict[str, list[SchemaObject]] = {}
        self._merged_into: dict[int, SchemaObject] = {}
        objects = _breadth_first(outermost)
        for schema_object in objects:
            if isinstance(key := schema_object.get("@id"), str) and key and not _is_reference(schema_object):
                self._merge(schema_object, self._by_id.setdefault(key, []))
        self.typed: list[tuple[str, SchemaObject]] = []
        for each in objects:
            whole = self.resolve(each)
            is_same = whole is each or _have_related_types(whole, each)
            self.typed += [(name, whole if is_same else each) for name in _types(each)]

    def of_type(self, name: str) -> list[SchemaObject] | None:
        """Returns the distinct objects of this type or of its subtypes, outermost first, or None if there are none."""
        found = {
            id(schema_object): schema_object for each, schema_object in self.typed if is_type_or_subtype(each, name)
        }
        return list(found.values()) or None

    def resolve(self, value: Any) -> Any:
        """Returns the whole object if the value is a reference to an @id or a part of its description.

        Any other value is returned unchanged.
        """
        if not (isinstance(value, dict) and isinstance(key := value.get("@id"), str)):
            return value
        if not _is_reference(value):
            return self._merged_into.get(id(value), value)
        named = self._by_id.get(key, [])
        return next((each for each in named if _have_related_types(each, value)), named[0] if named else value)

    def _merge(self, new: SchemaObject, named: list[SchemaObject]) -> None:
        """Adds an object's properties to an earlier one with its @id, which are in `named`.

        Sites also give one @id to different things, such as the page's URL to each of its products. So objects with
        unrelated types or different names stay apart.
        """
        for first in named:
            if _have_related_types(first, new) and all(
                first.get(key, new[key]) == new[key] for key in ("name", "sku") if key in new
            ):
                break
        else:
            if len(named) < _MAX_COMPARED:
                named.append(new)
            return
        self._merged_into[id(new)] = first
        for key, value in new.items():
            if key not in first:
                first[key] = value
            elif key != "@context" and first[key] != value:
                known = list(members(first[key]))
                first[key] = known + [each for each in members(value) if each not in known[:_MAX_COMPARED]]


def _breadth_first(outermost: list[SchemaObject]) -> list[SchemaObject]:
    """Returns each object once, level by level, so that the page's own product comes before those that it mentions."""
    found: dict[int, SchemaObject] = {}
    level = outermost
    while fresh := {id(each): each for each in level if id(each) not in found}:
        found |= fresh
        values = (value for each in fresh.values() for value in each.values() if isinstance(value, _CONTAINERS))
        level = [each for value in values for each in members(value) if isinstance(each, dict)]
    return list(found.values())


def _is_reference(schema_object: SchemaObject) -> bool:
    return schema_object.keys() <= {"@id", "@type", *_ALIASES}


def _types(schema_object: SchemaObject) -> list[str]:
    return [re.split("[/:#]", each)[-1] for each in members(schema_object.get("@type")) if isinstance(each, str)]


def _have_related_types(one: SchemaObject, other: SchemaObject) -> bool:
    """Says whether two objects can be the same thing: one has no type, or a type that is the other's or a subtype."""
    pairs = [(a, b) for a in _types(one)[:_MAX_COMPARED] for b in _types(other)[:_MAX_COMPARED]]
    return not pairs or any(is_type_or_subtype(a, b) or is_type_or_subtype(b, a) for a, b in pairs)


def members(value: Any) -> Iterator[Any]:
    """Yields the values of a list, flattening nested lists and skipping None. Any other value is yielded by itself."""
    pending = [value]
    while pending:
        if isinstance(each := pending.pop(), list):
            pending += reversed(each)
        elif each is not None:
            yield each


def check_size(value: Any) -> None:
    """Fails the page if the value would expand to too many objects.

    A microdata item can be the value of several properties, or contain itself, so a few tags can expand without end.
    """
    pending = [value]
    for _ in range(MAX_PARTS):
        if not pending:
            return
        if isinstance(each := pending.pop(), dict):
            pending += (inner for inner in members(list(each.values())) if isinstance(inner, dict))
        elif isinstance(each, list):
            pending += each
        if len(pending) > MAX_PARTS:
            break
    raise FetchError(
        "too_large", f"a schema: value holds more than {MAX_PARTS:,} objects; ask for one of its properties"
    )


def decode_entities(value: Any) -> Any:
    """Decodes the HTML entities in every string of a JSON value.

    Only entities with a semicolon count, so that a URL such as `?a=1&copy=2` is not altered.
    """
    if isinstance(value, str):
        return _ENTITY.sub(lambda found: text if (text := unescape(found[0]))[-1:] != ";" else found[0], value)
    if isinstance(value, list):
        return [decode_entities(each) for each in value]
    return {key: decode_entities(each) for key, each in value.items()} if isinstance(value, dict) else value
