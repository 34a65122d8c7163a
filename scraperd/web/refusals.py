"""Recognizes the two ways in which a server turns a crawler away: rate limits and bot challenges. It does no I/O.

Rate limits are read from `Retry-After`, from the `X-RateLimit-*` headers that GitHub and many others send, and from the
`RateLimit` headers of the IETF draft (draft-ietf-httpapi-ratelimit-headers) in their three successive forms.

A site that merely uses an anti-bot service such as Cloudflare has its scripts, cookies and headers on every page, and
an article may quote its markup. So only signs that are unique to a challenge count: its header, its own element, or its
script together with a refusing status.
"""

import re
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from scraperd.model.limits import KIB, MAX_RETRY_AFTER
from scraperd.web.headers import parse_date
from scraperd.web.response import Response

RATE_LIMIT_STATUSES = (403, 429)
_SECONDARY_LIMIT_SECONDS = 60.0  # what GitHub asks for after a limit that only the body of its answer names

_HEADER_PAIRS = [(f"{prefix}-remaining", f"{prefix}-reset") for prefix in ("x-ratelimit", "x-rate-limit", "ratelimit")]
_QUOTA_HEADERS = frozenset(("ratelimit", *(reset for _, reset in _HEADER_PAIRS)))
_NUMBER = re.compile(r"[0-9]+(\.[0-9]*)?")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_PARAMETER = re.compile(r"(?:^|[;,])\s*+([a-z]++)=([^;,\s]*+)")
_EARLIEST_UNIX_TIME = 10**9  # A smaller number is a duration. From 1,000 times this, it is a Unix time in ms.

START_BYTES = 32 * KIB  # only this much of a body is searched

_HEADERS = {
    ("cf-mitigated", "challenge"): "Cloudflare",
    ("x-amzn-waf-action", "challenge"): "AWS WAF",
    ("x-amzn-waf-action", "captcha"): "AWS WAF",
    ("x-vercel-mitigated", "challenge"): "Vercel",
}
_HEADER_NAMES = {name for name, _ in _HEADERS}
# These elements mark a challenge at any status, including 200.
_ELEMENT_PATTERNS = {
    "Akamai": rb"""<(?:div|iframe)\b[^<>]*\sid=["']sec-(?:if-cpt-container|cpt-if)["']""",
    "Anubis": rb"""<script\b[^<>]*\sid=["']anubis_challenge["']""",
    "Imperva": rb"""<iframe\b[^<>]*\ssrc=["']/_Incapsula_Resource\?""",
}
_MARKER_SUBSTRINGS = (b"-cpt-", b"anubis_challenge", b"/_Incapsula_Resource?")  # a quick test before the regexes
REFUSALS = (403, 429, 503)
_PATTERNS_IN_REFUSALS = {
    "Cloudflare": rb"window\._cf_chl_opt\s*=",
    "DataDome": rb"""\bvar dd=\{'|"url":\s*"https://geo\.captcha-delivery\.com/""",
    "DDoS-Guard": rb"(?i)<title>DDoS-Guard</title>",
    "PerimeterX": rb"""\s(?:id|content)=["']px-captcha["']|//captcha\.px-cdn\.net/""",
}


class Wait(NamedTuple):
    """How long a host asks to be left alone, and where it says so."""

    seconds: float
    source: str  # usually a header's name


def is_throttling(response: Response) -> bool:
    """Returns whether the response refuses a request because too many were made, or asks us to come back later.

    That is any 429, a 503 with `Retry-After`, or a 403 that names a wait. Any other 403 means "forbidden".
    """
    if response.status == 403:
        return requested_wait(response) is not None
    return response.status == 429 or (response.status == 503 and response.header("retry-after") is not None)


def requested_wait(response: Response) -> Wait | None:
    """Returns the wait that a refusal asks for, or None if it names none. `Retry-After` takes precedence."""
    text = response.header("retry-after") or ""
    seconds = float(text) if _NUMBER.fullmatch(text) else _seconds_until(parse_date(text), response)
    if seconds is not None:
        return Wait(min(seconds, MAX_RETRY_AFTER), "Retry-After")
    return _longest_reset(response, if_unstated=0)


