"""This module runs a recipe on a complete response, to extract its fields, items, links and next page."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import msgspec

from scraperd.model.errors import FetchError
from scraperd.model.levels import FOLLOWED_LINK
from scraperd.model.limits import MAX_LINK_TEXT_CHARS, MAX_LINKS, MAX_VALUES_BYTES, MIB
from scraperd.model.result import empty_in_every_row
from scraperd.page.document import SHELL_TEXT_CHARS, Document, is_shell
from scraperd.page.links import LINK_SELECTOR, followable_links, has_other_scheme
from scraperd.page.markup.dom import Element
from scraperd.page.markup.pairs import labelled_values
from scraperd.page.markup.tables import table_rows
from scraperd.page.next_link import note_script_pager, read_next
from scraperd.page.page import Page
from scraperd.page.paging_clues import read_clues, with_marks
from scraperd.page.recipe import Recipe
from scraperd.page.steps.converters import has_link, link_of
from scraperd.page.steps.spec import Spec, step_name
from scraperd.page.steps.step import Item, StepContext, to_json

Row = dict[str, Any]


@contextmanager
def _label_errors(what: str) -> Iterator[None]:
    """Adds a note that names the current work to any exception, unless it has a note already.

    This is how the message for a page that runs out of time can say which option was slow.
    """
    try:
        yield
    except BaseException as error:
        if not hasattr(error, "__notes__"):
            error.add_note(what)
        raise


def extract(page: Page, recipe: Recipe, document: Document, *, links: bool, max_items: int | None = None) -> None:
    """Fills in `page` with everything that the recipe asks for.

    `links` says whether the crawl wants this page's links. `max_items` is for a preview, which needs only some.
    """
    context = StepContext(document)
    page.unwanted = next((spec.text for spec in recipe.fail_if if _finds_anything(spec, document)), None)
    marks: list[int] = []
    if recipe.options.has_items:
        with _label_errors("--each" if recipe.each else "--table" if recipe.table else "--pairs"):
            items: Iterator[Item] = islice(find_items(recipe, context), max_items)
            items = with_marks(items, marks) if recipe.options.turns_pages else items
            page.items = rows = _extract_rows(recipe, document, items, page.item_keys)
    else:
        rows = _extract_rows(recipe, document, [None], [])
        page.fields = rows[0] or None
    page.empty_fields = empty_in_every_row([each.name for each in recipe.fields], rows)
    if recipe.next:
        with _label_errors("--next"):
            read_next(page, recipe.next, context, is_cursor=bool(recipe.options.next_param))
        if recipe.options.next == "auto" and page.items and page.next is None and not recipe.options.next_param:
            note_script_pager(page, document)
    if recipe.options.turns_pages:
        page.clues = read_clues(page, recipe, document, marks)
    if links:
        with _label_errors("finding the links"):
            found, page.nofollow = _find_links(recipe, document)
            page.links = _absolute_links(document, found)
    if recipe.download:
        with _label_errors("--download"):
            page.downloads = _absolute_links(document, _selected_links(recipe.download, document))
    if recipe.options.login and (page.links or page.downloads or FOLLOWED_LINK in recipe.options.field_names):
        from scraperd.page.logout import logout_links

        page.logout_links = logout_links(document)
    if recipe.options.keep_links:
        with _label_errors("--keep-links"):
            page.anchors = _anchors(document, [*page.links, *page.downloads])
    page.is_shell = _extracted_little(page, recipe, links=links) and is_shell(document)


def _finds_anything(spec: Spec, document: Document) -> bool:
    """Says whether a --fail-if spec matches.

    `false`, 0 and empty values do not count, so that `json:error` or `xpath:count(//form)` can serve as a test.
    """
    with _label_errors(f"--fail-if {spec.text}"):
        return any(spec.values(StepContext(document, wants_all=False)))


def find_items(recipe: Recipe, context: StepContext) -> Iterator[Item]:
    """Yields the table rows of --table, the one item of --pairs, or the matches of --each."""
    if recipe.table and (root := context.document.html):
        yield from (Item(element, cells) for element, cells in table_rows(root.find(recipe.table)))
    if recipe.pairs and (root := context.document.html) and (pairs := labelled_values(root.find(recipe.pairs))):
        yield Item(root, pairs)
    for value in recipe.each.members(context) if recipe.each else ():
        if isinstance(value, Element):
            yield Item(value)
        elif value is not None:
            yield Item(data=to_json(value))


def _extract_rows(recipe: Recipe, document: Document, items: Iterable[Item | None], keys: list[str]) -> list[Row]:
    """Returns a row of field values for each item. An item of None stands for the whole page.

    A field that does not depend on the item is evaluated only once. Column names that come from the page itself (table
    headers and JSON keys) are appended to `keys`.
    """
    rows, size = [], 0
    page_values: Row = {}
    item_keys: Row = {}
    keeps_items = recipe.options.has_own_columns
    for item in items:
        row = {}
        if item and keeps_items:
            row = _item_as_row(item)
            item_keys |= row
        for name, wants_all, spec in recipe.fields:
            try:
                if item and spec.steps[0].reads_item(item):
                    row[name] = field_value(spec, StepContext(document, item, wants_all, name))
                elif name in page_values:
                    row[name] = page_values[name]
                else:
                    row[name] = page_values[name] = field_value(spec, StepContext(document, None, wants_all, name))
            except BaseException as error:
                error.add_note(f"the field {name}")
                raise
        size = _add_to_size(size, row)
        rows.append(row)
    keys += item_keys
    return rows


def _item_as_row(item: Item) -> Row:
    """Returns a table row's cells or a JSON item as a row. An element has no columns of its own, so it is an error."""
    if item.data is None:
        raise FetchError(
            "parse", "--each found elements: add a --field to say what to take from each, such as css::scope"
        )
    return dict(item.data) if isinstance(item.data, dict) else {"value": item.data}


