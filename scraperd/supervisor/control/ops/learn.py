"""The handlers that learn selectors: `suggest` and `repair`.

Both fetch a few sample pages as `try` does, with permits, robots.txt and the login, and then hand those to the process
that learns. If that finds nothing in a page with scripts, the samples are fetched once more, rendered.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from scraperd.model.columns import InputColumnNames
from scraperd.model.entry import Entry, NewUrl, new_url
from scraperd.model.errors import BadInput, Refused
from scraperd.model.levels import corrected_level
from scraperd.model.limits import MAX_SAMPLE_PAGES, MAX_SAMPLED_URLS, spread
from scraperd.model.options import (
    Options,
    apply_options,
    check_list_columns,
    check_options,
    declared_with,
    shown_options,
)
from scraperd.model.result import KeptPage, ResultRow, is_empty
from scraperd.model.settings import Trait
from scraperd.model.task import Task
from scraperd.model.text import without_password
from scraperd.model.urls import parse_listed, site_of
from scraperd.protocol import messages
from scraperd.protocol.learning import LearningRequest, SamplePage, Suggestion
from scraperd.store import records
from scraperd.store.base import as_json
from scraperd.store.changes import baseline
from scraperd.supervisor.config import new_options
from scraperd.supervisor.control.context import OpContext
from scraperd.supervisor.control.lists import listed_row
from scraperd.supervisor.control.ops.submit import finished_trial
from scraperd.supervisor.control.ops.tasks import later_chunks
from scraperd.supervisor.control.server import ClientConnection
from scraperd.supervisor.learning import learn_in_a_process

_COMPARED_RESULTS = 100  # a repair picks its samples from this many results of each level
_OTHER_SITES = 2  # this many other sites are sampled, to see if the selectors fit them too
_NAMING_FIELDS = ("require", "optional", "key", "expect")  # these may name fields that have yet to be learned
_SELECTING = ("fields", "each", "table", "pairs", "extract", "outside", "render_if_needed")
_ABOUT_OTHER_RUNS = ("name", "since", "from", "offline", "compare_runs", "keep_runs")


class _SampleUrl(NamedTuple):
    """A URL to learn from. For a repair, `known_rows` are the rows that the last good run took from it."""

    url: NewUrl
    known_rows: list[dict[str, Any]]


def suggest(context: OpContext, client: ClientConnection, request: messages.SuggestRequest) -> str:
    """Learns options from the start of the client's list, and returns a `Suggestion` as JSON."""
    given = {key: value for key, value in check_options(request.options).items() if key not in _NAMING_FIELDS}
    examples = {name: values for name, values in request.examples.items() if values}
    check_options({"fields": dict.fromkeys(examples, "css:html")})
    # `each` is refused without a field, and the fields are what is asked for.
    options = new_options(
        context.config_file.config, msgspec.to_builtins(given | {"fields": {"_": "css:html"} | given.get("fields", {})})
    )
    options = replace(options, fields={name: spec for name, spec in options.fields.items() if name != "_"})
    if options.sitemap or options.source:
        raise BadInput(
            "selectors are learned from listed pages, so not with --sitemap or --from. "
            "Run `scraperctl suggest` on a few of the pages, and use its selectors."
        )
    if options.levels:
        raise BadInput("selectors are learned for one level at a time. Run `scraperctl suggest` on a page of each.")
    urls: dict[str, NewUrl] = {}
    names = InputColumnNames()
    for rows in client.receive_rows(shown_options(options)):
        listed = (listed_row(row, options, names) for row in rows[: MAX_SAMPLED_URLS - len(urls)])
        urls |= {url.key: url for url in listed if url.name}
    if not urls:
        raise BadInput("the list holds no URL. For a list of ids or keywords, use --url-template.")
    check_list_columns(options, names.known)
    samples = [_SampleUrl(url, []) for url in _choose(list(urls.values()))]
    return msgspec.json.encode(
        _learn(context, client, samples, LearningRequest([], options, examples), list(names.known))
    ).decode()


