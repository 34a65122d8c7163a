"""The messages between the supervisor and its engines.

The supervisor sends a `Plan`, which says what to work on. The engine asks for pending URLs with a `UrlRequest`, and
gets a `UrlBatch`. It sends the outcomes of its fetches in a `Report`, and gets an `Ack` once they are committed.

Both processes run on one machine, so times on the monotonic clock can pass between them. Both run the same version, so
these messages may change freely, except for the types that say that they are stored.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec

from scraperd.model.config import Browser, Ceiling, Network
from scraperd.model.entry import Entry, NewUrl, Progress
from scraperd.model.login import SentForm, WebStorage
from scraperd.model.options import Options
from scraperd.protocol.views import BrowserView, FetcherView, HostFailure, HostLimit, HostView

HEARTBEAT_SECONDS = 0.5  # an engine reports at least this often
HEARTBEAT_LIMIT = 5.0  # and is killed after this much silence
MIN_STORED_DELAY = 10.0  # a host's delay is stored from this length on; see Takeover for shorter ones
DELAY_REASON = "its delay"  # the reason for a cool-down that stands in for a delay when no fetcher holds the permit


class Message(msgspec.Struct, array_like=True, tag=True, gc=False):
    """The base of the types that are encoded with their class name, so that the receiver can tell them apart."""


class Part(msgspec.Struct, array_like=True, gc=False):
    """The base of the mutable records inside messages. They are encoded as arrays, without field names."""


class Value(msgspec.Struct, array_like=True, gc=False, frozen=True):
    """The base of the immutable, hashable records inside messages."""


class PendingKey(Value, frozen=True):
    """The primary key of a pending URL's row: its task, its host's key, and its ticket.

    A ticket is a number that orders a task's pending rows. A row gets a new one whenever it is queued again, so an
    outcome that is delivered twice finds its row only once.
    """

    task: int
    host: int
    ticket: int


class PendingUrl(Part):
    """A URL that waits to be fetched. The store's SQL writes these as JSON arrays, in the order of the fields."""

    host: int
    ticket: int
    n: int
    due: float  # seconds from now
    progress: Progress | None
    entry: Entry
    is_truncated: bool = False  # the host's rows stop here because of the size limit, and more may follow


class SavedHostState(Part):
    """The cool-down and health of a host, which are stored so that a crash does not make us impolite.

    The fields are stored by position, so new ones go at the end.
    """

    host: int
    cool_down: float = 0.0  # seconds from now
    cool_down_reason: str = ""
    crawl_delay: float = 0.0
    throttle_level: float = 0.0
    failures: int = 0
    down_for: float = 0.0
    failed_routes: list[int] = []  # the routes (such as a proxy) on which those failures happened


class Canary(Value, frozen=True):
    """A host that has answered before. Connecting to it shows whether a failure was the host's or the network's."""

    name: str
    address: str  # the proxy's, if there is one
    port: int
    looked_up: bool  # whether reaching it took our own resolver


# From the supervisor


class SessionInfo(Value, frozen=True):
    """Describes a task's latest login. `number` grows with each login, so that an old session can be recognised."""

    number: int = 0
    page: str | None = None  # the URL of the login form
    sites: tuple[str, ...] = ()
    forms: tuple[SentForm, ...] = ()
    token: str | None = None  # a secret, with --login-token
    refusals: int = 0  # if this is not 0, the site has not yet been seen to accept the password
    storage: WebStorage | None = None  # set if the login used the browser


class Assignment(Part):
    """One task in a plan: its options, and whether the engine may start requests for it."""

    id: int
    generation: int  # changes when pending rows were taken away, so that what an engine holds is stale
    options: Options
    open: bool  # whether requests may start
    trial: bool  # the task is a `try` or a login, so its steps are recorded
    outage: bool  # the network seems down, so failures say nothing about hosts
    label: str = ""
    session: SessionInfo = SessionInfo()
    has_known_pages: bool = False


class Takeover(Value, frozen=True):
    """Describes the delays that a shard's previous owner may have left unfinished.

    Short delays are not stored, so the new owner assumes that every host of the shard has just been sent a request.
    """

    ended: float  # the latest time at which its last request may have ended
    longest: float  # the longest delay among the tasks that it worked on
    quiet_at: float  # when the delays of tasks that no longer hold a slot are over


class Plan(Message):
    """Tells an engine which tasks and shards it works on, and under which config. Each plan replaces the one before."""

    serial: int
    tasks: list[Assignment]  # requests of any other task are cancelled
    shards: dict[int, Takeover]
    grace: float  # the seconds that requests in flight on other shards have to finish
    ceilings: dict[str, Ceiling]
    network: Network
    host_down_after: float
    memory: int = 10**9  # the bytes that the engine may use
    browser: Browser = Browser()
    kept: set[int] = set()  # tasks that are as in the plan before, and are left out of `tasks`


