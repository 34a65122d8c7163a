"""This module writes the selectors that a person might write for an element, each with a cost.

A low cost means that the selector is short, says what the element is, and is likely to outlast small changes to the
site. Nothing here checks what else a selector matches: the callers run the candidates, and choose among them.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from scraperd.page.learn.outline import HtmlNode, Region
from scraperd.page.text.visible import HEADINGS

_POSITION_COST = 2.5
_MAX_ANCESTORS = 8
_MAX_PATH_STEPS = 4
_MAX_LABEL_CHARS = 40
_MAX_NAME_CHARS = 80

_NAMING_ATTRIBUTES = ("itemprop", "property", "data-testid", "data-test", "data-test-id", "data-qa", "data-cy", "rel")
_TELLING_TAGS = HEADINGS | {"a", "img", "time", "address", "article", "title", "cite", "del", "s", "ins", "main"}
_IDENTIFIER = re.compile(r"-?[^\W\d][\w-]*")
_PLAIN_TAG = re.compile(r"[a-z][a-z0-9-]*")

# These classes say how an element looks or what state it is in, as those of Bootstrap and Tailwind do.
_STYLE_CLASS = re.compile(
    r"(?i)(?:[mp][trblxyse]?|[whzdu]|gap|space|cols?|flex|order|offset|font|bg|border|rounded|shadow|opacity|leading"
    r"|tracking|items|justify|align|self|overflow|object|aspect|inset|min|max|pull|float|line|transition|duration"
    r"|cursor|fa|hidden|visible|small|medium|large|xs|sm|md|lg|xl|is|has|no|not|ng|color|whitespace|btn|icon)-.*"
    r"|(?:text|grid|row|top|left|right|bottom)-(?:\d.*|[a-z]{2,3}|base|center|left|right|muted|white|black|\w+-\d+.*)"
    r"|[a-z]{1,2}\d*|(?:col|span|grid|row)_?\d+|clear(?:fix)?|flex|grid|block|inline(?:-.*)?|relative|absolute|group"
    r"|left|right|center|bold|small|large|container|wrap(?:per)?|inner|col(?:umns?)?|truncate|uppercase|underline|btn"
    r"|border|rounded|shadow|transition|lazy.*|(?:.*[-_])?(?:odd|even|first|last|active|selected|current|loaded)"
    r"|(?:\w+-)?(?:size|colou?r|spacing|margin|padding|align|ease|break|weight)-(?!name|label|value|text|title).*"
    r"|(?:.*-)?(?:bold|nowrap|gr[ae]y|grow|shrink|align|[xs]?[sl]|xx?l|md|lg|sm)|[a-z]{1,2}(?:-[a-z\d]{1,2})+"
)
# A class with one of these words names a kind of content. Other classes more often name a variant or a look.
_TELLING_WORD = re.compile(
    r"(?i)title|name|head(line|ing)|price|cost|amount|product|item|result|card|listing|post|entry|article|date|time|author"
    r"|desc|summary|snippet|excerpt|brand|sku|rating|review|score|comment|address|location|phone|categor|tag|ingredient"
    r"|stock|company|count|quote|job|offer|url|value"
)
_GENERATED_PREFIX = re.compile(r"(?:css|sc|jsx|jss|svelte|emotion|astro|ember|yui|mui|react|radix)[-_\d]|_[^_]*\d")
_MODULE_HASH = re.compile(r"_.*__(?![A-Z]?[a-z]+$)[\w-]{5}$")
_HASH_AT_END = re.compile(r"(?P<stem>[A-Za-z][\w-]{3,}?)(?:_{1,3}|--?)(?P<hash>[\w-]{5,8})")


class Candidate(NamedTuple):
    """A selector or a spec, with its cost."""

    text: str
    cost: float

    def then(self, text: str, cost: float = 0.0) -> "Candidate":
        return Candidate(self.text + text, self.cost + cost)


def cheapest(candidates: Iterable[Candidate], count: int | None = None) -> list[Candidate]:
    """Returns the distinct candidates, the cheapest first."""
    costs: dict[str, Candidate] = {}
    for each in sorted(candidates, key=lambda each: (each.cost, len(each.text))):
        costs.setdefault(each.text, each)
    return list(costs.values())[:count]


def quoted(text: str) -> str:
    """Returns the text as a CSS string."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def escaped(text: str) -> str:
    """Escapes a text for a pattern as a person would. `re.escape` also escapes spaces and hyphens."""
    return re.sub(r"[.^$*+?{}\[\]\\|()]|>(?=>)", r"\\\g<0>", text)


