"""Tests of reading --cookies files as curl, wget and browser extensions write them."""

import json

import msgspec
import pytest

from scraperd.model.cookies import cookies_in, has_cookies_for
from scraperd.model.errors import BadInput
from scraperd.model.option_checks import FileText
from scraperd.model.options import Options, check_options
from scraperd.model.urls import parse_url
from scraperd.system.files import with_files_read
from scraperd.web.cookies import FileCookies, Jar
from scraperd.web.request import Request


@pytest.fixture
def sent(tmp_path):
    def header(data, url):
        (tmp_path / "cookies").write_bytes(data)
        options = check_options(with_files_read({"cookies": "cookies"}, tmp_path))
        stored = msgspec.json.decode(msgspec.json.encode(options), type=Options)
        return Jar().header(
            Request(parse_url(url)), FileCookies(cookies_in(stored.cookies)).for_seed(parse_url(url)), b""
        )

    return header


def line(domain, value=b"1"):
    return domain.encode() + b"\tFALSE\t/\tFALSE\t0\ta\t" + value + b"\n"


@pytest.mark.parametrize(
    ("domain", "host"),
    [
        ("shop.test:8080", "shop.test:8080"),
        (".shop.test:8080", "www.shop.test"),
        ("::1", "[::1]:8080"),
        ("::1:8080", "[::1]:8080"),
        ("[::1]", "[::1]"),
        ("[::1]:8080", "[::1]:8080"),
        ("#HttpOnly_Bücher.test", "bücher.test"),
    ],
)
def test_a_host_is_matched_as_curl_and_wget_write_it(sent, domain, host):
    assert (sent(line(domain), f"http://{host}/"), sent(line(domain), "http://other.test/")) == (b"a=1", b"")


def test_each_port_gets_its_own_cookie_of_a_name(sent):
    data = line("shop.test:81", b"1") + line("shop.test:82", b"2")
    assert [sent(data, f"http://shop.test:{port}/") for port in (81, 82)] == [b"a=1", b"a=2"]


@pytest.mark.parametrize("value", [b"caf\xe9\x85\xff", "é\u2028\xa0".encode()])
def test_a_value_is_sent_byte_for_byte(sent, value):
    assert sent(line("shop.test", value), "http://shop.test/") == b"a=" + value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("wrap", [list, lambda cookies: {"cookies": cookies, "origins": []}])
def test_exported_json_is_read(sent, wrap, encoding):
    traits = {
        "wide": {"domain": ".shop.test", "expires": -1},
        "own": {"domain": "www.shop.test", "hostOnly": True, "expirationDate": 4102444800.5, "sameSite": None},
        "apex": {"domain": "shop.test"},
        "old": {"domain": ".shop.test", "expiry": 1},
        "dated": {"domain": ".shop.test", "expires": "2001-01-01T00:00:00Z"},
        "secure": {"domain": ".shop.test", "secure": True},
        "deep": {"domain": ".shop.test", "path": "/a"},
    }
    data = json.dumps(wrap([{"name": name, "value": "1", **more} for name, more in traits.items()]), indent=1)
    assert sent(data.encode(encoding), "http://www.shop.test/") == b"own=1; wide=1"


@pytest.mark.parametrize(
    "data", [b'{"sid": "secret"}', b'[{"name": "secret"', b'[{"name": "a", "value": "secret\\n", "domain": "a.test"}]']
)
def test_invalid_json_is_refused_without_quoting_it(sent, data):
    with pytest.raises(BadInput, match="cookie") as caught:
        sent(data, "http://a.test/")
    assert "secret" not in str(caught.value)


def test_hosts_that_get_no_cookie_are_known():
    text = (line(".shop.test") + line("bank.test") + line("::1")).decode() + "old.test\tTRUE\t/\tFALSE\t5\ta\t1"
    hosts = ["shop.test", "a.b.shop.test", "bank.test", "[::1]", "myshop.test", "www.bank.test", "old.test"]
    assert list(filter(has_cookies_for(FileText("cookies", text), now=6), hosts)) == hosts[:4]