class Lease(Message):
    """Allows an engine to send requests until the given time. After that, another node may own its hosts."""

    until: float  # on CLOCK_BOOTTIME, which counts a suspend too


class ThreadGrant(Message):
    """Tells an engine how many requests of each task it may have in flight."""

    serial: int
    threads: dict[int, int]  # by task; those that it leaves out keep what they have


class TaskUrls(Part):
    """The part of a `UrlBatch` that belongs to one task."""

    task: int
    urls: str  # a JSON array of PendingUrl, by host and ticket
    scanned: list[int]  # the hosts that the scan found


class UrlBatch(Message):
    """The reply to a `UrlRequest`: pending URLs, and the saved state of the hosts that are new to the engine."""

    task_urls: list[TaskUrls]
    host_states: list[SavedHostState]
    stricter_tasks: list[tuple[int, int]] = []  # the (task, host) pairs that the searches found
    is_read: bool = True  # false if the store could not be read


class NewUrlsNotice(Message):
    """Tells an engine that a task has new pending URLs in the store, so that it asks for them."""

    task: int
    hosts: list[int] | None  # None: on any host


class Ack(Message):
    """Tells an engine that it can forget these outcomes, because they are committed or were obsolete."""

    pending_keys: list[PendingKey]


class LookupReply(Message):
    """Answers the first lookups of a `LookupRequest`, as many as fit. It is empty if the store could not be read."""

    answers: list[bytes | None]


class ChunkReply(Message):
    """Answers a `StoreChunk`."""

    body: int
    is_stored: bool


class RowInput(Part):
    """The other columns of the list's row that a URL came from. They fill the placeholders of a POST body."""

    cells: str | None  # as JSON
    columns: list[str]  # of the whole list


class StoredJar(Part):
    """A task's stored cookies for one site."""

    ticket: int  # the task's latest ticket when the cookies were read
    cookies: bytes


class Inspect(Message):
    """Asks an engine to list its fetchers or its hosts. The `EngineReply` carries the same serial number."""

    serial: int
    what: Literal["fetchers", "hosts"]


class Probe(Message):
    """Asks an engine to connect to canary hosts, to find out whether the network works."""

    serial: int
    canaries: list[Canary]
    names: bool  # whether to test DNS too


ToEngine = Plan | Lease | ThreadGrant | UrlBatch | NewUrlsNotice | Ack | LookupReply | ChunkReply | Inspect | Probe


# From an engine

SuspectedCause = Literal["network", "names"]  # our own network or DNS may have caused a failure


class SessionUpdate(Part):
    """What one fetch learned about its task's session: new cookies, or that the site has ended the session."""

    number: int  # the number of the session in which the fetch was made
    cookies: dict[str, bytes] = {}  # the cookies that were set, by site
    has_ended: bool = False
    is_confirmed: bool = False  # the fetch has shown that the site accepted the password
    # The rest is set only by a login.
    form_page: str | None = None  # the URL of the form
    forms: list[SentForm] = []
    token: str | None = None
    storage: WebStorage | None = None


class PageStats(Part):
    """Facts about a fetched page that go into its task's counts, but are not part of the page's result."""

    item_keys: list[str] = []
    landing: str | None = None  # the page that its redirects ended on
    reached: list[str] = []  # the keys of the URLs that they led through
    has_no_values: bool = False  # the page is of a kind that has no values, such as a sitemap
    change: str | None = None  # the kind of change, if the page is a row of the task's changes
    is_shell: bool = False


class Record(Message):
    """The outcome of a URL that is finished, whether it succeeded or failed.

    Committing it deletes the pending row, stores the result, and queues the links that were found.
    """

    pending_key: PendingKey
    result: str
    error: str | None = None
    url: str = ""  # only with an error
    suspected_cause: SuspectedCause | None = None
    empty_fields: list[str] = []
    links: list[NewUrl] = []
    skipped: dict[str, int] = {}
    page: bytes | None = None
    session: SessionUpdate | None = None
    page_stats: PageStats | None = None
    entry: Entry | None = None  # for the task's counts; None if the store itself made the result
    replaces_entry: bool = False  # the stored entry has a part that is no longer needed
    body: int | None = None  # the id of the chunks that continue the kept page's body
    seen_keys: Sequence[str] = ()  # hashes of what the page gave, so that later pages of its listing can drop repeats

    @property
    def size(self) -> int:
        """The approximate size in bytes, by which batches of outcomes are limited."""
        links = sum(100 + len(link.entry) for link in self.links)
        return len(self.result) + len(self.page or b"") + links + 32 * len(self.seen_keys)


