"""Which proxy a request goes through, and which are set aside."""

import contextlib
from collections.abc import Iterable, Mapping
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from time import monotonic
from urllib.parse import unquote_to_bytes, urlsplit

from requests import PreparedRequest
from requests.auth import HTTPBasicAuth

from scraperd.model.errors import FetchError, NotTried
from scraperd.model.options import Options
from scraperd.model.proxy_lists import proxies_in, proxy_url
from scraperd.model.urls import Url, parse_url
from scraperd.web.net.addresses import known_addresses

FIRST_REST = 10.0
LONGEST_REST = 300.0
_DEFAULT_PORTS = {"http": 80, "https": 443}
_SOCKS_PORT = 1080


def credentials(userinfo: str) -> tuple[bytes, bytes]:
    user, _, password = userinfo.partition(":")
    return unquote_to_bytes(user), unquote_to_bytes(password)


def basic(userinfo: str) -> bytes:
    """The value of an Authorization or Proxy-Authorization header."""
    request = PreparedRequest()
    request.prepare_headers(None)
    HTTPBasicAuth(*credentials(userinfo))(request)
    return str(request.headers["Authorization"]).encode()


class ProxyFault(Exception):
    """The proxy failed, and not the host behind it. The text goes on from "the proxy NAME"."""


class Proxy:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.url = url
        self.userinfo, _, authority = parts.netloc.rpartition("@")
        place = parse_url(f"http://{authority}/")
        self.host = place.host if place else None
        self.port = parts.port or _DEFAULT_PORTS.get(parts.scheme, _SOCKS_PORT)
        self.name = f"{parts.scheme}://{authority}"
        self.socks = parts.scheme not in _DEFAULT_PORTS
        self.secure = parts.scheme == "https"
        self.headers = {"Proxy-Authorization": basic(self.userinfo)} if self.userinfo else {}
        self.proven = False  # it has answered since it last kept us waiting, so a silence is likely the host's
        self.rest = 0.0  # 0 while it is in good standing
        self.due = 0.0
        self.login_good_until = 0.0  # till then, a 401 that comes through it is taken for the site's

    def answered(self) -> None:
        self.proven, self.rest, self.due = True, 0.0, 0.0


class Rotation:
    def __init__(self, urls: Iterable[str]) -> None:
        self._proxies = [Proxy(url) for url in dict.fromkeys(urls)]
        self._turn = -1

    def pick(self, now: float) -> Proxy:
        """The next that is not set aside. If all are, they take turns all the same."""
        count = len(self._proxies)
        turns = range(self._turn + 1, self._turn + 1 + count)
        self._turn = next((turn for turn in turns if self._proxies[turn % count].due <= now), turns[0]) % count
        proxy = self._proxies[self._turn]
        if proxy.rest and proxy.due <= now:  # one request finds out whether it is back
            proxy.rest = min(2 * proxy.rest, LONGEST_REST)
            proxy.due = now + proxy.rest
        return proxy

    def has_other(self, proxy: Proxy) -> bool:
        """One that is merely due for another try does not count, or dead proxies could pass a URL round for ever."""
        return any(not other.rest and other is not proxy for other in self._proxies)

    def set_aside(self, proxy: Proxy, fault: ProxyFault) -> NotTried | FetchError:
        """Returns what the fault means for the URL."""
        proxy.proven = False
        proxy.rest = proxy.rest or FIRST_REST
        proxy.due = monotonic() + proxy.rest
        sentence = f"the proxy {proxy.name} {fault}"
        return NotTried(sentence) if self.has_other(proxy) else FetchError("proxy", sentence)


def _own_rotation(options: Options) -> Rotation | str:
    """A stored task may hold a proxy that another version let pass."""
    try:
        urls = [proxy_url(options.proxy)] if options.proxy else []
        return Rotation(urls + (proxies_in(options.proxies) if options.proxies else []))
    except ValueError as error:
        return f"the task's proxy is wrong: {error}"


class Proxies:
    """A task's own proxies, or else those that the environment names."""

    def __init__(self, options: Options, environment: Mapping[str, str]) -> None:
        self._by_scheme: dict[str, Rotation | str] = {}  # a string says what is wrong with a variable
        self._exempt_names: set[str] = set()
        self._exempt_networks: list[IPv4Network | IPv6Network] = []
        self.identity = options.proxy, options.proxies  # equal for tasks whose requests go the same way
        if options.proxy or options.proxies:
            self._by_scheme = dict.fromkeys(_DEFAULT_PORTS, _own_rotation(options))
        else:
            self._read(environment)

    def rotation_for(self, url: Url) -> Rotation | None:
        found = self._by_scheme.get(url.scheme)
        if found is None or self._is_exempt(url):
            return None
        if isinstance(found, str):  # going direct instead would give away what the proxy was meant to hide
            raise FetchError("proxy", found)
        return found

    def _read(self, environment: Mapping[str, str]) -> None:
        def variable(name: str) -> str:
            return environment.get(name, environment.get(name.upper(), "")).strip()

        for scheme in _DEFAULT_PORTS:
            if name := next(filter(variable, (f"{scheme}_proxy", "all_proxy")), None):
                try:
                    self._by_scheme[scheme] = Rotation([proxy_url(variable(name))])
                except ValueError as error:
                    self._by_scheme[scheme] = f"{name} in the daemon's environment is wrong: {error}"
        for entry in variable("no_proxy").lower().replace(",", " ").split():
            self._exempt_names.add(entry if entry == "*" else entry.lstrip("*").strip("."))
            with contextlib.suppress(ValueError):
                self._exempt_networks.append(ip_network(entry.strip("[]"), strict=False))

    def _is_exempt(self, url: Url) -> bool:
        if not self._exempt_names:
            return False
        labels = url.host.rstrip(".").split(".")
        names = [".".join(labels[start:]) for start in range(len(labels))]
        if not self._exempt_names.isdisjoint(["*", *names, *(f"{name}:{url.port}" for name in names)]):
            return True
        addresses = known_addresses(url.host)
        return any(ip_address(address) in network for address in addresses for network in self._exempt_networks)
