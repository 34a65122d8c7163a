"""Reads a proxy's address, and lists of them. No message repeats any of it, since it may hold a password."""

import re
from urllib.parse import urlsplit

from scraperd.model.option_values import FileText, file_text, lines_of
from scraperd.model.settings import text

PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


def proxy_url(value: object) -> str:
    """A proxy's URL. With no scheme, it is http."""
    url = text(value).strip()
    url = url if "://" in url else f"http://{url}"
    try:
        parts = urlsplit(url)
        valid = parts.scheme in PROXY_SCHEMES and parts.hostname and parts.port != 0 and not re.search(r"\s", url)
    except ValueError:
        valid = False
    if not valid:
        raise ValueError(f"expected SCHEME://[USER:PASSWORD@]HOST[:PORT], the scheme one of {', '.join(PROXY_SCHEMES)}")
    return url


def proxies_in(file: FileText) -> list[str]:
    found = []
    for number, line in lines_of(file):
        try:
            found.append(proxy_url(line))
        except ValueError as error:
            raise ValueError(f"{file.name}, line {number}: {error}") from None
    return found


def proxies_file(value: object) -> FileText:
    if not proxies_in(file := file_text(value)):
        raise ValueError(f"{file.name} holds no proxy")
    return file