class Defer(Message):
    """The outcome of a URL that stays pending, as for a retry or a redirect to another host.

    Committing it queues the URL again on `host`, to be due in `after` seconds.
    """

    pending_key: PendingKey
    host: int
    after: float = 0.0
    progress: str | None = None  # None: as it was
    suspected_cause: SuspectedCause | None = None
    session: SessionUpdate | None = None


class ParserCrash(Message):
    """The outcome that the supervisor records for the page that an engine was parsing when it died."""

    pending_key: PendingKey


Outcome = Record | Defer | ParserCrash


class TaskEvent(Part):
    """An entry for a task's log."""

    task: int
    kind: Literal["timeout", "rest", "engine"]
    text: str
    fetcher: str | None = None


class TaskLoad(Part):
    """How many threads a task uses and waits for in one engine, and how its fetches went since the last report."""

    running: int
    waiting: int
    fetches: int
    seconds: float
    timeouts: int
    answered_at: float
    resolved_at: float  # when a host answered whose name had just been looked up
    canaries: list[Canary]
    slowed_by: HostLimit | None = None
    failing: HostFailure | None = None


class Rejection(Part):
    """Says that an engine could not compile a task's options. The task is stopped, unless it was edited meanwhile."""

    task: int
    options: Options
    reason: str


class Report(Message):
    """An engine's regular message, with its new outcomes and its load. It also serves as the engine's heartbeat."""

    plan: int  # the serial numbers of the plan and the grant that are in force
    grant: int
    unplanned_requests: int  # requests in flight that the plan no longer covers
    loads: dict[int, TaskLoad]  # by task, for those whose load has changed or that lack threads
    outcomes: list[Record | Defer]
    host_states: list[SavedHostState]
    events: list[TaskEvent]
    browser: BrowserView | None = None
    rejections: list[Rejection] = []


class TaskUrlRequest(Part):
    """The part of a `UrlRequest` for one task. It asks for more URLs of known hosts, and may ask for new hosts."""

    task: int
    queues: list[tuple[int, int, int]]  # a host, the last ticket taken from it, and how many rows to add
    scan: tuple[int, int] | None  # a range of host keys in which to find more hosts
    hosts: int  # how many hosts to find; a scan that finds fewer has reached the end of its range


class StricterTaskSearch(Part):
    """Asks, for each of the hosts, which is the first of these tasks that has pending URLs there.

    The engine lists tasks with stricter limits, since the strictest limit on a host applies to all tasks.
    """

    tasks: list[int]
    hosts: list[int]


class UrlRequest(Message):
    """An engine's request for pending URLs. The supervisor replies with a `UrlBatch`."""

    task_requests: list[TaskUrlRequest]
    searches: list[StricterTaskSearch]
    queue_bytes: int


SCAN_HOSTS = 128  # the most hosts that one scan may find
SCAN_ROWS = 4  # the URLs that are read for each host that a scan finds


LookupKind = Literal[
    "kept",  # a KeptPage, by the URL's number
    "chunk",  # a chunk of a large body, by the body's id and the chunk's number
    "input",  # a RowInput, by the URL's number
    "jar",  # a StoredJar, by its site
    "known",  # a BaselinePage, by the page's key
    "seen",  # which of some keys the task has seen; both lists are separated by spaces
]


class Lookup(Part):
    """Asks for one stored record that a fetch needs."""

    what: LookupKind
    task: int
    key: int | str | tuple[int, int]


class LookupRequest(Message):
    """A batch of lookups. The supervisor replies with a `LookupReply`."""

    lookups: list[Lookup]


class StoreChunk(Message):
    """Asks the supervisor to store one chunk of a large body that is being fetched. The reply is a `ChunkReply`."""

    pending_key: PendingKey
    body: int
    number: int
    data: bytes


ProbeResult = Literal["yes", "no", "no_route", "no_name"]


class ActiveHost(Part):
    """A host that an engine is working on, with the tasks that have URLs there."""

    key: int
    tasks: list[int]
    view: HostView


class EngineReply(Message):
    """An engine's reply to an `Inspect` or a `Probe`. Only the field that was asked for is filled in."""

    serial: int
    fetchers: list[FetcherView] = []
    hosts: list[ActiveHost] = []
    reached: ProbeResult = "yes"


ToSupervisor = Report | UrlRequest | LookupRequest | StoreChunk | EngineReply
