"""This module gives a listing's columns the names that a person would choose, and ends their specs in a fitting step.

A name comes from the page's own label if there is one, then from what the values look like, and then from the markup.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import mean
from typing import Any

from scraperd.page.currencies import PRICE
from scraperd.page.learn.alignment import label_of
from scraperd.page.learn.outline import HtmlNode, Region
from scraperd.page.learn.rows import is_table_header
from scraperd.page.learn.selectors import escaped, stable_part
from scraperd.page.learn.trials import first_value
from scraperd.page.text.visible import HEADINGS

_MAX_NAME_CHARS = 30
_LAST_RESORTS = ("text", "number")
_CODE_WORDS = frozenset(
    {"sku", "id", "code", "zip", "postcode", "isbn", "ean", "gtin", "mpn", "phone", "tel", "version"}
)
_NUMBER = re.compile(r"\d+(?:[.,'’ ]\d+)*")
_MEASURE = re.compile("sec|min|hour|day|week|month|year|gram|kilo|lit[er]|met[er]|mile|inch|feet|ounce|pound|byte")
_LEADING_LABEL = re.compile(r"([^\W\d][^:\d]{0,29}): ?(?=\S)")

_NAMES_BY_VALUE = {
    "display_url": r"^(?:https?://|www\.)|^[a-z\d.-]+\.[a-z]{2,4}(?:/\S*)?$",
    "full_url": r"^https?://\S+$",
    "discount": r"(?i)^-\d+ ?%$|% ?off\b",
    "email": r"^[\w.+-]+@[\w-]+\.[\w.]+$",
    "phone": r"^(?:\+\d|\(\d{2,4}\))[\d ()./-]{7,16}$",
    "rank": r"^(?:\d{1,4}\.|#\d{1,3})$",
    "rating": r"(?i)^\d(?:[.,]\d+)? ?(?:/|out of) ?(?:5|10)(?: stars)?$",
    "size": r"(?i)^[\d.,]+ ?[kmg]i?b$",
    "time": r"(?i)^\d\d?:\d\d ?[ap]m$",
}
_NAMES_BY_TAG = {"address": "address", "cite": "source", "time": "time"} | dict.fromkeys(HEADINGS, "subtitle")

# These words of class names say what a value is. They give a column its name.
_KNOWN_WORDS = {
    "brand": "brands?|vendor|manufacturer",
    "sku": "sku",
    "author": "authors?|byline|usernames?|users?|members?|writer|contrib(utors?)?",
    "company": "company|employer",
    "salary": "salary",
    "discount": "discount|savings?",
    "reviews": "reviews?",
    "rating": "ratings?|stars?",
    "comments": "comments?",
    "date": "date|timestamp|published|pubdate|posted",
    "availability": "availability|stock|instock",
    "address": "address|addr",
    "location": "location|city",
    "phone": "phone|tel|telephone",
    "category": "category|categories|section",
    "tags": "tags?",
    "subtitle": "subtitle|subheading",
    "description": "description|desc|summary|excerpt|snippet|teaser|abstract|blurb|dek",
    "badge": "badges?|flare|ribbon|sticker",
    "color": "colou?rs?|swatch(es)?",
}
# These words say where an element is or how it looks.
_VAGUE_WORDS = frozenset({
    "a", "block", "body", "bottom", "box", "card", "cell", "col", "container", "content", "data", "detail", "details",
    "el", "element", "entry", "field", "footer", "grid", "header", "holder", "info", "inner", "item", "items", "js",
    "hidden", "label", "left", "line", "link", "list", "listing", "main", "meta", "module", "name", "number",
    "offscreen", "only", "page", "parent", "post", "primary", "product", "result", "results", "right", "root", "row",
    "search", "secondary", "small", "span", "styles", "text", "tile", "title", "top", "txt", "value", "wrap",
    "wrapper", "button", "font", "here", "icon", "normal", "thumb",
})  # fmt: skip


@dataclass(eq=False)
class UnnamedColumn:
    """A column that has a spec and no name yet. `values` has one entry for each row, and `nodes` is by row index."""

    spec: str
    values: list[Any]
    nodes: dict[int, HtmlNode]
    is_list: bool = False
    label: str | None = None  # set if the value is only a piece of its elements' text, so their label is not its own

    @property
    def filled(self) -> list[str]:
        return [", ".join(value) if self.is_list else value for value in self.values if value]

    @property
    def node(self) -> HtmlNode:
        return next(iter(self.nodes.values()))

    @property
    def is_hidden(self) -> bool:
        return self.node.is_hidden

    def share(self, pattern: str | re.Pattern[str]) -> float:
        """Returns the share of the values in which the pattern is found."""
        return mean(bool(re.search(pattern, value)) for value in self.filled)


def field_name(label: str) -> str:
    """Turns a label such as "Net weight:", or a key such as `netWeight`, into `net_weight`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", label).lower())
    while len("_".join(words)) > _MAX_NAME_CHARS and len(words) > 1:
        words.pop()
    return "_".join(words)[:_MAX_NAME_CHARS]


