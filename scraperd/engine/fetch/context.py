"""The context that every stage of a fetch receives, and the values that a stage may return.

A stage is a function of an `Attempt` (one try at a URL) and a `Hop` (one request of that try). The attempt's own
attributes never change. What does change is in a small record for each feature, and each record's docstring says which
module writes it. A new feature that needs state gets a record of its own here.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from time import monotonic
from typing import Any, Final, NamedTuple, Protocol

import msgspec

from scraperd.engine.budget import FREE_BYTES, MemoryBudget, TimeBudget
from scraperd.engine.host_client import HostClient
from scraperd.engine.lookups import Lookups
from scraperd.engine.parser import ParseContext
from scraperd.engine.scheduler.queues import HostQueue
from scraperd.model.changes import BaselinePage
from scraperd.model.entry import (
    ROLES,
    ActionProgress,
    EndCheck,
    NewUrl,
    Paging,
    Progress,
    ProgressExtras,
    Role,
    SavedRequest,
)
from scraperd.model.errors import FetchError
from scraperd.model.limits import (
    MAX_BODY_BYTES,
    MAX_RATE_LIMIT_WAITS,
    MAX_RATE_LIMITS_IN_A_ROW,
    MAX_REDIRECTS,
    MAX_SITEMAP_BYTES,
)
from scraperd.model.relative_dates import FetchTime
from scraperd.model.result import CacheEntry, Incomplete, KeptPage, Result, role_of
from scraperd.model.secrets import LOGIN_TOKEN, Masker, masker_of
from scraperd.model.text import without_password
from scraperd.model.urls import Url
from scraperd.page.page import Page
from scraperd.protocol.engine_messages import (
    Lookup,
    LookupKind,
    PendingKey,
    PendingUrl,
    RowInput,
    SessionInfo,
    StoreChunk,
)
from scraperd.web.cookies import Jar
from scraperd.web.request import Request
from scraperd.web.response import Response


class Location(msgspec.Struct):
    """Where an attempt began and where its redirects have led. The pipeline updates it at each hop."""

    public_only: bool  # A public address took part in choosing the URL, so no private address may be requested.
    listed: Url | None = None  # The entry's own URL, or None if that cannot be parsed.
    url: Url | None = None  # The URL of the current hop. It becomes the result's final URL.


class SessionState(msgspec.Struct):
    """The cookies that an attempt uses, and the login that they belong to. `login.py` and `session.py` write it."""

    login: SessionInfo  # The task's latest login when the attempt began.
    jar: Jar
    site: str | None = None  # The site whose shared jar this is, or None if the jar is this attempt's alone.
    is_private: bool = False  # The jar is that of one listing that sends forms. See `submit.py`.
    is_confirmed: bool = False  # This attempt has shown that the site accepted the password.
    token: str | None = None  # What a login with --login-token has received.
    earlier_tokens: Sequence[str] = ()  # Those in the URLs that this attempt deals with, which must stay hidden.


class RevalidationState(msgspec.Struct):
    """What a task with --since knew of this page, and what it saves for the next run. `revalidate.py` writes it."""

    needs_lookup: bool  # The store may have the page from the previous run, and has not been asked yet.
    previous: BaselinePage | None = None
    validators: CacheEntry | None = None  # To be stored with the result.
    is_reusable: bool = True  # Rendering clears this, since a 304 for the plain page says nothing about its scripts.


class PreviousPage(NamedTuple):
    """A rendered page whose script navigated away. It is rendered again if the target turns out to be a download."""

    request: Request
    response: Response
    hops: int  # The number of redirects that led to it.
    target: str
    actions: ActionProgress  # How far the actions had come when it was loaded.


class HeldTab(Protocol):
    """What the pipeline needs of `render.lease.TabLease`. It cannot import that, since `render` imports `fetch`."""

    @property
    def has_tab(self) -> bool: ...
    def describe_wait(self) -> str | None: ...
    def release(self) -> None: ...


class RenderState(msgspec.Struct):
    """An attempt's use of the browser. The stages that render write it."""

    lease: HeldTab | None = None
    previous_page: PreviousPage | None = None
    reloads: int = 0  # How often in a row the page has reloaded itself.
    is_rendered: bool = False  # The current hop's page came from the browser.


class FetchOutput(msgspec.Struct):
    """What a page gave apart from its `Result`. `extract.py` writes most of it, and `outcome.py` reports it."""

    has_no_values: bool  # No values are expected, as from a sitemap, a download or the page after a listing's last.
    empty_fields: list[str] = []
    item_keys: list[str] = []
    anchors: list[tuple[str, str]] = []  # Each link with its text, for --keep-links.
    is_shell: bool = False  # The page seems to be an empty frame for scripts to fill, and the task does not render.
    fetch_time: FetchTime | None = None  # The page's relative dates. All snapshots of a rendered page share it.
    kept_page: KeptPage | None = None  # The whole response, for --keep-pages and downloads.
    incomplete: Incomplete | None = None  # Set if the page, or the listing that it ends, may not be whole.
    # `paging.py` writes the rest.
    next_page: str | None = None  # The `page_key` of the next page, if this page names one.
    is_unproven_end: bool = False  # The listing ends earlier than in the last run, and that could not be checked.
    is_repeat: bool = False  # The page only repeats earlier pages of its listing.
    repeated_items: list[bool] | None = None  # For each item, whether an earlier page had it. None if none had any.


