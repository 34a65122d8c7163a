"""The messages between the supervisor and an engine. Both are of one version, and share the monotonic clock."""

from typing import Literal

import msgspec

from scraperd.model.config import Browser, Ceiling, Network
from scraperd.model.joiner import Joiner
from scraperd.model.options import Options
from scraperd.model.result import Entry, Progress
from scraperd.protocol.views import BrowserView, FetcherView, HostLimit, HostView

HEARTBEAT_SECONDS = 0.5  # an engine reports at least this often
HEARTBEAT_LIMIT = 5.0  # and is killed after this much silence
MIN_STORED_DELAY = 10.0  # a delay of this much is stored for its host; shorter ones are made up for at each takeover


class Message(msgspec.Struct, array_like=True, tag=True, gc=False):
    pass


class Part(msgspec.Struct, array_like=True, gc=False):
    pass


class Value(msgspec.Struct, array_like=True, gc=False, frozen=True):
    pass


class PendingKey(Value, frozen=True):
    """Names a pending row. A row gets a new ticket whenever it moves, so an outcome can count only once."""

    task: int
    host: int
    ticket: int


class PendingUrl(Part):
    """A pending row, as the store writes it into a feed."""

    host: int
    ticket: int
    n: int
    due: float  # seconds from now
    progress: Progress | None
    entry: Entry
    is_cut: bool = False  # its lane's rows end here for their size, and more may follow


class SavedHostState(Part):
    """What must be remembered of a host across a crash. It is stored by position, so new fields go at the end."""

    host: int
    rest: float = 0.0  # seconds from now
    why: str = ""
    crawl_delay: float = 0.0
    pushback: float = 0.0
    failures: int = 0
    down_for: float = 0.0
    failed_ways: list[int] = []  # the tasks' ways of reaching it that those failures were met on


class Canary(Value, frozen=True):
    """A host that has answered, by which to tell a dead host from a dead network."""

    name: str
    address: str  # the proxy's, if there is one
    port: int
    looked_up: bool  # whether reaching it took our own resolver


# From the supervisor


class SessionInfo(Value, frozen=True):
    """What is known of a task's last login."""

    number: int = 0
    page: str | None = None  # where its form was
    sites: tuple[str, ...] = ()


class Assignment(Part):
    id: int
    generation: int  # changes when pending rows were taken away, so that what an engine holds is stale
    options: Options
    open: bool  # whether requests may start
    trial: bool  # it stands for `try`
    outage: bool  # the network seems down, so failures say nothing about hosts
    label: str = ""
    session: SessionInfo = SessionInfo()
    has_known_pages: bool = False


class Takeover(Value, frozen=True):
    """What the previous owner of a shard may have left owing."""

    ended: float  # its last request may have ended this late
    longest: float  # the longest delay among the tasks that it worked on
    quiet_at: float  # the delays of tasks that have since left are over by then


class Plan(Message):
    serial: int
    tasks: list[Assignment]  # requests of any other task are cancelled
    shards: dict[int, Takeover]
    grace: float  # for requests in flight on any other shard
    ceilings: dict[str, Ceiling]
    network: Network
    host_down_after: float
    memory: int = 10**9  # that the engine may use
    browser: Browser = Browser()
    kept: set[int] = set()  # tasks that are as in the plan before, and are left out of `tasks`


class Lease(Message):
    until: float  # on CLOCK_BOOTTIME, which counts a suspend too


class ThreadGrant(Message):
    serial: int
    threads: dict[int, int]  # by task; those that it leaves out keep what they have


class TaskUrls(Part):
    task: int
    jobs: str  # a JSON array of Job, by host and ticket
    scanned: list[int]  # the hosts that the scan met


class UrlBatch(Message):
    supplies: list[TaskUrls]
    notes: list[SavedHostState]
    rivals: list[tuple[int, int]] = []  # a task and a host, as the searches found them
    is_read: bool = True  # else the store could not be read


class NewUrlsNotice(Message):
    """New pending rows are in the store."""

    task: int
    hosts: list[int] | None  # None: on any host


class Ack(Message):
    """These outcomes are on disk, or count for nothing."""

    places: list[PendingKey]


class LookupReply(Message):
    """The answers to the first questions of a LookUp; none if the store could not be read."""

    answers: list[bytes | None]


class RowInput(Part):
    cells: str | None  # as JSON
    columns: list[str]  # of the whole list


