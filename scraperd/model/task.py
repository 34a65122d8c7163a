"""A task as the store keeps it."""

import msgspec

from scraperd.model.login import Login
from scraperd.model.options import Options, shown_options
from scraperd.model.states import Lifecycle
from scraperd.model.status import STAGES, STATUSES, Event, Stage, StageEvent, Status
from scraperd.model.tracking import KINDS, Tracking
from scraperd.model.units import show_time

BUSIEST_HOSTS = 16
UNUSABLE_OPTIONS = "An engine cannot use the task's options"  # how `stopped_because` begins for a rejected task


class Task(msgspec.Struct, kw_only=True):
    id: int
    name: str
    options: Options = Options()
    stage: Stage = "building"
    status: Status = "waitSlot"
    extra_slot: bool = False
    owner: int | None = None  # the node that needs it while it is unlisted
    waits_for: int | None = None
    generation: int = 0
    clearing: bool = False  # its pending URLs are being replaced, and none may be fetched

    total: int = 0
    done: int = 0
    errors: dict[str, int] = {}
    empty_fields: dict[str, int] = {}
    skipped_links: dict[str, int] = {}
    input_columns: list[str] = []
    busiest: dict[int, tuple[str, int]] = {}  # the name and pending URLs of a few hosts, which set the time left
    item_columns: list[str] = []  # the keys of items that are kept whole
    landings: dict[str, int] = {}  # the pages that most redirects ended on
    without_values: int = 0  # good results that could have none, such as sitemaps
    shells: int = 0  # pages that gave nothing, and looked as if their scripts were meant to fill them
    has_reached: bool = False  # whether pages that redirects reached are among those seen
    tracking: Tracking | None = None
    login: Login | None = None
    logs_in_for: int | None = None  # the task whose login this one is
    stopped_because: str | None = None  # if no user stopped it
    declined: str | None = None  # why it last had to wait for a node
    witnesses: list[tuple[str, str, int, bool]] = []

    last_n: int = 0
    last_ticket: int = 0
    last_arrival: int = 0
    last_event: int = 0

    created_at: int = 0  # these three are on the wall clock, and only for show
    started_at: int | None = None
    completed_at: int | None = None
    expires: float | None = None

    # The store fills this in as it loads the task, and it holds for this node alone.
    unsupported_reason: str | None = None  # why it must not work on the task

    def change_status(self, event: Event) -> None:
        self.status = Lifecycle(STATUSES, self.status).on(event)

    def change_stage(self, event: StageEvent) -> None:
        self.stage = Lifecycle(STAGES, self.stage).on(event)

    @property
    def failed(self) -> int:
        return sum(self.errors.values())

    @property
    def pending(self) -> int:
        return self.total - self.done - self.failed

    @property
    def is_held_back(self) -> bool:
        """Whether something else must be done before any of its URLs is fetched."""
        awaits_login = self.options.logs_in and self.login is not None and self.login.state != "good"
        return self.clearing or awaits_login or (self.tracking is not None and self.tracking.state == "recalling")

    @property
    def label(self) -> str:
        return f"task {self.id} ({self.name})"


def shown_task(task: Task, position: int | None) -> dict[str, object]:
    """What users see of a task that is not working just now; the supervisor fills in the live figures."""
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
        **_shown_changes(task.tracking),
        "stopped_because": task.stopped_because,
        "declined": task.declined if task.status == "waitSlot" else None,
        "skipped_links": task.skipped_links,
        "cut_by_max_pages": "max_pages" in task.skipped_links,
        "input_columns": task.input_columns,
        "options": shown_options(task.options) | {"name": task.name},
        "waits_for": task.waits_for,
        "created_at": show_time(task.created_at),
        "started_at": task.started_at and show_time(task.started_at),
        "completed_at": task.completed_at and show_time(task.completed_at),
        "rate": None,
        "seconds_left": None,
        "threads": None,
        "limited_by": None,
        "slowed_by": None,
    }


def _shown_changes(tracking: Tracking | None) -> dict[str, object]:
    if tracking is None:
        return dict.fromkeys(("since", "changes", "duplicate_keys"))
    counts = tracking.counts
    return {
        "since": tracking.source,
        "changes": {kind: counts.rows.get(kind, 0) for kind in KINDS},
        "duplicate_keys": {"count": counts.duplicates, "some": counts.some_duplicates} if counts.duplicates else None,
    }
