"""Tests of the adapter when a plain requests.Session has mounted it."""

import gzip
import io
import json

import pytest
import requests
from requests import exceptions

from scraperd.web.http1.adapter import Adapter
from tests.support.proxy import ProxyServer
from tests.support.site import moved, reply, sequence, silence
from tests.web.rig import Echo, chunked, connections, then_close, then_hang


@pytest.fixture
def session():
    with requests.Session() as session:
        session.trust_env = False
        adapter = Adapter()
        session.mount("http://", adapter)
        session.mount("https://", adapter)
        yield session


def test_a_get_gives_text_headers_and_links(session, site):
    headers = {"Content-Type": "text/html; charset=iso-8859-2", "Link": '</2>; rel="next"', "Content-Encoding": "gzip"}
    url = site.route("/?q=1", reply(gzip.compress("žluť".encode("iso-8859-2")), headers=headers))
    response = session.get(site.url("/"), params={"q": 1})
    assert (response.status_code, response.reason, response.url, response.text) == (200, "Status", url, "žluť")
    assert (response.links["next"]["url"], response.headers["content-encoding"]) == ("/2", "gzip")


def test_a_prepared_url_is_not_encoded_again(session, site):
    request = requests.Request("GET", site.url("/")).prepare()
    request.url = site.url("/%7Eann/100%?a[]=|")
    session.send(request)
    assert site.log[0].target == "/%7Eann/100%?a[]=|"


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"data": {"a": "é &"}}, b"a=%C3%A9+%26"),
        ({"json": {"a": 1}}, json.dumps({"a": 1}).encode()),
        ({"data": "é"}, "é".encode()),
        ({"data": io.BytesIO(b"file")}, b"file"),
        ({"data": iter([b"one", b"two"])}, b"onetwo"),
        ({}, b""),
    ],
)
def test_a_post_carries_its_body(session, closing, given, sent):
    response = session.post(closing(Echo()).url, **given)
    assert (response.content, response.headers["x-length"]) == (sent, str(len(sent)))


def test_auth_is_sent(session, site):
    session.get(site.url("/"), auth=("ann", "p@ss"))
    challenge = reply(status=401, headers={"WWW-Authenticate": 'Digest realm="r", nonce="n"'})
    url = site.route("/digest", sequence(challenge, reply("in")))
    assert session.get(url, auth=requests.auth.HTTPDigestAuth("ann", "p")).text == "in"
    assert site.log[0].headers["authorization"] == "Basic YW5uOnBAc3M="


def test_redirects_are_followed_with_their_cookies_on_one_connection(session, site):
    site.route("/end", reply("end", headers={"Set-Cookie": "b=2", "set-cookie": "c=3"}))
    response = session.get(site.route("/", moved("/end", {"Set-Cookie": "a=1"})))
    assert (response.text, [step.status_code for step in response.history]) == ("end", [302])
    assert (dict(response.cookies), dict(session.cookies)) == ({"b": "2", "c": "3"}, {"a": "1", "b": "2", "c": "3"})
    session.get(site.url("/other"))
    assert [request.headers.get("cookie") for request in site.log] == [None, "a=1", "a=1; b=2; c=3"]
    assert connections(site) == 1


def test_a_stream_gives_what_has_come_before_the_rest(session, site):
    with session.get(site.route("/", then_hang(chunked(b"abcd", end=b""))), stream=True) as response:
        assert next(response.iter_content(2)) == b"ab"
    big = session.get(site.route("/big", reply(bytes(300_000))), stream=True)
    assert [len(piece) for piece in big.iter_content(100_000)] == [100_000] * 3


def test_timeouts_name_their_phase(session, site, ports):
    with pytest.raises(exceptions.ConnectTimeout):
        session.get(f"http://{ports.unanswering()}/", timeout=0.05)
    with pytest.raises(exceptions.ReadTimeout):
        session.get(site.route("/", silence), timeout=(30, 0.05))
    with pytest.raises(exceptions.RequestException, match=r"timed out|silent"):
        session.get(site.route("/body", then_hang(chunked(b"a", end=b""))), timeout=(30, 0.1))


def test_the_verify_argument_decides_which_certificates_are_trusted(session, secure_site, authority, tmp_path):
    url = secure_site.route("/", reply("safe"))
    authority.cert_pem.write_to_path(path := str(tmp_path / "ca.pem"))
    assert session.get(url, verify=path).text == session.get(url, verify=False).text == "safe"
    with pytest.raises(exceptions.SSLError):
        session.get(url)


@pytest.mark.parametrize(("scheme", "asked"), [("http", "POST"), ("socks5", "SOCKS")])
def test_proxies_are_used(session, closing, scheme, asked):
    proxy, echo = closing(ProxyServer("ann:pw")), closing(Echo())
    assert session.post(echo.url, data=b"x", proxies={"http": proxy.url(scheme, "ann:pw")}).content == b"x"
    assert proxy.log[0][0] == asked
    with pytest.raises(exceptions.ProxyError):
        session.get(echo.url, proxies={"http": proxy.url(scheme, "ann:wrong")})


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (b"this is not HTTP\r\n\r\n", exceptions.ConnectionError),
        (chunked(b"cut", end=b""), exceptions.ChunkedEncodingError),
        (reply("plain", headers={"Content-Encoding": "gzip"}), exceptions.ContentDecodingError),
    ],
)
def test_a_bad_answer_raises_an_error_of_requests(session, site, answer, error):
    with pytest.raises(error):
        session.get(site.route("/", then_close(answer)))


def test_a_refused_connection_raises_an_error_of_requests(session, ports):
    with pytest.raises(exceptions.ConnectionError):
        session.get(f"http://{ports.refusing()}/")
