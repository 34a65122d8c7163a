"""This module writes the specs for a listing's price, link and image, and for a title that is cut short.

These are found in each row by their content and not by their position, since their markup often differs between rows: a
product on sale has two prices, and only the images further down are loaded lazily.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from statistics import mean

from scraperd.model.limits import spread
from scraperd.page.currencies import AMOUNT, PRICE
from scraperd.page.learn.alignment import Component
from scraperd.page.learn.naming import UnnamedColumn, name_words
from scraperd.page.learn.outline import HtmlNode, Region
from scraperd.page.learn.selectors import (
    Candidate,
    cheapest,
    element_specs,
    simple_selectors,
)
from scraperd.page.learn.trials import LearningBudget, first_value, selected_nodes
from scraperd.page.numbers import first_number
from scraperd.page.text.figures import is_struck_out

_MAX_PRICE_CHARS = 40
_MAX_ROW_RUNS = 200
_OLD_WORDS = frozenset(
    {"old", "was", "compare", "strike", "strikethrough", "struck", "msrp", "rrp", "before", "crossed"}
)
_OLD_TEXT = re.compile(r"(?i)\b(was|msrp|rrp|uvp|statt|list price|compare at|orig(inally|\.)?)\b")
# These amounts stand beside a price, and are not it.
_OTHER_AMOUNT = re.compile(
    r"(?i)\b(save|savings?|off|discount|shipping|delivery|postage|versand|coupon|over|per (kg|l|100|oz|lb))\b"
    r"|/ ?(kg|l|100|oz|lb)\b|^[-−+]"
)
_ELLIPSIS = re.compile(r"\s*(?:…|\.\.\.)$")
_IMAGE_ATTRIBUTES = ("data-src", "data-original", "data-lazy-src", "data-lazy", "src", "data-srcset", "srcset")

Amount = tuple[HtmlNode, float]


def price_specs(rows: Sequence[Region], budget: LearningBudget) -> dict[str, str]:
    """Returns the fields `price`, which is what a buyer pays, and `old_price`, as far as the rows have them."""
    current, old = zip(*map(_prices_in, rows), strict=True)
    if sum(map(bool, current)) < 0.4 * len(rows) or not (price := _price_spec(current, old, rows, budget)):
        return {}
    old_price = _price_spec(old, [None] * len(rows), rows, budget, is_old=True) if any(old) else None
    return {"price": price, "old_price": old_price} if old_price else {"price": price}


def is_piece_of_price(text: str, box: HtmlNode) -> bool:
    """Says whether a text inside the element `box` is a price, or digits whose currency sign is elsewhere in it."""
    if PRICE.search(text):
        return True
    is_figures = bool(re.fullmatch(r"[\d\W]+", text))
    is_in_amount = is_figures and any(text in amount[0] for amount in AMOUNT.finditer(box.text))
    return is_in_amount and not any(PRICE.search(run.text) for run in box.runs)


def _amounts(row: Region) -> Iterator[Amount]:
    """Yields the innermost elements of the row that hold an amount of money, each with that amount."""
    outline, seen = row.top.outline, set()
    for run in row.runs[:_MAX_ROW_RUNS]:
        near = [
            each
            for each in islice(run.parent.lineage(), 3)
            if each.size <= _MAX_PRICE_CHARS and each.depth >= row.top.depth
        ]
        if not re.search(r"\d", run.text) or not near:
            continue
        node = next((each for each in near if is_piece_of_price(run.text, each)), None)
        if not node and "price" in name_words(near[0]) and re.fullmatch(r"[\d.,' ]+", near[0].text):
            node = near[0]
        if node and (amount := AMOUNT.search(node.text)) and re.search(r"\d", node.text[: amount.start()]):
            node = near[0]  # another figure comes first, such as a discount
        if node and node not in seen and not _OTHER_AMOUNT.search(node.text):
            seen.add(node)
            text = (
                run.text
                if PRICE.search(run.text) and len(PRICE.findall(node.text)) > 1
                else outline.element_of(node).visible_text
            )
            if (number := first_number(text, outline.document.language)) is not None:
                yield node, number


def is_old_price(node: HtmlNode) -> bool:
    """Says whether markup or a word beside it marks a price as the one before a sale."""
    near = [
        each
        for each in islice(node.lineage(), 4)
        if len(PRICE.findall(each.text[:200])) <= 1 and each.size <= _MAX_PRICE_CHARS
    ]
    return any(
        is_struck_out(each.source, each.tag) or _OLD_WORDS.intersection(name_words(each)) or _OLD_TEXT.search(each.text)
        for each in near
    )


def _prices_in(row: Region) -> tuple[Amount | None, Amount | None]:
    """Returns a row's current price and its old one."""
    amounts = sorted(_amounts(row), key=lambda each: each[0].is_hidden)
    old = [each for each in amounts if is_old_price(each[0])]
    current = [each for each in amounts if each not in old]
    if not current:
        return None, None
    price = current[0]
    other = next((each for each in current if each[1] != price[1]), None)
    # Style sheets are not read, so of two prices side by side the higher is taken to be struck out.
    if other and not old and _are_side_by_side(price[0], other[0]) and 1 / 30 < price[1] / (other[1] or 1) < 30:
        price, higher = sorted((price, other), key=lambda each: each[1])
        return price, None if re.search(r"[-–—]|\bto\b", price[0].common_ancestor(higher[0]).own_text) else higher
    return price, next((each for each in old if each[1] > price[1]), None)


