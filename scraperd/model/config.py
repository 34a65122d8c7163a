"""The keys of the daemon's config file. Each is declared once, and its check and reference row come from that."""

import ipaddress
import re
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from scraperd.model.limits import MAX_PER_HOST
from scraperd.model.options import DAY, check_options
from scraperd.model.settings import Setting, check_settings, duration, integer, size, switch, text, texts
from scraperd.model.urls import SHARDS, host_name, parse_url

MAX_SLOTS = 1000


def split_address(address: str, default_port: int | None = None) -> tuple[str, int]:
    """Splits "10.0.0.1", "10.0.0.1:53", "::1" or "[::1]:53" into an IP address and a port. Raises ValueError."""
    found = re.fullmatch(r"\[(.*)\](?::(\d+))?|([^:]*):(\d+)", address)
    host, port = (found[1] or found[3], found[2] or found[4]) if found else (address, None)
    number = int(port) if port else default_port
    if number is None or not 0 < number < 65536:
        raise ValueError(f"{address!r} needs a port from 1 to 65535")
    return str(ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)), number


def _listener(value: object) -> str:
    split_address(text(value))
    return text(value)


def _resolvers(value: object) -> tuple[str, ...]:
    for address in texts(value):
        split_address(address, 53)
    return texts(value)


def _networks(value: object) -> tuple[str, ...]:
    return tuple(str(ipaddress.ip_network(network, strict=False)) for network in texts(value))


def _store(value: object) -> str:
    if not text(value).startswith(("postgresql://", "postgres://")):
        raise ValueError("expected postgresql://…; leave it out for SQLite")
    return text(value)


class Network(msgspec.Struct, frozen=True):
    """The [network] table: which addresses are forbidden, and which DNS servers are asked."""

    # fmt: off
    deny: Annotated[tuple[str, ...], Setting(
        _networks, "[NETWORK…]", "Never connect to these networks, whichever link or redirect leads there.")] = ()
    resolvers: Annotated[tuple[str, ...], Setting(
        _resolvers, "[ADDRESS[:PORT]…]", "The DNS servers to ask.", "the system's")] = ()
    # fmt: on


class Browser(msgspec.Struct, frozen=True):
    """The [browser] table: how Chromium is run for tasks that render."""

    # fmt: off
    program: Annotated[str | None, Setting(
        text, "PATH", "The Chromium that renders pages.", "found on PATH")] = None
    tabs: Annotated[int, Setting(
        integer(1, 64), "N", "How many pages each engine renders at once.")] = 4
    sandbox: Annotated[bool, Setting(
        switch, "true|false", "Chromium's own sandbox. Turn it off only in a container that confines the browser.",
        "true")] = True
    # fmt: on


class Ceiling(msgspec.Struct, frozen=True):
    """An entry of the [hosts] table: the operator's politeness limits for a host, which no task can exceed."""

    # fmt: off
    per_host: Annotated[int, Setting(
        integer(1, MAX_PER_HOST), "N",
        "The maximum number of requests that the host may get at once.", "the task's")] = MAX_PER_HOST
    delay: Annotated[float, Setting(
        duration(0, DAY), "DURATION", "The minimum delay after each request to the host.", "the task's")] = 0.0
    # fmt: on


def _table(value: object) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise ValueError("expected a table")
    return value


def _host_pattern(pattern: str) -> str:
    """Checks a key of the [hosts] table, and returns it with the host name in its normalized form."""
    if pattern == "*":
        return pattern
    name = pattern.removeprefix("*.")
    bare = f"[{name.strip('[]')}]" if name.count(":") > 1 else name
    url = None if re.search(r"[/*@]|:\d*$", bare) else parse_url(f"http://{bare}/")
    if url is None:
        raise ValueError(f'{pattern!r} is not a host name such as "example.com", "*.example.com" or "*"')
    return pattern.removesuffix(name) + host_name(url)


def _hosts(value: object) -> dict[str, Ceiling]:
    return {
        _host_pattern(pattern): Ceiling(**check_settings(Ceiling, limits, "key", f'hosts."{pattern}".'))
        for pattern, limits in _table(value).items()
    }