def wait_for_quota(response: Response) -> Wait | None:
    """Returns the wait until the host's quota is renewed, if this response says that the quota is used up.

    A response from a cache is ignored, since its figures are out of date.
    """
    if not response.has_any_header(_QUOTA_HEADERS) or (response.header("age") or "").strip("0"):
        return None
    return _longest_reset(response, if_unstated=1)


def wait_in_body(response: Response, start_of_body: bytes) -> Wait | None:
    """Returns the wait for a GitHub secondary rate limit that only the body mentions, and otherwise None."""
    is_named = response.status in RATE_LIMIT_STATUSES and b"exceeded a secondary rate limit" in start_of_body
    if not is_named or requested_wait(response):
        return None
    return Wait(_SECONDARY_LIMIT_SECONDS, "a secondary rate limit")


def _longest_reset(response: Response, *, if_unstated: int) -> Wait | None:
    """Returns the wait until every quota that is used up has been renewed.

    `if_unstated` is the number of requests that a quota is taken to have left if the response does not say.
    """
    waits = [
        Wait(min(seconds, MAX_RETRY_AFTER), header)
        for header, remaining, reset in _quotas(response)
        if re.fullmatch(r"-[0-9]+|0+(\.0*)?", remaining or str(if_unstated))
        and (seconds := _seconds_to_reset(reset, response)) is not None
    ]
    return max(waits, default=None)


def _quotas(response: Response) -> Iterator[tuple[str, str | None, str]]:
    """Yields each quota's header, what remains of the quota, and when it is renewed, as the response writes them."""
    for remaining, reset in _HEADER_PAIRS:
        if text := response.header(reset):
            yield reset.title().replace("Ratelimit", "RateLimit"), response.header(remaining), text
    field = _QUOTED.sub("", ",".join(response.values("ratelimit")))
    if "reset" in (whole := dict(_PARAMETER.findall(field))):  # as in: limit=100, remaining=0, reset=30
        yield "RateLimit", whole.get("remaining"), whole["reset"]
    for policy in field.split(","):  # as in: "minute";r=0;t=30, "day";r=800;t=7200
        if "t" in (parameters := dict(_PARAMETER.findall(policy))):
            yield "RateLimit", parameters.get("r"), parameters["t"]


def _seconds_to_reset(text: str, response: Response) -> float | None:
    """Reads the time of a quota's renewal, which may be a count of seconds, a Unix time or a date."""
    if _NUMBER.fullmatch(text):
        if (number := float(text)) < _EARLIEST_UNIX_TIME:
            return number
        return _seconds_until(number if number < 1000 * _EARLIEST_UNIX_TIME else number / 1000, response)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return _seconds_until(parse_date(text), response)
    return _seconds_until(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), response)


def _seconds_until(moment: float | None, response: Response) -> float | None:
    """Counts the seconds up to a moment on the server's clock, which may differ from ours."""
    if moment is None:
        return None
    return max(moment - (parse_date(response.header("date") or "") or time.time()), 0.0)


def challenge_in(status: int, headers: Iterable[tuple[str, str]], start_of_body: bytes) -> str | None:
    """Returns the name of the service whose challenge this response is, or None for an ordinary response."""
    for name, value in headers:
        if name.lower() in _HEADER_NAMES and (service := _HEADERS.get((name.lower(), value.strip().lower()))):
            return service
    if status not in REFUSALS and not any(map(start_of_body.__contains__, _MARKER_SUBSTRINGS)):
        return None
    patterns = _ELEMENT_PATTERNS | _PATTERNS_IN_REFUSALS if status in REFUSALS else _ELEMENT_PATTERNS
    start = start_of_body[:START_BYTES]
    return next((service for service, pattern in patterns.items() if re.search(pattern, start)), None)
