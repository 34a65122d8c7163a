"""Takes from a whole response what the recipe asks for: fields, items, links and the next page."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_LINK_TEXT_CHARS, MAX_LINKS, MAX_VALUES_BYTES, MIB
from scraperd.page.document import Document
from scraperd.page.links import LINKING, has_other_scheme, open_links
from scraperd.page.markup.dom import Element
from scraperd.page.markup.table_rows import rows_of
from scraperd.page.recipe import Recipe
from scraperd.page.shells import has_given_little, is_shell
from scraperd.page.steps.converting import link_of
from scraperd.page.steps.spec import Spec
from scraperd.page.steps.step import Item, Scope, to_json
from scraperd.page.yielded import Page

EMPTY: tuple[Any, ...] = (None, "", [])

Row = dict[str, Any]


@contextmanager
def _working_on(what: str) -> Iterator[None]:
    """Names the work on whatever interrupts it, such as the end of the page's time, unless a field has been named."""
    try:
        yield
    except BaseException as error:
        if not hasattr(error, "__notes__"):
            error.add_note(what)
        raise


def extract(page: Page, recipe: Recipe, document: Document, *, links: bool, explain: bool) -> None:
    scope = Scope(document)
    page.unwanted = next((spec.text for spec in recipe.fail_if if _finds_anything(spec, document)), None)
    if recipe.each or recipe.table:
        with _working_on("--each" if recipe.each else "--table"):
            page.items = rows = _rows(recipe, document, _items(recipe, scope), page.item_keys)
    else:
        rows = _rows(recipe, document, [None], [])
        page.fields = rows[0] or None
    page.empty_fields = [each.name for each in recipe.fields if all(row[each.name] in EMPTY for row in rows)]
    if recipe.next:
        with _working_on("--next"):
            page.next = next((each for each in map(_cursor, recipe.next.members(scope)) if each is not None), None)
        page.next_url = None if page.next is None else document.absolute(str(page.next))
    if links:
        with _working_on("finding the links"):
            found, page.nofollow = _links(recipe, document)
            page.links = _absolute(document, found)
    if recipe.download:
        with _working_on("--download"):
            page.downloads = _absolute(document, _chosen_links(recipe.download, document))
    if recipe.options.keep_links:
        with _working_on("--keep-links"):
            page.anchors = _anchors(document, [*page.links, *page.downloads])
    page.is_shell = has_given_little(page, recipe, links=links) and is_shell(document)
    if explain:
        from scraperd.page.explanation import explained

        page.notes = explained(recipe, document, _items(recipe, scope), page)


def _finds_anything(spec: Spec, document: Document) -> bool:
    """`false`, 0 and what is empty are nothing, so that `json:error` or `xpath:count(//form)` can be a test."""
    with _working_on(f"--fail-if {spec.text}"):
        return any(spec.values(Scope(document, every=False)))


def _items(recipe: Recipe, scope: Scope) -> Iterator[Item]:
    if recipe.table and (root := scope.document.html):
        yield from (Item(element, cells) for element, cells in rows_of(root.find(recipe.table)))
    for value in recipe.each.members(scope) if recipe.each else ():
        if isinstance(value, Element):
            yield Item(value)
        elif value is not None:
            yield Item(data=to_json(value))


def _rows(recipe: Recipe, document: Document, items: Iterable[Item | None], keys: list[str]) -> list[Row]:
    """Also lists in `keys` those that the page itself gave."""
    rows, size = [], 0
    of_the_page: Row = {}
    own_keys: Row = {}
    keeps_items = recipe.table or not recipe.fields
    for item in items:
        row = {}
        if item and keeps_items:
            row = _whole(item)
            own_keys |= row
        for name, every, spec in recipe.fields:
            try:
                if item and spec.steps[0].reads_item(item):
                    row[name] = _value(spec, Scope(document, item, every))
                elif name in of_the_page:
                    row[name] = of_the_page[name]
                else:
                    row[name] = of_the_page[name] = _value(spec, Scope(document, None, every))
            except BaseException as error:
                error.add_note(f"the field {name}")
                raise
        size = _within_limit(size, row)
        rows.append(row)
    keys += own_keys
    return rows


def _whole(item: Item) -> Row:
    if item.data is None:
        raise FetchError(
            "parse", "--each found elements: add a --field to say what to take from each, such as css::scope"
        )
    return dict(item.data) if isinstance(item.data, dict) else {"value": item.data}


def _value(spec: Spec, scope: Scope) -> Any:
    if not scope.every:
        return to_json(spec.first(scope))
    values, size = [], 0
    for value in map(to_json, spec.members(scope)):
        size = _within_limit(size, value)
        values.append(value)
    return values


def _within_limit(size: int, value: Any) -> int:
    """Elements within each other repeat their text, so a small page can give values of any size."""
    if (size := size + len(msgspec.json.encode(value))) > MAX_VALUES_BYTES:
        raise FetchError("too_large", f"the page's fields come to more than {MAX_VALUES_BYTES // MIB} MiB")
    return size


def _cursor(value: Any) -> str | int | float | None:
    if isinstance(value, Element):
        named = (value.attribute(name) for name in ("href", "value"))
        # An <a> without its href is how a last page shows that there is no next.
        value = next((each for each in named if each is not None), None if value.node.tag == "a" else value.text)
    if isinstance(value, str):
        return str(value).strip() or None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _links(recipe: Recipe, document: Document) -> tuple[Iterable[str], int]:
    """The links as they are written, and how many the page asks crawlers to leave."""
    if not recipe.links:
        return open_links(document.html.node) if document.html else ([], 0)
    return _chosen_links(recipe.links, document), 0


def _chosen_links(spec: Spec, document: Document) -> Iterator[str]:
    for value in spec.members(Scope(document)):
        if (document.is_xml or _may_be_link(value)) and (link := link_of(value)) is not None:
            # In XML, each element may have a base of its own.
            yield (document.absolute(link, value) or link) if document.is_xml else link


def _absolute(document: Document, links: Iterable[str]) -> list[str]:
    return [document.absolute(link) or link for link in dict.fromkeys(links)]


def _anchors(document: Document, chosen: list[str]) -> list[tuple[str, str]]:
    """The page's links to the web with their texts, and any others that the task takes from it."""
    anchors = []
    root = document.html
    for element in [Element(node, root.dom) for node in root.node.css(LINKING)[:MAX_LINKS]] if root else ():
        node = element.node
        link = link_of(element) or ""
        image = node.css_first("img[alt]")
        text = element.text or node.attrs.sget("alt") or (image.attrs.sget("alt") if image else "")
        anchors.append((document.absolute(link) or link, text[:MAX_LINK_TEXT_CHARS]))
    named = {url for url, _ in anchors}
    anchors += [(url, "") for url in chosen if url not in named]
    return [anchor for anchor in dict.fromkeys(anchors) if not has_other_scheme(anchor[0])][:MAX_LINKS]


def _may_be_link(value: Any) -> bool:
    """In HTML, an element's text is no link."""
    return not isinstance(value, Element) or "href" in value.node.attrs or "src" in value.node.attrs