def _choose(urls: list[NewUrl]) -> list[NewUrl]:
    """Chooses the sample URLs: several from the site of the list's first URL, and one each from a few others."""
    by_site: dict[str, list[NewUrl]] = {}
    for url in urls:
        by_site.setdefault(site_of(url.name), []).append(url)
    own, *others = by_site.values()
    return [*spread(own, MAX_SAMPLE_PAGES), *(each[0] for each in others[:_OTHER_SITES])]


def repair(context: OpContext, client: ClientConnection, request: messages.RepairRequest) -> str:
    """Learns new selectors for a task by finding the values of its last good run in the present pages.

    It returns the task's view and a `Suggestion` as JSON. With `with_urls`, it first sends the task's listed URLs in
    chunks.
    """
    task = context.store.read(records.find, request.task)
    if not (task.options.field_names or task.options.has_items):
        raise Refused(f"{task.label} has no fields, so there is nothing to repair")
    good = context.store.read(records.find, f"{task.name}@good")
    levels = task.options.by_level
    known = _results_with_values(context, good, len(levels))
    if not known or len(good.options.by_level) != len(levels):
        raise Refused(f"{good.label}, the last good run, has no values for these selectors")
    repairs = [
        _learn(
            context,
            client,
            _known_pages(known[index]),
            LearningRequest([], options, is_repair=True),
            good.input_columns,
        )
        if known[index]
        else Suggestion()
        for index, options in enumerate(levels)
    ]
    found = _of_all_levels(repairs) if task.options.levels else repairs[0]
    if found.options:
        context.store.write(baseline.note_repair, good.id, _corrected(good.options, repairs))
    after = 0
    while request.with_urls and (
        rows := context.store.read(records.results_in_order, task.id, after, MAX_SAMPLED_URLS)
    ):
        client.send("chunk", [_as_listed(row.entry) for row in rows if row.entry.provenance is None])
        after = rows[-1].n
    return msgspec.json.encode(
        msgspec.structs.asdict(found) | {"task": context.views.show(task.id), "good_run": good.id}
    ).decode()


def _corrected(options: Options, repairs: list[Suggestion]) -> Options:
    """Returns a task's options with the corrections for each of its levels."""
    if not options.levels:
        changes = repairs[0].options
        return replace(options, **changes | {"fields": options.fields | changes.get("fields", {})})
    tables = (corrected_level(level, each.options) for level, each in zip(options.levels, repairs, strict=True))
    return replace(options, levels=tuple(tables))


def _as_listed(entry: Entry) -> str:
    return entry.extras.value if entry.extras and entry.extras.value else without_password(entry.url)


def _of_all_levels(repairs: list[Suggestion]) -> Suggestion:
    """Joins the repairs of a job's levels. The changes are in the option `level`, with a table for each level."""
    joined = replace(repairs[-1], options={}, notes=[], broken=[], failure=None)
    for number, each in enumerate(repairs, 1):
        joined.notes += (f"level {number}: {note}" for note in filter(None, [*each.notes, each.failure]))
        joined.broken += [f"level {number}"] if each.failure else [f"{name} of level {number}" for name in each.broken]
    if any(each.options for each in repairs):
        joined.options["level"] = [each.options for each in repairs]
    return joined


def _rows_of(row: ResultRow) -> list[dict[str, Any]]:
    return [] if row.result.error else row.result.items or [row.result.fields or {}]


def _filled_fields(row: ResultRow) -> int:
    return len({name for each in _rows_of(row) for name, value in each.items() if not is_empty(value)})


def _results_with_values(context: OpContext, run: Task, levels: int) -> dict[int, list[ResultRow]]:
    """Returns, for each level, the run's first results that have values.

    Reading stops once the last level has enough, since a level's results come after the ones that led to them.
    """
    found: dict[int, list[ResultRow]] = defaultdict(list)
    after = 0
    while len(found.get(levels - 1, ())) < _COMPARED_RESULTS and (
        rows := context.store.read(records.results_in_order, run.id, after, _COMPARED_RESULTS)
    ):
        for row in rows:
            if len(found.get(row.entry.level, ())) < _COMPARED_RESULTS and _filled_fields(row):
                found[row.entry.level].append(row)
        after = rows[-1].n
    return found


