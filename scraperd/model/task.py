"""A task as the store keeps it, and as users see it."""

from typing import Any, Literal

import msgspec

from scraperd.model.changes import CHANGE_KINDS, Tracking
from scraperd.model.counts import ChainSource, LastGoodRun, RowCounts
from scraperd.model.lifecycle import STAGES, STATUSES, Lifecycle, Status, StatusEvent, TaskStage, TaskStageEvent
from scraperd.model.limits import MAX_ITEM_COLUMNS
from scraperd.model.login import Login
from scraperd.model.options import Options, shown_options
from scraperd.model.text import format_time

BUSIEST_HOSTS = 16
UNUSABLE_OPTIONS = "An engine cannot use the task's options"  # how `stopped_because` begins for a rejected task

Check = Literal["failed", "empty", "paging", "source", "lost", "rows", "filled", "distinct", "expect"]


class Problem(msgspec.Struct):
    """One reason why a run is bad: the check that it failed, and a message for the user."""

    check: Check
    message: str


class Verdict(msgspec.Struct, omit_defaults=True):
    """Whether a completed task's rows can be trusted. `verdict.py` works it out."""

    problems: list[Problem] = []  # the run is good if there are none
    notes: list[str] = []
    accepted: list[Problem] = []  # the problems that a user has set aside with `accept`


class Task(msgspec.Struct, kw_only=True, rename={"canaries": "witnesses"}):
    """A list of URLs with its options, status and counts. It is stored by attribute name, so those names are fixed."""

    id: int
    name: str
    options: Options = Options()
    stage: TaskStage = "building"
    status: Status = "waitSlot"
    extra_slot: bool = False
    owner: int | None = None  # the node that is building or trying it, while it is not listed
    waits_for: int | None = None
    is_run: bool = False  # `run` has started it or taken it over, so a later run of its name may replace it
    owes_changes: bool = False  # a client has promised to write its changes to an output
    job_digest: int | None = None  # a hash of the list and the options with which it was added
    generation: int = 0  # it is incremented to make the engines drop what they hold of the task, and read it again
    clearing: bool = False  # its pending URLs are being replaced, and none may be fetched

    total: int = 0
    done: int = 0
    errors: dict[str, int] = {}
    empty_fields: dict[str, int] = {}
    skipped_links: dict[str, int] = {}
    later_levels: dict[int, int] = {}  # for a job, how many URLs each level after the first has, by its index
    input_columns: list[str] = []
    busiest: dict[int, tuple[str, int]] = {}  # by key, the name and pending count of the hosts with the most URLs
    item_columns: list[str] = []  # the keys of items that are kept whole
    landings: dict[str, int] = {}  # the URLs that most redirects ended on, with their counts
    without_values: int = 0  # good results that cannot have values, such as sitemaps
    shells: int = 0  # pages that gave nothing, and looked as if their scripts were meant to fill them
    has_reached: bool = False  # whether its seen keys include redirect targets; see `reached_key`
    tracking: Tracking | None = None
    counts: RowCounts | None = None  # None if the results must be counted afresh, or an earlier release stored it
    last_good: LastGoodRun | None = None
    repaired_reach: int | None = None  # `reach_of` its options as `repair` has corrected them, which find the same
    chain_source: ChainSource | None = None
    verdict: Verdict | None = None  # None until it has completed
    login: Login | None = None
    logs_in_for: int | None = None  # the task for which this unlisted one performs the login
    stopped_because: str | None = None  # the reason, if it stopped by itself
    declined: str | None = None  # why it last had to wait for a node
    canaries: list[tuple[str, str, int, bool]] = []  # hosts that answered, for telling if the network is down

    # The highest numbers given out so far: to a URL, a pending row, a result in the order of commits, and a log event.
    last_n: int = 0
    last_ticket: int = 0
    last_arrival: int = 0
    last_event: int = 0

    created_at: int = 0  # these three are wall-clock times, and are only displayed
    started_at: int | None = None
    completed_at: int | None = None
    expires: float | None = None

    # This is not stored. The store computes it as it loads the task, and it applies only to this node.
    unsupported_reason: str | None = None  # why this node cannot run the task

    def change_status(self, event: StatusEvent) -> None:
        self.status = Lifecycle(STATUSES, self.status).on(event)

    def change_stage(self, event: TaskStageEvent) -> None:
        self.stage = Lifecycle(STAGES, self.stage).on(event)

    @property
    def failed(self) -> int:
        return sum(self.errors.values())

    @property
    def pending(self) -> int:
        return self.total - self.done - self.failed

    @property
    def rows(self) -> int | None:
        return self.counts.rows if self.counts else None

    @property
    def is_good(self) -> bool:
        return self.verdict is not None and not self.verdict.problems

    @property
    def is_bad(self) -> bool:
        return self.verdict is not None and bool(self.verdict.problems)

    @property
    def withheld_changes(self) -> int:
        """The number of gone rows that are not reported, because a bad run may merely have missed them."""
        return self.tracking.counts.absent if self.tracking and self.is_bad else 0

    @property
    def list_length(self) -> int:
        """The number of listed URLs that have a result, or for a chained task, that of the chain's first task."""
        return self.chain_source.listed if self.chain_source else self.counts.listed if self.counts else 0

    @property
    def awaits_login(self) -> bool:
        return self.options.logs_in and self.login is not None and self.login.state != "good"

    @property
    def is_held_back(self) -> bool:
        """Whether a login, a copy of the baseline or a replacement of its URLs must finish before fetching."""
        return self.clearing or self.awaits_login or (self.tracking is not None and self.tracking.state == "recalling")

    @property
    def label(self) -> str:
        return f"task {self.id} ({self.name})"


