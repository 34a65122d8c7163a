"""Takes an attempt through the stages, hop by hop, for as long as it stays on one host."""

import traceback
from functools import lru_cache
from time import monotonic

from scraperd.engine.budget import Budget
from scraperd.engine.fetch import endings
from scraperd.engine.fetch.attempt import Attempt, Hop, SessionEnded
from scraperd.engine.fetch.stages import Stages
from scraperd.engine.parser import Parser, Parsing
from scraperd.engine.recent import Recent
from scraperd.engine.room import Room
from scraperd.engine.schedule.lane import Lane
from scraperd.engine.visit import Gate, Visit
from scraperd.model.errors import FetchError, NotTried
from scraperd.model.limits import MAX_URL_CHARS
from scraperd.model.urls import Url, has_scheme, host_name, parse_listed, parse_url, with_fragment
from scraperd.protocol.link import Defer, Job, Place, Record
from scraperd.web.client import Web
from scraperd.web.request import Request

HTTPS_SHARE = 0.4  # of the timeout, for a name with no scheme to connect in before http is tried
MAX_PLAIN_ORIGINS = 4096
_parse_home = lru_cache(maxsize=256)(parse_url)


class Course:
    def __init__(self, web: Web, gate: Gate, parser: Parser, room: Room, stages: Stages) -> None:
        self._web, self._gate, self._parser, self._room, self._stages = web, gate, parser, room, stages
        self._no_https: Recent[bool] = Recent(MAX_PLAIN_ORIGINS)  # where a task has needed http for a bare name

    def begin(self, lane: Lane, job: Job) -> Attempt:
        place, progress = Place(lane.work.id, job.host, job.ticket), job.progress
        budget = Budget(lane.work.brief.options.timeout - (progress.spent if progress else 0.0), monotonic())
        visit = Visit(self._web, self._gate, lane, budget, is_retry=bool(progress and progress.attempts))
        return Attempt(lane, job, place, budget, visit, Parsing(self._parser, place, budget), self._room)

    def run(self, attempt: Attempt) -> Record | Defer:
        try:
            return self._follow(attempt)
        except NotTried as excuse:
            return endings.defer(attempt, excuse.after)
        except SessionEnded:
            return endings.await_login(attempt)
        except FetchError as error:
            return endings.fail(attempt, error)
        except Exception as error:  # it must cost no more than this URL, and it is not the site's
            traceback.print_exc()
            detail = f"a fault in scraperd itself ({error!r:.200}); the daemon's log has more"
            return endings.fail(attempt, FetchError("internal", detail))
        finally:
            attempt.close()

    def _follow(self, attempt: Attempt) -> Record | Defer:
        request = _first_request(attempt)
        is_bare = request.url is attempt.listed and request.url.scheme == "https" and not has_scheme(attempt.entry.url)
        following = self._hop_or_fall_back(attempt, request) if is_bare else self._hop(attempt, request)
        while following:
            attempt.go_on(following)
            if host_name(following.url) != host_name(request.url):
                return endings.defer(attempt)  # no fetcher waits for a permit while it holds another
            following = self._hop(attempt, following)
        return endings.record(attempt)

    def _hop(self, attempt: Attempt, request: Request) -> Request | None:
        """Returns the request that this one leads to, if any."""
        attempt.url, hop = request.url, Hop(request)
        try:
            for stage in self._stages.of(attempt.brief, attempt.role):
                if verdict := stage(attempt, hop):
                    return None if verdict == "done" else verdict
            return None
        finally:
            hop.close()

    def _hop_or_fall_back(self, attempt: Attempt, request: Request) -> Request | None:
        """A name with no scheme is tried as https, and as http if that cannot connect or shake hands."""
        key, first = (attempt.brief.own, request.url.origin), None
        if not self._no_https.get(key):
            attempt.visit.connect_timeout = attempt.options.timeout * HTTPS_SHARE
            try:
                return self._hop(attempt, request)
            except FetchError as error:
                if error.error not in ("connect", "tls", "proxy"):
                    raise
                first = error
            finally:
                attempt.visit.connect_timeout = None
        plain = _as_http(attempt.entry.url)
        assert plain is not None
        attempt.listed = attempt.visit.home = plain
        attempt.progress.plain = True
        attempt.trace.note("fallback", url=plain, why=first.detail if first else "https did not work for this host")
        try:
            following = self._hop(attempt, request._replace(url=plain))
        except FetchError as error:
            if first and first.error == "tls" and error.error == "connect":
                attempt.url = request.url
                raise first from None
            raise
        self._no_https.put(key, True)
        return following


def _first_request(attempt: Attempt) -> Request:
    """For the listed URL, or for the one that an earlier part of this attempt was led to."""
    entry, progress = attempt.entry, attempt.progress
    attempt.listed = listed = _as_http(entry.url) if progress.plain else parse_listed(entry.url)
    if listed is None:
        too_long = len(entry.url) > MAX_URL_CHARS
        why = f"is longer than {MAX_URL_CHARS} characters" if too_long else "is no http or https URL"
        raise FetchError("bad_url", f"this {why}")
    attempt.visit.home = (_parse_home(entry.trail.home) if entry.trail else None) or listed
    attempt.url = url = (
        with_fragment(parse_url(progress.url), progress.url) if progress.url and progress.chain else None
    ) or listed
    if attempt.host.is_given_up(attempt.brief.claim):
        attempt.result.attempts -= 1
        raise FetchError("host_down", f"{attempt.host.name} failed for so long that this URL was not tried")
    sending = progress.more and progress.more.sending
    initiator = progress.more.initiator if progress.more else None
    if sending:
        return Request(url, sending.method, sending.headers, sending.body, initiator)
    return Request(url, initiator=initiator)


def _as_http(bare: str) -> Url | None:
    return parse_url("http://" + bare.removeprefix("//"))
