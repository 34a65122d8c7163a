"""Tests of opening, pooling and closing connections, also when a greenlet is killed or descriptors run out."""

import errno
import resource
import socket
import subprocess
import sys
import textwrap
import time

import gevent
import gevent.socket
import psutil
import pytest

from scraperd.model.errors import Requeue
from scraperd.web import pool
from tests.support.nameserver import SILENT
from tests.support.site import reply, sequence, silence
from tests.web.rig import LIMIT, Client, chunked, connections, named, then_close, then_hang, until


class Killed(BaseException):
    """The exception with which these tests kill a greenlet."""


@pytest.fixture
def sockets(monkeypatch):
    """Gives the client's open sockets. All stay referenced, so that none is closed by being forgotten."""
    made, original = [], gevent.socket.socket.__init__

    def noting(self, *args, **kwargs):
        original(self, *args, **kwargs)
        made.append(self)

    monkeypatch.setattr(gevent.socket.socket, "__init__", noting)
    return lambda: [sock for sock in made if sock.fileno() >= 0]


def test_connections_to_many_hosts_are_all_kept(client, site):
    for url in [site.url("/page/1", host) for host in range(1, 21)] * 2:
        client.read(url)
    assert (len(site.log), connections(site)) == (40, 20)


@pytest.mark.parametrize(
    ("answer", "kept"),
    [
        (reply("unread"), True),
        (chunked(b"unread"), True),
        (reply(status=204, headers={"Content-Length": None}), True),
        (reply(status=304, headers={"Content-Length": 50}), True),
        (reply(headers={"Connection": "Keep-Alive"}).replace(b"1.1", b"1.0"), True),
        (reply().replace(b"1.1", b"1.0"), False),
        (reply(headers={"Connection": "close"}), False),
        (reply("x") + reply("unasked"), False),
        (chunked(b"x") + reply("unasked"), False),
        (reply("half", headers={"Content-Length": 8}), False),
        (reply(status=101), False),
    ],
)
def test_only_a_clean_connection_is_kept(client, site, answer, kept):
    with client.get(site.route("/", answer)):
        pass
    assert client.read(site.route("/next", reply("next"))) == b"next"
    assert connections(site) == (1 if kept else 2)


def test_an_unsolicited_response_is_not_taken_for_the_answer_to_the_next_request(client, site, sockets):
    client.read(site.url("/page/1"))
    site.log[0].connection.sendall(reply("unasked"))
    gevent.socket.wait_read(sockets()[0].fileno())
    assert client.read(site.route("/next", reply("next"))) == b"next"


@pytest.mark.parametrize("farewell", [b"", reply(status=408), b"the rest of a miscounted body"])
def test_a_request_on_a_dropped_connection_is_resent_after_calling_before_send_again(client, site, farewell):
    url, seen = site.route("/", sequence(reply("first"), then_close(farewell), reply("second"))), []
    client.read(url)
    assert client.read(url, before_send=lambda: seen.append(len(site.log))) == b"second"
    assert seen == [1, 2]


def test_a_request_is_sent_again_only_once(client, site):
    client.read(url := site.route("/", sequence(reply(), then_close(b""))))
    assert client.failure(url).error == "protocol"
    assert len(site.log) == 3


def test_nothing_is_sent_if_before_send_raises(client, site, sockets):
    refusal = Requeue("paused")

    def before_send():
        raise refusal

    with pytest.raises(Requeue) as caught:
        client.get(site.url("/page/1"), before_send=before_send)
    assert caught.value is refusal and not sockets()
    client.read(site.url("/page/2"))
    assert [request.target for request in site.log] == ["/page/2"]


def test_no_other_greenlet_runs_between_before_send_and_the_write(client, ports):
    url, seen = f"http://{ports.silent()}/", []

    def look():
        with ports.sockets[0].accept()[0] as sock:
            sock.settimeout(20)  # this blocks the hub, so a request that is not yet written never comes
            seen.append(sock.recv(3))

    client.failure(url, before_send=lambda: gevent.spawn(look))
    assert seen == [b"GET"]


@pytest.mark.parametrize("answer", [reply(bytes(150_000)), chunked(*[bytes(10_000)] * 15)], ids=["length", "chunks"])
def test_a_small_remainder_is_drained_to_keep_the_connection(client, site, answer, monkeypatch):
    monkeypatch.setattr("scraperd.web.pool.DRAIN_SECONDS", 30)
    for _ in range(2):
        with client.get(site.route("/", answer)) as page:
            next(page.body(LIMIT))
            page.drain()
    assert connections(site) == 1


@pytest.mark.parametrize(
    "route",
    [reply(bytes(10**6)), chunked(*[bytes(1000)] * 1000), then_hang(chunked(end=b"")), then_close(chunked(end=b"5"))],
    ids=["large", "many chunks", "slow", "cut"],
)
def test_a_large_or_slow_remainder_is_not_drained(client, site, sockets, route):
    with client.get(site.route("/", route)) as page:
        page.drain()
        assert not sockets()


def test_idle_connections_are_bounded_and_expire(client, site, sockets, monkeypatch):
    monkeypatch.setattr(pool, "MAX_IDLE", 3)
    client.web.expire_idle()
    for host in range(1, 7):
        client.read(site.url("/page/1", host))
    client.web.expire_idle()
    assert [sock.getpeername()[0] for sock in sockets()] == ["127.0.2.4", "127.0.2.5", "127.0.2.6"]
    monkeypatch.setattr(resource, "getrlimit", lambda _: (8, 8))
    client.web.expire_idle()
    assert len(sockets()) == 2
    monkeypatch.setattr("scraperd.web.client.monotonic", lambda: time.monotonic() + pool.IDLE_SECONDS + 1)
    client.web.expire_idle()
    assert not sockets()


