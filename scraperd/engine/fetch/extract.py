"""The stages that copy a parsed page's values into the result, and that fail a page which is not the one wanted."""

from scraperd.engine.fetch.context import Attempt, Hop
from scraperd.model.errors import FetchError
from scraperd.model.result import empty_in_every_row, is_empty


def check_unwanted(attempt: Attempt, hop: Hop) -> None:
    """Fails a page that matches --fail-if. The result keeps the title, to show what was served instead."""
    if hop.page.unwanted:
        attempt.result.title = hop.page.title
        raise FetchError("unwanted", f"the page has what --fail-if looks for: {hop.page.unwanted}")


def take_values(attempt: Attempt, hop: Hop) -> None:
    """Copies the page's title, fields and items into the result.

    It fails a page with no title if the title is all that the task wants, unless the response is a file to keep.
    """
    page, result, options = hop.page, attempt.result, attempt.options
    if page.charset:
        attempt.trace.note("charset", charset=page.charset, source=page.charset_source)
    for note in page.notes:
        attempt.trace.note(**note)
    result.title, result.fields, result.items = page.title, page.fields, page.items
    result.detail = page.detail or result.detail
    attempt.output.empty_fields, attempt.output.item_keys = page.empty_fields, page.item_keys
    attempt.output.is_shell = page.is_shell and not options.renders
    if attempt.output.is_shell:
        attempt.trace.note(
            "shell", advice="--render-if-needed" if page.title is None or not options.wants_title_only else "--render"
        )
    attempt.output.anchors = page.anchors if attempt.traits.is_in_scope else []
    is_kept_file = (options.keep_pages or options.offline) and not page.is_html
    if page.title is None and options.wants_title_only and not is_kept_file:
        kind = result.content_type or "of no stated type"
        raise FetchError("notitle", "the page has no title" if page.is_html else f"the response is {kind}, not HTML")


def check_subject_found(attempt: Attempt, hop: Hop) -> None:
    """Fails a page on which --extract found none of its fields, so that it is not a product or an article."""
    names, rows = attempt.options.extracted_fields, hop.page.items or [hop.page.fields or {}]
    if names and empty_in_every_row(names, rows) == names:
        raise FetchError("missing", f"no {attempt.options.extract} was found on the page")


def check_required(attempt: Attempt, hop: Hop) -> None:
    """Fails a page that lacks a field of --require, by itself or in half of its items, or that has no item at all."""
    page, options = hop.page, attempt.options
    if options.has_items and not page.items:
        raise FetchError("missing", "the page has no item, and --require asks for one")
    rows = page.items or [page.fields or {}]
    for name in options.require:
        is_title = name == "title" and name not in (*options.field_names, *page.item_keys)
        values = [page.title] if is_title else [row.get(name) for row in rows]
        if (empty := sum(map(is_empty, values))) * 2 >= len(values):
            where = f" in {empty:,} of {len(values):,} items" if empty < len(values) else ""
            raise FetchError("missing", f"the required field {name} is empty{where}")