def _are_side_by_side(first: HtmlNode, second: HtmlNode) -> bool:
    between = first.outline.runs[first.end_run : second.first_run]
    is_labelled = any(
        run.parent.is_hidden is False
        and re.search(r"[^\W\d]{3}", run.text)
        and not re.search("(?i)price|now|sale", run.text)
        for run in between
    )
    return len(between) <= 2 and not is_labelled and first.common_ancestor(second).size <= 3 * _MAX_PRICE_CHARS


def _price_spec(
    wanted: Sequence[Amount | None],
    old: Sequence[Amount | None],
    rows: Sequence[Region],
    budget: LearningBudget,
    *,
    is_old: bool = False,
) -> str | None:
    """Returns the spec that gives these amounts, or None if the best one would often give a wrong amount."""
    filled = [index for index, each in enumerate(wanted) if each]
    on_sale = [index for index in filled if old[index]]
    proposed: list[Candidate] = []
    for index in {*spread(filled, 2), *spread(on_sale, 2)}:
        amount, struck = wanted[index], old[index]
        assert amount
        for distance, node in enumerate(islice(amount[0].lineage(), 4)):
            # The first number of an element that holds other text too may be anything on another page.
            if distance and (node.depth <= rows[index].top.depth or len(re.findall(r"[^\W\d]", node.text)) > 30):
                break
            starts = element_specs(node, rows[index])[:20]
            # The element around a price is where a sale puts the old price, and `number` skips that there.
            is_price_box = not is_old and "price" in name_words(node) and node.text == amount[0].text
            proposed += (each.then("", (-0.2 if is_price_box else 0.1) * distance) for each in starts)
            if struck and node.contains(struck[0]) and node is not struck[0]:
                outer = next(each for each in struck[0].lineage() if each.parent is node)
                drops = {simple_selectors(each)[0].text for each in (outer, struck[0])}
                proposed += (each.then(f" >> drop:{drop}", 0.3) for each in starts for drop in sorted(drops))
    results: dict[Candidate, list[float | None]] = {}

    def loss(values: Sequence[float | None]) -> float:
        pairs = [(value, each[1] if each else None) for value, each in zip(values, wanted, strict=True)]
        # Where the row has no price that was recognized, a value may be right all the same.
        return sum(0 if a == b else 1 if a is None else 3 if b is not None or is_old else 0.3 for a, b in pairs) / len(
            filled
        )

    for each in budget.limit(cheapest(proposed, 60), at_least=10):
        results[each] = [first_value(f"{each.text} >> number", row) for row in rows]
        if not loss(results[each]):
            break
    options = [(25 * loss(values) + each.cost, f"{each.text} >> number") for each, values in results.items()]
    if not is_old and on_sale and min(options)[0] > 3:
        options += _with_fallbacks(results, loss)
    score, spec = min(options)
    return spec if score < 12 else None