def shown_task(task: Task, position: int | None) -> dict[str, object]:
    """Returns the task's JSON for users. If it is working, the supervisor adds live figures such as the rate."""
    return {
        "id": task.id,
        "name": task.name,
        "status": task.status,
        "position": position,
        "total": task.total,
        "done": task.done,
        "failed": task.failed,
        "pending": task.pending,
        "errors": task.errors,
        "empty_fields": {name: count for name in task.options.field_names if (count := task.empty_fields.get(name))},
        "without_values": task.without_values,
        "shells": task.shells,
        "landings": task.landings,
        "item_columns": task.item_columns,
        **shown_verdict(task.verdict),
        **_shown_rows(task),
        **_shown_changes(task),
        "stopped_because": task.stopped_because,
        "declined": task.declined if task.status == "waitSlot" else None,
        "skipped_links": task.skipped_links,
        "cut_by_max_pages": "max_pages" in task.skipped_links,
        "input_columns": task.input_columns,
        "options": shown_options(task.options) | {"name": task.name},
        "waits_for": task.waits_for,
        "created_at": format_time(task.created_at),
        "started_at": task.started_at and format_time(task.started_at),
        "completed_at": task.completed_at and format_time(task.completed_at),
        "rate": None,
        "seconds_left": None,
        "threads": None,
        "limited_by": None,
        "slowed_by": None,
        "failing": None,
        "resting": None,
    }


def shown_verdict(verdict: Verdict | None) -> dict[str, Any]:
    """Returns the keys of a task's JSON that hold its verdict."""
    if verdict is None:
        return {"verdict": None, "problems": [], "notes": [], "accepted": []}
    return {
        "verdict": "bad" if verdict.problems else "good",
        "problems": msgspec.to_builtins(verdict.problems),
        "notes": verdict.notes,
        "accepted": msgspec.to_builtins(verdict.accepted),
    }


def _shown_rows(task: Task) -> dict[str, object]:
    rows_before = task.last_good.counts.rows if task.last_good else None
    if (counts := task.counts) is None:
        return {"rows": None, "rows_before": rows_before, "filled": {}}
    names = dict.fromkeys([*task.options.field_names, *counts.filled])
    filled = {name: counts.filled.get(name, 0) / max(counts.rows, 1) for name in names}
    return {"rows": counts.rows, "rows_before": rows_before, "filled": filled}


def shown_change_counts(task: Task) -> dict[str, int] | None:
    """Returns the number of rows of each kind in the task's changes, or None if it has no --since."""
    if task.tracking is None:
        return None
    rows = {kind: task.tracking.counts.rows.get(kind, 0) for kind in CHANGE_KINDS}
    return rows | {"gone": rows["gone"] - task.withheld_changes}


def _shown_changes(task: Task) -> dict[str, object]:
    if (tracking := task.tracking) is None:
        return dict.fromkeys(("since", "changes", "duplicate_keys"))
    counts = tracking.counts
    return {
        "since": tracking.source,
        "changes": shown_change_counts(task),
        "duplicate_keys": {"count": counts.duplicates, "some": counts.some_duplicates} if counts.duplicates else None,
    }


_LANDINGS = 12


def count_landing(landings: dict[str, int], url: str) -> None:
    """Counts a redirect that ended on this URL, so that users can be warned when many URLs end on one page.

    This is the Misra-Gries algorithm, which needs little memory. Each count is a lower bound, and any URL that a large
    share of redirects end on stays in the table.
    """
    if url in landings or len(landings) < _LANDINGS:
        landings[url] = landings.get(url, 0) + 1
        return
    for other in list(landings):
        landings[other] -= 1
        if not landings[other]:
            del landings[other]


def with_item_keys(columns: list[str], keys: list[str]) -> list[str]:
    """Returns the task's item columns with these keys added, in the order of first appearance and within the limit."""
    return list(dict.fromkeys([*columns, *keys]))[:MAX_ITEM_COLUMNS]
