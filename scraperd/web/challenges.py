"""Names the service whose challenge to robots a response is. No I/O.

A site that merely uses such a service carries its scripts, cookies and headers on every page, and an article may quote
its markup. So a sign here is one that only the challenge has: its header, its own element, or its code with its status.
"""

import re
from collections.abc import Iterable

from scraperd.model.limits import KIB

START_BYTES = 32 * KIB  # no more of a body is looked at

_HEADERS = {
    ("cf-mitigated", "challenge"): "Cloudflare",
    ("x-amzn-waf-action", "challenge"): "AWS WAF",
    ("x-amzn-waf-action", "captcha"): "AWS WAF",
    ("x-vercel-mitigated", "challenge"): "Vercel",
}
_HEADER_NAMES = {name for name, _ in _HEADERS}
# These come with status 200 too.
_ELEMENTS = {
    "Akamai": rb"""<(?:div|iframe)\b[^<>]*\sid=["']sec-(?:if-cpt-container|cpt-if)["']""",
    "Anubis": rb"""<script\b[^<>]*\sid=["']anubis_challenge["']""",
    "Imperva": rb"""<iframe\b[^<>]*\ssrc=["']/_Incapsula_Resource\?""",
}
_WORDS = (b"-cpt-", b"anubis_challenge", b"/_Incapsula_Resource?")  # far quicker to look for, on every page
REFUSALS = (403, 429, 503)
_IN_REFUSALS = {
    "Cloudflare": rb"window\._cf_chl_opt\s*=",
    "DataDome": rb"""\bvar dd=\{'|"url":\s*"https://geo\.captcha-delivery\.com/""",
    "DDoS-Guard": rb"(?i)<title>DDoS-Guard</title>",
    "PerimeterX": rb"""\s(?:id|content)=["']px-captcha["']|//captcha\.px-cdn\.net/""",
}


def challenge_in(status: int, headers: Iterable[tuple[str, str]], start_of_body: bytes) -> str | None:
    """The service's name, such as "Cloudflare"; None for any other response. `headers` are as in Response.headers."""
    for name, value in headers:
        if name.lower() in _HEADER_NAMES and (service := _HEADERS.get((name.lower(), value.strip().lower()))):
            return service
    if status not in REFUSALS and not any(map(start_of_body.__contains__, _WORDS)):
        return None
    signs = _ELEMENTS | _IN_REFUSALS if status in REFUSALS else _ELEMENTS
    start = start_of_body[:START_BYTES]
    return next((service for service, sign in signs.items() if re.search(sign, start)), None)
