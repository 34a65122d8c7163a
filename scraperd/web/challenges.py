"""Recognizes the challenge pages of anti-bot services such as Cloudflare. This module does no I/O.

A site that merely uses such a service has its scripts, cookies and headers on every page, and an article may quote its
markup. So only signs that are unique to a challenge count: its header, its own element, or its script together with a
refusing status.
"""

import re
from collections.abc import Iterable

from scraperd.model.limits import KIB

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
