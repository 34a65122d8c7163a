"""Decides whether a rendered page has lost a request that may have held its items or values. It does no I/O.

Real pages lose adverts and analytics all the time, and hold long polls open. So each lost request is weighed against
the state of the page: the more the page lacks, the less it takes for a request to count.
"""

import json
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import islice
from typing import Any, NamedTuple

from scraperd.browser.request_names import Purpose, endpoint_of, words_in
from scraperd.browser.traffic import Subrequest
from scraperd.engine.fetch.response import RETRIED_STATUSES
from scraperd.model.urls import parse_url, site_of
from scraperd.page.api_errors import leading_members, reported_error

_MAX_NAMED_REQUESTS = 3
_MAX_SAMPLES = 200
_REFUSALS = (401, 403)
_ERROR_KEY = re.compile(rb'"(?:errors?|success|ok|status)"')  # This spares most bodies a parse.
_PAGE_NUMBER = re.compile(r"(?:[?&](?:p|page|page_?num\w*|offset|skip|start|from)=|/page/)(\d{1,9})", re.IGNORECASE)


class Shortfall(IntEnum):
    """How much a rendered page lacks of what the task asks for, from least to most."""

    NONE = 0
    MISSING = 1  # A field is empty, or there is no item.
    VANISHED = 2  # The previous run of --since had what is missing.
    BLANK = 3  # The page has nothing, and almost no text. Or it shows a placeholder such as "Loading…".


class PageFacts(NamedTuple):
    """What is known of a rendered page, apart from its requests."""

    site: str
    shortfall: Shortfall = Shortfall.NONE
    missing_words: frozenset[str] = frozenset()  # The words in the names of its empty fields.
    is_list: bool = False  # It gives items or lists of values, so having some does not show that it has all.
    is_unchanged: bool = False  # Rendering changed none of its values.
    values: Any = None  # Its items or fields.


def requests_that_cost_data(requests: Sequence[Subrequest], page: PageFacts) -> list[Subrequest]:
    """Returns the lost requests that may have held some of the page's data. The page is whole if there are none."""
    if not (lost := lost_requests(requests)):
        return []
    sources = _sources_of_values(requests, page.values)
    answered = {endpoint_of(each.url) for each in requests if each.is_data and _brought_answer(each)}
    pages_read = {endpoint_of(each.url): _page_number(each) for each in sorted(sources, key=_page_number)}
    source_sites = {_site(each) for each in sources}

    def costs_data(request: Subrequest) -> bool:
        endpoint = endpoint_of(request.url)
        if _is_final_answer(request):  # A 404 is how a list may end, so it counts only before a page that was read.
            is_gap = 0 <= _page_number(request) < pages_read.get(endpoint, -1)
            return is_gap or (page.shortfall == Shortfall.BLANK and _site(request) == page.site and _is_plain(request))
        if request.is_wanted or (page.is_list and endpoint in pages_read and request.purpose != Purpose.UPDATES):
            return True
        if request.purpose == Purpose.TRACKING or _is_empty_reply_to_post(request, answered):
            return False
        is_data_site = _site(request) == page.site or _site(request) in source_sites
        if page.shortfall >= _shortfall_needed(request, page, is_data_site=is_data_site):
            return True
        if request.cause in ("action", "click") and request.purpose == Purpose.UNKNOWN and is_data_site:
            return True
        if not _is_plain(request):
            return False
        if request.cause != "load":
            return is_data_site or (request.is_data and not sources and not _is_refused_for_good(request))
        return is_data_site and _may_hold_more(request, page, answered)

    return [*filter(costs_data, lost)]


def lost_requests(requests: Sequence[Subrequest]) -> list[Subrequest]:
    """Returns the requests for data, scripts and frames that brought no answer, not even when they were repeated."""
    last_round = {each.key: each.round for each in requests if _brought_answer(each)}
    return [
        each
        for each in requests
        if each.may_carry_data
        and not (_brought_answer(each) or each.is_polling or last_round.get(each.key, -1) >= each.round)
    ]


def is_transient(request: Subrequest) -> bool:
    """Returns whether a lost request may well succeed when the page is tried again."""
    if request.error:
        return request.error.retryable
    return request.is_open or request.status in RETRIED_STATUSES or request.status >= 500 or 0 < request.status < 300


def describe_loss(request: Subrequest) -> str:
    """Returns what became of a lost request, as the end of a sentence whose subject is the request."""
    if request.is_open:
        return "was still open when the page was read"
    if request.failure_reason:
        return f"failed: {request.failure_reason}"
    if request.status >= 400:
        return f"was answered {request.status}"
    return f"was answered {request.status} with {'an error' if request.body_start.strip() else 'an empty body'}"


