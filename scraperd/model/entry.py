"""A URL of a task before it has a result: where it came from, how far its fetch has come, and how it is enqueued.

Entries, progress and results are stored as JSON arrays, whose positions can never change. New data goes by name into
the `extras` object at the end of each.
"""

from typing import Any, Literal, NamedTuple

import msgspec

from scraperd.model.errors import ErrorKind
from scraperd.model.limits import MAX_URL_CHARS
from scraperd.model.login import AuthFailures, LoginProgress
from scraperd.model.relative_dates import RelativeDates
from scraperd.model.submission import Submission
from scraperd.model.urls import Url, host_key, host_name, parse_listed, url_key, with_route

Role = Literal["page", "outside", "sitemap", "download", "login"]


class RoleTraits(NamedTuple):
    """How a URL is treated, according to the reason why the task fetches it."""

    has_values: bool = False  # It gives a title and fields, which --since compares.
    is_in_scope: bool = False  # The options for POST, paging, rendering, --require and following links apply to it.
    leads_to_urls: bool = False  # What it links to or lists may be added to the task.
    is_sitemap: bool = False  # It is read as a list of URLs, which may be large and compressed.
    is_file: bool = False  # Its body is kept as it is, and is not parsed.
    is_login: bool = False  # It is a login's one URL, which has stages of its own and secrets in its queries.


ROLES: dict[Role, RoleTraits] = {
    "page":     RoleTraits(has_values=True, is_in_scope=True, leads_to_urls=True),
    "outside":  RoleTraits(has_values=True),  # a link out of the scope, for --outside
    "sitemap":  RoleTraits(is_sitemap=True, leads_to_urls=True),
    "download": RoleTraits(is_file=True),
    "login":    RoleTraits(has_values=True, is_login=True),
}  # fmt: skip


class Provenance(msgspec.Struct, array_like=True, frozen=True):
    """How a crawl came to a URL that the user did not list."""

    depth: int
    parent: str
    role: Role
    seed_origin: str  # the origin of the listed URL, to which credentials are bound
    scope: tuple[str, ...]  # the hosts of the listed URL and of where it led


class SparseRecord(msgspec.Struct, omit_defaults=True, gc=False):
    """A record that is stored as a JSON object, without the fields that are at their defaults."""


Notice = Literal[
    "no_more",  # it says that there are no more results, or no such page
    "disputed_no_more",  # its text says so, but its heading tells of maintenance or of a fault
    "ordinary",  # it has the form of an ordinary page or answer of its site
    "login",  # it asks for a login
    "unavailable",  # it tells of maintenance or of a fault
    "error",  # it is JSON that reports an error
    "graphql_errors",
    "not_json",  # the task takes its items from JSON, and this is something else
]


# Why a page is asked for, although the site did not name it.
Guess = Literal[
    "page_one",  # the site may count from 0
    "last_run",  # the last run had this page
    "old_cursor",  # the same, but its cursor or its link may have been valid only for that run
    "placeholder",  # the page before it has a next link that leads nowhere, unless a script has taken it over
]


class Listing(SparseRecord):
    """Describes a listing's first page. Each later page of the listing carries a copy."""

    n: int  # its number in the task
    url: str
    title: str = ""
    notices: list[Notice] = []


class Paging(SparseRecord, rename={"pages_without_new_items": "barren"}):
    """The state that one page of a listing passes to the next. Hashes of content reveal when pages start to repeat."""

    before: int = 0  # the number of pages before this one
    posts: bool = False  # whether the page is requested with the task's POST body
    value: Any = None  # the paging parameter's value, if that parameter is in the body
    first: int = 0  # a hash of the first page's content
    previous: int = 0  # a hash of the previous page's content
    pages_without_new_items: int = 0  # counted in a row, up to this page
    listing: Listing | None = None
    turn: int = 0  # equals `before` if the request repeats the previous one, and the site keeps the position
    guess: Guess | None = None
    last_run_page: str | None = None  # the `page_key` of the page that the last run had at this place
    step: int = 1  # how far the paging parameter counted up to get here
    previous_value: Any = None  # its value on the last page that had items
    fewest_repeats: int | None = None  # the fewest items that a later page has had in common with earlier ones
    newest: str = ""  # the key of the previous page's last new item
    queued_in: int = 0  # for a cursor, the `TaskLimits.serial` under which the previous page was read
    # The rest is dropped from the store once the page has been read, since it may be large or secret.
    form: Submission | None = None  # the previous page's form, which is POSTed for this page
    form_page: str = ""
    cookies: bytes | None = None  # the listing's own cookies, if it does not use its task's

    @property
    def checks_end(self) -> bool:
        """Whether the listing seemed to end before this page, which is requested only to make sure."""
        return self.guess not in (None, "page_one")


