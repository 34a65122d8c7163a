"""Keeps text from pages and lists harmless in terminals and logs, and secrets out of both."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_USERINFO = re.compile(r"^((?:[A-Za-z][A-Za-z0-9+.-]*:)?//[^/?#:@]*)(:[^/?#]*)?@")
HIDDEN = "***"


def printable(text: str) -> str:
    """One line with no escape sequence: white space controls become spaces, and other controls are spelt out."""
    return _CONTROLS.sub(lambda found: " " if found[0] in "\t\n\r" else ascii(found[0])[1:-1], text)


def without_password(url: str) -> str:
    """The URL with its password hidden. A user name that stands alone is usually a token, so it is hidden too."""
    if "@" not in url or not (found := _USERINFO.match(url)):
        return url
    start = f"{found[1]}:" if found[2] else found[1].partition("//")[0] + "//"
    return f"{start}{HIDDEN}@{url[found.end() :]}"