def describe_failed_requests(requests: Sequence[Subrequest]) -> str:
    """Returns a sentence that names the first few requests that failed or were refused, or "" if none did."""
    failed = [each for each in requests if each.error or (each.may_carry_data and each.status >= 400)]
    failed.sort(key=lambda each: (not each.may_carry_data, each.purpose != Purpose.UNKNOWN))
    named = "; ".join(
        f"{each.url[:200]} ({each.failure_reason or each.status})" for each in failed[:_MAX_NAMED_REQUESTS]
    )
    more = "; and more" * (len(failed) > _MAX_NAMED_REQUESTS)
    return named and f"Refused or failed, of its requests: {named}{more}."


def _shortfall_needed(request: Subrequest, page: PageFacts, *, is_data_site: bool) -> Shortfall:
    """Returns how much the page must lack before this lost request is taken for the cause."""
    if request.is_data and page.missing_words & words_in(request.url.partition("?")[0]):
        return Shortfall.MISSING
    if request.kind == "WebSocket" or (not is_data_site and _is_refused_for_good(request)):
        return Shortfall.BLANK  # It is lost on every run, so it explains no change.
    is_expected = (
        request.purpose == Purpose.LIKELY_TRACKING
        or (request.purpose == Purpose.UPDATES and not request.status)
        or (request.purpose == Purpose.ACCOUNT and request.status in _REFUSALS)
    )
    if is_expected:
        return Shortfall.VANISHED
    return Shortfall.MISSING if request.is_read else Shortfall.VANISHED


def _may_hold_more(request: Subrequest, page: PageFacts, answered: set[str]) -> bool:
    """Judges a request that a page lost while it loaded, when the page seems to lack nothing.

    A list may have had more rows. Values that rendering has not changed may be ones that the answer was to replace.
    """
    if page.is_list and request.is_data and endpoint_of(request.url) in answered:
        return True
    if _is_refused_for_good(request):
        return False
    if request.is_open or (request.error and request.error.error == "timeout"):  # Most of these are long polls.
        return page.is_list and request.is_data and not page.is_unchanged
    return page.is_unchanged or (page.is_list and request.is_data)


def _is_plain(request: Subrequest) -> bool:
    """Returns whether the page may need a request: a script reads its answer, and it is no tracker or long poll."""
    return request.purpose == Purpose.UNKNOWN and request.is_read and request.kind != "WebSocket"


def _brought_answer(request: Subrequest) -> bool:
    """Returns whether the request got a usable response. An API's empty body or error message with a 200 is none."""
    if request.status == 200 and request.is_data and request.method in ("GET", "POST"):
        return bool(request.body_start.strip()) and not _is_error_body(request.body_start)
    return 0 < request.status < 400


def _is_error_body(start: bytes) -> bool:
    """Returns whether a body is an API's error. One that also has `data`, or that says "no more results", is not."""
    from scraperd.page.paging_clues import error_says_no_more  # A task that only takes titles never loads the steps.

    if not _ERROR_KEY.search(start):
        return False
    members = leading_members(start)
    data = members.get("data")
    has_data = any(each is not None for each in data.values()) if isinstance(data, dict) else bool(data)
    if has_data and members.get("success") is not False:
        return False
    return bool(error := reported_error(members)) and not error_says_no_more(str(error))


def _is_final_answer(request: Subrequest) -> bool:
    """Returns whether the server said that there is no such thing, as with a 404, and did not just fail to say."""
    return 400 <= request.status < 500 and request.status not in (*_REFUSALS, *RETRIED_STATUSES)


def _is_refused_for_good(request: Subrequest) -> bool:
    """Returns whether every run will lose the request, as to robots.txt. The page's own limits do not count."""
    return not is_transient(request) and not (request.error and request.error.error == "too_large")


def _is_empty_reply_to_post(request: Subrequest, answered: set[str]) -> bool:
    """Returns whether this is a POST that only tells the server something, since its endpoint never gives a body."""
    is_empty = request.status == 200 and not request.body_start.strip()
    return is_empty and request.method == "POST" and endpoint_of(request.url) not in answered


def _sources_of_values(requests: Sequence[Subrequest], values: Any) -> list[Subrequest]:
    """Returns the data requests whose responses hold some of the page's values."""
    texts = [*islice(_texts(values), 100 * _MAX_SAMPLES)]
    sample = texts[:: len(texts) // _MAX_SAMPLES + 1]
    spellings = {spelling.encode(errors="replace") for text in sample for spelling in (text, json.dumps(text)[1:-1])}
    return [
        each
        for each in requests
        if each.is_data and _brought_answer(each) and any(text in each.body_start for text in spellings)
    ]


def _texts(value: Any) -> Iterator[str]:
    """Yields the strings in a page's values that are long enough not to turn up in a response by chance."""
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts(member)
    elif isinstance(value, str) and len(value) >= 4:
        yield value[:100]


def _page_number(request: Subrequest) -> int:
    found = _PAGE_NUMBER.search(request.url)
    return int(found[1]) if found else -1


def _site(request: Subrequest) -> str:
    url = parse_url(re.sub("^ws", "http", request.url))
    return site_of(url.host) if url else ""