class StoredJar(Part):
    ticket: int  # the task's last, when the cookies were read
    cookies: bytes


class Inspect(Message):
    serial: int
    what: Literal["fetchers", "hosts"]


class Probe(Message):
    serial: int
    witnesses: list[Canary]
    names: bool  # whether look-ups are in doubt too


ToEngine = Plan | Lease | ThreadGrant | UrlBatch | NewUrlsNotice | Ack | LookupReply | Inspect | Probe


# From an engine

SuspectedCause = Literal["network", "names"]  # the failure may be ours and not the host's


class SessionUpdate(Part):
    number: int  # of the session in which the fetch was made
    cookies: dict[str, bytes] = {}  # those that were set, by site
    has_ended: bool = False
    form_page: str | None = None  # of a login


class PageStats(Part):
    """What a task counts of a page beside its result."""

    item_keys: list[str] = []
    landing: str | None = None  # the page that its redirects ended on
    reached: list[str] = []  # the keys of the URLs that they led through
    has_no_values: bool = False  # by its nature
    change: str | None = None  # if that is a row of the task's changes
    is_shell: bool = False


class Record(Message):
    place: PendingKey
    result: str
    error: str | None = None
    url: str = ""  # only with an error
    doubt: SuspectedCause | None = None
    empty_fields: list[str] = []
    links: list[Joiner] = []
    skipped: dict[str, int] = {}
    page: bytes | None = None
    session: SessionUpdate | None = None
    tally: PageStats | None = None

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return len(self.result) + len(self.page or b"") + sum(100 + len(link.entry) for link in self.links)


class Defer(Message):
    place: PendingKey
    host: int
    after: float = 0.0
    progress: str | None = None  # None: as it was
    doubt: SuspectedCause | None = None
    session: SessionUpdate | None = None


class ParserCrash(Message):
    """The supervisor's own outcome, for the page that an engine was parsing when it died."""

    place: PendingKey


Outcome = Record | Defer | ParserCrash


class TaskEvent(Part):
    """A line for a task's log."""

    task: int
    kind: Literal["timeout", "rest", "engine"]
    text: str
    fetcher: str | None = None


class TaskLoad(Part):
    """A task's threads in one engine, and its fetches since the last report."""

    running: int
    waiting: int
    fetches: int
    seconds: float
    timeouts: int
    answered_at: float
    resolved_at: float  # when a host answered whose name had just been looked up
    witnesses: list[Canary]
    slowed_by: HostLimit | None = None


class Rejection(Part):
    """Says that an engine could not compile a task's options. The task is stopped, unless it was edited meanwhile."""

    task: int
    options: Options
    reason: str


class Report(Message):
    plan: int  # the serials that are in force
    grant: int
    strays: int  # requests in flight that the plan no longer covers
    loads: dict[int, TaskLoad]  # of the tasks that have news, or lack threads
    outcomes: list[Record | Defer]
    notes: list[SavedHostState]
    happenings: list[TaskEvent]
    browser: BrowserView | None = None
    rejections: list[Rejection] = []


class TaskUrlRequest(Part):
    task: int
    lanes: list[tuple[int, int, int]]  # a host, the last ticket taken from it, and how many rows to add
    scan: tuple[int, int] | None  # a range of host keys in which to find more hosts
    hosts: int  # how many; a scan that meets fewer has reached the end of its range


class StricterTaskSearch(Part):
    """Asks, for each of the hosts, for the first of the tasks that has pending URLs there."""

    tasks: list[int]
    hosts: list[int]


class UrlRequest(Message):
    needs: list[TaskUrlRequest]
    searches: list[StricterTaskSearch]
    lane_bytes: int


SCAN_HOSTS = 128  # the most for one scan
SCAN_ROWS = 4  # for each host that it meets


class Lookup(Part):
    what: Literal["kept", "input", "jar", "known"]  # answered by a KeptPage, a RowInput, a StoredJar or a Known
    task: int
    key: int | str  # a URL's number, a site, or a page's key


class LookupRequest(Message):
    questions: list[Lookup]


ProbeResult = Literal["yes", "no", "no_route", "no_name"]


class ActiveHost(Part):
    key: int
    tasks: list[int]
    view: HostView


class EngineReply(Message):
    """To an Inspect or a Probe."""

    serial: int
    fetchers: list[FetcherView] = []
    hosts: list[ActiveHost] = []
    reached: ProbeResult = "yes"


ToSupervisor = Report | UrlRequest | LookupRequest | EngineReply
