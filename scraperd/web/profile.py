"""What a task's options mean for each of its requests, worked out once."""

from collections.abc import Mapping
from functools import cached_property

from gevent.ssl import SSLContext

from scraperd.model.cookie_files import cookies_in
from scraperd.model.jars import Cookie
from scraperd.model.options import Options, is_credential
from scraperd.model.urls import Url, shares_origin
from scraperd.web.cookies import Jar, cookie_header
from scraperd.web.decoding import ACCEPT_ENCODING
from scraperd.web.file_cookies import FileCookies
from scraperd.web.net.proxies import Proxies, basic
from scraperd.web.net.tls import Trust, shared_context
from scraperd.web.request import Request

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_SPELLING = {
    name.lower(): name for name in ("Host", "User-Agent", "Accept", "Accept-Encoding", "Cookie", "Authorization")
}


class Profile:
    def __init__(self, options: Options, environment: Mapping[str, str]) -> None:
        self.timeout = options.timeout
        self.proxies = Proxies(options, environment)
        self.trust = (None, True) if options.insecure else (options.ca_file.text if options.ca_file else None, False)
        self._cookies = FileCookies(cookies_in(options.cookies)) if options.cookies else None
        headers = {"User-Agent": options.user_agent, "Accept": _ACCEPT, "Accept-Encoding": ACCEPT_ENCODING}
        headers |= {_SPELLING.get(name.lower(), name): value for name, value in options.headers.items()}
        self.user_agent = options.user_agent
        self._at_home = {name: value.encode() for name, value in headers.items() if value}
        self._elsewhere = {name: value for name, value in self._at_home.items() if not is_credential(name)}

    @cached_property
    def context(self) -> SSLContext:
        return shared_context(Trust(*self.trust))

    def dress(self, request: Request, home: Url, jar: Jar) -> Request:
        """Adds the task's headers and the jar's cookies.

        Only the listed URL's origin, `home`, gets credentials, and not when a page of another origin asks for it.
        """
        url, initiator = request.url, request.initiator
        at_home = (url is home or shares_origin(url, home)) and (initiator is None or initiator.may_use_credentials)
        headers = {"Host": url.authority.encode(), **(self._at_home if at_home else self._elsewhere), **request.headers}
        if userinfo := url.userinfo or (at_home and home.userinfo):
            headers.setdefault("Authorization", basic(userinfo))
        if cookies := jar.header(request, self._cookies.of(home) if self._cookies else (), headers.get("Cookie", b"")):
            headers["Cookie"] = cookies
        return Request(url, request.method, headers, request.body)

    def dress_for_page(self, request: Request, home: Url | None) -> Request:
        """The same for a request from a browser, which has its cookies already, and whose own headers stand."""
        url, own = request.url, {_SPELLING.get(name.lower(), name): value for name, value in request.headers.items()}
        at_home = home if home and shares_origin(url, home) else None
        tasks = self._at_home if at_home else self._elsewhere
        headers = {"Host": url.authority.encode(), **tasks, **own}
        if userinfo := url.userinfo or (at_home and at_home.userinfo):
            headers.setdefault("Authorization", basic(userinfo))
        if "Cookie" in tasks and "Cookie" in own:
            headers["Cookie"] = cookie_header(tasks["Cookie"], own["Cookie"].split(b"; "))
        return Request(url, request.method, headers, request.body)

    def cookies_for_page(self, home: Url, jar: Jar) -> list[Cookie]:
        """Those that a browser starts with."""
        return list(jar.over(self._cookies.of(home) if self._cookies else ()))