@lru_cache(maxsize=4096)
def is_generated(name: str) -> bool:
    """Says whether a class or an id looks like a build tool's hash or a database's id, which will not last."""
    return bool(_GENERATED_PREFIX.match(name) or _MODULE_HASH.search(name)) or any(
        map(_is_hash, re.split(r"[-_]+", name))
    )


def _is_hash(word: str) -> bool:
    if re.search(r"\d{3}", word) or (len(word) >= 5 and re.search(r"\d[A-Za-z]", word)):
        return True
    # A name in camel case has few humps, and a vowel in each of them.
    humps = re.findall(r"[A-Z]+[a-z]*|[a-z]+", word)
    odd = sum(len(hump) < 3 or not re.search("(?i)[aeiouy]", hump) for hump in humps)
    return 5 <= len(word) <= 8 and len(humps) > 1 and odd >= 2


@lru_cache(maxsize=4096)
def stable_part(name: str) -> str:
    """Returns a class name if it says what an element is, without any hash at its end, and otherwise ""."""
    if len(name) > _MAX_NAME_CHARS or not _IDENTIFIER.fullmatch(name) or _STYLE_CLASS.fullmatch(name):
        return ""
    if not is_generated(name):
        return name
    found = _HASH_AT_END.fullmatch(name)  # CSS modules turn `price` into `Card_price__x7Kq2`
    is_module = found and not found["hash"].isdigit() and not is_generated(f"{found['stem']}-")
    return found["stem"] if found and is_module else ""


def tag_selector(node: HtmlNode) -> str:
    return node.tag if _PLAIN_TAG.fullmatch(node.tag) else "*"


def _name_cost(name: str) -> float:
    is_variant = bool(re.search(r"\d|--|(?<![a-z])(?:no|has|is|with)[-_]", name))  # as in `price--sale`
    return (0.9 if _TELLING_WORD.search(name) else 1.5) + len(name) / 150 + 0.5 * is_variant


def simple_selectors(node: HtmlNode) -> list[Candidate]:
    """Returns the selectors that describe the element without its surroundings, the cheapest first."""
    tag = tag_selector(node)
    found = [
        Candidate(tag, 0.8 if tag == "h1" else 1.3 if tag in _TELLING_TAGS else 2.6 if tag in ("div", "span") else 2.0)
    ]
    for name in node.classes:
        if stable := stable_part(name):
            cost = _name_cost(stable)
            text, cost = (f".{name}", cost) if stable == name else (f"[class*={quoted(stable)}]", cost + 0.3)
            found += [Candidate(text, cost), Candidate(tag + text, cost + 0.2)]
        elif _IDENTIFIER.fullmatch(name) and len(name) <= _MAX_NAME_CHARS:
            found.append(Candidate(f"{tag}.{name}", 4.0 if is_generated(name) else 2.4))
    if _IDENTIFIER.fullmatch(name := node.get("id")) and len(name) <= _MAX_NAME_CHARS and not is_generated(name):
        found.append(Candidate(f"#{name}", min(_name_cost(name), 1.3)))
    for attribute in (*_NAMING_ATTRIBUTES, "name") if tag in ("meta", "input") else _NAMING_ATTRIBUTES:
        value = node.get(attribute)
        is_name = re.fullmatch(r"[\w:. -]{2,60}", value) and not is_generated(value)
        if is_name and (attribute != "rel" or value in ("author", "bookmark", "canonical")):
            start = tag if tag in ("meta", "link", "input") or attribute == "rel" else ""
            found.append(Candidate(f"{start}[{attribute}={quoted(value)}]", 0.9 if attribute == "itemprop" else 1.1))
    return cheapest(found)


