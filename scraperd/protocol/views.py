"""The types of the daemon's replies to clients.

Commands print these as JSON, so their keys are public: a release may add keys, but never renames or removes one.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NotRequired, TypedDict

from scraperd.model.lifecycle import Status

FetcherState = Literal["lock", "run", "wait", "idle"]
Limit = Literal["hosts", "threads", "cpu", "disk", "network", "failures", "login", "bookkeeping"]


class HostLimit(TypedDict):
    """Names a host whose limits are stricter than a task asked for, and says who set them."""

    host: str
    set_by: str  # "task 3 (name)", "the config", "Crawl-delay", or the host itself


class HostFailure(TypedDict):
    """A host on which a task's last fetch failed, and the `detail` of that failure."""

    host: str
    detail: str


class HostCoolDown(TypedDict):
    """A host that gets no request for a time, as after it has named a rate limit."""

    host: str
    reason: str
    until: str
    seconds: float


class Duplicates(TypedDict):
    """The `--key` values that several different items share. Changes to those items cannot be detected."""

    count: int
    some: list[str]


class ProblemView(TypedDict):
    """One reason why a run is bad."""

    check: str
    message: str


class TaskView(TypedDict):
    """A task as clients see it: its status, counts and options, and its speed while it works."""

    id: int
    name: str
    status: Status
    position: int | None  # in the queue, from 1; None once completed
    total: int
    done: int
    failed: int
    pending: int
    errors: dict[str, int]
    empty_fields: dict[str, int]
    without_values: int  # good results that could have none, such as sitemaps; they count in empty_fields
    shells: int  # pages that gave nothing, and looked as if their scripts were meant to fill them
    landings: dict[str, int]  # the commonest redirect targets, each with a lower bound on its count of URLs
    item_columns: list[str]  # the keys of items that are kept whole
    verdict: Literal["good", "bad"] | None  # None until it has completed
    problems: list[ProblemView]  # why it is bad
    notes: list[str]  # what the verdict found that does not make it bad
    accepted: list[ProblemView]  # the problems that `accept` has set aside
    rows: int | None  # its items, or else its good pages; None while they are counted afresh, or if they never were
    rows_before: int | None  # those of the last good run
    filled: dict[str, float]  # by field, the share of the rows in which it has a value
    since: int | None  # the task that it is compared with
    changes: dict[str, int] | None  # the rows by kind, if it has --since
    duplicate_keys: Duplicates | None
    stopped_because: str | None  # the reason, if the daemon and not a user stopped it
    declined: str | None  # why it waits, if a node cannot do it
    skipped_links: dict[str, int]  # by reason
    cut_by_max_pages: bool
    input_columns: list[str]
    options: dict[str, Any]
    waits_for: int | None  # the task whose results it needs
    created_at: str
    started_at: str | None
    completed_at: str | None
    rate: float | None  # results per second; None unless it works
    seconds_left: float | None
    threads: int | None  # the number in force on this node, which --threads auto may have chosen
    limited_by: Limit | None
    slowed_by: HostLimit | None  # the limit that holds on most of the hosts where it has waited longest
    failing: HostFailure | None  # set if fetches fail on half or more of the hosts where it has waited longest
    resting: HostCoolDown | None  # of the hosts that have most of its pending URLs, the longest cool-down


class JobView(TypedDict):
    """The newest task of one job or --name. Keys that are also in `TaskView` have the same meaning as there."""

    name: str
    id: int
    status: Status
    verdict: Literal["good", "bad"] | None
    rows: int | None
    rows_before: int | None  # those of the last good run before this one
    problems: list[ProblemView]
    stopped_because: str | None
    last_good_at: str | None  # when the last good run completed, which may be this one


class SlowHost(TypedDict):
    """The host whose politeness limits will make a task take longest."""

    host: str
    urls: int
    seconds: float  # the least time that the host's limits allow
    ceiling: bool  # the operator's [hosts] entry sets that pace, so no option changes it


class Intake(TypedDict):
    """The reply to `add`, `append`, `edit` and `copy`: the task, and how many lines of the list were taken."""

    task: TaskView
    taken: int  # distinct lines that joined the task, bad ones included
    merged: int
    bad: int
    slowest: SlowHost | None
    warnings: list[str]
    taken_over: NotRequired[bool]  # with `recover`: the task is an earlier run, which goes on


class SuggestionView(TypedDict):
    """The reply to `suggest`: the task options that were learned, and the first rows that they give."""

    options: dict[str, Any]
    rows: list[dict[str, Any]]
    row_count: int
    notes: list[str]
    failure: str | None  # why nothing was learned


class RepairView(SuggestionView):
    """The reply to `repair`. Its `options` are only those that have to change."""

    broken: list[str]  # the options and fields that could not be corrected
    task: TaskView
    good_run: int  # the id of the task whose values were looked for
    urls: list[str]  # the task's listed URLs, if they were asked for


