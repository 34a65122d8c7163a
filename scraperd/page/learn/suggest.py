"""This module is the entry for `suggest` and `--auto`: it turns sample pages, and any examples, into task options."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from scraperd.model.options import STANDARD_FIELDS, Options
from scraperd.model.urls import site_of
from scraperd.page.currencies import AMOUNT
from scraperd.page.learn.columns import find_columns
from scraperd.page.learn.data import data_columns, data_paging
from scraperd.page.learn.from_examples import options_from_examples
from scraperd.page.learn.listing import listing_of, selected_rows
from scraperd.page.learn.naming import field_name
from scraperd.page.learn.outline import HtmlNode
from scraperd.page.learn.page_kinds import PageKind, likeliest_listing, page_kind
from scraperd.page.learn.rows import RowGroup, row_groups
from scraperd.page.learn.samples import NothingLearned, Sample
from scraperd.page.learn.selectors import element_specs, is_marked_as_label, label_before, quoted
from scraperd.page.learn.trials import LearningBudget, selected_nodes
from scraperd.protocol.learning import Suggestion

PREVIEW_ROWS = 5
_JUDGED_SAMPLES = 3
_MAX_LABELLED_VALUES = 12
_ONE_SITE = (
    "Selectors are learned for one site at a time, and this list has several. These are for {}. For product pages or "
    "articles from any site, use --extract product or --extract article."
)


def suggest(
    samples: Sequence[Sample], given: Options, examples: Mapping[str, Sequence[str]], budget: LearningBudget
) -> Suggestion:
    """Returns the options to add to those that the user has given. Raises NothingLearned if there are none.

    Selectors are learned from the samples of the first one's site. The others show if they fit elsewhere too.
    """
    site = _site(samples[0])
    is_html = samples[0].document.html is not None
    own = [each for each in samples if _site(each) == site and (each.document.html is not None) == is_html]
    strangers = [each for each in samples if _site(each) != site]
    notes = [_ONE_SITE.format(site)] if strangers else []
    if not (is_html or samples[0].document.is_xml or isinstance(samples[0].document.json, dict | list)):
        sent = samples[0].document.essence or "of no stated type"
        raise NothingLearned(f"The response is {sent}. Selectors can be learned from HTML, JSON and XML.")
    try:
        if examples:
            found = options_from_examples(own, given, examples, budget)
        else:
            found = _from_html(own, given, budget, notes) if is_html else _from_data(own, given)
    except NothingLearned as error:
        raise NothingLearned(" ".join([str(error), *notes])) from None
    taken = given.field_names
    found["fields"] = {name: spec for name, spec in found["fields"].items() if name.removesuffix("[]") not in taken}
    if (found.get("each") or given.has_items) and not given.turns_pages:
        found |= _paging(own)
    options = {key: value for key, value in found.items() if value}
    if stranger := next((each for each in strangers if not _fits(each, given, options)), None):
        raise NothingLearned(f"{notes[0]} They do not fit {stranger.url}.")
    pages = [each.rows(given, options) for each in (own[:1] if found.get("each") else own)]
    rows = [row for page in pages for row in page] or next(
        filter(None, (each.rows(given, options) for each in own)), []
    )
    return Suggestion(options=options, rows=rows[:PREVIEW_ROWS], row_count=len(rows), notes=notes)


def _site(sample: Sample) -> str:
    return site_of(urlsplit(sample.url).hostname or "")


def _fits(sample: Sample, given: Options, options: Mapping[str, Any]) -> bool:
    """Says whether most fields have a value on this page, as they do where several sites share their software."""
    page = sample.read(given, options)
    return bool(page.items or page.fields) and len(page.empty_fields) * 2 < max(1, len(options.get("fields", ())))


def _paging(samples: Sequence[Sample]) -> dict[str, str]:
    if samples[0].document.html:
        return {"next": "auto"} if any(each.has_next_page for each in samples) else {}
    return next(filter(None, (data_paging(each.document, each.url) for each in samples)), {})


def _from_data(samples: Sequence[Sample], given: Options) -> dict[str, Any]:
    each, fields = max(
        (data_columns(sample.document, given.each) for sample in samples),
        key=lambda found: (bool(found[0]), len(found[1])),
    )
    if not fields:
        raise NothingLearned("The response holds no values.")
    return {"each": None if given.each else each, "fields": fields}


def _from_html(samples: Sequence[Sample], given: Options, budget: LearningBudget, notes: list[str]) -> dict[str, Any]:
    if given.has_items and not given.each:
        return {"fields": {}}  # the page names the columns itself
    if given.extract:
        return {"fields": _fields_of_one_thing(samples, given.extract, budget)}
    if given.each:
        if not (rows := [row for sample in budget.limit(samples) for row in selected_rows(given.each, sample.outline)]):
            raise NothingLearned(f"--each {given.each} matches nothing. Leave it out, to have the rows found too.")
        return {"fields": _columns_or_fail(find_columns(rows, budget))}
    judged = [(each, *_judge(each, budget)) for each in budget.share(2).limit(samples[:_JUDGED_SAMPLES])]
    listings = [group for _, kind, group in judged if kind == "listing" and group]
    about_one_thing = [kind for _, kind, _ in judged if kind in STANDARD_FIELDS]
    if listings:
        best = max(listings, key=lambda group: group.score)
        listing = listing_of(best.rows, [each.outline for each, _, _ in judged], budget)
        # A search with one hit looks like a product's page, but that hit is a row like any other.
        with_rows = {row.top.outline for row in listing.rows}
        first_is_listing = judged[0][1] == "listing"
        if len(listings) >= len(about_one_thing) or (first_is_listing and len(with_rows) == len(judged)):
            return {"each": listing.each, "fields": _columns_or_fail(find_columns(listing.rows, budget))}
    kind = about_one_thing[0] if about_one_thing else "other"
    fields = _fields_of_one_thing(samples, kind, budget)
    advice = "To choose the values yourself, give examples such as --example 'price=4.50'. Two for one name mean rows."
    if not fields:
        raise NothingLearned(f"The page is no listing, product or article. {advice}")
    what = {"product": "a product", "article": "an article"}.get(kind, "about one thing")
    notes.append(f"The page seems to be {what} and no listing, so it gives one row. {advice}")
    return {"fields": fields}


def _judge(sample: Sample, budget: LearningBudget) -> tuple[PageKind, RowGroup | None]:
    best = likeliest_listing(row_groups(sample.outline, budget))
    return page_kind(sample.outline, best, is_paged=sample.is_paged), best


def _columns_or_fail(fields: dict[str, str]) -> dict[str, str]:
    if not fields:
        raise NothingLearned("The page has rows, but no text or link in them differs from row to row.")
    return fields


def _fields_of_one_thing(samples: Sequence[Sample], kind: str, budget: LearningBudget) -> dict[str, str]:
    """Returns the fields for a product or an article: the standard ones that have values, and the labelled values."""
    standard = {name: f"{kind}:{name}" for name in STANDARD_FIELDS.get(kind, ())}
    fields = {
        name: spec
        for name, spec in standard.items()
        if any(each.value_of(spec) is not None for each in budget.limit(samples))
    }
    labelled = {} if kind == "article" else _labelled_values(samples, budget)
    if not fields and len(labelled) < 2:
        return {}
    if not fields and samples[0].value_of("css:h1"):
        fields["title"] = "css:h1"
    return fields | {name: spec for name, spec in labelled.items() if name not in fields}


def _labelled_values(samples: Sequence[Sample], budget: LearningBudget) -> dict[str, str]:
    """Returns a field for each label in the samples' definition lists and two-column tables."""
    cells: dict[str, dict[Sample, HtmlNode]] = defaultdict(dict)
    read = list(budget.limit(samples))
    for sample in read:
        for node in filter(_is_value_cell, sample.outline.nodes):
            if (before := label_before(node)) and is_marked_as_label(*before):
                cells[before[0]].setdefault(sample, node)
    fields: dict[str, str] = {}
    for label, nodes in budget.limit(list(cells.items())[:_MAX_LABELLED_VALUES]):
        if (name := field_name(label)) and (spec := _spec_by_label(label, nodes, read)):
            is_price = all(AMOUNT.fullmatch(node.text) for node in nodes.values())
            fields.setdefault(name, spec + " >> number" * is_price)
    return fields


def _is_value_cell(node: HtmlNode) -> bool:
    is_second_of_two = node.position == 1 and node.parent is not None and len(node.parent.children) == 2
    is_value = node.tag == "dd" or (node.tag == "td" and is_second_of_two)
    return is_value and 0 < len(node.text) <= 200 and not (node.is_hidden or node in node.outline.boilerplate)


def _spec_by_label(label: str, nodes: Mapping[Sample, HtmlNode], samples: Sequence[Sample]) -> str | None:
    """Returns a spec that names the label, and selects its value on the samples that have it and nothing on others."""

    def fits(spec: str, sample: Sample) -> bool:
        found = [node.text for node in selected_nodes(spec, sample.page, 1)]
        return found == ([nodes[sample].text] if sample in nodes else [])

    sample, node = next(iter(nodes.items()))
    specs = [each.text for each in element_specs(node, sample.page) if quoted(label)[:-1] in each.text]
    right_here = (spec for spec in specs if fits(spec, sample))
    return max(right_here, key=lambda spec: sum(fits(spec, each) for each in samples), default=None)
