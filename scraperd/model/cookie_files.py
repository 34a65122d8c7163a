"""Reads the files in which other programs save cookies. No message repeats a cookie."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec

from scraperd.model.jars import SameSite, parse_same_site
from scraperd.model.option_values import FileText, file_text
from scraperd.model.urls import parse_url

_JSON = re.compile(r"\s*(?:\{|\[\s*[{\]])")  # a cookies.txt may start with [::1]
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


class FileCookie(NamedTuple):
    domain: str  # as a URL's host, with no leading dot
    subdomains: bool
    path: str
    secure: bool
    expires: int  # 0: with the session
    name: str
    value: str  # see original_bytes
    port: int | None = None  # the one that set it, which wget notes
    http_only: bool = False
    same_site: SameSite | None = None  # only JSON files record it


class _Exported(msgspec.Struct, rename="camel"):
    """A cookie in JSON. Extensions, Playwright and Selenium each have their own word for its end."""

    name: str
    value: str
    domain: str
    path: str | None = None
    secure: bool | None = None
    host_only: bool | None = None
    http_only: bool | None = None
    same_site: object = None
    expiration_date: float | datetime | None = None
    expires: float | datetime | None = None
    expiry: float | datetime | None = None


class _BrowserState(msgspec.Struct):
    cookies: list[_Exported]


def cookies_file(value: object) -> FileText:
    cookies_in(file := file_text(value))
    return file


def cookies_in(file: FileText) -> list[FileCookie]:
    found = []
    for place, cookie in _in_json(file) if _JSON.match(file.text) else _in_columns(file):
        if _CONTROL.search(cookie.name + cookie.value):
            raise ValueError(f"{file.name}, {place}: a cookie cannot hold a line break or control character")
        found += [cookie._replace(domain=host, port=port) for host, port in _hosts(cookie.domain)]
    return found


def has_cookies_for(file: FileText, now: float) -> Callable[[str], bool]:
    """A quick test of whether a URL's host gets any of the file's cookies that have not expired by `now`."""
    live = [cookie for cookie in cookies_in(file) if not cookie.expires or cookie.expires > now]
    hosts = {cookie.domain for cookie in live}
    domains = {cookie.domain for cookie in live if cookie.subdomains}

    def applies(host: str) -> bool:
        labels = host.split(".")
        return host in hosts or any(".".join(labels[start:]) in domains for start in range(1, len(labels)))

    return applies


def _in_columns(file: FileText) -> Iterator[tuple[str, FileCookie]]:
    # Not str.splitlines and str.strip, which know of breaks and spaces that a value may hold.
    for number, written in enumerate(re.split("\r\n?|\n", file.text), 1):
        line = written.strip(" \t").removeprefix("#HttpOnly_")
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        cells = line.split("\t") if "\t" in line else line.split(maxsplit=6)
        if len(cells) not in (6, 7) or not re.fullmatch(r"-?[0-9]{0,20}(\.[0-9]*)?", cells[4]):
            raise ValueError(f"{file.name}, line {number}: expected the seven columns of a cookies.txt")
        domain, subdomains, path, secure, expires, name, value = (cell.strip(" ") for cell in [*cells, ""][:7])
        wide = subdomains.upper() == "TRUE" or domain.startswith(".")
        end = int(expires.partition(".")[0].partition("-")[0] or 0)
        cookie = FileCookie(domain, wide, path or "/", secure.upper() == "TRUE", end, name, value)
        yield f"line {number}", cookie._replace(http_only=written.lstrip(" \t").startswith("#HttpOnly_"))


def _in_json(file: FileText) -> Iterator[tuple[str, FileCookie]]:
    try:
        saved = msgspec.json.decode(file.text, type=list[_Exported] | _BrowserState)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{file.name}: expected a JSON list of cookies with name, value and domain: {error}") from None
    for number, each in enumerate(saved if isinstance(saved, list) else saved.cookies, 1):
        end = each.expiration_date or each.expires or each.expiry or 0
        seconds = max(int(end.timestamp() if isinstance(end, datetime) else end), 0)
        wide = each.domain.startswith(".") if each.host_only is None else not each.host_only
        cookie = FileCookie(each.domain, wide, each.path or "/", bool(each.secure), seconds, each.name, each.value)
        same_site = parse_same_site(str(each.same_site or ""), secure=cookie.secure)
        yield f"cookie {number}", cookie._replace(http_only=bool(each.http_only), same_site=same_site)


def _hosts(written: str) -> Iterator[tuple[str, int | None]]:
    """wget adds `:port`, also to an IPv6 address with no brackets, so `::1:8080` can be read in two ways."""
    domain = written.lower().lstrip(".")
    readings: list[tuple[str, int | None]] = [(domain, None)]
    if with_port := re.fullmatch("(.+):([0-9]{1,5})", domain):
        readings.append((with_port[1], int(with_port[2])))
    for name, port in readings:
        host = f"[{name}]" if ":" in name and not name.startswith("[") else name
        if not re.search(r"[/\\?#@]", host) and (url := parse_url(f"http://{host}:1/")):
            yield url.host, port
