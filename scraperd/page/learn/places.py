"""This module finds the places where a known value stands on a page, and proposes specs that read it from each.

A value may be an element's text or a part of it, an attribute, a schema.org property, or JSON in a script. A number or
a date may be written differently on the page, so `4.50` is found in "4,50 €".
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from scraperd.page.dates import first_date
from scraperd.page.document import Document
from scraperd.page.learn.outline import HtmlNode, Region, squeeze
from scraperd.page.learn.selectors import (
    Candidate,
    cheapest,
    element_specs,
    escaped,
    is_marked_as_label,
    looks_like_label,
    quoted,
    simple_selectors,
    tag_selector,
)
from scraperd.page.numbers import first_number
from scraperd.page.structured.json import values_in
from scraperd.page.structured.schema_org import decode_entities, members
from scraperd.page.text.visible import STRUCK_OUT

_MAX_PLACES = 40
_MAX_HOLDERS = 400
_MAX_WRAPPERS = 3
_MAX_JSON_VALUES = 50_000
_MAX_PATTERN_CHARS = 300
_MAX_SHORT_TEXT = 80

_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,8})(?:\.\d+)?")  # a code such as 01234 or an ISBN stays text
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?")
_URL = re.compile(r"https?://\S+")
_URL_ATTRIBUTE = re.compile(r"href|src|content|poster|data-.*")
_NOT_VALUES = frozenset({"class", "style", "id", "rel", "type", "itemprop", "itemtype", "property", "name"})
# These types describe the page or the site, and most pages have them beside the type of their subject.
_GENERAL_TYPE = re.compile(r"\w*(Page|Site|Article|Posting|List|ListItem|Object|Person|Organization|Comment|Review)")


class Wanted(NamedTuple):
    """A value to look for on a page, with the final step, such as `number`, that a spec needs to give its type."""

    text: str
    step: str = ""  # number, date, url or none
    old_steps: str = ""  # for a repair, the steps that followed the old selector, as in " >> text"

    def similarity(self, value: Any) -> float:
        """Returns 1 for the same value, a little less if only case, spaces or punctuation differ, and otherwise 0."""
        if self.step == "number":
            return float(isinstance(value, int | float) and value == float(self.text))
        text = json.dumps(value) if isinstance(value, bool) else " ".join(str(value).split())
        if value is None or isinstance(value, list | dict):
            return 0.0
        if text == self.text or (self.step == "date" and text.startswith(f"{self.text}T")):
            return 1.0
        return 0.9 if self.step != "url" and squeeze(text) == squeeze(self.text) != "" else 0.0


def wanted_from_text(text: str) -> Wanted:
    """Returns the `Wanted` for a value that a user typed. Its form says whether it is a number, a date or a URL."""
    text = " ".join(text.split())
    forms = (("number", _NUMBER), ("date", _ISO_DATE), ("url", _URL))
    return Wanted(text, next((step for step, form in forms if form.fullmatch(text)), ""))


class Place(NamedTuple):
    """One place where a value stands, with the specs that might read it from there."""

    node: HtmlNode | None  # None for a value in JSON
    specs: list[Candidate]


def find_places(wanted: Wanted, region: Region) -> list[Place]:
    """Returns the places of a value in a region, those with the cheapest specs first."""
    document = region.top.outline.document
    places = [*_in_text(wanted, region), *islice(_in_attributes(wanted, region), _MAX_PLACES)]
    if not region.is_row:
        places += [*_in_schema(wanted, document), *_in_scripts(wanted, document)]
    return sorted((each for each in places if each.specs), key=lambda each: each.specs[0].cost)[:_MAX_PLACES]


def text_holders(wanted: Wanted, region: Region) -> list[tuple[HtmlNode, re.Match[str]]]:
    """Returns the innermost elements whose text has the value, each with the match in that text.

    Those that hold little else come first.
    """
    found = _typed_holders(wanted, region) if wanted.step in ("number", "date") else _plain_holders(wanted, region)
    return sorted(dict(found).items(), key=lambda each: len(each[1].string) - len(each[1][0]))


def _plain_holders(wanted: Wanted, region: Region) -> Iterator[tuple[HtmlNode, re.Match[str]]]:
    if len(wanted.text) > _MAX_PATTERN_CHARS:  # a long text, such as an article's, is taken only as a whole
        whole = (node for node in region.holders(wanted.text) if squeeze(node.text) == squeeze(wanted.text))
        yield from ((node, match) for node in whole if (match := re.match(".+", node.text)))
        return
    loose = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]", wanted.text)))
    patterns = [re.compile(rf"(?i)(?<![a-z\d]){each}(?![a-z\d])") for each in (re.escape(wanted.text), loose) if each]
    nodes = region.holders(wanted.text) if loose else (run.parent for run in region.runs if wanted.text in run.text)
    for node in dict.fromkeys(islice(nodes, _MAX_HOLDERS)):
        if match := next(filter(None, (each.search(node.text) for each in patterns)), None):
            yield node, match


def _typed_holders(wanted: Wanted, region: Region) -> Iterator[tuple[HtmlNode, re.Match[str]]]:
    """Yields the elements with a number or a date that reads as the wanted one, however it is written."""
    language = region.top.outline.document.language
    if wanted.step == "date":
        day = re.compile(rf"(?<!\d)0?{int(wanted.text[8:10])}(?!\d)")
        near = (each for run in region.runs if day.search(run.text) for each in islice(run.parent.lineage(), 2))
        for node in islice(dict.fromkeys(near), _MAX_HOLDERS):
            match = re.match(".+", node.text) if node.size <= 3 * _MAX_SHORT_TEXT else None
            if match and wanted.similarity(first_date(match[0], language)):
                yield node, match
        return
    for node in dict.fromkeys(islice(region.holders(wanted.text.rstrip("0").rstrip(".") or "0"), _MAX_HOLDERS)):
        for match in islice(re.finditer(r"-?\d(?:[\d.,'’]*\d| \d{3}\b)*", node.text), _MAX_PLACES):
            readings = (match.string[max(0, match.start() - 1) :], match[0].lstrip("-"))
            if any(wanted.similarity(first_number(each, language)) for each in readings):
                yield node, match
                break
        else:
            if node.size <= _MAX_SHORT_TEXT and (whole := re.match(".+", node.text)) and node.children:
                yield node, whole  # its cents may be raised, as in $12<sup>99</sup>


def _in_text(wanted: Wanted, region: Region) -> Iterator[Place]:
    ending = f" >> {wanted.step}" if wanted.step else ""
    for node, match in text_holders(wanted, region)[:_MAX_PLACES]:
        before, after = match.string[: match.start()], match.string[match.end() :]
        cuts = list(_cuts(node, match))
        if not squeeze(before + after) or (wanted.step in ("number", "date") and not re.search(r"\d", before)):
            cuts.append(Candidate("", min(len(before + after) / 40, 2.0)))
        wrappers = [each for each in islice(node.lineage(), _MAX_WRAPPERS) if each.size <= node.size + 2]
        starts = [
            start.then("", (-0.2 if "price" in each.names.lower() else 0.1) * distance)
            for distance, each in enumerate(wrappers)
            if each.order >= region.top.order
            for start in element_specs(each, region)
        ]
        specs = [start.then(*cut) for start in cheapest(starts) for cut in cuts if not _is_slow(start, cut)]
        specs += _after_own_label(node, before, cuts, region)
        specs += _beside_struck_text(node, region) if wanted.step == "number" else ()
        specs = [each.then(ending) for each in specs]
        specs += (start.then(wanted.old_steps, -0.2) for start in starts if wanted.old_steps)
        yield Place(node, cheapest(each.then("", _place_penalty(node)) for each in specs))


def _is_slow(start: Candidate, cut: Candidate) -> bool:
    """Says whether the spec would search the text of every element with a common tag, on each page of the task."""
    return cut.text.startswith(" >> re:") and start.text in ("css:div", "css:span", "css:td", "css:li", "css:a")


def _beside_struck_text(node: HtmlNode, region: Region) -> Iterator[Candidate]:
    """Yields specs for the element around a sale price and its struck-out old price.

    `number` skips the old price there, so these specs also fit a page without a sale.
    """
    for box in islice(node.lineage(), 4):
        struck = next((each for each in box.subtree[:30] if each.tag in STRUCK_OUT), None)
        if struck and not struck.contains(node) and region.top.contains(box):
            yield from (each.then("", -0.3) for each in element_specs(box, region)[:10])
            return


def _place_penalty(node: HtmlNode) -> float:
    """Returns the extra cost of an element that the user probably did not mean: hidden, boilerplate or struck out."""
    is_struck = any(each.tag in STRUCK_OUT for each in islice(node.lineage(), 3))
    return 0.5 * node.is_hidden + 0.6 * (node in node.outline.boilerplate) + is_struck


def _cuts(node: HtmlNode, match: re.Match[str]) -> Iterator[Candidate]:
    """Yields later steps that cut the value out of a longer text."""
    before, value, after = match.string[: match.start()], match[0], match.string[match.end() :]
    if not before and not after:
        return
    others = [each for each in node.children if each.text and squeeze(each.text) not in squeeze(value)]
    if 0 < len(others) <= 5:
        dropped = dict.fromkeys(simple_selectors(each)[0].text for each in others)
        yield Candidate(f" >> drop:{', '.join(dropped)}", 0.5 + 0.1 * len(dropped))
    prose = min((len(before) + len(after)) / 100, 1.5)
    shapes = [Candidate(".+?" if after else ".+", 0.0)]
    if re.search(r"\d", value) and len(value) <= _MAX_SHORT_TEXT // 2:
        shapes.append(Candidate(re.sub(r"\d+(?:(?:,|\\\.)\d+)*", r"\\d[\\d.,]*", escaped(value)), 0.1))
        yield Candidate(f" >> re:{shapes[-1].text}", 1.4 + prose)
    for start in _anchors(before, is_before=True):
        for end in _anchors(after, is_before=False):
            for shape in shapes:
                pattern = f"{start.text}({shape.text}){end.text}"
                yield Candidate(f" >> re:{pattern}", 0.8 + start.cost + end.cost + shape.cost + prose)


def _anchors(text: str, *, is_before: bool) -> list[Candidate]:
    """Returns patterns for the end of the text before a value, or for the start of the text after it."""
    if not text.strip():
        return [Candidate("^" if is_before else "", 0.0)]
    tokens = re.findall(r"\s*(?:[^\W\d]+|\d+|\S)\s*", text[-_MAX_SHORT_TEXT:] if is_before else text[:_MAX_SHORT_TEXT])
    found = []
    if is_before and looks_like_label(text) and text.rstrip().endswith((":", "：")):
        found.append(Candidate(f"^{escaped(text.strip())}\\s*", -0.5))  # this picks the element too, by its label
    for count in range(1, min(len(tokens), 4) + 1):
        near = "".join(tokens[-count:] if is_before else tokens[:count])
        pattern = re.sub(r"\d+", r"\\d+", escaped(near))
        pattern = re.sub(" $", r"\\s*", pattern) if is_before else re.sub(" $", r"\\s", pattern)
        # Words next to the value may belong to this page only, unless they are a label.
        is_label = is_before and near.rstrip().endswith((":", "：")) and squeeze(near)
        found.append(Candidate(pattern, 0.05 * count + (0.0 if is_label else 0.3 if squeeze(near) else 0.1)))
    return found


def _after_own_label(node: HtmlNode, before: str, cuts: list[Candidate], region: Region) -> Iterator[Candidate]:
    """Yields specs for a value that shares its element with its label, as in `<li><b>Weight:</b> 250 g</li>`."""
    label = next((run for run in reversed(node.runs) if before.rstrip(" :").endswith(run.text.rstrip(" :"))), None)
    text = label.text if label and squeeze(label.text) else before.strip()
    if not looks_like_label(text) or not region.top.contains(node):
        return
    cost = 0.7 if before.rstrip().endswith((":", "：")) or (label and is_marked_as_label(*label)) else 1.8
    for start in simple_selectors(node)[:2]:
        if start.text != "div":  # its ancestors would match first
            labelled = Candidate(f"css:{start.text}:contains({quoted(text)})", cost + 0.4 * start.cost)
            yield from (labelled.then(*cut) for cut in cuts)
    if label and label.parent.parent is node and '"' not in text:
        path = f'//{tag_selector(label.parent)}[normalize-space()="{text}"]/following-sibling::text()[1]'
        yield Candidate(f"xpath:{path} >> text", cost + 2.2)


def _in_attributes(wanted: Wanted, region: Region) -> Iterator[Place]:
    document = region.top.outline.document
    squeezed, last_segment = squeeze(wanted.text), re.split(r"[/?]", wanted.text.rstrip("/"))[-1].partition("%")[0]
    for node in region.nodes:
        for name, value in node.attributes.items():
            if not value or name in _NOT_VALUES or not re.fullmatch(r"[a-z][a-z-]*", name):
                continue
            if wanted.step == "url":
                if _URL_ATTRIBUTE.fullmatch(name) and last_segment in value and document.absolute(value) == wanted.text:
                    is_default = name in ("href", "src")
                    ending = " >> url" if is_default else f"::attr({name}) >> url"
                    yield Place(node, _attribute_specs(node, region, ending, 0.0 if is_default else 0.3))
            elif len(value) <= 2 * len(wanted.text) + 30 and _is_written_as(wanted, squeezed, value):
                cost = 0.5 if name in ("content", "datetime") else 1.0 if name in ("title", "alt", "value") else 1.3
                ending = f"::attr({name})" + (f" >> {wanted.step}" if wanted.step else "")
                yield Place(node, _attribute_specs(node, region, ending, cost))


def _attribute_specs(node: HtmlNode, region: Region, ending: str, cost: float) -> list[Candidate]:
    starts = (each for each in element_specs(node, region) if ending.startswith(" ") or "css:" in each.text)
    return [each.then(ending, cost + 0.6 * (node in node.outline.boilerplate)) for each in starts]


def _is_written_as(wanted: Wanted, squeezed: str, value: Any) -> bool:
    """Says whether an attribute or a JSON value is the wanted value. `squeezed` is the wanted text, squeezed."""
    if wanted.step == "number":
        return bool(_NUMBER.fullmatch(str(value).strip())) and float(value) == float(wanted.text)
    if wanted.step == "date":
        return str(value).startswith(wanted.text[:10])
    return squeeze(decode_entities(str(value))) == squeezed if squeezed else value == wanted.text


def json_paths(data: Any, wanted: Wanted) -> Iterator[list[str | int]]:
    """Yields the keys and indexes that lead to each place of the value in JSON data, the shortest paths first."""
    squeezed, longest = squeeze(wanted.text), 2 * len(wanted.text) + 30
    pending: list[tuple[list[str | int], Any]] = [([], data)]
    for path, value in islice(pending, _MAX_JSON_VALUES):
        if isinstance(value, dict | list):
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            pending += (([*path, key], each) for key, each in islice(inner, max(0, _MAX_JSON_VALUES - len(pending))))
        elif value is not None and len(str(value)) <= longest and _is_written_as(wanted, squeezed, value):
            yield path


def jmespath_of(path: list[str | int], index: str | None = None) -> str:
    """Returns a path as JMESPath. If `index` is given, it is written in place of each index, as in `[]`."""
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]" if index is None else index
        else:
            text += "." + (step if re.fullmatch(r"[A-Za-z_]\w*", step, re.ASCII) else json.dumps(step))
    return text.removeprefix(".") or "@"


def _in_schema(wanted: Wanted, document: Document) -> Iterator[Place]:
    objects, specs = document.schema_objects, []
    ending = f" >> {wanted.step}" if wanted.step else ""
    for name, each in islice(objects.typed, _MAX_HOLDERS):
        resolved = {key: [objects.resolve(one) for one in members(value)] for key, value in each.items()}
        for path in islice(json_paths(resolved, wanted), 5) if re.fullmatch(r"\w+", name) else ():
            keys = [key for key in path if isinstance(key, str)]
            if len(keys) <= 3:
                cost = 0.35 + 0.15 * len(keys) + 0.6 * bool(_GENERAL_TYPE.fullmatch(name))
                specs.append(Candidate(f"schema:{name}.{jmespath_of([*keys])}{ending}", cost))
    yield from (Place(None, [each]) for each in cheapest(specs, 6))


def _in_scripts(wanted: Wanted, document: Document) -> Iterator[Place]:
    """Yields the places in scripts that hold nothing but JSON, such as the `__NEXT_DATA__` of Next.js."""
    for script in document.html.node.css('script[type="application/json"]')[:_MAX_PLACES] if document.html else ():
        start = f"css:script[id={quoted(script.id)}]" if script.id else 'css:script[type="application/json"]'
        ending = f" >> {wanted.step}" if wanted.step else ""
        for path in islice(json_paths(next(values_in(script.text()), None), wanted), 3):
            paths = dict.fromkeys([jmespath_of(path), jmespath_of(path, "[]")])
            yield Place(None, [Candidate(f"{start} >> json:{each}{ending}", 2.5 + len(path) / 10) for each in paths])
