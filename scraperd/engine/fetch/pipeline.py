"""The fetch pipeline: the table of stages, and the loop that runs them for each hop of an attempt.

To add a step to every fetch, write a function of the type `Stage` and give it a line in `StageTable`.
"""

import traceback
from collections.abc import Callable
from functools import lru_cache, partial
from time import monotonic
from typing import NamedTuple
from weakref import WeakKeyDictionary

from scraperd.engine.budget import MemoryBudget, TimeBudget
from scraperd.engine.fetch import (
    extract,
    forms,
    keeping,
    levels,
    links,
    outcome,
    paging,
    repeats,
    response,
    revalidate,
    robots,
    session,
    submit,
)
from scraperd.engine.fetch.context import Attempt, Hop, NextStep, SendLater, SessionEnded, Stage, StartOver
from scraperd.engine.host_client import Gate, HostClient
from scraperd.engine.lookups import Lookups
from scraperd.engine.parser import ParseContext, Parser
from scraperd.engine.scheduler.queues import HostQueue
from scraperd.engine.scheduler.task import CompiledOptions
from scraperd.model.entry import ROLES, Role, RoleTraits
from scraperd.model.errors import FetchError, Requeue
from scraperd.model.limits import MAX_URL_CHARS
from scraperd.model.option_checks import is_credential
from scraperd.model.options import Options
from scraperd.model.urls import Url, has_scheme, host_name, parse_listed, parse_url, with_fragment
from scraperd.protocol.engine_messages import Defer, PendingKey, PendingUrl, Record
from scraperd.system.lru_cache import LruCache
from scraperd.web.client import HttpClient
from scraperd.web.request import Request

HTTPS_SHARE = 0.4  # A URL with no scheme gets this share of the timeout to connect by https, before http is tried.
MAX_HTTP_ONLY_ORIGINS = 4096
MAX_WAITING_LOGINS = 4096
_parse_origin = lru_cache(maxsize=256)(parse_url)


def _not_loaded(*_: object) -> NextStep:
    raise AssertionError("the engine loads the renderer before it takes on a task that renders")


class RenderStages(NamedTuple):
    """The stages of `render/stage.py`. The engine passes them in, because that module builds on this package."""

    stay_after_download: Stage = _not_loaded
    buffer_body: Stage = _not_loaded
    render: Stage = _not_loaded
    log_in: Callable[[LruCache[bool], Attempt, Hop], NextStep] = _not_loaded


