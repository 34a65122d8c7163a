"""A page's schema.org objects, from JSON-LD and microdata."""

import re
from collections.abc import Callable, Iterator
from html import unescape
from typing import Any

from selectolax.lexbor import LexborNode

from scraperd.model.errors import FetchError
from scraperd.page.markup.dom import Element
from scraperd.page.structured.schema_types import is_kind_of

MAX_PARTS = 50_000

_URL_ATTRIBUTES = {
    **dict.fromkeys(("a", "area", "link"), "href"),
    **dict.fromkeys(("audio", "embed", "iframe", "img", "source", "track", "video"), "src"),
    "object": "data",
}
_VALUE_ATTRIBUTES = {"data": "value", "meter": "value", "time": "datetime"}
_ENTITY = re.compile(r"&#?\w+;")

Thing = dict[str, Any]


class Things:
    """Every object at any depth, by its type and by its @id."""

    def __init__(self, outermost: list[Thing]) -> None:
        self.typed: list[tuple[str, Thing]] = []
        self.by_id: dict[str, Thing] = {}
        # Level by level, so that the page's own product comes before those that it mentions.
        level = outermost
        seen: set[int] = set()
        while level:
            fresh = {id(thing): thing for thing in level if id(thing) not in seen}
            seen.update(fresh)
            for thing in fresh.values():
                self._note(thing)
            inner = (each for thing in fresh.values() for value in thing.values() for each in members(value))
            level = [each for each in inner if isinstance(each, dict)]

    def of_type(self, name: str) -> list[Thing] | None:
        """With those of its subtypes, each once."""
        return list({id(thing): thing for each, thing in self.typed if is_kind_of(each, name)}.values()) or None

    def resolved(self, value: Any) -> Any:
        """The object that a value stands for, if it only names one by its @id."""
        is_reference = isinstance(value, dict) and value.keys() <= {"@id", "@type"}
        return self.by_id.get(key, value) if is_reference and isinstance(key := value.get("@id"), str) else value

    def _note(self, thing: Thing) -> None:
        for written in members(thing.get("@type")):
            if isinstance(written, str):
                self.typed.append((re.split("[/:#]", written)[-1], thing))
        if isinstance(key := thing.get("@id"), str) and len(thing) > len(self.by_id.get(key, ())):
            self.by_id[key] = thing


def members(value: Any) -> Iterator[Any]:
    """Of a list and of the lists within it. Any other value is its own member."""
    pending = [value]
    while pending:
        if isinstance(each := pending.pop(), list):
            pending += reversed(each)
        elif each is not None:
            yield each


def check_size(value: Any) -> None:
    """In microdata an item can be several properties at once, or lead back to itself, so a few tags can be endless."""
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


def decoded(value: Any) -> Any:
    """Only entities with their semicolon, which leaves `?a=1&copy=2` whole."""
    if isinstance(value, str):
        return _ENTITY.sub(lambda found: text if (text := unescape(found[0]))[-1:] != ";" else found[0], value)
    if isinstance(value, list):
        return [decoded(each) for each in value]
    return {key: decoded(each) for key, each in value.items()} if isinstance(value, dict) else value


class SeenText(str):
    """A microdata value that was written for the page's readers, and so in its language."""


def microdata(root: Element, absolute: Callable[[str], str | None]) -> list[Thing]:
    """The items that are no other's property, in the shape of JSON-LD."""
    scopes = root.node.css("[itemscope]")
    things = {node.mem_id: _thing(node) for node in scopes}
    owners: dict[int, list[Thing]] = {}
    referrers: dict[str, list[Thing]] = {}
    for node in scopes:
        for name in set(node.attrs.sget("itemref").split()):
            referrers.setdefault(name, []).append(things[node.mem_id])
    owned = set()
    for node in root.node.css("*") if scopes else ():
        above = owners.get(node.parent.mem_id, []) if node.parent else []
        if referrers and node.id in referrers:
            above = above + referrers[node.id]
        thing = things.get(node.mem_id)
        owners[node.mem_id] = above if thing is None else [thing]
        if above and (names := node.attrs.sget("itemprop").split()):
            value = _property(Element(node, root.dom), absolute) if thing is None else thing
            owned.add(node.mem_id)
            for owner in above:
                for name in names:
                    _add(owner, name.rpartition("/")[2], value)
    return [thing for key, thing in things.items() if key not in owned]


def _thing(node: LexborNode) -> Thing:
    thing: Thing = {}
    for name in node.attrs.sget("itemtype").split():
        _add(thing, "@type", name.rstrip("/").rpartition("/")[2])
    return thing | ({"@id": node.attrs.sget("itemid")} if "itemid" in node.attrs else {})


def _add(thing: Thing, name: str, value: Any) -> None:
    if name not in thing:
        thing[name] = value
    elif isinstance(thing[name], list):
        thing[name].append(value)
    else:
        thing[name] = [thing[name], value]


def _property(element: Element, absolute: Callable[[str], str | None]) -> str | None:
    tag = element.node.tag or ""
    if (content := element.attribute("content")) is not None:
        return content
    if tag in _URL_ATTRIBUTES and (link := element.attribute(_URL_ATTRIBUTES[tag])) is not None:
        return absolute(link)
    if tag in _VALUE_ATTRIBUTES and (value := element.attribute(_VALUE_ATTRIBUTES[tag])) is not None:
        return value
    return SeenText(element.text)
