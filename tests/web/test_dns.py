"""Tests of the DNS resolver and its cache."""

import time

import gevent
import psutil
import pytest

from scraperd.model.errors import FetchError
from scraperd.web import dns
from scraperd.web.dns import Resolver
from tests.support.nameserver import FAILING, SILENT, NameServer
from tests.web.rig import until

LIVE = ("127.0.2.1",)


@pytest.fixture
def resolver(names, closing):
    return closing(Resolver([names.address]))


def failure(resolver, name):
    with pytest.raises(FetchError) as caught:
        resolver.addresses(name)
    assert caught.value.error == "dns" and name in caught.value.detail
    return caught.value


def later(monkeypatch, seconds):
    monkeypatch.setattr(dns, "monotonic", lambda: time.monotonic() + seconds)


def test_an_answer_is_shared_and_remembered_for_a_while(resolver, names, monkeypatch):
    names.names["a.test"] = LIVE
    assert {asker.get() for asker in [gevent.spawn(resolver.addresses, "a.test") for _ in range(20)]} == {LIVE}
    names.names["a.test"] = ["127.0.2.2"]
    assert (resolver.addresses("a.test"), names.lookups("a.test")) == (LIVE, 1)
    later(monkeypatch, dns.ANSWER_SECONDS)
    assert resolver.addresses("a.test") == ("127.0.2.2",)


def test_an_unknown_name_fails_for_good_and_is_remembered(resolver, names):
    names.names["empty.test"] = []
    for name in ("gone.test", "gone.test", "empty.test", "a..test", "x" * 70 + ".test", "x." * 200 + "test"):
        assert not failure(resolver, name).retryable
    assert names.lookups("gone.test") == 1


def test_a_server_failure_is_transient_and_cached_only_briefly(resolver, names, monkeypatch):
    names.names["a.test"] = FAILING
    assert failure(resolver, "a.test").retryable
    names.names["a.test"] = LIVE
    later(monkeypatch, dns.FAILURE_SECONDS)
    assert resolver.addresses("a.test") == LIVE


def test_thousands_of_silent_names_do_not_hold_up_a_live_one(resolver, names):
    names.names, waiting = {"*.dead.test": SILENT, "a.test": LIVE}, []
    for batch in range(40):
        waiting += [gevent.spawn(failure, resolver, f"{batch}-{n}.dead.test") for n in range(50)]
        gevent.sleep(0.001)
    assert resolver.addresses("a.test") == LIVE
    assert not any(asker.dead for asker in waiting)
    names.names.clear()  # so that they end now, and not during other tests
    gevent.joinall(waiting, raise_error=True)


def test_a_slow_name_is_waited_for_after_many_quick_ones(resolver, names):
    names.names["*.test"], names.delays["slow.test"] = LIVE, 3
    for n in range(20):
        resolver.addresses(f"{n}.test")
    assert resolver.addresses("slow.test") == LIVE


def test_killing_one_greenlet_does_not_affect_others_that_wait_for_the_same_name(resolver, names):
    names.names["a.test"], names.delays["a.test"] = LIVE, 0.1
    first, second = (gevent.spawn(resolver.addresses, "a.test") for _ in range(2))
    gevent.sleep(0)
    first.kill()
    assert second.get() == LIVE


@pytest.mark.parametrize("fault", [SILENT, FAILING])
def test_the_next_dns_server_takes_over_and_is_then_asked_first(names, closing, monkeypatch, fault):
    monkeypatch.setattr(dns, "NEXT_SERVER_SECONDS", 0.05)
    names.names["*.test"] = LIVE
    broken = closing(NameServer({"*.test": fault}))
    resolver = closing(Resolver([broken.address, names.address]))
    assert resolver.addresses("a.test") == LIVE
    monkeypatch.setattr(dns, "NEXT_SERVER_SECONDS", 60)
    assert resolver.addresses("b.test") == LIVE
    assert broken.lookups("b.test") == 0


def test_literals_and_localhost_need_no_server(resolver, names):
    hosts = ("127.0.2.1", "[::1]", "localhost", "app.localhost.")
    assert [resolver.addresses(host)[0] for host in hosts] == ["127.0.2.1", "::1", "127.0.0.1", "127.0.0.1"]
    assert not names.log


def test_ipv4_and_ipv6_addresses_are_interleaved(resolver, names):
    names.names["a.test"] = ["127.0.2.1", "127.0.2.2", "127.0.2.3", "::1"]
    addresses = resolver.addresses("a.test")
    assert len(addresses) == 4 and "::1" in addresses[:2]


def test_old_cache_entries_and_channels_are_released(request, names, monkeypatch):
    monkeypatch.setattr(dns, "MAX_NAMES", 10)
    monkeypatch.setattr(dns, "_CHANNEL_LOOKUPS", 2)
    resolver = request.getfixturevalue("resolver")  # only now, since it reads its limit when it is made
    names.names["*.test"] = LIVE
    before = psutil.Process().num_fds()
    for n in [*range(100), 0]:
        resolver.addresses(f"{n}.test")
    assert len([entry for entry in names.log if entry[0] == "0.test"]) >= 4
    until(lambda: psutil.Process().num_fds() < before + 10)


@pytest.mark.parametrize(("version", "address"), [(4, "127.0.2.1"), (6, "::1")])
def test_a_failure_for_one_family_is_not_taken_for_no_such_name(resolver, names, monkeypatch, version, address):
    names.names["a.test"], names.failures["a.test", version] = [address], 100
    assert failure(resolver, "a.test").retryable
    names.failures["a.test", version] = 1
    later(monkeypatch, dns.FAILURE_SECONDS)
    assert resolver.addresses("a.test") == (address,)


def test_a_server_that_recovers_during_a_look_up_is_not_taken_to_deny_the_name(resolver, names):
    names.names["*.test"], names.failures["down.test", 4], names.failures["down.test", 6] = ["127.0.2.1"], 100, 100
    assert failure(resolver, "down.test").retryable
    tries = 100 - names.failures["down.test", 4]
    names.failures["a.test", 4], names.failures["a.test", 6] = tries, tries - 1
    assert resolver.addresses("a.test") == ("127.0.2.1",)


def test_the_hosts_file_comes_first_and_a_name_has_only_its_own_lines(resolver, names, tmp_path, monkeypatch):
    monkeypatch.setattr(dns, "HOSTS_FILE", path := tmp_path / "hosts")
    path.write_text("127.0.2.1 a.test web\n127.0.2.2\tB.test web # c.test\nnonsense a.test\n")
    assert [resolver.addresses(name) for name in ("a.test", "b.test.")] == [LIVE, ("127.0.2.2",)]
    assert resolver.addresses("web") == ("127.0.2.1", "127.0.2.2") and not names.log
    assert not failure(resolver, "c.test").retryable
    path.write_text("::1 d.test")
    assert resolver.addresses("d.test") == ("::1",)
