"""Tests of sending requests through proxies, and of rotating among them."""

import time

import pytest

from scraperd.model.config import Network
from scraperd.model.errors import FetchError, Requeue
from scraperd.model.option_checks import FileText
from scraperd.model.options import Options
from scraperd.model.urls import parse_url
from scraperd.web.proxy import FIRST_COOLDOWN, ProxyFailure, ProxyRotation, ProxySelector
from tests.support.proxy import ProxyServer
from tests.support.site import reply
from tests.web.rig import Client, named, server_context, then_close

SCHEMES = ["http", "https", "socks5", "socks5h"]


@pytest.fixture
def proxy(closing):
    return closing(ProxyServer(names={"a.shop.test": "127.0.2.1"}))


def listing(*urls):
    return FileText("proxies", "\n".join(urls))


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_kind_of_proxy_carries_requests(
    web, site, secure_site, names, authority, ca_file, closing, scheme, secure
):
    tls = server_context(authority, "127.0.3.1") if scheme == "https" else None
    proxy = closing(ProxyServer("ann:p@ss", {"a.shop.test": "127.0.2.1"}, tls))
    client = Client(web, proxy=proxy.url(scheme, "ann:p%40ss"), ca_file=ca_file)
    origin = secure_site if secure else site
    url = named(origin.route("/100%?%7e", reply(bytes(100_000))), "bob:pw@a.shop.test")
    for _ in range(2):
        with client.get(url) as response:
            assert b"".join(response.body(10**6)) == bytes(100_000)
            assert response.peer == (
                None,
                True,
                ("127.0.3.1", proxy.port),
            )
    place = parse_url(url).authority
    tunnel = "SOCKS" if "socks" in scheme else "CONNECT" if secure else None
    assert proxy.log == ([(tunnel, place)] if tunnel else [("GET", f"http://{place}/100%?%7e")] * 2)
    assert "proxy-authorization" not in origin.log[0].headers and not names.log


def test_a_certificate_is_verified_through_a_tunnel(web, secure_site, proxy, ca_file):
    assert Client(web, proxy=proxy.url(), ca_file=ca_file).failure(secure_site.url("/", 2)).error == "tls"


def test_proxies_take_turns(web, site, closing):
    proxies = [closing(ProxyServer()) for _ in range(3)]
    client = Client(web, proxies=listing(*(proxy.url() for proxy in proxies)))
    for url in site.pages(6):
        client.read(url)
    assert [len(proxy.log) for proxy in proxies] == [2, 2, 2]


@pytest.fixture(
    params=["refusing", "unanswering", "silent", "unknown", "closing", "407", "401", "socks login", "not socks"]
)
def broken(request, ports, closing, site):
    if hasattr(ports, request.param):
        return f"http://ann:secret@{getattr(ports, request.param)()}"
    guarded = closing(ProxyServer("ann:other"))
    return {
        "unknown": "http://ann:secret@gone.test",
        "closing": site.route("*", then_close(b""), 9).removesuffix("*"),
        "407": guarded.url("http", "ann:secret"),
        "401": closing(ProxyServer("ann:other", refusal=401)).url("http", "ann:secret"),
        "socks login": guarded.url("socks5", "ann:secret"),
        "not socks": site.url("", 9).replace("http", "socks5"),
    }[request.param]


@pytest.mark.parametrize("secure", [False, True])
def test_a_failing_proxy_gets_a_cooldown_and_costs_the_url_no_attempt(web, site, secure_site, proxy, broken, secure):
    client = Client(web, proxies=listing(broken, proxy.url()), insecure=True, timeout=0.3)
    url = (secure_site if secure else site).url("/page/1")
    with pytest.raises(Requeue, match="the proxy") as caught:
        client.read(url)
    assert "secret" not in str(caught.value)
    client.profile.timeout = 60
    assert all(b"title" in client.read(url) for _ in range(3))


def test_with_no_proxy_left_the_url_fails_and_never_goes_direct(web, site, ports):
    client = Client(web, proxies=listing(ports.refusing(), ports.refusing()))
    with pytest.raises(Requeue):
        client.read(site.url("/"))
    assert [client.failure(site.url("/")).error for _ in range(3)] == ["proxy"] * 3
    assert not site.log


def test_a_lone_proxy_is_used_again_as_soon_as_it_works(web, site, proxy):
    client, proxy.login = Client(web, proxy=proxy.url()), "ann:pw"
    assert "wants a user name" in client.failure(site.url("/")).detail
    proxy.login = None
    assert b"title" in client.read(site.url("/page/1"))