@pytest.mark.parametrize("phase", ["look-up", "connect", "handshake", "tunnel", "socks", "head", "body", "drain"])
def test_a_kill_in_any_phase_passes_through_and_leaves_nothing_open(
    web, site, names, ports, sockets, phase, monkeypatch
):
    monkeypatch.setattr("scraperd.web.pool.DRAIN_SECONDS", 60)
    names.names["slow.test"] = SILENT
    half = site.route("/half", then_hang(reply("half", headers={"Content-Length": 8})))
    url = {
        "look-up": "http://slow.test/",
        "connect": f"http://{ports.unanswering()}/",
        "head": site.route("/", silence),
        "body": half,
        "drain": half,
    }.get(phase, f"https://{(silent := ports.silent())}/")
    listener, responses = ports.sockets[-1], []
    proxy = {"tunnel": f"http://{silent}", "socks": f"socks5://{silent}"}.get(phase)
    client = Client(web, proxy=proxy, insecure=True, timeout=600)

    def fetch():
        try:
            with client.get(url) as page:
                responses.append(page)
                return page.drain() if phase == "drain" else list(page.body(LIMIT))
        except Killed as kill:
            return kill, sockets()

    fetcher = gevent.spawn(fetch)
    if phase in ("handshake", "tunnel", "socks"):
        gevent.socket.wait_read(listener.fileno())
        ports.sockets.append(accepted := listener.accept()[0])
        gevent.socket.wait_read(accepted.fileno())
    else:
        until(
            {"look-up": lambda: names.log, "connect": sockets, "head": lambda: site.log}.get(phase, lambda: responses)
        )
    fetcher.kill(kill := Killed())
    assert fetcher.value == (kill, [])
    assert Client(web).read(site.route("/next", reply("next"))) == b"next"


def test_a_closed_port_is_a_transient_connect_error(client, ports):
    error = client.failure(f"http://{ports.refusing()}/")
    assert (error.error, error.retryable) == ("connect", True) and "refused" in error.detail


def test_connect_timeout_bounds_connecting_and_the_handshake(web, ports, sockets):
    for url in (f"http://{ports.unanswering()}/", f"https://{ports.silent()}/"):
        error = Client(web, insecure=True).failure(url, connect_timeout=0.05)
        assert error.error == "connect" and "within 0.05 s" in error.detail
    assert not sockets()


def test_connect_timeout_does_not_bound_the_answer(client, site):
    assert b"late" in client.read(site.url("/page/late?ms=1200"), connect_timeout=1)


@pytest.mark.parametrize("fault", ["refusing", "unanswering"])
def test_the_next_address_is_tried_when_one_fails(client, site, names, ports, sockets, fault):
    url = site.url("/page/1")
    getattr(ports, fault)("127.0.2.2", port := int(url.split(":")[2].split("/")[0]))
    for n, addresses in enumerate([["127.0.2.2", "127.0.2.1"], ["127.0.2.1", "127.0.2.2"]]):
        names.names[f"{n}.test"] = addresses
        with client.get(named(url, f"{n}.test")) as page:
            assert page.peer == ("127.0.2.1", False, ("127.0.2.1", port))
    assert len(sockets()) <= 2


def test_running_out_of_ports_costs_no_attempt(client, site, monkeypatch):
    url = site.url("/page/1")
    monkeypatch.setattr(gevent.socket.socket, "connect_ex", lambda *_: errno.EADDRNOTAVAIL)
    with pytest.raises(Requeue):
        client.get(url)


def test_an_ipv6_host_works(client, closing):
    try:
        listener = closing(gevent.socket.socket(socket.AF_INET6))
        listener.bind(("::1", 0))
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    listener.listen()

    def echo():
        with listener.accept()[0] as sock:
            sock.sendall(reply(sock.recv(4096)))

    gevent.spawn(echo)
    place = f"[::1]:{listener.getsockname()[1]}"
    assert f"Host: {place}\r\n".encode() in client.read(f"http://{place}/")


OUT_OF_DESCRIPTORS = """
    import os, resource, sys
    from scraperd.model.config import Network
    from scraperd.model.errors import Requeue
    from scraperd.model.option_checks import FileText
    from scraperd.web.client import HttpClient
    from tests.web.rig import Client

    resolver, certificate, kept, *urls = sys.argv[1:]
    client = Client(HttpClient(Network(resolvers=(resolver,))), ca_file=FileText("", certificate))
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    for url in urls:
        client.read(kept)
        held = []
        try:
            while True:
                held.append(os.dup(0))
        except OSError:
            pass
        try:
            client.read(url)
        except Requeue as error:
            held.append(os.dup(0))  # the idle connection has made room
            print("waits", error.after > 0)
        for descriptor in held:
            os.close(descriptor)
        print("read", b"title" in client.read(url))
"""


def test_running_out_of_descriptors_costs_no_attempt(site, secure_site, names, ca_file, pytestconfig):
    names.names["a.test"] = ["127.0.2.1"]
    urls = [site.url("/page/kept", 9), site.url("/page/1"), named(site.url("/page/1"), "a.test")]
    command = [sys.executable, "-c", textwrap.dedent(OUT_OF_DESCRIPTORS), names.address, ca_file.text, *urls]
    command.append(secure_site.url("/page/1"))
    ran = subprocess.run(command, cwd=pytestconfig.rootpath, input="", capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("waits True\nread True\n" * 3, "")


def test_failed_requests_leave_no_descriptor_behind(web, ports):
    client, url = Client(web, insecure=True), f"https://{ports.refusing()}/"
    client.failure(url)
    before = psutil.Process().num_fds()
    errors = [client.failure(url) for _ in range(50)]
    assert psutil.Process().num_fds() < before + len(errors) / 2
