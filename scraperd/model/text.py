"""Keeps text from pages and lists harmless in terminals and logs, secrets out of both, and a file's bytes whole."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Also as in a line that is no URL: with any slashes or none, or after other text.
_USERINFO = re.compile(r"(^(?:(?i:https?):[/\\]*+|[/\\]*+)|://)([^/?#:@]*+)(:[^/?#]*)?@")
HIDDEN = "***"
# Messages and stores take only valid Unicode, so a byte that is not UTF-8 travels as a character for private use.
_STAND_INS = {0xDC00 + byte: 0x10FF00 + byte for byte in range(0x80, 0x100)}
_STOOD_FOR = {stand_in: escape for escape, stand_in in _STAND_INS.items()}


def printable(text: str) -> str:
    """One line with no escape sequence: white space controls become spaces, and other controls are spelt out."""
    return _CONTROLS.sub(lambda found: " " if found[0] in "\t\n\r" else ascii(found[0])[1:-1], text)


def without_password(url: str) -> str:
    """The URL with its password hidden. A user name that stands alone is usually a token, so it is hidden too."""
    if "@" not in url or not (found := _USERINFO.search(url)):
        return url
    start, user, password = found.groups()
    if (not start and (not password or user.lower() == "mailto")) or "?" in url[: found.start()]:
        return url  # a mail address, or a part of a query
    return f"{url[: found.start()]}{start}{f'{user}:' if password else ''}{HIDDEN}@{url[found.end() :]}"


def text_keeping_bytes(data: bytes) -> str:
    """UTF-8 as text from which `original_bytes` gets every byte back, valid or not."""
    return data.decode("utf-8-sig", "surrogateescape").translate(_STAND_INS)


def original_bytes(text: str) -> bytes:
    return text.translate(_STOOD_FOR).encode(errors="surrogateescape")
