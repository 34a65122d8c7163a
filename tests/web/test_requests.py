"""Tests of the target, headers and credentials that a request is sent with."""

import pytest

from scraperd import __version__
from scraperd.model.urls import parse_url
from scraperd.web.cookies import Jar
from scraperd.web.request import Request
from tests.support.site import reply
from tests.web.rig import Client, named


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("/%7Eann/x%2fy", "/%7Eann/x%2fy"),
        ("/100%/a%20b?c=%zz&d[]=|", "/100%/a%20b?c=%zz&d[]=|"),
        ("/a b/../é\x7f?q=é#top", "/%C3%A9%7F?q=%C3%A9"),
        ("//double?", "//double?"),
    ],
)
def test_a_target_goes_out_as_a_browser_sends_it(client, site, given, sent):
    client.read(site.url(given))
    assert site.log[0].target == sent


@pytest.mark.parametrize(
    ("name", "ascii_name"),
    [
        ("bücher.test", "xn--bcher-kva.test"),
        ("☃.test", "xn--n3h.test"),
        ("a_b.test", "a_b.test"),
        ("a.test.", "a.test."),
    ],
)
def test_unusual_names_are_looked_up_and_sent(client, site, names, name, ascii_name):
    names.names[ascii_name.rstrip(".")] = ["127.0.2.1"]
    client.read(named(site.url("/page/1"), name))
    assert site.log[0].headers["host"].partition(":")[0] == ascii_name


def test_the_default_headers_name_us_and_our_codings(client, site):
    client.read(site.url("/"))
    headers = site.log[0].headers
    assert list(headers) == ["host", "user-agent", "accept", "accept-encoding"]
    assert (headers["user-agent"], headers["accept-encoding"]) == (f"scraperd/{__version__}", "gzip, deflate, br, zstd")


def test_a_given_header_replaces_ours_and_an_empty_one_removes_it(web, site):
    given = {"host": "other.test", "ACCEPT": "a/b", "user-agent": "", "Accept-Encoding": "", "X-Name": "Žofie"}
    Client(web, headers=given).read(site.url("/"))
    assert site.log[0].headers == {"host": "other.test", "accept": "a/b", "x-name": "Žofie".encode().decode("latin-1")}


@pytest.mark.parametrize(
    ("seed", "url", "trusted"),
    [
        ("http://ann:pw@a.test/", "http://a.test/next", True),
        ("http://ann:pw@a.test/", "https://a.test/", True),
        ("https://ann:pw@a.test/", "http://a.test/", False),
        ("http://ann:pw@a.test/", "http://a.test:81/", False),
        ("http://ann:pw@a.test:81/", "https://a.test/", False),
        ("http://ann:pw@a.test/", "http://www.a.test/", False),
    ],
)
def test_credentials_stay_with_their_origin(web, seed, url, trusted):
    profile = Client(web, headers={"X-Key": "k", "Cookie": "c=1", "Accept-Language": "cs"}).profile
    headers = profile.apply_headers(Request(parse_url(url)), parse_url(seed), Jar()).headers
    assert [name in headers for name in ("X-Key", "Cookie", "Authorization")] == [trusted] * 3
    assert headers["Accept-Language"] == b"cs"


def test_a_urls_password_is_sent_as_basic(client, site):
    client.read(site.url("/").replace("//", "//ann:p%40ss@"), seed="http://bob:other@home.test/")
    assert site.log[0].headers["authorization"] == "Basic YW5uOnBAc3M="


def test_a_cookie_comes_back_on_the_next_hop_and_in_no_other_chain(client, site):
    jar = Jar()
    client.read(site.route("/set", reply(headers={"Set-Cookie": "seen=é"})), jar=jar)
    client.read(site.url("/"), jar=Jar(jar.save()))
    client.read(site.url("/"))
    assert [request.headers.get("cookie") for request in site.log] == [None, "seen=Ã©", None]
