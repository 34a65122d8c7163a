"""The sites that speak TLS, each with what a contestant must be told to reach it."""

import contextlib
from collections.abc import Iterator

import trustme

from bench.servers.nginx import nginx
from bench.servers.resolver import resolver
from bench.servers.site import Site
from bench.speed.race import Setup
from bench.urls import named_origins

_MOST_HOSTS_PER_SECOND = 10_000


@contextlib.contextmanager
def secure_site(setup: Setup, *, keep_alive: bool) -> Iterator[tuple[Site, str]]:
    """The site, and the flag by which scraperd trusts it."""
    authority, trusted = trustme.CA(), setup.folder / "authority.pem"
    authority.cert_pem.write_to_path(trusted)
    with nginx(setup.pages, authority, keep_alive=keep_alive) as site:
        yield site, f"--ca-file={trusted}"


@contextlib.contextmanager
def broad_site(setup: Setup) -> Iterator[tuple[Site, str, str]]:
    """The same with more hosts than a run has URLs, and the address of the resolver that knows them."""
    with secure_site(setup, keep_alive=True) as (site, trust), resolver() as names:
        hosts = round(_MOST_HOSTS_PER_SECOND * setup.seconds)
        yield site._replace(origins=named_origins(site.port, hosts)), trust, names