def is_code_name(name: str) -> bool:
    """Says whether a field of this name holds codes, which stay text even where they are all digits."""
    return not _CODE_WORDS.isdisjoint(re.split(r"[\W_\d]+", name.lower()))


def unique_name(name: str, taken: Iterable[str]) -> str:
    used = {each.removesuffix("[]") for each in taken}
    return next(each for each in (name, *(f"{name}_{n}" for n in range(2, len(used) + 3))) if each not in used)


def name_columns(
    columns: Sequence[UnnamedColumn], rows: Sequence[Region], prices: dict[str, str]
) -> tuple[dict[str, str], UnnamedColumn | None]:
    """Returns the fields, which start with the title and the prices, and the column that is the title."""
    labels = {column: _label(column) if column.label else table_header(column) or _label(column) for column in columns}
    steps = {column: _fitting_step(column, labels[column], rows) for column in columns}
    merits = {
        each: _title_merit(each, rows) - 2 * bool(labels[each]) for each in columns if not (steps[each] or each.is_list)
    }
    title = max((each for each in merits if merits[each] >= 1.5), key=merits.__getitem__, default=None)
    fields = ({labels[title] or "title": title.spec} if title else {}) | prices
    named = {labels[title] or "title": title} if title else {}
    for column in (each for each in columns if each is not title):
        spec, is_title = column.spec + steps[column], merits.get(column, 0) >= 1.5
        names = [*filter(None, [labels[column]]), *_names_by_content(column, steps[column], rows)]
        if names[0] in _LAST_RESORTS and _is_filler(column, fields, rows):
            continue
        same = "title" if is_title and "title" in named and _are_alternatives(column, named["title"]) else names[0]
        if same in named and same not in _LAST_RESORTS and _are_alternatives(column, named[same]):
            fields[same] += f" || {spec}"
            named[same] = replace(
                column, values=[a or b for a, b in zip(named[same].values, column.values, strict=True)]
            )
            continue
        taken = [*fields, "link", "image"]
        free = (each for each in names if each not in _LAST_RESORTS and unique_name(each, taken) == each)
        name = next(free, None) or unique_name(names[0], taken)
        fields[name + "[]" * column.is_list], named[name] = spec, column
    return fields, title


def _is_filler(column: UnnamedColumn, fields: dict[str, str], rows: Sequence[Region]) -> bool:
    """Says whether to drop a column without a telling name, because it is hidden, hardly varies or is one of many."""
    if rows[0].top.tag == "tr":
        return False
    is_placed = ":nth-" in column.spec
    hardly_varies = len(set(column.filled)) <= 2 and len(column.filled) >= 6
    nameless = sum(name.startswith(_LAST_RESORTS) for name in fields)
    if column.is_hidden and not rows[0].top.is_hidden:
        return True
    return (hardly_varies and (is_placed or column.is_list or "drop:" in column.spec)) or (is_placed and nameless >= 3)


def _are_alternatives(column: UnnamedColumn, other: UnnamedColumn) -> bool:
    """Says whether two columns are never filled in the same row, as when some rows have another layout."""
    both = zip(column.values, other.values, strict=True)
    return not (column.is_list or other.is_list or any(ours and theirs for ours, theirs in both))


def table_header(column: UnnamedColumn) -> str:
    """Returns the name that a table's header gives to the column."""
    cell = next((each for each in islice(column.node.lineage(), 4) if each.tag in ("td", "th")), None)
    table = next((each for each in cell.lineage() if each.tag == "table"), None) if cell else None
    if not cell or not cell.parent or not table:
        return ""
    for row in [row for section in table.children for row in section.children[:3] if row.order < cell.parent.order][
        ::-1
    ]:
        if is_table_header(row) and len(row.children) == len(cell.parent.children):
            return field_name(row.children[cell.position].text.replace("#", "number"))
    return ""