def _presets(value: object) -> dict[str, dict[str, Any]]:
    return {name: check_options(options, f"presets.{name}.") for name, options in _table(value).items()}


def _hooks(value: object) -> dict[str, tuple[str, ...]]:
    hooks = {}
    for name, command in _table(value).items():
        if not (isinstance(command, list) and command and all(isinstance(word, str) for word in command)):
            raise ValueError(f'{name} must be a command as a list of words, such as ["notify", "--quiet"]')
        hooks[name] = tuple(command)
    return hooks


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """The whole config file, after checking."""

    # fmt: off
    socket: Annotated[str | None, Setting(
        text, "PATH", "The control socket. A change needs a restart.", "in the user's runtime folder")] = None
    state_dir: Annotated[str | None, Setting(
        text, "DIR", "The state folder. A change needs a restart.", "~/.local/state/scraperd")] = None
    store: Annotated[str | None, Setting(
        _store, "URL", "A PostgreSQL database to share with other daemons. A change needs a restart.",
        "SQLite in the state folder")] = None
    max_active_tasks: Annotated[int, Setting(
        integer(0, MAX_SLOTS), "N", "How many tasks may work at once. This is the number of slots.")] = 1
    engines: Annotated[int | None, Setting(
        integer(1, SHARDS // 4), "N",
        "The number of engines, which are the processes that fetch and parse pages.",
        "one for each core that it may use, up to 8")] = None
    max_engine_memory: Annotated[int, Setting(
        size(10**6, 10**15), "SIZE",
        "An engine that uses more memory than this finishes its requests, and is replaced.", "1GB")] = 10**9
    min_free_disk: Annotated[int, Setting(
        size(0, 2**63 - 1), "SIZE", "Fetching halts while less disk space than this is free.", "200MB")] = 200 * 10**6
    host_down_after: Annotated[float, Setting(
        duration(0.1, 30 * DAY), "DURATION", "How long a failing host is probed before its URLs fail as host_down.",
        "10m")] = 600.0
    network_down_after: Annotated[float, Setting(
        duration(0.1, 365 * DAY), "DURATION", "How long a task waits for the network before failures count again.",
        "1d")] = float(DAY)
    hook_timeout: Annotated[float, Setting(
        duration(0.1, 7 * DAY), "DURATION", "A hook that runs longer is killed.", "10m")] = 600.0
    metrics: Annotated[str | None, Setting(
        _listener, "ADDRESS:PORT", "Serve the metrics for Prometheus at this address.")] = None
    defaults: Annotated[dict[str, Any], Setting(
        lambda value: check_options(value, "defaults."), "TABLE", "Default task options for every new task.")] = {}
    presets: Annotated[dict[str, dict[str, Any]], Setting(
        _presets, "TABLE", "Named sets of task options, for --preset.")] = {}
    hosts: Annotated[dict[str, Ceiling], Setting(
        _hosts, "TABLE", 'Politeness limits for "example.com", "*.example.com" or "*". The strictest applies.')] = {}
    network: Annotated[Network, Setting(
        lambda value: Network(**check_settings(Network, value, "key", "network.")), "TABLE",
        "Which addresses are forbidden, and which DNS servers are used.")] = Network()
    browser: Annotated[Browser, Setting(
        lambda value: Browser(**check_settings(Browser, value, "key", "browser.")), "TABLE",
        "The browser, for tasks that render.")] = Browser()
    hooks: Annotated[dict[str, tuple[str, ...]], Setting(
        _hooks, "TABLE", "Commands for --on-complete, --on-failure and --on-change, each a list of words. "
        "They get the task's JSON on stdin.")] = {}
    # fmt: on


def ceiling_for(hosts: Mapping[str, Ceiling], name: str) -> Ceiling:
    """Returns the limits for a host name. If several patterns match it, the strictest value of each limit applies."""
    if not hosts:
        return _NO_CEILING
    labels = name.split(".")
    patterns = [name, *("*." + ".".join(labels[start:]) for start in range(1, len(labels))), "*"]
    matches = [hosts[pattern] for pattern in patterns if pattern in hosts] or [_NO_CEILING]
    return Ceiling(min(match.per_host for match in matches), max(match.delay for match in matches))


_NO_CEILING = Ceiling()