def _with_fallbacks(
    results: dict[Candidate, list[float | None]], loss: Callable[[list[float | None]], float]
) -> Iterator[tuple[float, str]]:
    """Yields specs of the form `A || B`, for shops that give a sale price other markup than a regular one."""
    for first, ours in islice(results.items(), 30):
        for second, theirs in islice(results.items(), 30) if None in ours else ():
            merged = [b if a is None else a for a, b in zip(ours, theirs, strict=True)]
            yield 25 * loss(merged) + first.cost + second.cost, f"{first.text} >> number || {second.text} >> number"


def with_whole_text(column: UnnamedColumn, components: list[Component], rows: Sequence[Region]) -> UnnamedColumn:
    """Returns the column. If the page cuts its texts short, it reads them from an attribute that has them whole."""
    if column.is_list or not column.share(_ELLIPSIS):
        return column
    shown = {index: value for index, value in enumerate(column.values) if value}

    def is_whole(text: str, value: str) -> bool:
        start = _ELLIPSIS.sub("", value)
        return text == value or (start != value and text.startswith(start))

    for attribute, component in product(("title", "alt"), components):
        texts = {index: " ".join(node.get(attribute).split()) for index, node in component.nodes.items()}
        fits = all(is_whole(texts.get(index, ""), value) for index, value in shown.items()) and texts != shown
        if fits and (start := _selecting_spec(component, attribute, rows)):
            spec = f"{start}::attr({attribute})"
            return replace(column, spec=spec, values=[first_value(spec, row) for row in rows])
    return column


def link_spec(components: list[Component], title: UnnamedColumn | None, rows: Sequence[Region]) -> str | None:
    """Returns the spec for each row's own link: that of its title, or else the one that differs most between rows."""

    def targets(component: Component) -> set[str]:
        return {
            href
            for node in component.nodes.values()
            if (href := node.get("href")) and not href.startswith(("#", "javascript:"))
        }

    def merit(component: Component) -> float:
        pairs = [(node, title.nodes[i]) for i, node in component.nodes.items() if i in title.nodes] if title else []
        return len(targets(component)) / len(rows) * (1 + any(a.contains(b) or b.contains(a) for a, b in pairs))

    best = max((component for component in components if component.first.tag == "a"), key=merit, default=None)
    if not best or merit(best) < 0.5 or len(targets(best)) < min(2, len(rows)):
        return None
    start = _selecting_spec(best, "href", rows)
    return start and f"{start} >> url"


def image_spec(components: list[Component], rows: Sequence[Region]) -> str | None:
    """Returns the spec for the image that differs most between rows. A lazily loaded one is in a data attribute."""

    def distinct(option: tuple[Component, str]) -> int:
        values = {node.get(option[1]) for node in option[0].nodes.values()}
        return sum(bool(value) and not value.startswith("data:") for value in values)

    options = [
        (component, name) for component in components if component.first.tag == "img" for name in _IMAGE_ATTRIBUTES
    ]
    best = max(options, key=distinct, default=None)
    if not best or distinct(best) < max(2, 0.4 * len(rows)) or not (start := _selecting_spec(*best, rows)):
        return None
    component, attribute = best
    if attribute == "src":
        return f"{start} >> url"
    lazy = f"{start}::url({attribute})" if "srcset" in attribute else f"{start}::attr({attribute}) >> url"
    return lazy if all(node.get(attribute) for node in component.nodes.values()) else f"{lazy} || {start} >> url"


def _selecting_spec(component: Component, attribute: str, rows: Sequence[Region]) -> str | None:
    """Returns the cheapest spec whose match in each row has the same `attribute` as the component's element."""

    def loss(candidate: Candidate) -> float:
        found = ((selected_nodes(candidate.text, rows[i], 1), node) for i, node in component.nodes.items())
        return candidate.cost + 25 * mean(
            not ours or ours[0].get(attribute) != node.get(attribute) for ours, node in found
        )

    proposed = (
        each for index, node in spread(list(component.nodes.items()), 3) for each in element_specs(node, rows[index])
    )
    best, best_loss = None, 12.0
    for each in cheapest(proposed, 30):
        is_usable = each.cost < best_loss and "css:" in each.text and ":contains(" not in each.text
        if is_usable and (found := loss(each)) < best_loss:
            best, best_loss = each.text, found
    return best