class FoundLinks(msgspec.Struct):
    """The URLs that a page adds to its task. `paging.py` adds the next page, and `links.py` all the others."""

    new_urls: list[NewUrl] = []
    skipped: dict[str, int] = {}  # The number of links that were left out, by reason.
    roles: list[tuple[Url, Role]] = []  # The same URLs, as `try` shows them.
    seen_keys: Sequence[str] = ()  # For what the page gave, so that its listing's later pages do not give it again.


class Trace:
    """Records each step of a fetch, so that `scraperctl try` can show them."""

    __slots__ = ("_hides_queries", "steps")

    def __init__(self, steps: list[dict[str, Any]] | None, *, hides_queries: bool = False) -> None:
        """Nothing is recorded if `steps` is None. A login hides queries, since they may hold its values or a token."""
        self.steps, self._hides_queries = steps, hides_queries

    @property
    def is_on(self) -> bool:
        return self.steps is not None

    def note(self, step: str, **facts: Any) -> None:
        if self.steps is not None:
            shown = {key: self._shown(fact) if isinstance(fact, Url) else fact for key, fact in facts.items()}
            if self.steps[-1:] != [entry := {"step": step, **shown}]:  # A hop that was deferred begins twice.
                self.steps.append(entry)

    def _shown(self, url: Url) -> str:
        return without_password(url.href.partition("?")[0] if self._hides_queries else url.href)


