"""Fixtures for the HTTP client's tests: the client, misbehaving ports, and a TLS site with its authority."""

import contextlib
import os

import pytest
import trustme

from scraperd.model.config import Network
from scraperd.model.option_checks import FileText
from scraperd.web.client import HttpClient
from tests.support.site import Site
from tests.web.rig import Client, Ports, server_context


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def closing():
    """Closes what it is given when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def web(names, closing):
    return closing(HttpClient(Network(resolvers=(names.address,))))


@pytest.fixture
def client(web):
    return Client(web)


@pytest.fixture
def ports(closing):
    return closing(Ports())


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def ca_file(authority):
    return FileText("ca.pem", authority.cert_pem.bytes().decode())


@pytest.fixture
def secure_site(authority, closing):
    return closing(Site(server_context(authority, "127.0.2.1", "*.shop.test")))