def _known_pages(rows: list[ResultRow]) -> list[_SampleUrl]:
    """Chooses the samples among a run's results. Pages with more fields filled, and first pages, are preferred."""

    def preference(row: ResultRow) -> tuple[int, bool]:
        return _filled_fields(row), not (row.entry.extras and row.entry.extras.paging)

    def sample(row: ResultRow) -> _SampleUrl:
        entry = row.entry
        if entry.extras and entry.level:  # the task that fetches the samples has only one level
            entry = replace(entry, extras=replace(entry.extras, level=replace(entry.level_state, index=0)))
        url = new_url(entry, parse_listed(entry.revealed.url), as_json(row.input) if row.input else None, str(row.n))
        return _SampleUrl(url, _rows_of(row)[:_COMPARED_RESULTS])

    rows = sorted(rows, key=preference, reverse=True)
    best = [row for row in rows if preference(row) == preference(rows[0])]
    return [sample(row) for row in [*spread(best, MAX_SAMPLE_PAGES), *rows[len(best) :]][:MAX_SAMPLE_PAGES]]


def _learn(
    context: OpContext,
    client: ClientConnection,
    samples: Sequence[_SampleUrl],
    request: LearningRequest,
    columns: Sequence[str],
) -> Suggestion:
    options = request.options

    def attempt(*, renders: bool) -> Suggestion:
        pages, failures = _fetch(context, client, samples, _for_samples(options, renders, request.is_repair), columns)
        if not pages or (request.examples and failures[0]):
            return Suggestion(failure=next(filter(None, failures)))
        return learn_in_a_process(replace(request, pages=pages), client.check_connected)

    needs_scripts = bool(options.render or options.scroll or options.click or options.wait_for)
    found = attempt(renders=needs_scripts)
    if needs_scripts or not (found.has_scripts and (found.failure or found.broken)):
        return found
    try:
        new_options(context.config_file.config, {"render": True})
    except Refused as error:  # no browser can start
        return replace(found, notes=[*found.notes, f"The page has scripts, and rendering it might help, but {error}"])
    rendered = attempt(renders=True)
    if rendered.failure or (found.broken and len(rendered.broken) >= len(found.broken)):
        return found
    return rendered if options.renders else replace(rendered, options=rendered.options | {"render": True})


def _for_samples(options: Options, renders: bool, is_repair: bool) -> Options:
    """Returns options that fetch a page as the task would and keep it, but extract nothing and follow no links."""
    unset = [*_NAMING_FIELDS, *_SELECTING, *_ABOUT_OTHER_RUNS]
    unset += (each.key for trait in (Trait.FINDS_URLS, Trait.NAMES_HOOK) for each in declared_with(trait))
    if is_repair:
        unset.append("wait_for")  # after a redesign, it may never match
    changes = {"optional": ("title",), "keep_pages": True, "render": renders, "session": options.has_session or renders}
    return apply_options(options, changes, unset=dict.fromkeys(unset))


def _fetch(
    context: OpContext,
    client: ClientConnection,
    samples: Sequence[_SampleUrl],
    options: Options,
    columns: Sequence[str],
) -> tuple[list[SamplePage], list[str | None]]:
    """Returns the pages that could be fetched, and for each sample a sentence that says why it could not, or None."""
    pages, failures = [], []
    with finished_trial(context, client, [each.url for each in samples], options, columns) as (task, rows):
        if task.stopped_because:
            return [], [task.stopped_because]
        for sample, row in zip(samples, rows, strict=True):
            found = None if row.result.error else context.store.read(records.next_kept_page, task.id, row.n)
            kept = msgspec.msgpack.decode(found[1], type=KeptPage) if found and found[0] == row.n else None
            if kept and kept.body is not None:
                body = zlib.decompress(kept.body) + b"".join(later_chunks(context, kept.later, 0) if kept.later else ())
                pages.append(SamplePage(kept.url, kept.headers, body, sample.known_rows))
            why = f"{without_password(row.entry.url)} failed ({row.result.error}): {row.result.detail}"
            failures.append(None if kept and kept.body is not None else why)
    return pages, failures
