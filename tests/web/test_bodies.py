"""Tests of reading a response's body: decompression, framing and size limits."""

import contextlib
import gzip
import io
import itertools
import random
import tracemalloc
import zlib

import brotli
import gevent
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scraperd.model.errors import FetchError
from scraperd.web.decoding import FIRST_PIECE, decoded, zstd
from scraperd.web.wire import ChunkedFraming
from tests.support.site import reply
from tests.web.rig import LIMIT, chunked, then_close, then_hang

TEXT = b"".join(b"<p>%d</p>" % n for n in random.Random(1).choices(range(10**6), k=30_000))


def gzip_with_a_name(data):
    with gzip.GzipFile("page.html", "wb", fileobj=(file := io.BytesIO())) as packer:
        packer.write(data)
    return file.getvalue()


PACKERS = {
    "gzip": ("gzip", lambda data: gzip.compress(data, 1)),
    "named gzip": ("gzip", gzip_with_a_name),
    "zlib": ("deflate", zlib.compress),
    "raw deflate": ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    "brotli": ("br", lambda data: brotli.compress(data, quality=2)),
    "zstd": ("zstd", zstd.compress),
}
each_coding = pytest.mark.parametrize(("coding", "pack"), PACKERS.values(), ids=PACKERS)


def packed(site, body, coding):
    return site.route("/", reply(body, headers={"Content-Encoding": coding}))


def until_failure(client, url, limit=LIMIT):
    pieces = []
    with client.get(url) as response, pytest.raises(FetchError) as caught:
        pieces.extend(response.body(limit))
    return b"".join(pieces), caught.value.error


def in_pieces(data, sizes):
    file = io.BytesIO(data)
    return itertools.takewhile(bool, map(file.read, itertools.cycle(sizes)))


@each_coding
@pytest.mark.parametrize("junk", [b"", b"\n", b"<!-- 3 ms -->"])
@pytest.mark.parametrize("text", [b"", b"short", TEXT], ids=len)
def test_each_coding_is_undone_and_junk_after_it_ignored(client, site, coding, pack, junk, text):
    junk = junk[:1] if coding == "br" else junk
    assert client.read(packed(site, pack(text) + junk, coding)) == text


@pytest.mark.parametrize("size", [300, len(TEXT)])
def test_junk_after_brotli_spoils_no_more_than_the_very_end(size):
    pieces = []
    with contextlib.suppress(FetchError):
        pieces.extend(decoded(iter([brotli.compress(TEXT[:size], quality=2) + b"<!-- 3 ms -->"]), ["br"]))
    assert b"".join(pieces).startswith(TEXT[: size - 50])


@each_coding
@settings(max_examples=40)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.integers(0, 3000), st.sampled_from([b"", b"junk!"]))
def test_a_body_decodes_the_same_however_it_arrives(coding, pack, sizes, length, junk):
    junk = b"" if coding == "br" else junk
    assert b"".join(decoded(in_pieces(pack(TEXT[:length]) + junk, sizes), [coding])) == TEXT[:length]


@each_coding
def test_output_that_ends_on_the_edge_of_a_piece_is_whole(coding, pack):
    for length in (FIRST_PIECE * factor + offset for factor in (1, 2, 3, 7) for offset in (-1, 0, 1)):
        assert b"".join(decoded(iter([pack(b"a" * length)]), [coding])) == b"a" * length


@each_coding
def test_a_truncated_compressed_stream_is_never_accepted_as_complete(coding, pack):
    data = pack(TEXT[:300])
    for length in range(1, len(data)):
        with pytest.raises(FetchError):
            list(decoded(iter([data[:length]]), [coding]))


@each_coding
def test_a_truncated_compressed_stream_yields_its_good_part_before_the_error(client, site, coding, pack):
    text, error = until_failure(client, packed(site, pack(TEXT)[:-2000], coding))
    assert error == "protocol" and len(text) > len(TEXT) / 2 and TEXT.startswith(text)


@each_coding
def test_plain_text_that_claims_a_coding_is_refused(client, site, coding, pack):
    assert client.failure(packed(site, b"<!doctype html>" + TEXT[:1000], coding)).error == "protocol"


def test_a_wrong_checksum_is_noticed(client, site):
    assert client.failure(packed(site, gzip.compress(TEXT)[:-8] + bytes(8), "gzip")).error == "protocol"