def css_selectors(node: HtmlNode, top: HtmlNode) -> list[Candidate]:
    """Returns selectors for an element that name nothing above `top`, which is a row or the root."""
    if node is top:
        return [Candidate(":scope", 1.0)]
    simple = simple_selectors(node)
    endings = cheapest([*simple[:3], *(each for each in simple if each.text == tag_selector(node))])
    found = [*simple, *_by_position(node, top)]
    if href := re.match(r"(?:https?://[^/]+)?(/[a-z_-]{2,20}/)(?=.)|(mailto:|tel:)", node.get("href")):
        found.append(Candidate(f"{node.tag}[href{'*' if href[1] else '^'}={quoted(href[1] or href[2])}]", 1.9))
    if node.parent is top and top.parent:
        found += [Candidate(f"> {each.text}", each.cost + 0.8) for each in endings]
    for distance, ancestor in enumerate(_ancestors_below(node, top)):
        for start in simple_selectors(ancestor)[:2]:
            cost = 0.5 * start.cost + 0.05 * distance
            # A bare tag is vague by itself, but not within a named element.
            found += [
                start._replace(cost=cost).then(f" {each.text}", min(each.cost, _within(each))) for each in endings
            ]
            if not distance:
                found += [start._replace(cost=cost).then(f" > {each.text}", _within(each) + 0.2) for each in endings]
    if top.parent and node.parent and node.position:  # within a row, whose earlier elements may be missing
        before = node.parent.children[node.position - 1]
        start = simple_selectors(before)[0]
        found += [start.then(f" + {tag_selector(node)}", 1.6), start.then(f" ~ {tag_selector(node)}", 2.0)]
        found += [Candidate(f"{tag_selector(node)}:last-child", 3.8)] if node is node.parent.children[-1] else []
    if len(named := [name for name in node.classes if stable_part(name) == name]) > 1:
        found += [Candidate(f".{named[0]}.{name}", 2.0) for name in named[1:4]]
    return cheapest(found)


def _within(ending: Candidate) -> float:
    return 1.3 if ending.text.isalnum() and ending.cost > 1.3 else ending.cost


def _ancestors_below(node: HtmlNode, top: HtmlNode) -> list[HtmlNode]:
    above = list(node.lineage())[1 : node.depth - top.depth]
    return [each for each in above if each.tag != "body"][:_MAX_ANCESTORS]


def _by_position(node: HtmlNode, top: HtmlNode) -> Iterator[Candidate]:
    """Yields paths of child steps from the nearest ancestors, with a position wherever a step has like siblings."""
    path, cost = "", 1.0
    for _ in range(_MAX_PATH_STEPS):
        if not (parent := node.parent):
            return
        step = tag_selector(node)
        if len(alike := [each for each in parent.children if each.tag == node.tag]) > 1:
            is_cell = node.tag in ("td", "th")
            step += f":nth-child({node.position + 1})" if is_cell else f":nth-of-type({alike.index(node) + 1})"
            cost += 1.0 if is_cell and parent is top else _POSITION_COST if cost < _POSITION_COST else 1.0
        path = f"{step} > {path}" if path else step
        if parent is top and top.parent:
            cost += 0.2 if ":nth-" in path else 1.1
            yield Candidate(path, cost)
            yield Candidate(f"> {path}", cost + 0.4)
            return
        for start in simple_selectors(parent)[:2]:
            yield Candidate(f"{start.text} > {path}", cost + 0.6 * start.cost)
        node, cost = parent, cost + 0.3


def looks_like_label(text: str) -> bool:
    """Says whether a text is short and wordy enough to name the value after it."""
    return len(text) <= _MAX_LABEL_CHARS and len(re.findall(r"[^\W\d]", text)) > max(1, len(re.findall(r"\d", text)))


def label_before(node: HtmlNode) -> tuple[str, HtmlNode] | None:
    """Returns the text just before the element, and the element that holds it, if that text could be a label."""
    runs, at = node.outline.runs, node.first_run - 1
    if at > 0 and runs[at].text == ":":
        at -= 1
    return runs[at] if at >= 0 and looks_like_label(runs[at].text) else None


def is_marked_as_label(text: str, holder: HtmlNode) -> bool:
    """Says whether punctuation or markup shows that the text is a label."""
    if text.endswith((":", "：")) or holder.text.endswith((":", "：")):
        return True
    around = [each for each in holder.lineage() if each.size <= holder.size + 3]
    return any(
        each.tag in ("th", "dt", "label")
        or re.search(r"(?i)(?:label|key|term)\b", each.names)
        or (each.tag == "td" and each.parent and not each.position and len(each.parent.children) == 2)
        for each in around
    )