def test_a_failed_proxy_gets_one_try_after_each_cooldown():
    rotation = ProxyRotation(["http://a.test", "http://b.test"])
    rotation.start_cooldown(first := rotation.pick(0), ProxyFailure("failed"))

    def turns(seconds):
        return [rotation.pick(time.monotonic() + seconds) for _ in range(6)].count(first)

    assert [turns(0), turns(FIRST_COOLDOWN), turns(2 * FIRST_COOLDOWN), turns(3 * FIRST_COOLDOWN)] == [0, 1, 0, 1]
    first.record_success()
    assert turns(0) == 3


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_dead_host_is_not_blamed_on_the_proxy(web, ports, proxy, closing, scheme):
    client = Client(web, proxies=listing(proxy.url(scheme), closing(ProxyServer()).url(scheme)), insecure=True)
    assert [client.failure(f"https://{ports.refusing()}/").error for _ in range(4)] == ["connect"] * 4
    assert len(proxy.log) == 2


def test_literal_addresses_are_checked_through_a_proxy(web, site, names, proxy):
    web.reconfigure(Network(deny=("127.0.2.2/32",), resolvers=(names.address,)))
    client = Client(web, proxy=proxy.url())
    assert client.failure(site.url("/", 2)).error == "denied"
    for host in ("127.0.2.1", "localhost"):
        assert client.failure(named(site.url("/"), host), public_only=True).error == "denied"
    assert not proxy.log
    assert b"title" in client.read(named(site.url("/page/1"), "a.shop.test"), public_only=True)
    with client.get(site.url("/")) as response:
        assert not response.peer.public


def test_a_denied_proxy_is_not_connected_to(web, site, names, proxy):
    web.reconfigure(Network(deny=("127.0.3.1/32",), resolvers=(names.address,)))
    assert Client(web, proxy=proxy.url()).failure(site.url("/")).error == "proxy"
    assert not proxy.log


def test_the_environments_proxy_is_used(web, site, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url())
    Client(web).read(site.url("/"))
    assert proxy.log == [("GET", site.url("/"))]


def chosen(url, environment, **options):
    rotation = ProxySelector(Options(**options), environment).rotation_for(parse_url(url))
    return rotation and rotation.pick(0).host


def test_the_most_specific_setting_names_the_proxy():
    environment = {"http_proxy": "lower:1", "HTTP_PROXY": "upper:1", "ALL_PROXY": "socks5://all"}
    assert [chosen(f"{scheme}://a.test/", environment) for scheme in ("http", "https")] == ["lower", "all"]
    assert chosen("http://a.test/", environment | {"no_proxy": "*"}, proxy="http://own") == "own"
    assert chosen("http://a.test/", {"https_proxy": "other:1"}) is None


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("*", "a.test", True),
        ("b.test, A.test", "www.a.test", True),
        (".a.test", "a.test", True),
        ("*.a.test", "www.a.test", True),
        ("a.test", "ba.test", False),
        ("a.test:81", "a.test:81", True),
        ("a.test:81", "a.test", False),
        ("10.0.0.0/8", "10.1.2.3", True),
        ("10.0.0.0/8", "11.1.2.3", False),
        ("::1", "[::1]", True),
    ],
)
def test_no_proxy_exempts_hosts(no_proxy, host, direct):
    assert (chosen(f"http://{host}/", {"http_proxy": "proxy:1", "NO_PROXY": no_proxy}) is None) == direct


def test_a_wrong_variable_is_named_and_its_password_is_not():
    with pytest.raises(FetchError, match="http_proxy") as caught:
        chosen("http://a.test/", {"http_proxy": "ftp://ann:secret@proxy"})
    assert "secret" not in caught.value.detail


def test_a_401_for_a_tunnel_is_a_refused_password(web, secure_site, closing):
    bad, good = closing(ProxyServer("ann:other", refusal=401)), closing(ProxyServer())
    client = Client(web, proxies=listing(bad.url(login="ann:secret"), good.url()), insecure=True)
    with pytest.raises(Requeue):
        client.read(secure_site.url("/page/1"))
    assert all(client.read(url) for url in secure_site.pages(3)) and len(bad.log) == 1


def test_a_sites_own_401_is_not_blamed_on_the_proxy(web, site, closing):
    proxy = closing(ProxyServer("ann:secret", refusal=401))
    client = Client(web, proxy=proxy.url(login="ann:secret"))
    url = site.route("/private", reply("Who are you?", status=401))
    assert [client.read(url) for _ in range(3)] == [b"Who are you?"] * 3
    assert [method for method, _ in proxy.log].count("CONNECT") == 1 and len(site.log) == 3
