"""The settings that a request is sent with: those of its task, and those of the single request."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

from gevent.ssl import SSLContext

from scraperd.model.cookies import Cookie, cookies_in
from scraperd.model.option_checks import is_credential
from scraperd.model.options import Options
from scraperd.model.urls import Url, shares_origin
from scraperd.web.addresses import is_secure
from scraperd.web.cookies import FileCookies, Jar, cookie_header
from scraperd.web.decoding import ACCEPT_ENCODING
from scraperd.web.proxy import ProxySelector, basic_authorization
from scraperd.web.request import Request
from scraperd.web.tls import TrustSettings, shared_context

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_CANONICAL_NAMES = {
    name.lower(): name for name in ("Host", "User-Agent", "Accept", "Accept-Encoding", "Cookie", "Authorization")
}


class Profile:
    """A task's HTTP settings, prepared once from its options: headers, file cookies, proxies and TLS trust."""

    def __init__(self, options: Options, environment: Mapping[str, str]) -> None:
        self.timeout = options.timeout
        self.proxies = ProxySelector(options, environment)
        self.trust = (None, True) if options.insecure else (options.ca_file.text if options.ca_file else None, False)
        self._cookies = FileCookies(cookies_in(options.cookies)) if options.cookies else None
        headers = {"User-Agent": options.user_agent, "Accept": _ACCEPT, "Accept-Encoding": ACCEPT_ENCODING}
        headers |= {_CANONICAL_NAMES.get(name.lower(), name): value for name, value in options.headers.items()}
        self.user_agent = options.user_agent
        self._login_is_https = (options.login or "").lower().startswith("https:")
        self._seed_headers = {name: value.encode() for name, value in headers.items() if value}
        self._cross_origin_headers = {
            name: value for name, value in self._seed_headers.items() if not is_credential(name)
        }

    @cached_property
    def context(self) -> SSLContext:
        """The task's TLS context, which is loaded on first use."""
        return shared_context(TrustSettings(*self.trust))

    def apply_headers(self, request: Request, seed: Url, jar: Jar, token: str | None = None) -> Request:
        """Returns the request with the task's headers and the jar's cookies added.

        Credentials, such as the `token` of a login, go only to the origin of the listed URL, `seed`, and not when a
        page of another origin started the request.
        """
        url, initiator = request.url, request.initiator
        is_seed_origin = url is seed or shares_origin(url, seed)
        with_credentials = is_seed_origin and (initiator is None or initiator.may_use_credentials)
        task_headers = self._with_credentials(url, token) if with_credentials else self._cross_origin_headers
        headers = {"Host": url.authority.encode(), **task_headers, **request.headers}
        if userinfo := url.userinfo or (with_credentials and seed.userinfo):
            headers.setdefault("Authorization", basic_authorization(userinfo))
        from_file = self._cookies.for_seed(seed) if self._cookies else ()
        if cookies := jar.header(request, from_file, headers.get("Cookie", b"")):
            headers["Cookie"] = cookies
        return Request(url, request.method, headers, request.body)

    def apply_headers_for_browser(self, request: Request, seed: Url | None, token: str | None = None) -> Request:
        """Returns a request that the browser made, with the task's headers added.

        The browser has already added its cookies, and its own headers take precedence. Credentials go only to the
        origin of `seed`, and nowhere if that is None.
        """
        url = request.url
        browser_headers = {_CANONICAL_NAMES.get(name.lower(), name): value for name, value in request.headers.items()}
        matching_seed = seed if seed and shares_origin(url, seed) else None
        task_headers = self._with_credentials(url, token) if matching_seed else self._cross_origin_headers
        headers = {"Host": url.authority.encode(), **task_headers, **browser_headers}
        if userinfo := url.userinfo or (matching_seed and matching_seed.userinfo):
            headers.setdefault("Authorization", basic_authorization(userinfo))
        if "Cookie" in task_headers and "Cookie" in browser_headers:
            headers["Cookie"] = cookie_header(task_headers["Cookie"], browser_headers["Cookie"].split(b"; "))
        return Request(url, request.method, headers, request.body)

    def may_send_token(self, url: Url) -> bool:
        """Returns whether a login's token may go to this URL of the listed origin. It never goes from https to http."""
        return not self._login_is_https or is_secure(url)

    def _with_credentials(self, url: Url, token: str | None) -> dict[str, bytes]:
        if token and self.may_send_token(url):
            return self._seed_headers | {"Authorization": f"Bearer {token}".encode()}
        return self._seed_headers

    def cookies_for_browser(self, seed: Url, jar: Jar) -> list[Cookie]:
        """Returns the cookies to load into the browser before it renders a page."""
        return list(jar.overriding(self._cookies.for_seed(seed) if self._cookies else ()))


class SendOptions(NamedTuple):
    """The settings for sending one request."""

    profile: Profile  # the task's proxies and TLS settings
    public_only: bool  # private addresses are refused, because a public page led to this request
    before_send: Callable[[], None]  # is called just before each write of the request, and may raise Requeue
    connect_timeout: float | None = None  # bounds connecting and the handshake
    read_timeout: float | None = None  # bounds each read; the engine sets none, since it bounds the whole fetch
    fetch_issuers: bool = True  # whether intermediate certificates that the server omits are downloaded
    may_resend: bool = True  # if False, a new connection is used, since a pooled one may turn out to be dead
