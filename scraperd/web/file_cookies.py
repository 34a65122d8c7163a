"""The cookies that a task was given in a file."""

from collections.abc import Iterable

from scraperd.model.cookie_files import FileCookie
from scraperd.model.jars import Cookie
from scraperd.model.text import original_bytes
from scraperd.model.urls import Url
from scraperd.web.cookies import domains_of


class FileCookies:
    """A file's cookies by domain, since one saved from a browser holds thousands."""

    def __init__(self, cookies: Iterable[FileCookie]) -> None:
        self._by_domain: dict[str, list[tuple[int | None, Cookie]]] = {}
        for domain, subdomains, path, secure, expires, name, value, port, http_only, same_site in cookies:
            end = expires or None
            cookie = Cookie(original_bytes(name), domain, path, original_bytes(value), subdomains, secure, end)
            self._by_domain.setdefault(domain, []).append(
                (port, cookie._replace(http_only=http_only, same_site=same_site))
            )

    def of(self, home: Url) -> list[Cookie]:
        """Only the listed URL's own: a redirect elsewhere must not act in the user's name there."""
        found = [entry for domain in domains_of(home.host) for entry in self._by_domain.get(domain, ())]
        found.sort(key=lambda entry: entry[0] == home.port)  # of two with one name, the later counts
        return [cookie for _, cookie in found if cookie.subdomains or cookie.domain == home.host]