class StageTable:
    """Lists every stage in order, each with the condition under which a URL goes through it."""

    def __init__(self, policy: robots.RobotsPolicy) -> None:
        self._robots, self._jars = policy, session.SiteJars()
        self._confirmer = session.LoginConfirmer()
        self._unused_login_keys: LruCache[bool] = LruCache(MAX_WAITING_LOGINS)
        self.rendering = RenderStages()
        self._cache: WeakKeyDictionary[CompiledOptions, dict[Role, list[Stage]]] = WeakKeyDictionary()

    def stages_for(self, compiled: CompiledOptions, role: Role) -> list[Stage]:
        """Returns the stages that apply to a task's URLs of one role, so that unused features cost nothing per URL."""
        by_role = self._cache.setdefault(compiled, {})
        if role not in by_role:
            options, traits = compiled.options, ROLES[role]
            table = self._login_stages(options) if traits.is_login else self._page_stages(compiled, traits)
            by_role[role] = [stage for stage, applies in table if applies]
        return by_role[role]

    # fmt: off
    def _page_stages(self, compiled: CompiledOptions, role: RoleTraits) -> list[tuple[Stage, object]]:
        options = compiled.options
        live = not options.offline
        paged = live and options.turns_pages and role.is_in_scope
        counts, obey_robots = paged and options.counts_pages, partial(robots.obey_robots, self._robots)
        submits = live and options.submit and role.is_in_scope
        renders = options.needs_browser and role.is_in_scope
        revalidates = live and options.since
        shape = revalidate.shape_of(options) if revalidates else 0
        finds_urls = options.follows_links or options.download or role.is_sitemap
        return [
            # Prepare the request.
            (revalidate.load_previous,                      options.since),
            (partial(robots.find_sitemaps, self._robots),   live and role.is_sitemap),
            (obey_robots,                                   live and not options.no_robots and not counts),
            (partial(paging.skip_forbidden_page_one, obey_robots),
                                                            live and not options.no_robots and counts),
            (submit.use_own_cookies,                        (paged or submits) and options.isolates_forms),
            (self._jars.use_site_jar,                       live and options.has_session),
            (forms.add_body,                                live and options.body and role.is_in_scope),
            (submit.post_next_form,                         paged and options.next),
            (forms.ask_for_json,                            live and role.is_in_scope and options.asks_for_json),
            (partial(revalidate.add_conditions, shape),     revalidates),
            # Get the response, and act on its status.
            (response.send_request,                         live),
            (keeping.load_kept_page,                        not live),
            (session.check_session,                         options.logs_in),
            (response.follow_redirect,                      live),
            (submit.submit_form,                            submits),
            (self.rendering.stay_after_download,            renders),
            (partial(revalidate.reuse_on_304, shape),       revalidates),
            (keeping.keep_page,                             live and (options.keep_pages or role.is_file)),
            (paging.end_at_error_status,                    paged),
            (response.check_status,                         True),
            # Turn the body into a page.
            (self.rendering.buffer_body,                    renders),
            (response.read_page,                            True),
            (response.follow_refresh,                       live and not role.is_file),
            (response.check_not_empty,                      role.is_in_scope and not options.wants_title_only),
            (self.rendering.render,                         renders),
            (partial(revalidate.save_validators, shape),    revalidates),
            (self._confirmer.confirm_login,                 options.logs_in),
            # Take values and URLs from the page.
            (extract.check_unwanted,                        options.fail_if),
            (paging.add_next_page,                          paged),
            (extract.take_values,                           True),
            (extract.check_subject_found,                   options.extract and role.is_in_scope),
            (extract.check_required,                        options.require and role.is_in_scope),
            (repeats.drop_repeated_items,                   options.turns_pages and options.has_items),
            (levels.rename_clashing_keys,                   options.has_own_columns),
            (links.add_links,                               live and role.leads_to_urls and finds_urls),
            (levels.follow_to_next_level,                   live and compiled.next_level and role.is_in_scope),
        ]

    def _login_stages(self, options: Options) -> list[tuple[Stage, object]]:
        from scraperd.engine.fetch import login  # It needs the whole HTML reader, which most tasks do not.

        obey_robots, by_token = partial(robots.obey_robots, self._robots), bool(options.login_token)
        return [
            (partial(login.lenient_after_submit, obey_robots),           not options.no_robots and not by_token),
            (obey_robots,                                                not options.no_robots and by_token),
            (login.open_login_page,                                      not by_token),
            (login.ask_for_token,                                        by_token),
            (partial(login.send_and_count, self._unused_login_keys),     True),
            (response.follow_redirect,                                   True),
            (partial(login.lenient_after_submit, response.check_status), not by_token),
            (partial(self.rendering.log_in, self._unused_login_keys),    options.render and not by_token),
            (login.submit_or_verify,                                     not by_token),
            (response.check_status,                                      by_token),
            (login.take_token,                                           by_token),
        ]
    # fmt: on


