"""One fetch of a pending URL, hop by hop, for as long as it stays on one host. It ends in a record or a defer."""

import time
import zlib
from contextlib import suppress
from functools import lru_cache

import msgspec

from scraperd.engine.fetch import findings, reading
from scraperd.engine.fetch.findings import Findings
from scraperd.engine.fetch.kept import replay
from scraperd.engine.fetch.visit import Visit
from scraperd.engine.hosts.health import backoff
from scraperd.engine.robots import fetching
from scraperd.engine.schedule.lane import Lane
from scraperd.engine.tools import Tools
from scraperd.model.errors import FetchError, NotTried
from scraperd.model.limits import MAX_REDIRECTS, MAX_SITEMAP_BYTES, MAX_URL_CHARS
from scraperd.model.result import KeptPage, Progress, Result, stored
from scraperd.model.text import without_password
from scraperd.model.units import show_duration
from scraperd.model.urls import Url, has_scheme, host_key, host_name, parse_listed, parse_url
from scraperd.page.reader import Page, open_reader
from scraperd.page.sitemap import open_sitemap
from scraperd.protocol.link import Defer, Job, Place, Record
from scraperd.web.cookies import Jar
from scraperd.web.response import Response

RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 522, 524})
HTTPS_SHARE = 0.4  # of the timeout, for a name with no scheme to connect in before http is tried
_parse_home = lru_cache(maxsize=256)(parse_url)


