"""This module collects a page's schema.org objects from JSON-LD and microdata, for the `schema:` step."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from html import unescape
from typing import Any

from selectolax.lexbor import LexborNode

from scraperd.model.errors import FetchError
from scraperd.page.markup.dom import Element

MAX_PARTS = 50_000

_URL_ATTRIBUTES = {
    **dict.fromkeys(("a", "area", "link"), "href"),
    **dict.fromkeys(("audio", "embed", "iframe", "img", "source", "track", "video"), "src"),
    "object": "data",
}
_VALUE_ATTRIBUTES = {"data": "value", "meter": "value", "time": "datetime"}
_ENTITY = re.compile(r"&#?\w+;")

SchemaObject = dict[str, Any]

_SUBTYPES = {
    "article": r"\w+Article|Report|(Live)?BlogPosting|SocialMediaPosting|DiscussionForumPosting|APIReference",
    "newsarticle": r"\w+NewsArticle",
    "blogposting": "LiveBlogPosting",
    "webpage": r"\w+Page|MediaGallery|ImageGallery|VideoGallery|RealEstateListing",
    "product": "IndividualProduct|ProductGroup|ProductModel|ProductCollection|SomeProducts|Vehicle|Car|Motorcycle",
    "review": "(Claim|Critic|Employer|Media|User)Review",
    "event": r"\w+Event|EventSeries|Festival|Hackathon|CourseInstance",
    "softwareapplication": "MobileApplication|WebApplication|VideoGame",
    "localbusiness": (
        r"\w+Business|\w*Store|\w*Restaurant|FoodEstablishment|Bakery|BarOrPub|Brewery|CafeOrCoffeeShop|Winery"
        "|Hotel|Hostel|Motel|Resort|BedAndBreakfast|Campground|Dentist|Hospital|MedicalClinic|Pharmacy|Physician"
        "|AutoDealer|AutoRepair|GasStation|BeautySalon|HairSalon|DaySpa|ExerciseGym|Library|Electrician|Plumber"
        "|GeneralContractor|RealEstateAgent|TravelAgency|InsuranceAgency|Attorney|(Legal|Financial|Professional)Service"
    ),
}
_SUBTYPES["organization"] = (
    rf"\w+Organization|Corporation|NGO|Airline|CollegeOrUniversity|School|SportsTeam|{_SUBTYPES['localbusiness']}"
)
_MAX_NAME_CHARS = 64


class SchemaObjects:
    """An index of all of a page's objects, at any depth, by their @type and by their @id."""

    def __init__(self, outermost: list[SchemaObject]) -> None:
        self.typed: list[tuple[str, SchemaObject]] = []
        self.by_id: dict[str, SchemaObject] = {}
        # The walk is breadth-first, so that the page's own product comes before the products that it mentions.
        level = outermost
        seen: set[int] = set()
        while level:
            fresh = {id(schema_object): schema_object for schema_object in level if id(schema_object) not in seen}
            seen.update(fresh)
            for schema_object in fresh.values():
                self._index(schema_object)
            inner = (
                each for schema_object in fresh.values() for value in schema_object.values() for each in members(value)
            )
            level = [each for each in inner if isinstance(each, dict)]

    def of_type(self, name: str) -> list[SchemaObject] | None:
        """Returns the distinct objects of this type or of its subtypes, outermost first, or None if there are none."""
        return (
            list(
                {
                    id(schema_object): schema_object
                    for each, schema_object in self.typed
                    if _is_type_or_subtype(each, name)
                }.values()
            )
            or None
        )

    def resolve(self, value: Any) -> Any:
        """Returns the full object if the value is only a reference to an @id. Any other value is returned unchanged."""
        is_reference = isinstance(value, dict) and value.keys() <= {"@id", "@type"}
        return self.by_id.get(key, value) if is_reference and isinstance(key := value.get("@id"), str) else value

    def _index(self, schema_object: SchemaObject) -> None:
        for written in members(schema_object.get("@type")):
            if isinstance(written, str):
                self.typed.append((re.split("[/:#]", written)[-1], schema_object))
        if isinstance(key := schema_object.get("@id"), str) and len(schema_object) > len(self.by_id.get(key, ())):
            self.by_id[key] = schema_object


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


class VisibleText(str):
    """A microdata value taken from an element's text. Its numbers are written for people, in the page's language."""


def microdata(root: Element, absolute: Callable[[str], str | None]) -> list[SchemaObject]:
    """Returns the page's top-level microdata items, as dicts in the shape of JSON-LD."""
    scopes = root.node.css("[itemscope]")
    schema_objects = {node.mem_id: _new_object(node) for node in scopes}
    owners: dict[int, list[SchemaObject]] = {}
    referrers: dict[str, list[SchemaObject]] = {}
    for node in scopes:
        for name in set(node.attrs.sget("itemref").split()):
            referrers.setdefault(name, []).append(schema_objects[node.mem_id])
    owned = set()
    for node in root.node.css("*") if scopes else ():
        above = owners.get(node.parent.mem_id, []) if node.parent else []
        if referrers and node.id in referrers:
            above = above + referrers[node.id]
        schema_object = schema_objects.get(node.mem_id)
        owners[node.mem_id] = above if schema_object is None else [schema_object]
        if above and (names := node.attrs.sget("itemprop").split()):
            value = _property_value(Element(node, root.dom), absolute) if schema_object is None else schema_object
            owned.add(node.mem_id)
            for owner in above:
                for name in names:
                    _add(owner, name.rpartition("/")[2], value)
    return [schema_object for key, schema_object in schema_objects.items() if key not in owned]


def _new_object(node: LexborNode) -> SchemaObject:
    schema_object: SchemaObject = {}
    for name in node.attrs.sget("itemtype").split():
        _add(schema_object, "@type", name.rstrip("/").rpartition("/")[2])
    return schema_object | ({"@id": node.attrs.sget("itemid")} if "itemid" in node.attrs else {})


def _add(schema_object: SchemaObject, name: str, value: Any) -> None:
    """Adds a value to a property, which becomes a list when it gets its second value."""
    if name not in schema_object:
        schema_object[name] = value
    elif isinstance(schema_object[name], list):
        schema_object[name].append(value)
    else:
        schema_object[name] = [schema_object[name], value]


def _property_value(element: Element, absolute: Callable[[str], str | None]) -> str | None:
    """Returns the value of an `itemprop` element: an attribute that depends on its tag, or else its text."""
    tag = element.node.tag or ""
    if (content := element.attribute("content")) is not None:
        return content
    if tag in _URL_ATTRIBUTES and (link := element.attribute(_URL_ATTRIBUTES[tag])) is not None:
        return absolute(link)
    if tag in _VALUE_ATTRIBUTES and (value := element.attribute(_VALUE_ATTRIBUTES[tag])) is not None:
        return value
    return VisibleText(element.text)


def _is_type_or_subtype(name: str, wanted: str) -> bool:
    """Says whether the type `name` is `wanted` or one of its common subtypes. It ignores case, as many pages do."""
    return name.lower() == wanted.lower() or (len(name) <= _MAX_NAME_CHARS and _is_subtype(name, wanted.lower()))


@lru_cache(maxsize=1024)
def _is_subtype(name: str, parent: str) -> bool:
    return parent in _SUBTYPES and re.fullmatch(_SUBTYPES[parent], name, re.IGNORECASE) is not None