class FetchPipeline:
    """Takes an attempt through the stages, hop by hop, and returns its outcome. An engine's fetchers share one."""

    def __init__(
        self, web: HttpClient, gate: Gate, parser: Parser, lookups: Lookups, memory: MemoryBudget, stages: StageTable
    ) -> None:
        self._web, self._gate, self._parser, self._lookups, self._memory = web, gate, parser, lookups, memory
        self._stages = stages
        self._http_only: LruCache[bool] = LruCache(MAX_HTTP_ONLY_ORIGINS)  # Origins where a task fell back to http.

    def begin(self, queue: HostQueue, pending: PendingUrl) -> Attempt:
        """Creates the attempt for a pending URL. The fetcher keeps it, to report on it even if `run` is killed."""
        pending_key, progress = PendingKey(queue.task.id, pending.host, pending.ticket), pending.progress
        compiled = queue.task.levels[pending.entry.level]
        budget = TimeBudget(compiled.options.timeout - (progress.spent if progress else 0.0), monotonic())
        client = HostClient(
            self._web, self._gate, queue, compiled, budget, is_retry=bool(progress and progress.attempts)
        )
        parse = ParseContext(self._parser, pending_key, budget)
        return Attempt(queue, pending, pending_key, budget, client, parse, self._lookups, self._memory)

    def run(self, attempt: Attempt) -> Record | Defer:
        """Fetches the URL. Every error becomes an outcome, so that even a bug of ours costs only this URL."""
        try:
            return self._run_hops(attempt)
        except Requeue as postponed:
            return outcome.defer(attempt, postponed.after)
        except StartOver:
            return outcome.start_over(attempt)
        except SessionEnded:
            return outcome.await_login(attempt)
        except FetchError as error:
            return outcome.fail(attempt, error)
        except Exception as error:
            traceback.print_exc()
            detail = f"a fault in scraperd itself ({error!r:.200}); the daemon's log has more"
            return outcome.fail(attempt, FetchError("internal", detail))
        finally:
            attempt.close()

    def _run_hops(self, attempt: Attempt) -> Record | Defer:
        """Runs one hop after another, until the result is known or the next request must wait for another permit."""
        first = _first_request(attempt)
        is_listed = first.url is attempt.location.listed
        lacks_scheme = is_listed and first.url.scheme == "https" and not has_scheme(attempt.entry.url)
        step = self._run_hop_with_fallback(attempt, first) if lacks_scheme else self._run_hop(attempt, first)
        while isinstance(step, Request):
            attempt.advance_to(step)
            if host_name(step.url) != host_name(first.url):
                return outcome.defer(attempt)  # No fetcher waits for a permit while it holds another.
            step = self._run_hop(attempt, step)
        if isinstance(step, SendLater):
            attempt.advance_to(step.request)
            return outcome.defer(attempt)
        return outcome.record(attempt)

    def _run_hop(self, attempt: Attempt, request: Request) -> NextStep:
        """Runs the stages for one request, until one of them says what happens next. Returns None if none does."""
        attempt.location.url, hop = request.url, Hop(request)
        try:
            for stage in self._stages.stages_for(attempt.compiled, attempt.role):
                if (step := stage(attempt, hop)) is not None:
                    return step
            return None
        finally:
            hop.close()

    def _run_hop_with_fallback(self, attempt: Attempt, request: Request) -> NextStep:
        """Tries a URL that was listed with no scheme as https, and as http if the connection or handshake fails."""
        key, https_error = (attempt.compiled.task_key, request.url.origin), None
        if not self._http_only.get(key):
            attempt.client.connect_timeout = attempt.options.timeout * HTTPS_SHARE
            try:
                return self._run_hop(attempt, request)
            except FetchError as error:
                if error.error not in ("connect", "tls", "proxy"):
                    raise
                if any(map(is_credential, attempt.options.headers)):
                    why = "and --header credentials go by plain http only to a URL that is listed with http://"
                    raise FetchError(error.error, f"{error.detail}, {why}", retryable=error.retryable) from None
                https_error = error
            finally:
                attempt.client.connect_timeout = None
        http_url = _as_http(attempt.entry.url)
        assert http_url is not None
        attempt.location.listed = attempt.client.seed = http_url
        attempt.progress.plain = True
        why = https_error.detail if https_error else "https did not work for this host"
        attempt.trace.note("fallback", url=http_url, why=why)
        try:
            step = self._run_hop(attempt, request._replace(url=http_url))
        except FetchError as error:
            if https_error and https_error.error == "tls" and error.error == "connect":
                attempt.location.url = request.url  # The host has only https, so its TLS error is the one to report.
                raise https_error from None
            raise
        self._http_only.put(key, True)
        return step


def _first_request(attempt: Attempt) -> Request:
    """Returns the request for the listed URL, or for the hop at which the attempt was deferred."""
    entry, progress = attempt.entry, attempt.progress
    if entry.extras and entry.level_state.dead_end:
        raise FetchError(*entry.level_state.dead_end)
    attempt.location.listed = listed = _as_http(entry.url) if progress.plain else parse_listed(entry.url)
    if listed is None:
        too_long = len(entry.url) > MAX_URL_CHARS
        why = f"is longer than {MAX_URL_CHARS} characters" if too_long else "is no http or https URL"
        raise FetchError("bad_url", f"this {why}")
    attempt.client.seed = (_parse_origin(entry.provenance.seed_origin) if entry.provenance else None) or listed
    resumed = with_fragment(parse_url(progress.url), progress.url) if progress.url and progress.chain else None
    attempt.location.url = url = resumed or listed
    if attempt.host.is_given_up(attempt.compiled.limits):
        attempt.result.attempts -= 1
        raise FetchError("host_down", f"{attempt.host.name} failed for so long that this URL was not tried")
    saved_request = progress.extras and progress.extras.saved_request
    initiator = progress.extras.initiator if progress.extras else None
    if saved_request:
        return Request(url, saved_request.method, saved_request.headers, saved_request.body, initiator)
    return Request(url, initiator=initiator)


def _as_http(without_scheme: str) -> Url | None:
    return parse_url("http://" + without_scheme.removeprefix("//"))
