"""Parses a proxy's address, and files that list proxies. No error message repeats a line, as it may hold a password."""

import re
from urllib.parse import quote, urlsplit

from scraperd.model.option_checks import FileText, file_text, lines_of
from scraperd.model.settings import text
from scraperd.model.text import HIDDEN, original_bytes, without_password

PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")

_SCHEME = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*)://)?(.*)", re.DOTALL)
_HOST = r"(?P<host>\[[^\[\]@]*+\]|[^:/?#@\[\]]++)"
_PORT = r"(?P<port>[0-9]+)"
_AS_URL = re.compile(rf"(?:(?P<login>.*)@)?{_HOST}(?::{_PORT}?)?(?P<path>[/?#][^@]*)?")
_HOST_FIRST = re.compile(rf"{_HOST}:{_PORT}:(?P<login>[^:]+:.*)")
# Mistyped lines fit these two as well, so they count only if the host looks like a real host name or address.
_HOST_LAST = re.compile(rf"(?P<login>[^:]+:.*):{_HOST}:{_PORT}")
_AT_SIGN_IN_PATH = re.compile(rf"(?:(?P<login>[^/?#]*)@)?{_HOST}:{_PORT}[/?#].*@[^:@]*+")
_EXPECTED = (
    "expected [SCHEME://][USER:PASSWORD@]HOST[:PORT] or [SCHEME://]HOST:PORT:USER:PASSWORD, "
    f"the scheme one of {', '.join(PROXY_SCHEMES)}"
)


def proxy_url(value: object) -> str:
    """The check for --proxy. Returns the proxy as a URL with an escaped login. The default scheme is http."""
    parts = _SCHEME.fullmatch(text(value).strip())
    assert parts
    scheme, rest = (parts[1] or "http").lower(), parts[2]
    if scheme not in PROXY_SCHEMES or re.search(r"\s", rest) or not (reading := _likeliest_reading(rest)):
        raise ValueError(_EXPECTED)
    place = reading["host"] + (f":{reading['port']}" if reading["port"] else "")
    try:
        valid = urlsplit(f"//{place}").port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError(_EXPECTED)
    return f"{scheme}://{_escaped_login(reading)}{place}{reading.groupdict().get('path') or ''}"


def _likeliest_reading(line: str) -> re.Match[str] | None:
    """Matches a line against each known format of proxy address, and returns the likeliest match, if any.

    A password may hold any character, so a line can fit several formats. A match with an ordinary host name is
    preferred, and after that one with a port.
    """
    readings = [found for form in (_AS_URL, _HOST_FIRST) if (found := form.fullmatch(line))]
    readings += [
        found for form in (_HOST_LAST, _AT_SIGN_IN_PATH) if (found := form.fullmatch(line)) and _has_plain_host(found)
    ]
    return max(readings, key=lambda found: (_has_plain_host(found), bool(found["port"])), default=None)


def _has_plain_host(reading: re.Match[str]) -> bool:
    return "." in reading["host"] or reading["host"].startswith("[") or reading["host"] == "localhost"


def _escaped_login(reading: re.Match[str]) -> str:
    """Returns "user:password@" with URL escapes, or nothing if there is no login.

    A % counts as the start of an escape only if the login is valid in a URL as it was written.
    """
    if not (login := reading["login"]):
        return ""
    is_escaped = reading.re in (_AS_URL, _AT_SIGN_IN_PATH) and not re.search("[/?#]", login)
    safe = "!$&'()*+,;=" + ("%" if is_escaped else "")
    return ":".join(quote(original_bytes(part), safe) for part in login.split(":", 1)) + "@"


def shown_proxy(stored: str) -> str:
    """Returns a stored proxy with its password hidden, also if the password was stored unescaped."""
    try:
        return without_password(proxy_url(stored))
    except ValueError:
        return HIDDEN


def proxies_in(file: FileText) -> list[str]:
    """Returns the URL of each proxy in the file. Raises ValueError, naming the line at fault."""
    found = []
    for number, line in lines_of(file):
        try:
            found.append(proxy_url(line))
        except ValueError as error:
            raise ValueError(f"{file.name}, line {number}: {error}") from None
    return found


def proxies_file(value: object) -> FileText:
    """The check for --proxies. Returns the file, or raises ValueError."""
    if not proxies_in(file := file_text(value)):
        raise ValueError(f"{file.name} holds no proxy")
    return file
