"""The cookies that a task was given in a file."""

from collections.abc import Iterable

from scraperd.model.cookie_files import FileCookie
from scraperd.model.urls import Url
from scraperd.web.cookies import Cookie, domains_of


class FileCookies:
    """A cookies.txt by domain, since one saved from a browser holds thousands."""

    def __init__(self, cookies: Iterable[FileCookie]) -> None:
        self._by_domain: dict[str, list[Cookie]] = {}
        for domain, subdomains, path, secure, expires, name, value in cookies:
            cookie = Cookie(name.encode(), domain, path, value.encode(), subdomains, secure, expires or None)
            self._by_domain.setdefault(domain, []).append(cookie)

    def of(self, home: Url) -> list[Cookie]:
        """Only the listed URL's own: a redirect elsewhere must not act in the user's name there."""
        found = (cookie for domain in domains_of(home.host) for cookie in self._by_domain.get(domain, ()))
        return [cookie for cookie in found if cookie.subdomains or cookie.domain == home.host]