class Attempt:
    """One try at a pending URL, for as long as its redirects stay on one host.

    When a redirect leaves the host, `progress` goes to the store, and a new `Attempt` continues from it.
    """

    def __init__(
        self,
        queue: HostQueue,
        pending: PendingUrl,
        pending_key: PendingKey,
        budget: TimeBudget,
        client: HostClient,
        parse: ParseContext,
        lookups: Lookups,
        memory: MemoryBudget,
    ) -> None:
        task = queue.task
        # What to fetch
        self.pending_key: Final = pending_key
        self.n: Final = pending.n
        self.stored_entry: Final = pending.entry  # It has *** for each secret.
        self.entry: Final = pending.entry.revealed if pending.entry.extras else pending.entry
        self.host: Final = queue.host
        self.compiled: Final = task.levels[pending.entry.level]
        self.options: Final = self.compiled.options
        self.role: Final = role_of(pending.entry, self.options)
        self.traits: Final = ROLES[self.role]
        self.progress: Final = pending.progress or Progress()
        # What to fetch it with
        self.budget: Final = budget
        self.client: Final = client
        self.parse: Final = parse
        steps = (self.progress.steps or []) if task.trial else None
        self.trace: Final = Trace(steps, hides_queries=self.traits.is_login)
        self._lookups, self._memory = lookups, memory
        self._input_row: RowInput | None = None
        # The records that the stages write
        self.location: Final = Location(pending.entry.public or self.progress.public)
        self.session: Final = SessionState(
            task.session, Jar(self.progress.cookies), earlier_tokens=pending.entry.tokens
        )
        self.revalidation: Final = RevalidationState(task.has_known_pages)
        self.rendering: Final = RenderState()
        self.result: Final = Result(0, 0, self.progress.attempts + 1)
        self.output: Final = FetchOutput(not self.traits.has_values)
        self.links: Final = FoundLinks()

    @property
    def is_last(self) -> bool:
        """Whether the URL has no retry left if this attempt fails."""
        return self.progress.attempts >= self.options.retries

    @property
    def paging(self) -> Paging:
        """How this page was reached. For a listing's first page, that is the default record."""
        return (self.entry.extras and self.entry.extras.paging) or Paging()

    @property
    def end_check(self) -> EndCheck | None:
        """The page that this attempt is really about, while its hops go to that page's neighbours."""
        return self.progress.extras.end_check if self.progress.extras else None

    @property
    def masker(self) -> Masker | None:
        """The masker for the task's secrets and the tokens of --login-token."""
        session = self.session
        if not (session.token or session.login.token or session.earlier_tokens):
            return self.compiled.masker
        tokens = filter(None, [session.token, session.login.token, *session.earlier_tokens])
        return masker_of({**dict.fromkeys(tokens, LOGIN_TOKEN), **self.options.secrets})

    @property
    def waits_out_rate_limit(self) -> bool:
        """Whether the host's rate limit refused a request, and the URL may wait for it without losing an attempt.

        The limits keep a host that never relents from holding a task for ever. `try` reports the refusal at once.
        """
        return (
            self.client.is_rate_limited
            and (self.traits.is_login or not self.trace.is_on)
            and self.progress_extras.rate_limit_waits < MAX_RATE_LIMIT_WAITS
            and self.host.health.failures <= MAX_RATE_LIMITS_IN_A_ROW
        )

    @property
    def spent(self) -> float:
        """The seconds of --timeout that have been used, on earlier hosts too."""
        self.budget.charge(monotonic())
        return self.options.timeout + self.budget.added - self.budget.left

    @property
    def progress_extras(self) -> ProgressExtras:
        """The optional part of `progress`. It is created on first use, so that most URLs do not store it."""
        self.progress.extras = self.progress.extras or ProgressExtras()
        return self.progress.extras

    def look_up(self, what: LookupKind, key: int | str | tuple[int, int]) -> bytes | None:
        """Asks the store for a record of this task, with the timeout paused. Returns None if there is none."""
        with self.budget:
            return self._lookups.ask(Lookup(what, self.pending_key.task, key))

    def store_chunk(self, body: int, number: int, data: bytes) -> None:
        """Has the store write one chunk of a large body, and waits for that with the timeout paused."""
        with self.budget:
            self._lookups.store(StoreChunk(self.pending_key, body, number, data))

    def input_row(self) -> RowInput:
        """Returns the other columns of this URL's row in the user's list. The store is asked only once."""
        if self._input_row is None:
            answer = self.look_up("input", self.n)
            self._input_row = msgspec.msgpack.decode(answer, type=RowInput) if answer else RowInput(None, [])
        return self._input_row

    def read_body(self, response: Response, *, gunzip: bool = False, keep_gzip: bool = False) -> Iterator[bytes]:
        """Yields a response's body in pieces, within the task's size limit and the engine's memory budget."""
        limit = MAX_BODY_BYTES if self.options.offline else min(self.options.max_size, MAX_BODY_BYTES)
        limit = max(limit, MAX_SITEMAP_BYTES) if self.traits.is_sitemap else limit
        size, allowed = 0, FREE_BYTES
        for piece in response.body(limit, gunzip=gunzip, keep_gzip=keep_gzip):
            if (size := size + len(piece)) > allowed:
                self.reserve_memory(allowed := min(4 * size, limit))
            yield piece

    def reserve_memory(self, size: int) -> None:
        """Waits until this attempt may hold `size` bytes. The wait is not the host's fault, so the timeout is paused.

        An attempt that holds a browser tab does not wait, because those that hold the memory may be waiting for the
        tab.
        """
        lease = self.rendering.lease
        if not (lease and lease.has_tab):
            with self.budget:
                self._memory.take(self, size)

    def advance_to(self, request: Request) -> None:
        """Adds the current hop to the redirect chain, forgets what it found, and makes `request` the next hop."""
        result, chain, url = self.result, self.progress.chain, self.location.url
        assert url is not None
        assert result.status is not None
        chain.append((without_password(url.href), result.status))
        result.status = result.content_type = self.output.kept_page = self.revalidation.validators = None
        self.rendering.is_rendered, self.revalidation.is_reusable = False, True
        if len(chain) > MAX_REDIRECTS:
            raise FetchError("redirect", f"the URL redirects more than {MAX_REDIRECTS} times")
        self.location.url = request.url
        if request.body is not None or request.headers:
            self.progress_extras.saved_request = SavedRequest(request.method, dict(request.headers), request.body)
        elif self.progress.extras:
            self.progress.extras.saved_request = None
        if request.initiator or self.progress.extras:
            self.progress_extras.initiator = request.initiator

    def close(self) -> None:
        """Gives back the memory and the browser tab that the attempt holds."""
        self._memory.release(self)
        if self.rendering.lease:
            self.rendering.lease.release()


class Hop:
    """One request of an attempt. The stages fill in its response and then its page, in the order of the stage table."""

    __slots__ = ("held", "is_empty", "not_modified", "page", "request", "response")
    response: Response
    page: Page

    def __init__(self, request: Request) -> None:
        self.request = request
        self.held: Response | None = None  # The original response, while `response` is a copy that can be reread.
        self.is_empty = False  # The body was read, and had nothing but white space.
        self.not_modified = False  # The answer was 304, so `page` is the previous run's and there is no body to read.

    def close(self) -> None:
        """Releases the connection, if the hop got as far as a response."""
        if hasattr(self, "response"):
            self.response.close()
        if self.held:
            self.held.close()


class Finish(Enum):
    """The type of `DONE`, which a stage returns to skip the remaining stages and record the result as it stands."""

    DONE = "done"


DONE: Final = Finish.DONE


class SendLater(NamedTuple):
    """Returned by a stage to have the attempt's progress committed to the store before `request` is sent."""

    request: Request


# What a stage returns:
#   None       runs the next stage. After the last stage, the result is recorded.
#   a Request  ends this hop and sends that request as the next one, like a redirect.
#   SendLater  does the same by way of the store, under a new permit.
#   DONE       records the result now.
# A stage that cannot get the page raises FetchError or SessionEnded.
NextStep = Request | SendLater | Finish | None
Stage = Callable[[Attempt, Hop], NextStep]


class SessionEnded(Exception):
    """The site asked for a login instead of serving the page. The URL starts over after the next login."""


class StartOver(Exception):
    """A stored request must not be sent again, so the URL goes back to its first hop without using up an attempt."""