def _label(column: UnnamedColumn) -> str:
    """Returns the name from the label that the value has in every row."""
    if column.label is not None:
        return field_name(column.label)

    def nearest(node: HtmlNode) -> str:
        return next(
            filter(
                None,
                (
                    label_of(each)
                    for each in islice(node.lineage(), 3)
                    if each is node or each.size <= node.size + 2 or column.is_list
                ),
            ),
            "",
        )

    labels = set(map(nearest, column.nodes.values()))
    has_several = not column.is_list and column.share(r": .+: ") > 0.5
    return field_name(labels.pop()) if len(labels) == 1 and not has_several else ""


def _is_price(column: UnnamedColumn) -> bool:
    is_short = mean(map(len, column.filled)) <= 30
    is_named = "price" in column.node.names.lower() and column.share(r"^\D{0,12}\d[\d.,]*[^\d%]{0,6}$") >= 0.8
    return is_short and not column.is_list and (column.share(PRICE) >= 0.6 or is_named)


def _nearby(column: UnnamedColumn, rows: Sequence[Region]) -> list[HtmlNode]:
    """Returns the column's first element, and its ancestors in the row that hold little else."""
    index, node = next(iter(column.nodes.items()))
    above = [each for each in islice(node.lineage(), 1, 4) if each.depth > rows[index].top.depth]
    return [node, *(each for each in above if column.is_list or each.size <= 1.3 * node.size + 12)]


def _title_merit(column: UnnamedColumn, rows: Sequence[Region]) -> float:
    index, node = next(iter(column.nodes.items()))
    inside = [each for each in node.lineage() if each.depth >= rows[index].top.depth]
    words = {word for each in _nearby(column, rows) for word in name_words(each)}
    length = mean(map(len, column.filled))
    merit = 2 * len(set(column.filled)) / len(rows) + 1.5 * any(each.tag in HEADINGS for each in inside)
    merit += (any(each.tag == "a" for each in inside) or 0.5 * any(each.tag == "a" for each in node.children)) + bool(
        words & {"title", "name", "headline"}
    )
    merit -= (
        2 * (column.share(r"[^\W\d]{2}") < 0.5)
        + 2 * column.is_hidden
        + (length > 120)
        + column.share(r"^https?://|^www\.")
    )
    merit -= 1.5 * bool(_known_word(sorted(words))) * words.isdisjoint(("title", "headline"))
    return merit + min(length, 40) / 80 - 0.03 * min(node.first_run - rows[index].top.first_run, 20)


def name_words(node: HtmlNode) -> list[str]:
    """Returns the words of the element's meaningful names, in order."""
    names = [node.get("itemprop"), node.get("data-testid"), *map(stable_part, node.classes)]
    return [word for name in names for word in re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())]


def _known_word(words: Sequence[str]) -> str:
    """Returns the name for the last word that is known, since that is the noun in a name such as `comment-date`."""
    found = (name for word in reversed(words) for name, pattern in _KNOWN_WORDS.items() if re.fullmatch(pattern, word))
    return next(found, "")


def _names_by_content(column: UnnamedColumn, step: str, rows: Sequence[Region]) -> Iterator[str]:
    """Yields the names that suit a column without a label, the best first. The last is a last resort."""
    nearby, row = _nearby(column, rows), rows[next(iter(column.nodes))]
    of_row = set(name_words(row.top))
    if "date" in step or (column.node.tag == "time" and column.node.size < 40):
        yield "date"
    yield from (name for name, pattern in _NAMES_BY_VALUE.items() if column.share(pattern) >= 0.8)
    if noun := _counted_noun(column):
        yield noun
    before = column.node.run_before if column.node.first_run > row.top.first_run else None
    if column.share(r"(?i)^(written |posted )?by:? ") >= 0.8 or (before and re.search(r"(?i)\bby:?$", before.text)):
        yield "author" if column.share(r" \d") < 0.5 else "byline"
    if name := field_name(column.node.get("itemprop")):
        yield name
    for node in nearby:
        words = [word for word in name_words(node) if word not in of_row]
        if "colo" not in column.spec.lower():  # then a class such as `accent-color` only says how the text looks
            words = [word for word in words if word not in ("color", "colour")]
        if name := _known_word(words):
            is_count = (name == "rating" and "count" in words) or (name == "color" and "number" in step)
            yield f"{name}_count" if is_count else name
    if name := _known_word(re.findall("[a-z]+", column.node.get("href").rstrip("/").rpartition("/")[0])[-2:]):
        yield name  # as in /tag/green/
    if mean(map(len, column.filled)) > 55 and not column.is_list:
        yield "description"
    yield from _names_by_markup(column, nearby, of_row)
    if _is_price(column):
        yield "price"
    if column.node.tag in _NAMES_BY_TAG:
        yield _NAMES_BY_TAG[column.node.tag]
    yield "number" if "number" in step else "text"


