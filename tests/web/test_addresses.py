"""Tests of denied networks, and of the rule that a public page cannot lead to a private address."""

import gevent
import pytest

from scraperd.model.config import Network
from scraperd.web.addresses import AddressRules, is_public
from tests.web.rig import named, until

PRIVATE = """0.0.0.0 0.1.2.3 127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255
    :: ::1 fe80::1 fc00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1
    64:ff9b:1::10.0.0.1 2002:a00:1::"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_a_private_address_is_recognized_in_every_notation(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["11.1.2.3", "2a00::1", "::ffff:11.1.2.3", "64:ff9b::11.1.2.3"])
def test_a_public_address_is_recognized_in_every_notation(address):
    assert is_public(address)


@pytest.mark.parametrize(
    ("network", "address", "denied"),
    [
        ("10.0.0.0/8", "::ffff:10.0.0.1", True),
        ("10.0.0.0/8", "64:ff9b::a00:1", True),
        ("10.0.0.0/8", "11.0.0.1", False),
        ("127.0.0.0/8", "0.0.0.0", True),
        ("127.0.0.0/8", "::ffff:0.0.0.0", True),
        ("::1/128", "::", True),
        ("::ffff:10.0.0.0/104", "10.0.0.1", True),
        ("::/0", "10.0.0.1", False),
    ],
)
def test_a_denied_network_is_denied_in_every_form(network, address, denied):
    assert AddressRules([network]).denies(address) == denied


def deny(client, names, network):
    client.web.reconfigure(Network(deny=(network,), resolvers=(names.address,)))


def test_a_denied_address_is_not_reached_by_any_name(client, site, names):
    names.names = {"a.test": ["127.0.2.1"], "both.test": ["127.0.2.2", "127.0.2.1"]}
    deny(client, names, "127.0.2.1/32")
    for host in ("127.0.2.1", "0x7f000201", "[::ffff:127.0.2.1]", "a.test"):
        error = client.failure(named(site.url("/"), host))
        assert error.error == "denied" and "config" in error.detail
    assert not site.log
    assert b"title" in client.read(named(site.url("/page/1", 2), "both.test"))


def test_a_public_page_cannot_lead_to_a_private_address_even_over_a_kept_connection(client, site, names):
    names.names["a.test"] = ["127.0.2.1"]
    client.read(url := named(site.url("/"), "a.test"))
    error = client.failure(url, public_only=True)
    assert error.error == "denied" and "private" in error.detail
    assert len(site.log) == 1


def test_a_newly_denied_address_is_not_reached_over_a_connection_that_was_idle_or_busy(client, site, names):
    with client.get(url := site.url("/")) as busy:
        list(busy.body(1000))
        client.read(url)
        deny(client, names, "127.0.2.0/24")
    assert client.failure(url).error == "denied"
    assert len(site.log) == 2


def test_an_address_that_is_denied_during_its_look_up_gets_no_request(client, site, names):
    names.names["a.test"], names.delays["a.test"] = ["127.0.2.1"], 0.1
    fetcher = gevent.spawn(client.failure, named(site.url("/"), "a.test"))
    gevent.sleep(0)
    deny(client, names, "127.0.2.0/24")
    until(fetcher.ready)
    assert fetcher.get().error == "denied" and not site.log
