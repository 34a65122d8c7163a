"""This module reads the schema.org objects that a page marks on its elements, in microdata or in RDFa Lite."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.page.markup.dom import Element
from scraperd.page.structured.schema_org import SchemaObject, VisibleText

_URL_ATTRIBUTES = {
    **dict.fromkeys(("a", "area", "link"), "href"),
    **dict.fromkeys(("audio", "embed", "iframe", "img", "source", "track", "video"), "src"),
    "object": "data",
}
_VALUE_ATTRIBUTES = {"data": "value", "meter": "value", "time": "datetime"}
# A name with another prefix, such as og:title, belongs to another vocabulary.
_OTHER_PREFIX = re.compile(r"(?!(?:schema|sdo|s|https?):)\w+:")

Absolute = Callable[[str], str | None]


class _Syntax(NamedTuple):
    """The attributes with which one syntax starts an object, and gives its type, its id and its properties."""

    scope: str
    type: str
    id: str
    property: str


_SYNTAXES = (
    _Syntax("itemscope", "itemtype", "itemid", "itemprop"),
    _Syntax("typeof", "typeof", "resource", "property"),
)


def marked_objects(root: Element, absolute: Absolute) -> list[SchemaObject]:
    """Returns the page's outermost objects in microdata and then those in RDFa, as dicts in the shape of JSON-LD."""
    marked = root.node.css("[itemscope], [typeof]")
    return [
        schema_object
        for syntax in _SYNTAXES
        if (scopes := [node for node in marked if syntax.scope in node.attrs])
        for schema_object in _read(root, scopes, syntax, absolute)
    ]


def _read(root: Element, scopes: list[LexborNode], syntax: _Syntax, absolute: Absolute) -> list[SchemaObject]:
    """Gives each property to the object around it and to those that name it in `itemref`. Returns the outermost."""
    schema_objects = {node.mem_id: _new_object(node, syntax) for node in scopes}
    if syntax.scope == "typeof" and not any("@type" in each for each in schema_objects.values()):
        return []
    referrers: dict[str, list[SchemaObject]] = {}
    for node in scopes:
        for name in set(node.attrs.sget("itemref").split()):
            referrers.setdefault(name, []).append(schema_objects[node.mem_id])
    owners = {key: [schema_object] for key, schema_object in schema_objects.items()}
    owned = set()
    for node in root.node.css(f"[{syntax.property}]"):
        if (above := _owners_of(node, owners, referrers)) and (names := _names(node, syntax.property)):
            schema_object = schema_objects.get(node.mem_id)
            value = _property_value(Element(node, root.dom), absolute) if schema_object is None else schema_object
            owned.add(node.mem_id)
            for owner in above:
                for name in names:
                    _add(owner, name, value)
    return [schema_object for key, schema_object in schema_objects.items() if key not in owned]


def _owners_of(
    node: LexborNode, owners: dict[int, list[SchemaObject]], referrers: dict[str, list[SchemaObject]]
) -> list[SchemaObject]:
    """Returns the objects that an element's properties belong to.

    `owners` holds the objects for the properties within an element. It gains the ancestors that were not in it yet.
    """
    path = [node]
    while (parent := path[-1].parent) is not None and parent.is_element_node and parent.mem_id not in owners:
        path.append(parent)
    found = owners.get(parent.mem_id, []) if parent else []
    for each in reversed(path):
        if referrers and each.id in referrers:
            found = found + referrers[each.id]
        owners.setdefault(each.mem_id, found)
    return found


def _names(node: LexborNode, attribute: str) -> list[str]:
    """Returns the types or properties that an attribute lists, without their vocabulary's URL or prefix."""
    if attribute not in node.attrs:
        return []
    written = node.attrs.sget(attribute).split()
    return [re.split("[/:]", name.rstrip("/"))[-1] for name in written if not _OTHER_PREFIX.match(name)]


def _new_object(node: LexborNode, syntax: _Syntax) -> SchemaObject:
    schema_object: SchemaObject = {}
    for name in _names(node, syntax.type):
        _add(schema_object, "@type", name)
    return schema_object | ({"@id": node.attrs.sget(syntax.id)} if syntax.id in node.attrs else {})


def _add(schema_object: SchemaObject, name: str, value: Any) -> None:
    """Adds a value to a property, which becomes a list when it gets its second value."""
    if name not in schema_object:
        schema_object[name] = value
    elif isinstance(schema_object[name], list):
        schema_object[name].append(value)
    else:
        schema_object[name] = [schema_object[name], value]


def _property_value(element: Element, absolute: Absolute) -> Any:
    """Returns the value of a property's element: an attribute that depends on its tag, or else its text."""
    tag = element.node.tag or ""
    if (content := element.attribute("content")) is not None:
        return content
    if (resource := element.attribute("resource")) is not None:
        return {"@id": resource} if resource.startswith("#") else absolute(resource)
    if tag in _URL_ATTRIBUTES and (link := element.attribute(_URL_ATTRIBUTES[tag])) is not None:
        return absolute(link)
    if tag in _VALUE_ATTRIBUTES and (value := element.attribute(_VALUE_ATTRIBUTES[tag])) is not None:
        return value
    return VisibleText(element.text)
