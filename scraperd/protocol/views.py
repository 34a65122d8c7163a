"""The shapes of the daemon's replies, which are also the JSON that commands print. New keys may appear."""

from typing import Any, Literal, NotRequired, TypedDict

from scraperd.model.status import Status

FetcherState = Literal["lock", "run", "wait", "idle"]
Limit = Literal["hosts", "threads", "cpu", "disk"]


class HostLimit(TypedDict):
    """A limit on a host that is stricter than a task's own."""

    host: str
    set_by: str  # "task 3 (name)", "the config", "Crawl-delay", or the host itself


class Duplicates(TypedDict):
    """Keys that several different items have, so that nothing can be said of their changes."""

    count: int
    some: list[str]


class TaskView(TypedDict):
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
    landings: dict[str, int]  # the pages that most redirects ended on, each with at least so many URLs
    item_columns: list[str]  # the keys of items that are kept whole
    since: int | None  # the task that it is compared with
    changes: dict[str, int] | None  # the rows by kind, if it has --since
    duplicate_keys: Duplicates | None
    stopped_because: str | None  # if no user stopped it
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
    threads: int | None  # in force on this node; what --threads auto chose
    limited_by: Limit | None
    slowed_by: HostLimit | None  # on most of the hosts where it has waited longest


class SlowHost(TypedDict):
    host: str
    urls: int
    seconds: float  # the least time that the host's limits allow
    ceiling: bool  # the operator's [hosts] entry sets that pace, so no option changes it


class Intake(TypedDict):
    """What became of a list."""

    task: TaskView
    taken: int  # distinct lines that joined the task, bad ones included
    merged: int
    bad: int
    slowest: SlowHost | None
    warnings: list[str]


class Retried(TypedDict):
    task: TaskView
    retried: int


class FetcherView(TypedDict):
    name: str
    task: int
    state: FetcherState
    host: str | None
    alive: int  # whole seconds left of its budget


class HostView(TypedDict):
    host: str
    permits: int
    held: int
    delay: float
    permits_set_by: str  # as in HostLimit
    delay_set_by: str | None
    pending: int
    resting: str | None  # why
    rest_until: str | None
    rest_seconds: float | None


class BrowserView(TypedDict):
    pid: int | None  # None while it is not running
    rss: int  # of all its processes
    tabs: int  # that show a page
    pages: int  # since the engine started
    lost: int  # browsers that crashed, froze or were killed


class EngineView(TypedDict):
    pid: int
    rss: int
    cpu_percent: float
    browser: BrowserView | None  # None if the engine has never needed one


class NodeView(TypedDict):
    id: int
    name: str
    pid: int
    version: str
    engines: int
    shards: int
    this: bool


class StatusView(TypedDict):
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
    slots: int
    used: int
    stored: bool  # set by command, and so beats the config


class EventView(TypedDict):
    id: int
    at: str
    kind: Literal["status", "edit", "timeout", "rest", "hook", "engine", "login"]
    who: str  # a user's name, or "scraperd"
    text: str
    fetcher: NotRequired[str]  # with "timeout"


class FailureView(TypedDict):
    task: int
    at: str
    url: str
    error: str
    detail: str


class PageView(TypedDict):
    """A kept response. Its body is free of content and transfer codings, and its headers are as they came."""

    n: int
    url: str
    fetched_at: str
    address: str | None
    status: int
    reason: str
    headers: list[tuple[str, str]]  # bytes read as Latin-1
    body: bytes
