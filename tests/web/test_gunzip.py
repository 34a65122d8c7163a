"""Tests of bodies that are themselves gzip files."""

import gzip

import pytest

from scraperd.model.errors import FetchError
from scraperd.web.decoding import LARGEST_PIECE, gunzipped
from scraperd.web.response import InMemoryBody, Peer, Response


def body_of(data, limit, gunzip):
    return Response(200, "OK", [], InMemoryBody(data), Peer(None, False)).body(limit, gunzip)


@pytest.mark.parametrize("size", [1, 3, 1000])
@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        (gzip.compress(b"one ") + gzip.compress(b"two"), b"one two"),
        (b"<urlset/>", b"<urlset/>"),
        (b"a", b"a"),
        (b"", b""),
    ],
    ids=["members", "plain", "short", "empty"],
)
def test_a_gzip_file_is_inflated_and_any_other_is_left_alone(sent, meant, size):
    assert b"".join(gunzipped(sent[at : at + size] for at in range(0, len(sent), size))) == meant


def test_the_limit_counts_the_inflated_bytes_of_a_gzip_file():
    bomb, sizes = gzip.compress(bytes(5_000_000)), []
    with pytest.raises(FetchError, match="longer than the limit"):
        for piece in body_of(bomb, 1_000_000, gunzip=True):
            sizes.append(len(piece))
    assert sum(sizes) == 1_000_000
    assert max(sizes) <= LARGEST_PIECE
    assert b"".join(body_of(bomb, 1_000_000, gunzip=False)) == bomb