def _names_by_markup(column: UnnamedColumn, nearby: list[HtmlNode], of_row: set[str]) -> Iterator[str]:
    """Yields names that are made of the classes in the column's selector, without the words that say little."""
    for node in nearby:
        for each in (node.get("data-testid"), *map(stable_part, node.classes)):
            words = [word for word in field_name(each).split("_") if len(word) > 2 and word.isalpha()]
            words = [word for word in words if word not in _VAGUE_WORDS and word not in of_row]
            words = words[1:] if each.startswith("views-") else words  # Drupal starts every name so
            if words and each in column.spec and ("price" not in words or _is_price(column)):
                yield "_".join(words[-2:])


def _counted_noun(column: UnnamedColumn) -> str:
    """Returns the noun that follows the values, as in "12 comments". It is "" for none, or for a unit of measure."""
    found = (re.fullmatch(r"\(?\d[\d.,]*[kKM]? ([^\W\d]{4,})\)?", value) for value in column.filled)
    words = Counter(each[1].lower() for each in found if each)
    if words.total() < 0.8 * len(column.filled) or len({word[:4] for word in words}) > 1:
        return ""
    return "" if _MEASURE.match(word := max(words, key=len)) else word


def _fitting_step(column: UnnamedColumn, label: str, rows: Sequence[Region]) -> str:
    """Returns the step that gives the column's values their type, or takes their label off, or else "".

    A step is used only if it reads every value, since it would turn the others into null.
    """
    if column.is_list:
        return ""
    filled = [row for row, value in zip(rows, column.values, strict=True) if value]

    def reads_all(step: str) -> bool:
        return all(first_value(column.spec + step, row) is not None for row in filled)

    is_dated = column.node.get("datetime") or (column.share(r"\d") == 1 and max(map(len, column.filled)) <= 45)
    if (
        is_dated
        and not _is_price(column)
        and reads_all(step := f" >> date{_date_language(column)}")
        and _is_only_dates(column)
    ):
        return step
    if _is_one_quantity(column, label) and (_is_price(column) or reads_all(" >> number")):
        return " >> number"
    if label and column.share(_LEADING_LABEL) == 1 and field_name(column.filled[0].partition(":")[0]) == label:
        return rf" >> re:{escaped(column.filled[0].partition(':')[0])}:\s*(.+)"
    return ""


def _date_language(column: UnnamedColumn) -> str:
    """Returns `:en-GB` or `:en-US` if a date such as 31/07/2026 shows the order that all the column's dates have."""
    pairs = [found for value in column.filled if (found := re.search(r"(?<![\d/.-])(\d\d?)[/-](\d\d?)[/-]\d\d", value))]
    if any(int(found[1]) > 12 for found in pairs):
        return ":en-GB"
    return ":en-US" if any(int(found[2]) > 12 for found in pairs) else ""


def _is_only_dates(column: UnnamedColumn) -> bool:
    """Says whether the values have no more words than a date with its weekday and its time has."""
    varying = [set(re.findall(r"[^\W\d]{3,}", value)) for value in column.filled]
    constant = set.intersection(*varying)
    return bool(column.node.get("datetime")) or all(len(words - constant) <= 2 for words in varying)


def _is_one_quantity(column: UnnamedColumn, label: str) -> bool:
    """Says whether each value is one number in the same unit. Codes, such as 0042 or a phone number, stay text."""
    numbers = [_NUMBER.findall(value) for value in column.filled]
    if _is_price(column):
        return mean(len(each) == 1 for each in numbers) >= 0.7
    if is_code_name(" ".join([label, *name_words(column.node)])):
        return False
    if not all(len(each) == 1 and not re.match(r"0\d|\d{10}", each[0]) for each in numbers):
        return False
    if column.share(r"[^\W\d]-?\d") or any(each.tag in HEADINGS for each in islice(column.node.lineage(), 2)):
        return False  # a name such as "A4" or "Model 3"
    # A unit such as "g" may be "kg" on another page, so it must stay with its number.
    rest = {_NUMBER.sub("", _LEADING_LABEL.sub("", value)).strip(" -−+#.()[]") for value in column.filled}
    return rest in ({""}, {"%"}) or bool(_counted_noun(column))