class Attempt:
    def __init__(self, tools: Tools, lane: Lane, job: Job) -> None:
        self._job, self._entry = job, job.entry
        self._place = Place(lane.work.id, job.host, job.ticket)
        self._progress = progress = job.progress or Progress()
        self.visit = Visit(tools, lane, self._place, progress, job.entry.public or progress.public)
        self._options = self.visit.options
        self._jar = Jar(progress.cookies)
        self._listed: Url | None = None
        self._url: Url | None = None  # where it stands now
        self._result = Result(0, 0, progress.attempts + 1)
        self._found = Findings()
        self._empty_fields: list[str] = []
        self._kept: KeptPage | None = None

    def run(self) -> Record | Defer:
        try:
            if self._options.offline:
                self._result, self._empty_fields = replay(self.visit, self._job)
                return self._record()
            return self._follow()
        except NotTried as excuse:
            return self._defer(self._url, excuse.after)
        except FetchError as error:
            return self.fail(error)

    def timed_out(self) -> Record | Defer:
        what = "answer" if self.visit.doubt else "finish its answer"
        return self.fail(
            FetchError("timeout", f"the host did not {what} within {show_duration(self._options.timeout)}")
        )

    def cancelled(self) -> Defer:
        return Defer(self._place, self._job.host)

    def fail(self, error: FetchError) -> Record | Defer:
        visit, attempts = self.visit, self._result.attempts
        doubt = visit.doubt if error.passing else None
        is_the_hosts = error.error != "proxy" and (error.error != "timeout" or visit.speaks_for_host)
        if doubt and is_the_hosts and not visit.work.outage:
            visit.host.failed()
        if error.passing and not visit.is_last_attempt and self._listed:
            afresh = stored(Progress(attempts, self._progress.strikes))
            return Defer(self._place, host_key(host_name(self._listed)), backoff(attempts), afresh, doubt)
        self._result.error, self._result.detail = error.error, error.sentence
        self._found, self._empty_fields = Findings(), []
        record = self._record()
        record.doubt = doubt
        return record

    # The hops

    def _follow(self) -> Record | Defer:
        url = self._start()
        while True:
            first_of_bare_name = url is self._listed and url.scheme == "https" and not has_scheme(self._entry.url)
            target = self._hop_or_fall_back(url) if first_of_bare_name else self._hop(url)
            if target is None:
                return self._record()
            assert self._url is not None
            assert self._result.status is not None
            self._progress.chain.append((without_password(self._url.href), self._result.status))
            self._result.status = self._result.content_type = self._kept = None
            if len(self._progress.chain) > MAX_REDIRECTS:
                raise FetchError("redirect", f"the URL redirects more than {MAX_REDIRECTS} times")
            self._url = target
            if host_name(target) != host_name(url):
                return self._defer(target)
            url = target

    def _start(self) -> Url:
        entry, progress, visit = self._entry, self._progress, self.visit
        self._listed = listed = self._plain() if progress.plain else parse_listed(entry.url)
        if listed is None:
            too_long = len(entry.url) > MAX_URL_CHARS
            why = f"is longer than {MAX_URL_CHARS} characters" if too_long else "is no http or https URL"
            raise FetchError("bad_url", f"this {why}")
        visit.home = (_parse_home(entry.trail.home) if entry.trail else None) or listed
        self._url = (parse_url(progress.url) if progress.url and progress.chain else None) or listed
        if visit.host.is_given_up(visit.work.serial):
            self._result.attempts -= 1
            raise FetchError("host_down", f"{visit.host.name} failed for so long that this URL was not tried")
        return self._url

    def _plain(self) -> Url | None:
        return parse_url("http://" + self._entry.url.removeprefix("//"))

    def _hop_or_fall_back(self, url: Url) -> Url | None:
        """A name with no scheme is tried as https, and as http if that cannot connect or shake hands."""
        visit, first = self.visit, None
        if url.port not in visit.host.no_https:
            visit.connect_timeout = self._options.timeout * HTTPS_SHARE
            try:
                return self._hop(url)
            except FetchError as error:
                if error.error not in ("connect", "tls", "proxy"):
                    raise
                first = error
            finally:
                visit.connect_timeout = None
        plain = self._plain()
        assert plain is not None
        self._listed = visit.home = plain
        self._progress.plain = True
        visit.step("fallback", url=plain, why=first.detail if first else "https did not work for this host")
        try:
            target = self._hop(plain)
        except FetchError as error:
            if first and first.error == "tls" and error.error == "connect":
                self._url = url
                raise first from None
            raise
        visit.host.no_https.add(url.port)
        return target

    def _hop(self, url: Url) -> Url | None:
        """Makes one request. Returns where it redirects to, if it does."""
        visit, result, self._url = self.visit, self._result, url
        is_sitemap = findings.role_of(self._entry, self._options) == "sitemap"
        if is_sitemap and url is self._listed and url.target == "/" and not self._entry.trail:
            self._find_sitemaps(url)
            return None
        if not self._options.no_robots:
            fetching.check(visit, url)
        left = visit.budget.left
        with visit.request(url, self._jar, visit.public) as response:
            result.status, result.content_type = response.status, response.content_type
            visit.public |= response.peer.public
            if visit.steps is not None:
                ms = round((left - self._left()) * 1000)
                facts = {
                    "status": response.status,
                    "address": response.peer.address,
                    "content_type": result.content_type,
                }
                visit.step("hop", url=url, **facts, ms=ms)
            if target := response.location(url):
                visit.drain(response)
                return target
            if not 200 <= response.status < 300:
                raise self._refusal(url, response)
            page = self._read(url, response, is_sitemap)
            visit.drain(response)
        if page.refresh:
            return parse_url(page.refresh)
        self._use(page, url)
        return None

    def _refusal(self, url: Url, response: Response) -> FetchError:
        if self._options.keep_pages:
            with suppress(FetchError):
                self._keep(url, response, list(response.body(self._options.max_size)))
        self.visit.drain(response)
        detail = f"the server answered {response.status} {response.reason[:100]}".strip()
        return FetchError("http", detail, passing=response.status in RETRIED_STATUSES)

    def _read(self, url: Url, response: Response, is_sitemap: bool) -> Page:
        recipe, limit = self.visit.recipe, self._options.max_size
        base = (parse_url(url.origin + url.target) if url.userinfo else None) or url  # no password in any link
        if is_sitemap:
            reader, limit = open_sitemap(base), max(limit, MAX_SITEMAP_BYTES)
        else:
            reader = open_reader(recipe, base, response.headers, links=findings.wants_links(self._entry, recipe, url))
        pieces: list[bytes] | None = [] if self._options.keep_pages else None
        page = reading.read(reader, response.body(limit), self.visit.parse, pieces)
        if pieces is not None:
            self._keep(url, response, pieces)
        return page

    def _keep(self, url: Url, response: Response, pieces: list[bytes]) -> None:
        body = self.visit.parse(lambda: zlib.compress(b"".join(pieces), 1))
        where = url.origin + url.target
        self._kept = KeptPage(self._result, where, response.peer.address, response.reason, response.headers, body)

    def _find_sitemaps(self, root: Url) -> None:
        known = fetching.rules_for(self.visit, root)
        self.visit.public |= known.public
        named = [url.href for line in known.rules.sitemaps if (url := parse_url(line, root.href))]
        self._result.status, self._url = known.status if named else None, parse_url("/robots.txt", root.href)
        self._use(Page(sitemaps=named or [f"{root.origin}/sitemap.xml"]), root)

    def _use(self, page: Page, url: Url) -> None:
        visit, entry = self.visit, self._entry
        if page.charset:
            visit.step("charset", charset=page.charset, source=page.charset_source)
        reading.take_from(page, self._result, self._options)
        is_sitemap = findings.role_of(entry, self._options) == "sitemap"
        self._empty_fields = self._options.field_names if is_sitemap else page.empty_fields
        if page.links or page.sitemaps or page.nofollow:
            self._found = visit.parse(lambda: findings.find(page, entry, visit.recipe, visit.home, url, visit.public))
        if visit.steps is not None and (self._options.follows_links or is_sitemap):
            follow = [url.href for url, role in self._found.found if role != "outside"]
            outside = [url.href for url, role in self._found.found if role == "outside"]
            visit.step("links", follow=follow, outside=outside, skipped=self._found.skipped)
            self._found = Findings()

    # The two endings

    def _left(self) -> float:
        self.visit.budget.charge(time.monotonic())
        return self.visit.budget.left

    @property
    def spent(self) -> float:
        return self._options.timeout - self._left()

    def _defer(self, url: Url | None, after: float = 0.0) -> Defer:
        """The URL stays pending at no cost, and goes on from `url`."""
        progress, visit = self._progress, self.visit
        if url is None or not progress.chain:
            return Defer(self._place, self._job.host, after)
        progress.url, progress.cookies, progress.spent = url.href, self._jar.save(), self.spent
        progress.public, progress.steps = visit.public, visit.steps
        return Defer(self._place, host_key(host_name(url)), after, stored(progress))

    def _record(self) -> Record:
        result, found, page = self._result, self._found, None
        if not self._options.offline:
            result.fetched_at, result.elapsed_ms = int(time.time()), round(self.spent * 1000)
            result.public, result.redirects = self.visit.public, self._progress.chain or None
            if self._url:
                result.final_url = "" if self._url.href == self._entry.url else without_password(self._url.href)
            if self._options.keep_pages:
                kept = self._kept or KeptPage(result, "")
                kept.result = msgspec.structs.replace(result, fields=None, items=None)
                page = msgspec.msgpack.encode(kept)
        result.fetched_at = result.fetched_at or int(time.time())
        result.steps = self.visit.steps
        url = without_password(self._entry.url)[:500] if result.error else ""
        return Record(
            self._place, stored(result), result.error, url, None, self._empty_fields, found.joiners, found.skipped, page
        )