class EndCheck(SparseRecord):
    """Remembers a numbered page that seems to be past the end of its listing.

    It is kept while the pages before and after that one are requested, to confirm that the listing has ended.
    """

    why: str
    fingerprint: int
    url: str
    hops: int  # the number of its own redirects
    status: int | None
    content_type: str | None
    looks_back: bool = False  # the page after it was past the end too, so the page before it is requested
    value: Any = None  # the paging parameter's value in that request, if it is in the body


class LevelState(SparseRecord):
    """A URL's level in a job, and the values that it carries from earlier levels. First-level URLs have none."""

    index: int = 0  # counted from 0, though users count levels from 1
    carried: dict[str, Any] = {}  # the values of the row that led here, with those of the levels above that
    relative_dates: RelativeDates = {}  # those of the carried values that depend on the time of their fetch
    is_start: bool = False  # the previous level's `follow` gave this URL, so it is treated like a listed URL
    posted: list[Any] = []  # the values that fill the placeholders of the level's body, which tell its pages apart
    dead_end: tuple[ErrorKind, str] | None = None  # the error and detail with which it fails, with no request


_FIRST_LEVEL = LevelState()


class HiddenUrl(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The real URL of an entry that is stored with *** in place of a secret."""

    url: str
    references: list[str]  # such as {env:KEY}, for each *** in turn
    tokens: list[str] = []  # those of its secrets that came from --login-token, which the task may since have renewed


class EntryExtras(SparseRecord):
    """The optional parts of an `Entry`."""

    value: str | None = None  # the text in the user's list, for a {} in the POST body
    paging: Paging | None = None
    level: LevelState | None = None
    hidden: HiddenUrl | None = None


class SavedRequest(SparseRecord):
    """The method, headers and body of a request that is continued later, after a redirect to another host."""

    method: str
    headers: dict[str, bytes]
    body: bytes | None


class Initiator(SparseRecord):
    """The page that started a navigation, by a script, a form or a refresh. It stays the same through redirects.

    It decides which SameSite cookies go with each request, and whether the task's credentials do.
    """

    scheme: str = ""
    host: str = ""  # empty if a frame of another origin may have started the navigation
    may_use_credentials: bool = False  # the page, and each redirect since, was at the listed URL's origin


class ActionProgress(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """How far the actions of --do have come, when one of them leads to another page."""

    done: int = 0
    has_matched: bool = False  # whether the selector of --wait-for has matched before an action


class ProgressExtras(SparseRecord, rename={"auth_failures": "rebuffs", "saved_request": "sending"}):
    """The optional parts of a `Progress`."""

    auth_failures: AuthFailures | None = None
    forms_sent: int = 0  # a copy of `Login.refusals`, which the login increments before it sends the password
    rate_limit_waits: int = 0  # how often the URL has waited out a rate limit
    has_logged_in: bool = False  # these login fields have worked before
    # The rest describes an attempt that was interrupted between two hops.
    saved_request: SavedRequest | None = None
    form_page: str | None = None  # the page of the login form, set once the password has been sent
    login: LoginProgress | None = None
    initiator: Initiator | None = None
    end_check: EndCheck | None = None
    is_submitted: bool = False  # the form of --submit has been sent, so the next page is its answer
    actions: ActionProgress | None = None


class Entry(msgspec.Struct, array_like=True, gc=False):
    """One URL of a task. It is written when the URL is added, and only a part of its `Paging` is ever dropped."""

    url: str
    public: bool = False  # a page at a public address named it, so it may not lead to a private one
    provenance: Provenance | None = None
    extras: EntryExtras | None = None

    @property
    def revealed(self) -> "Entry":
        """The entry with its real URL, which may hold a secret. It is for making requests, and is never shown."""
        if not (self.extras and self.extras.hidden):
            return self
        extras = msgspec.structs.replace(self.extras, hidden=None)
        return Entry(self.extras.hidden.url, self.public, self.provenance, None if extras == EntryExtras() else extras)

    @property
    def tokens(self) -> list[str]:
        """The tokens of --login-token that its real URL holds."""
        return self.extras.hidden.tokens if self.extras and self.extras.hidden else []

    @property
    def level_state(self) -> LevelState:
        return (self.extras and self.extras.level) or _FIRST_LEVEL

    @property
    def level(self) -> int:
        """The index of the URL's level in a job. It is 0 in a task with no levels."""
        return self.level_state.index

    @property
    def carried(self) -> dict[str, Any]:
        return self.level_state.carried

    @property
    def is_start(self) -> bool:
        """Whether the URL came from the user's list or a job's previous level, and not from a crawl or pagination."""
        return self.provenance is None or self.level_state.is_start


class Progress(msgspec.Struct, array_like=True, gc=False):
    """The attempts made so far at a pending URL, and the state of one that was interrupted by a redirect."""

    attempts: int = 0  # the attempts that have ended
    parser_crashes: int = 0  # times that an engine died while it parsed this page
    # The rest describes an attempt that was interrupted between two hops.
    url: str | None = None
    chain: list[tuple[str, int]] = []
    cookies: bytes = b""
    spent: float = 0.0
    public: bool = False
    plain: bool = False  # listed with no scheme, and https did not work
    steps: list[dict[str, Any]] | None = None
    extras: ProgressExtras | None = None


def to_stored_json(record: msgspec.Struct) -> str:
    """Encodes a record as the store keeps it. Trailing values that equal their defaults are left off, to save space."""
    values = list(msgspec.structs.astuple(record))
    for default in reversed(record.__struct_defaults__):
        if values[-1] is not default:
            break
        values.pop()
    return _encode(values).decode()


_encode = msgspec.json.Encoder().encode


class NewUrl(msgspec.Struct, array_like=True, gc=False):
    """A listed or discovered URL in the form in which the store adds it to a task."""

    key: str  # entries with the same key are merged into one
    host: int
    name: str  # the host's name; empty for a line that is no URL, which an engine then records as bad_url
    entry: str
    input: str | None = None  # a table's other columns, as JSON
    level: int = 0  # as in its entry


def new_url(entry: Entry, url: Url | None, columns: str | None = None, dedupe_suffix: str = "") -> NewUrl:
    """Prepares an entry for the store. `url` is the entry's URL, parsed.

    Two URLs are merged unless they differ in `columns` or `dedupe_suffix`. The suffix lets one URL appear in two roles.
    """
    name = host_name(url) if url else ""
    identity = url.href if url else entry.url
    if columns or dedupe_suffix:
        identity = f"{identity} {dedupe_suffix} {columns}"
    return NewUrl(url_key(identity), host_key(name), name, to_stored_json(entry), columns)


def new_listed_url(
    text: str, columns: str | None = None, public: bool = False, value: str | None = None, *, routes: bool = False
) -> NewUrl:
    """Prepares a line of the user's list for the store.

    `value` is the list's own text, where a POST body needs it. With `routes`, URLs that differ in a #/route stay apart.
    """
    # A line that is too long to be a URL keeps one character too many, so that it stays too long.
    text = text.strip()[: MAX_URL_CHARS + 1]
    extras = None if value is None else EntryExtras(value)
    url = parse_listed(text)
    return new_url(Entry(text, public, None, extras), with_route(url, text) if routes else url, columns)


def with_value(columns: dict[str, Any], value: str) -> dict[str, Any]:
    """Returns a row's input columns with the list's value added as a column, unless a column holds it already.

    Results then show which value went into the POST body.
    """
    if any(str(cell).strip() == value for cell in columns.values()):
        return columns
    return {"value" if "value" not in columns else "list value": value, **columns}


def reached_key(key: str) -> str:
    """Returns the key that marks a URL as reached by a redirect.

    Links to that URL are then skipped, but a list may still add it.
    """
    return f">{key}"