def field_value(spec: Spec, context: StepContext) -> Any:
    """Returns the spec's first value, or the list of all its values for a field such as `name[]`."""
    if not context.wants_all:
        return to_json(spec.first(context))
    values, size = [], 0
    for value in map(to_json, spec.members(context)):
        size = _add_to_size(size, value)
        values.append(value)
    return values


def _add_to_size(size: int, value: Any) -> int:
    """Returns `size` plus the value's size as JSON, and fails the page if the sum is over the limit.

    Nested elements repeat each other's text, so even a small page can give values of any size.
    """
    if (size := size + len(msgspec.json.encode(value))) > MAX_VALUES_BYTES:
        raise FetchError("too_large", f"the page's fields come to more than {MAX_VALUES_BYTES // MIB} MiB")
    return size


def _find_links(recipe: Recipe, document: Document) -> tuple[Iterable[str], int]:
    """Returns the links to follow, not yet resolved, and the number of links that are marked nofollow."""
    if not recipe.links:
        return followable_links(document.html.node) if document.html else ([], 0)
    return _selected_links(recipe.links, document), 0


def _selected_links(spec: Spec, document: Document) -> Iterator[str]:
    """Yields the links that a --links or --download spec selects."""
    for value in spec.members(StepContext(document)):
        if (document.is_xml or _may_be_link(value)) and (link := link_of(value)) is not None:
            # In XML, each element may have a base of its own.
            yield (document.absolute(link, value) or link) if document.is_xml else link


def _absolute_links(document: Document, links: Iterable[str]) -> list[str]:
    """Resolves each distinct link. One that does not parse is kept as written, so that it can be counted later."""
    return [document.absolute(link) or link for link in dict.fromkeys(links)]


def _anchors(document: Document, chosen: list[str]) -> list[tuple[str, str]]:
    """Returns the (URL, text) pairs for --keep-links.

    They are the page's HTTP links, followed by any links in `chosen` that are not among those, with an empty text.
    """
    anchors = []
    root = document.html
    for element in [Element(node, root.dom) for node in root.node.css(LINK_SELECTOR)[:MAX_LINKS]] if root else ():
        node = element.node
        link = link_of(element) or ""
        image = node.css_first("img[alt]")
        text = element.text or node.attrs.sget("alt") or (image.attrs.sget("alt") if image else "")
        anchors.append((document.absolute(link) or link, text[:MAX_LINK_TEXT_CHARS]))
    named = {url for url, _ in anchors}
    anchors += [(url, "") for url in chosen if url not in named]
    return [anchor for anchor in dict.fromkeys(anchors) if not has_other_scheme(anchor[0])][:MAX_LINKS]


def _may_be_link(value: Any) -> bool:
    """Says whether a value from an HTML page can be a link. An element can only if an attribute holds one."""
    return not isinstance(value, Element) or has_link(value)


def _extracted_little(page: Page, recipe: Recipe, *, links: bool) -> bool:
    """Says whether extraction found so little that it is worth checking whether the page is an empty shell.

    A field for the page's whole text is never empty, even on a shell, so a short text counts as nothing.
    """
    if page.items is not None:
        return not page.items
    if not recipe.fields:
        return links and not page.links
    fields = page.fields or {}
    return all(
        name in page.empty_fields
        or (step_name(spec.parts[0]) in ("main", "text", "markdown") and len(str(fields[name])) < SHELL_TEXT_CHARS)
        for name, _, spec in recipe.fields
    )
