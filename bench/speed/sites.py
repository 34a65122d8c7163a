"""Starts the HTTPS sites, and gives what a contestant needs to reach them."""

import contextlib
from collections.abc import Iterator

import trustme

from bench.servers.nginx import nginx
from bench.servers.resolver import resolver
from bench.servers.site import BenchSite
from bench.speed.timing import SpeedSetup
from bench.urls import named_origins

_MOST_HOSTS_PER_SECOND = 10_000


@contextlib.contextmanager
def secure_site(setup: SpeedSetup, *, keep_alive: bool) -> Iterator[tuple[BenchSite, str]]:
    """Yields an HTTPS site, and the flag that makes scraperd trust its certificates."""
    authority, trusted = trustme.CA(), setup.folder / "authority.pem"
    authority.cert_pem.write_to_path(trusted)
    with nginx(setup.pages, authority, keep_alive=keep_alive) as site:
        yield site, f"--ca-file={trusted}"


@contextlib.contextmanager
def broad_site(setup: SpeedSetup) -> Iterator[tuple[BenchSite, str, str]]:
    """Yields the same as `secure_site` with more hosts than a run has URLs, and the address of their resolver."""
    with secure_site(setup, keep_alive=True) as (site, trust), resolver() as names:
        hosts = round(_MOST_HOSTS_PER_SECOND * setup.seconds)
        yield site._replace(origins=named_origins(site.port, hosts)), trust, names
