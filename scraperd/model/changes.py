"""The rules for comparing a run with an earlier one: how a page or an item is identified, and what counts as a change.

The state of a task's comparison is here too. `store/changes/` applies these rules to the stored rows.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec

from scraperd.model.entry import Entry, Role
from scraperd.model.levels import FOLLOW_KEYS
from scraperd.model.lifecycle import Lifecycle
from scraperd.model.options import Options, options_with
from scraperd.model.relative_dates import without_drift
from scraperd.model.result import (
    GONE_STATUSES,
    Change,
    Result,
    ResultRow,
    Values,
    is_empty,
    values_of,
)
from scraperd.model.secrets import masker_of
from scraperd.model.settings import Trait
from scraperd.model.urls import digest, parse_listed, route_of, url_key

_DEFAULTS = Options()
# The layout of a hash that released stores hold. Never edit it: a new option needs only `Trait.SHAPES_REACH`.
_REACH_IN_FORMAT_5 = (
    ("depth", "links", "scope", "include", "exclude", "outside"),
    ("sitemap", "next", "next_param", "form", "json_body"),
    ("each", "table", "key"),
    ("render", "render_if_needed", "wait_for", "scroll", "click"),
)


class BaselinePage(msgspec.Struct, array_like=True, gc=False):
    """One page of the baseline: its result in the last run that could read it, or else its latest failure."""

    id: int
    reach: int  # `reach_of` that run's options
    role: Role
    row: ResultRow
    is_carried: bool = False  # the last good run did not read it, and an earlier one did

    @property
    def values(self) -> Values | None:
        return values_of(self.role, self.row.result) if self.row.result.is_whole else None


def page_key(entry: Entry, cells: Mapping[str, Any], placeholders: set[str]) -> str:
    """Returns the key that identifies a page across runs: its URL, and the values that went into its POST body.

    The list's other columns are left out, so that editing them does not make the page a new one.
    """
    url, extras = parse_listed(entry.url), entry.extras
    posted: list[Any] = [extras.value, extras.paging and extras.paging.value] if extras else [None, None]
    if entry.level:
        posted += [entry.level, *entry.level_state.posted]
    elif placeholders and not (entry.provenance and not extras):
        posted += [cells.get(name) for name in sorted(placeholders)]
    if extras and extras.paging and extras.paging.turn:
        posted.append(extras.paging.turn)
    if extras and extras.hidden:  # so that a page stays the same one when its secret is changed
        posted += extras.hidden.references
    body = msgspec.json.encode(posted).decode() if any(part is not None for part in posted) else ""
    return url_key((url.href + route_of(entry.url) if url else entry.url) + body)


def page_identity(entry: Entry) -> str:
    """Returns the text by which a user names a page in `history`: the value that was posted for it, or else its URL."""
    if entry.extras and entry.extras.value is not None:
        return entry.extras.value
    return url.href + route_of(entry.url) if (url := parse_listed(entry.url)) else entry.url


def item_key(item: Values, key: str | None, names: Sequence[str] | None) -> tuple[str, str | None]:
    """Returns the hash that identifies an item across runs, and the text of its --key field if it has one.

    An item with no key is identified by the values of the fields in `names`.
    """
    if key and not is_empty(value := item.get(key)):
        written = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        return url_key(f"={written}"), written
    values = item if names is None else {name: item.get(name) for name in names}
    return url_key(msgspec.json.encode(values, order="sorted").decode()), None


def change_between(was: Values, now: Values, *, are_whole: bool = False) -> Change:
    """Compares a row's old and new values, and returns "same", "changed" or "new".

    Unless `are_whole` is set, only the fields that both runs extract are compared, and a row with none is new.
    """
    if are_whole:
        return "same" if was == now else "changed"
    if not (common := was.keys() & now.keys()):
        return "new"
    return "same" if all(was[name] == now[name] for name in common) else "changed"


def change_of_page(known: BaselinePage | None, role: Role, result: Result) -> Change:
    """Returns how a page's result differs from the baseline.

    An incomplete page gives "unknown", and so does a failure other than 404 or 410.
    """
    if result.incomplete:
        return "unknown"
    was, now = known.values if known else None, values_of(role, result)
    if result.error:
        return "gone" if was and result.error == "http" and result.status in GONE_STATUSES else "unknown"
    if now is None:
        return "gone" if was else "same" if known else "new"
    if not (known and was):
        return "new"
    return change_between(was, without_drift(was, now, known.row.result.relative_dates, result.relative_dates))


def reach_of(options: Options) -> int:
    """Returns a run's reach: a hash of the options that decide which pages and items the run can find.

    If two runs differ in reach, a page that only the earlier one found may still exist, so it is not reported as gone.
    The hash is stored and must stay the same across releases. Options that were added after store format 5 therefore go
    into it only when they differ from their defaults.
    """
    if options.levels:
        key_spec = [level.fields.get(options.key or "") for level in options.by_level]
        follows = [[level.get(key) for key in FOLLOW_KEYS] for level in options.levels]
        return digest([*map(reach_of, options.by_level)], follows, options.key, key_spec)
    if masker := masker_of(options.secrets):  # a new token reaches the same pages
        bodies = masker.value(options_with(Trait.HAS_PLACEHOLDERS, options), masker.with_references)
        options = msgspec.structs.replace(options, **bodies)
    in_format_5 = [[getattr(options, name) for name in group] for group in _REACH_IN_FORMAT_5]
    in_format_5[2].append(options.fields.get(options.key or ""))
    later = {
        name: value
        for name, value in options_with(Trait.SHAPES_REACH, options).items()
        if value != getattr(_DEFAULTS, name) and not any(name in group for group in _REACH_IN_FORMAT_5)
    }
    return digest(*in_format_5, later) if later else digest(*in_format_5)


TrackingState = Literal["recalling", "ready", "comparing"]
TrackingEvent = Literal["recalled", "compare", "compared"]
CHANGE_KINDS = ("new", "changed", "gone")

TRANSITIONS: dict[TrackingState, dict[TrackingEvent, TrackingState]] = {
    "recalling": {"recalled": "ready"},  # it copies the baseline, and fetches nothing meanwhile
    "ready":     {"compare": "comparing"},
    "comparing": {"compared": "ready"},
}  # fmt: skip


class ChangeCounts(msgspec.Struct, omit_defaults=True):
    """The totals of one comparison: its changes by kind, its duplicate keys, and the figures for the verdict."""

    rows: dict[str, int] = {}  # by kind
    duplicates: int = 0
    some_duplicates: list[str] = []
    absent: int = 0  # the rows that count as gone only because the run did not find them
    lost: int = 0  # the URLs that the last good run read, and that now fail other than with 404 or 410
    rows_before: int = 0  # the rows that this run's pages had in the baseline
    rows_unreached: int = 0  # the rows of the other pages that this run's listed URLs led to in the baseline

    def add(self, kind: str) -> None:
        self.rows[kind] = self.rows.get(kind, 0) + 1


class Tracking(msgspec.Struct, omit_defaults=True):
    """The state of change detection for a task with --since. It is stored with the task."""

    source: int | None = None  # the id of the task that it compares with
    state: TrackingState = "ready"
    names: list[str] | None = None  # the fields that both tasks have, by which an item with no key is known
    known: int = 0  # the number of pages copied from the baseline
    has_partial_list: bool = False  # its URLs came from a task that may have missed some
    has_page_numbers: bool = False  # the comparison has indexed the pages by their `page_identity`
    # A round is one comparison. Each starts afresh, so that it is right whatever has been retried or appended.
    round: int = 0
    basis: tuple[int, int, bool] | None = None  # `comparison_basis` of the task when this round began
    counts: ChangeCounts = msgspec.field(default_factory=ChangeCounts)
    counting: ChangeCounts = msgspec.field(
        default_factory=ChangeCounts
    )  # the counts of the comparison that is under way
    # It is set if the run was reopened after its delivery. This round's changes below this sort key were delivered.
    delivered_below: int | None = None
    announced: dict[str, int] = {}  # the counts that the metrics include already

    def on(self, event: TrackingEvent) -> None:
        self.state = Lifecycle(TRANSITIONS, self.state).on(event)