class UndeliveredRun(TypedDict):
    """A good run whose changes no client has reported as written."""

    task: int
    receipt: str | None  # what a client said of the outputs that had them, or were about to get them


class Retried(TypedDict):
    """The reply to `retry`: the task, and the number of its URLs that are pending again."""

    task: TaskView
    retried: int


class FetcherView(TypedDict):
    """One fetcher, as the `fetchers` command shows it."""

    name: str
    task: int
    state: FetcherState
    host: str | None
    alive: int  # the whole seconds that are left of its --timeout


class HostView(TypedDict):
    """One host that an engine is working on: its limits, its pending URLs, and its cool-down if it is in one."""

    host: str
    permits: int
    held: int
    delay: float
    permits_set_by: str  # as in HostLimit
    delay_set_by: str | None
    pending: int
    resting: str | None  # the reason for its cool-down
    rest_until: str | None
    rest_seconds: float | None


class BrowserView(TypedDict):
    """The state and resource use of one engine's browser."""

    pid: int | None  # None while it is not running
    rss: int  # the resident memory of all its processes, in bytes
    tabs: int  # the tabs that show a page
    pages: int  # the pages rendered since the engine started
    lost: int  # browsers that crashed, froze or were killed


class EngineView(TypedDict):
    """The resource use of one engine process."""

    pid: int
    rss: int
    cpu_percent: float
    browser: BrowserView | None  # None if the engine has never needed one


class NodeView(TypedDict):
    """One of the daemons that share the store. `this` marks the one that replied."""

    id: int
    name: str
    pid: int
    version: str
    engines: int
    shards: int
    this: bool


class StatusView(TypedDict):
    """The reply to `status`: the daemon, its slots and engines, and the nodes that share its store."""

    pid: int
    version: str
    uptime: int
    store: str  # with no password
    slots: int
    slots_used: int
    tasks: dict[str, int]  # by status
    halted: str | None  # why no work goes on
    engines: list[EngineView]
    nodes: list[NodeView]


class SlotsView(TypedDict):
    """The reply to `slots`: how many tasks may work at once, and how many slots are held."""

    slots: int
    used: int
    stored: bool  # the number was set by a command, and so overrides the config


class EventView(TypedDict):
    """One entry of a task's log."""

    id: int
    at: str
    kind: Literal["status", "edit", "verdict", "timeout", "rest", "hook", "engine", "login"]
    who: str  # a user's name, or "scraperd"
    text: str
    fetcher: NotRequired[str]  # with "timeout"


class FailureView(TypedDict):
    """One URL that failed recently, with its error."""

    task: int
    at: str
    url: str
    error: str
    detail: str


class PageView(TypedDict):
    """A response that a task has kept. The body is decompressed and de-chunked, but the headers are as they arrived."""

    n: int
    url: str
    fetched_at: str
    address: str | None
    status: int
    reason: str
    headers: list[tuple[str, str]]  # bytes read as Latin-1
    size: int  # of the whole body, in bytes
    rendered: bool  # the body is the browser's page after its scripts ran, and not what the server sent
    body: bytes
    screenshot: bytes | None  # a PNG, with --screenshot
    pdf: bytes | None  # with --pdf


class PageStream(PageView):
    """A kept response as the Python client streams it: `body` is the start of the body, and `rest` yields the rest."""

    rest: Iterable[bytes]


# The functions below read a `TaskView`'s options. They repeat properties of `Options`, which the client does not import
# so as to start quickly.


def field_specs(options: Mapping[str, Any]) -> dict[str, str]:
    """Returns the specs of a task's fields by name, with those of all levels if it is a job."""
    tables = [level.get("fields") or {} for level in (*(options.get("level") or ()), options)]
    return {name: next(table[name] for table in tables if name in table) for table in tables for name in table}


def declared_fields(options: Mapping[str, Any]) -> list[str]:
    return list(dict.fromkeys(name.removesuffix("[]") for name in field_specs(options)))


def is_set_anywhere(options: Mapping[str, Any], *keys: str) -> bool:
    """Returns whether the task, or any of its levels, sets one of these options."""
    return any(level.get(key) for level in (options, *(options.get("level") or ())) for key in keys)


def has_items(options: Mapping[str, Any]) -> bool:
    """Returns whether a task's rows are items, and not pages. In a job, the last level decides that."""
    last = (options.get("level") or [{}])[-1]
    return any(options.get(key) or last.get(key) for key in ("each", "table", "pairs"))


def keeps_items_whole(options: Mapping[str, Any]) -> bool:
    """Returns whether a task extracts items without fields, so that the pages name the columns."""
    last = (options.get("level") or [{}])[-1]
    has_fields = options.get("fields") or last.get("fields")
    return is_set_anywhere(options, "table", "pairs") or (has_items(options) and not has_fields)