@pytest.mark.parametrize(
    ("coding", "body"),
    [
        *((name, gzip.compress(b"text")) for name in ("GZIP", "x-gzip", "gzip,", "gizp", "deflate", "gzip, utf-8")),
        *((name, b"text") for name in ("identity", "none", "UTF-8", "")),
        ("gzip", zlib.compress(b"text")),
        ("brotli", brotli.compress(b"text")),
        ("gzip, br,zstd", zstd.compress(brotli.compress(gzip.compress(b"text")))),
        ("gzip", gzip.compress(b"te") + gzip.compress(b"") + gzip.compress(b"xt")),
        ("zstd", b"\x50\x2a\x4d\x18\1\0\0\0!" + zstd.compress(b"te") + zstd.compress(b"xt")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_stacked_misspelt_and_unknown_codings_are_read(client, site, coding, body):
    assert client.read(packed(site, body, coding)) == b"text"


def test_an_empty_body_needs_no_coding(client, site):
    assert client.read(packed(site, b"", "gzip")) == b""


def test_too_many_stacked_codings_are_refused(client, site):
    assert "times over" in client.failure(packed(site, b"x", "gzip," * 5000)).detail


@each_coding
def test_a_reader_that_stops_early_has_little_inflated(client, site, coding, pack):
    with client.get(packed(site, pack(TEXT), coding)) as response:
        assert len(next(response.body(LIMIT))) <= 32 * 1024


@pytest.mark.parametrize(("coding", "pack"), [*PACKERS.values(), ("identity", bytes)], ids=[*PACKERS, "identity"])
def test_a_body_is_yielded_up_to_the_limit_before_too_large_is_raised(client, site, coding, pack):
    url = packed(site, pack(TEXT), coding)
    assert until_failure(client, url, len(TEXT) - 1) == (TEXT[:-1], "too_large")
    with client.get(url) as response:
        assert b"".join(response.body(len(TEXT))) == TEXT


@each_coding
def test_a_decompression_bomb_takes_little_memory_and_lets_other_greenlets_run(client, site, coding, pack):
    url = packed(site, pack(pack(bytes(30_000_000))), f"{coding}, {coding}")
    with client.get(url) as response:
        other = gevent.spawn_later(0, lambda: None)
        tracemalloc.start()
        try:
            with pytest.raises(FetchError) as caught:
                sum(map(len, response.body(20_000_000)))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert caught.value.error == "too_large" and peak < 3_000_000 and other.dead


@pytest.mark.parametrize(
    ("coding", "start", "filler"),
    [
        ("deflate", b"", b"\0\0\0\xff\xff"),
        ("gzip", b"", gzip.compress(b"")),
        ("gzip", b"\x1f\x8b\x08\x08" + bytes(6), b"name"),
        ("zstd", b"", b"\x50\x2a\x4d\x18\0\0\0\0"),
    ],
)
def test_an_endless_stream_that_yields_no_data_is_cut_off(coding, start, filler):
    with pytest.raises(FetchError, match="next to nothing"):
        list(decoded(itertools.chain([start], itertools.repeat(filler * 100, 20_000)), [coding]))


def test_endless_junk_after_a_whole_stream_ends():
    assert (
        b"".join(decoded(itertools.chain([gzip.compress(b"text")], itertools.repeat(b"x" * 999)), ["gzip"])) == b"text"
    )


@pytest.mark.parametrize(
    "route",
    [
        chunked(b"te", b"xt"),
        chunked(end=b"2;a=b\r\nte\r\n02 \nxt\n0\r\nTrailer: 1\r\n\r\n"),
        chunked(b"text").replace(b"OK\r\n", b"OK\r\nContent-Length: 1\r\n"),
        chunked(gzip.compress(b"text")).replace(b"chunked", b"gzip, Chunked"),
        then_close(chunked(b"text", end=b"0\r\n")),
        then_close(b"HTTP/1.0 200 OK\n\ntext"),
        then_close(reply("text", headers={"Content-Length": "-1"})),
        reply("text and more", headers={"Content-Length": 4}),
    ],
    ids=itertools.count(),
)
def test_each_framing_gives_the_body(client, site, route):
    assert client.read(site.route("/", route)) == b"text"


@pytest.mark.parametrize(
    "route",
    [
        then_close(reply("text", headers={"Content-Length": 5})),
        then_close(reply(gzip.compress(b"text"), headers={"Content-Length": 500, "Content-Encoding": "gzip"})),
        then_close(chunked(b"text", end=b"")),
        then_hang(chunked(b"text", end=b"-1\r\n")),
        then_hang(chunked(end=b"4\r\ntext and more\r\n")),
        then_hang(chunked(b"text", end=b"1" * 100_000)),
        then_hang(chunked(b"text", end=b"0\r\n" + b"Trailer: 1\r\n" * 30_000)),
    ],
)
def test_broken_framing_yields_the_good_part_before_the_error(client, site, route):
    assert until_failure(client, site.route("/", route)) == (b"text", "protocol")


@given(st.lists(st.binary(min_size=1, max_size=20)), st.lists(st.integers(1, 30), min_size=1))
def test_chunks_read_the_same_however_they_arrive(chunks, sizes):
    framing = ChunkedFraming(keep_alive=True)
    pieces = in_pieces(chunked(*chunks).partition(b"\r\n\r\n")[2], sizes)
    assert b"".join(map(framing.feed, pieces)) == b"".join(chunks)
    assert framing.done and framing.keep_alive


@pytest.mark.parametrize("start", [reply("start", headers={"Content-Length": 99}), chunked(end=b"99\r\nstart")])
def test_what_has_arrived_is_given_without_waiting_for_more(client, site, start):
    with client.get(site.route("/", then_hang(start))) as response:
        assert next(response.body(LIMIT)) == b"start"
