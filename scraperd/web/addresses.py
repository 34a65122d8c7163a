"""Decides which IP addresses may be connected to, in whichever notation they are written."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

from scraperd.model.errors import FetchError
from scraperd.model.urls import Url

LOOPBACK = ("127.0.0.1", "::1")

# IPv4-mapped, IPv4-compatible, translated, and NAT64: each ends in the IPv4 address that it leads to.
_IPV4_EMBEDDINGS = [IPv6Network(prefix) for prefix in ("::ffff:0:0/96", "::/96", "::ffff:0:0:0/96", "64:ff9b::/96")]
_LOCAL_NAT64 = IPv6Network("64:ff9b:1::/48")


def known_addresses(host: str) -> tuple[str, ...]:
    """Returns the addresses of an IP literal or of localhost, which need no DNS look-up. Other hosts give ()."""
    if host[0] == "[":
        return (host[1:-1],)
    last_label = host.removesuffix(".").rpartition(".")[2]
    if last_label.isdigit():  # a parsed URL's host can end in a number only if it is an IPv4 address
        return (host,)
    return LOOPBACK if last_label == "localhost" else ()


def is_secure(url: Url) -> bool:
    """Returns whether browsers count the URL as secure: it is https, or it is on this machine."""
    return url.scheme == "https" or any(ip_address(address).is_loopback for address in known_addresses(url.host))


def _destination(address: str) -> IPv4Address | IPv6Address:
    """Returns the address that a connection really reaches, such as the IPv4 address inside an IPv6 one."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if int(ip) <= 1:
            return IPv6Address("::1")
        if ip in _LOCAL_NAT64 or any(ip in embedding for embedding in _IPV4_EMBEDDINGS):
            ip = IPv4Address(ip.packed[-4:])
        else:
            ip = ip.sixtofour or ip
    return IPv4Address("127.0.0.1") if ip.is_unspecified else ip


@lru_cache(4096)
def is_public(address: str) -> bool:
    """Returns whether the address is on the public internet, and not loopback, private, link-local or multicast."""
    ip = _destination(address)
    return ip.is_global and not ip.is_multicast and not (isinstance(ip, IPv6Address) and ip.is_site_local)


class AddressRules:
    """Enforces the config's `[network] deny`, and the rule that a public page cannot lead to a private address."""

    def __init__(self, deny: Iterable[str]) -> None:
        self._denied = [ip_network(network) for network in deny]
        self.denies = lru_cache(4096)(self._denies)

    def _denies(self, address: str) -> bool:
        if not self._denied:
            return False
        ip = _destination(address)
        forms = [ip_address(address), ip]
        return any(form in network for network in self._denied for form in forms) or any(
            isinstance(ip, IPv4Address) and network.prefixlen >= 96 and IPv6Address(f"::ffff:{ip}") in network
            for network in self._denied
        )

    def allows(self, address: str, public_only: bool) -> bool:
        return not self.denies(address) and (not public_only or is_public(address))

    def allowed(self, host: str, addresses: Sequence[str], public_only: bool) -> list[str]:
        """Returns those of a host's addresses that may be used. Raises FetchError if there are none."""
        if usable := [address for address in addresses if self.allows(address, public_only)]:
            return usable
        raise self.refusal(host, addresses[0])

    def refusal(self, host: str, address: str) -> FetchError:
        """Returns the error that explains why this address of the host may not be used."""
        subject = host if host.strip("[]") == address else f"{host}, at {address},"
        if self.denies(address):
            return FetchError("denied", f"{subject} is in a network that the daemon's config denies")
        return FetchError("denied", f"{subject} is a private address, and a public page led there")