def _by_label(node: HtmlNode, top: HtmlNode) -> Iterator[Candidate]:
    """Yields specs that find the element by the label before it, wherever on the page the two stand."""
    if not (label := label_before(node)):
        return
    text, holder = label
    shared = node.common_ancestor(holder)
    if not top.contains(shared) or node.depth - shared.depth > _MAX_PATH_STEPS:
        return
    if not (is_marked := is_marked_as_label(text, holder)) and top.parent:
        return  # in a row, the text before a value is mostly another value
    cost = 1.2 if is_marked else 1.8 + 0.6 * len(text.split())
    contains = f":contains({quoted(text)})"
    branch = next(each for each in node.lineage() if each.parent is shared)
    inner = [Candidate("", 0.0)]
    if branch is not node:
        inner = [Candidate(f" {each.text}", 0.2 * each.cost) for each in simple_selectors(node)[:2]]
    before = shared.children[branch.position - 1] if branch.position else None
    if before and before.contains(holder):
        after = tag_selector(branch)
        for start in simple_selectors(before)[:3]:
            if start.text.startswith(before.tag):
                yield from (Candidate(f"css:{start.text}{contains} + {after}", cost).then(*each) for each in inner)
        plain = Candidate(f"css:{tag_selector(before)}{contains} + {after}", cost)
        yield from (plain.then(*each) for each in inner)
        if (
            not top.parent and '"' not in before.text and before.size <= _MAX_LABEL_CHARS
        ):  # "Weight" is also in "Net Weight"
            exact = f'xpath://{tag_selector(before)}[normalize-space()="{before.text}"]/following-sibling::{after}[1]'
            yield from (Candidate(exact + (each.text and f" >> css:{each.text[1:]}"), cost + 0.5) for each in inner)
    else:
        for start in simple_selectors(shared)[:2]:
            labelled = Candidate(f"css:{start.text}{contains} > {tag_selector(branch)}", cost + 0.2 * start.cost)
            yield from (labelled.then(*each) for each in inner)


def own_label(node: HtmlNode) -> str:
    """Returns the label that the element's text starts with, as in "Weight: 250 g", or else ""."""
    found = re.match(
        r"[^\W\d][^:：\d]{0,29}[:：](?= ?[^\s/])", node.outline.text[node.first_char : node.end_char][:40].lstrip()
    )
    return found[0] if found else ""


def _by_own_label(node: HtmlNode) -> Iterator[Candidate]:
    if label := own_label(node):
        starts = simple_selectors(node)[:3]
        # An ancestor has the label in its text too, so the element may have to be told from it.
        starts += [each.then(f" > {tag_selector(node)}", 0.8) for each in simple_selectors(node.parent or node)[:2]]
        for start in starts:
            yield Candidate(f"css:{start.text}:contains({quoted(label)})", min(start.cost + 0.2, 1.2 + start.cost / 5))


def element_specs(node: HtmlNode, region: Region) -> list[Candidate]:
    """Returns first steps of a spec that may select the element in its region, the cheapest first."""
    if region.top.contains(node):
        found = [Candidate(f"css:{text}", cost) for text, cost in css_selectors(node, region.top)]
        return cheapest([*found, *_by_label(node, region.top), *_by_own_label(node)])
    part = next(part for part in region.parts if part.contains(node))
    inner = [Candidate(f" >> css:{text}", cost) for text, cost in css_selectors(node, part)]
    endings = [Candidate("", 1.0)] if node is part else inner
    return cheapest(start.then(*each) for start in _later_sibling_specs(part, region.top) for each in endings)


def _later_sibling_specs(part: HtmlNode, top: HtmlNode) -> Iterator[Candidate]:
    """Yields specs that lead from a row's first element to a later one. They never go on into the next row."""

    def test(node: HtmlNode) -> str:
        name = next((name for name in node.classes if stable_part(name) == name), None)
        return f'contains(@class, "{name}")' if name else f"self::{tag_selector(node)}"

    by_position = f"xpath:following-sibling::*[{part.position - top.position}]"
    if test(part) == test(top):
        yield Candidate(by_position, 0.0)
    else:
        yield Candidate(f"{by_position}[{test(part)}]", 0.0)
        yield Candidate(f"xpath:following-sibling::*[{test(part)} or {test(top)}][1][{test(part)}]", 0.5)
