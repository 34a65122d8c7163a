"""Tests of parsing a response's status line and headers."""

import socket
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_HEAD_BYTES
from scraperd.model.urls import parse_url
from scraperd.web.wire import framing_of, read_head
from tests.support.site import reply
from tests.web.rig import connections, then_close, then_hang

OK = b"HTTP/1.1 200 OK\r\n"
BODY = b"Content-Length: 4\r\n\r\nbody"


def head_of(*pieces):
    left = [piece for piece in pieces if piece]
    return read_head(lambda _: left.pop(0) if left else b"")


def answered(client, site, *lines, status=200):
    data = b"HTTP/1.1 %d X\r\n%bContent-Length: 0\r\n\r\n" % (status, b"".join(line + b"\r\n" for line in lines))
    with client.get(site.route("/", data)) as response:
        return response


@pytest.mark.parametrize("interim", [b"100 Continue", b"102 Processing", b"103 Early Hints\r\nLink: </a.css>"])
def test_an_interim_response_is_skipped_and_the_next_request_gets_its_own_body(client, site, interim):
    first = site.route("/first", b"HTTP/1.1 %b\r\n\r\n" % interim * 2 + reply("first"))
    assert [client.read(first), client.read(site.route("/second", reply("second")))] == [b"first", b"second"]
    assert connections(site) == 1


@pytest.mark.parametrize(
    "start",
    [
        OK + b"no colon here\r\n",
        OK + b": no name\r\nOdd Name: 1\r\nNul: a\0b\rc\r\n",
        OK + b" folded, with nothing before it\r\n",
        OK + b"X: 1\r\n" * 5000,
        OK + b"X: " + b"x" * 200_000 + b"\r\n",
        OK + b"Content-Length: 4, 4\r\n",
        b"HTTP/1.1 200\r\n",
        b"http/1.0  200  \xe9\n",
        b"\r\n\r\n" + OK,
        b"\xef\xbb\xbf" + OK,
    ],
    ids=lambda start: repr(start[:40]),
)
def test_an_odd_head_loses_no_later_header(client, site, start):
    assert client.read(site.route("/", start + BODY)) == b"body"


def test_headers_are_given_as_sent(client, site):
    response = answered(client, site, b"X-One :  caf\xe9\xa0 ", b"x-one: a", b"\t b")
    assert response.headers[:2] == [("X-One", "café\xa0"), ("x-one", "a b")]
    assert (response.header("x-one"), response.header("absent"), response.reason) == ("café\xa0", None, "X")


def test_a_head_may_be_as_long_as_the_limit_and_no_longer():
    def padded(size):
        return (OK + b"X: ").ljust(size - 4, b"x") + b"\r\n\r\n"

    assert head_of(padded(MAX_HEAD_BYTES)).status == 200
    with pytest.raises(FetchError, match="longer than 256 KiB"):
        head_of(padded(MAX_HEAD_BYTES + 1))


@pytest.mark.parametrize("piece", [b"HTTP/1.1 100 Go on\r\n\r\n", b"\r\n" * 50, b"\r\n" * 50 + b"HTTP/1.1 100 \n\n"])
def test_endless_response_headers_are_cut_off_at_the_size_limit(piece):
    sent = []
    with pytest.raises(FetchError, match="longer than"):
        read_head(lambda _: sent.append(piece) or piece)
    assert len(b"".join(sent)) < 2 * MAX_HEAD_BYTES


@pytest.mark.parametrize(
    "route",
    [
        then_hang(b"220 mail ready\r\n"),
        then_hang(b"<html>\n\n"),
        then_hang(b"HTTP/1.1 OK\r\n\r\n"),
        then_hang(OK + b"Content-Length: 5\r\n" + BODY),
        then_close(OK + b"Content-Ty"),
        then_close(b""),
    ],
)
def test_what_is_not_a_whole_http_head_is_a_protocol_error(client, site, route):
    assert client.failure(site.route("/", route)).error == "protocol"
    assert len(site.log) == 1


def test_a_reset_after_the_request_is_a_protocol_error(client, site):
    def reset(request):
        request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        request.connection.close()

    assert client.failure(site.route("/", reset)).error == "protocol"


@given(st.lists(st.integers(0, 90)).map(sorted))
def test_a_head_reads_the_same_however_it_arrives(cuts):
    data = b"\r\nHTTP/1.1 103 Hints\r\nA: 1\r\n\r\n\nHTTP/1.1 200 OK\r\nB: 2\n 3\r\nC:\n\r\n"
    assert head_of(*(data[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))) == head_of(data)


@given(st.lists(st.binary(max_size=4) | st.sampled_from([b"\r", b"\n", b" ", b":", b"\r\nContent-Length:", b"1"])))
def test_no_head_raises_anything_but_a_fetch_error(parts):
    try:
        head = head_of(OK, *parts, b"\r\n\r\n")
        framing_of(head)
    except FetchError as error:
        assert error.error == "protocol"
    else:
        assert head.status == 200


@pytest.mark.parametrize(
    ("values", "essence"),
    [
        ([], None),
        ([b"garbage"], None),
        ([b"Text/HTML ; charset=x"], "text/html"),
        ([b"text/plain; charset=x", b"text/html", b"*/*"], "text/html"),
        ([b'text/html; a="b,c/d"'], "text/html"),
    ],
)
def test_the_content_type_is_the_one_a_browser_takes(client, site, values, essence):
    response = answered(client, site, *(b"Content-Type: " + value for value in values))
    assert response.content_type == essence


@pytest.mark.parametrize(
    ("status", "places", "expected"),
    [
        (301, [b"../b?c#d"], "http://base.test/b?c"),
        (302, [b"/a,b", b"/a,b"], "http://base.test/a,b"),
        (303, ["/café".encode()], "http://base.test/caf%C3%A9"),
        (307, [b"/caf\xe9"], "http://base.test/caf%E9"),
        (308, ["//bücher.test".encode()], "http://xn--bcher-kva.test/"),
        (302, [], None),
        (302, [b""], None),
        (201, [b"/made"], None),
    ],
)
def test_a_redirect_leads_where_it_leads_a_browser(client, site, status, places, expected):
    response = answered(client, site, *(b"Location: " + place for place in places), status=status)
    assert response.location(parse_url("http://base.test/a/")) == (expected and parse_url(expected))


@pytest.mark.parametrize("places", [[b"ftp://ann:secret@a.test/\x1b"], [b"http://["], [b"/a", b"/b"]])
def test_a_redirect_to_nowhere_is_a_bad_url(client, site, places):
    with pytest.raises(FetchError) as caught:
        answered(client, site, *(b"Location: " + place for place in places), status=302).location(
            parse_url("http://base.test/")
        )
    assert caught.value.error == "bad_url"
    assert "secret" not in caught.value.detail and "\x1b" not in caught.value.detail
