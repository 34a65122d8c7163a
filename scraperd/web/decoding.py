"""Undoes content codings lazily, in steps of bounded size. No I/O.

Every step yields, if only b"", so that whoever reads can pause however little comes out.
"""

import sys
from collections.abc import Generator, Iterator, Sequence
from itertools import chain
from typing import Any, Protocol

import brotli
from isal import igzip_lib

from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB, MIB

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
MAX_CODINGS = 5
FIRST_PIECE = 24 * KIB
LARGEST_PIECE = 128 * KIB

# isal inflates up to 64 KiB ahead of what is asked for, unless its input runs out.
_FIRST_INPUT = 6 * KIB
_SLACK = MIB // 2  # input that may give no output: headers, padding, or junk after the end
_NAMES = {prefix + name: name for name in ACCEPT_ENCODING.split(", ") for prefix in ("", "x-")} | {"brotli": "br"}
_CORRUPT: tuple[Any, ...] = (igzip_lib.IsalError, zstd.ZstdError, brotli.error)
_GZIP, _ZSTD = b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd"


class Undecodable(FetchError):
    """The body's compression cannot be undone."""

    def __init__(self, detail: str) -> None:
        super().__init__("protocol", detail)


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Brotli:
    """brotli's decompressor, with the interface that the others share."""

    unused_data = b""

    def __init__(self) -> None:
        self._brotli = brotli.Decompressor()
        self._unfed = b""
        self.eof, self.needs_input = False, True

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        self._unfed += data
        piece, self.needs_input = b"", False
        try:
            while len(piece) < max_length and not (self.eof or self.needs_input):
                piece += self._step(max_length - len(piece))
        except brotli.error:
            if not piece:  # else the next call fails
                raise
        return piece

    def _step(self, room: int) -> bytes:
        """A call that meets junk after the end loses all of its output, so the steps shrink toward the input's end."""
        size = (len(self._unfed) + 1) // 2 if self._brotli.can_accept_more_data() else 0
        data, self._unfed = self._unfed[:size], self._unfed[size:]
        piece: bytes = self._brotli.process(data, output_buffer_limit=room)
        self.eof = self._brotli.is_finished()
        self.needs_input = not (piece or self._unfed) and self._brotli.can_accept_more_data()
        return piece


def decoded(pieces: Iterator[bytes], codings: Sequence[str]) -> Iterator[bytes]:
    """`codings` are in the order in which they were applied."""
    if not codings:
        return _sliced(pieces, FIRST_PIECE)
    names = [coding.partition(";")[0].strip("\"' ") for coding in codings if coding not in ("identity", "chunked")]
    # An unknown name counts only if it stands alone, when it may be a misspelling.
    codings = [_NAMES[name] for name in names if name in _NAMES] or names[:1]
    if len(codings) > MAX_CODINGS:
        raise Undecodable(f"the body is compressed more than {MAX_CODINGS} times over")
    for coding in reversed(codings):
        pieces = _undo(coding, pieces)
    return pieces if codings else _sliced(pieces, FIRST_PIECE)


def gunzipped(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Inflates a file that starts as gzip, and passes any other on."""
    start = yield from _first_bytes(b"", pieces)
    whole = chain([start], pieces)
    yield from _undo("gzip", whole) if start.startswith(_GZIP) else whole


def _sliced(pieces: Iterator[bytes], size: int) -> Iterator[bytes]:
    for piece in pieces:
        while len(piece) > size:
            yield piece[:size]
            piece, size = piece[size:], min(2 * size, LARGEST_PIECE)
        yield piece


def _undo(coding: str, source: Iterator[bytes]) -> Iterator[bytes]:
    pieces = _sliced(source, _FIRST_INPUT)
    data = yield from _first_bytes(b"", pieces)
    if not data:
        return
    if not (decompressor := _decompressor(coding, data)):
        yield data
        yield from pieces
        return
    size, credit = FIRST_PIECE, _SLACK
    while True:
        try:
            piece = decompressor.decompress(data, size)
        except _CORRUPT:
            raise Undecodable("the compressed body is corrupt") from None
        credit += 16 * len(piece) - len(data)
        if credit < 0:
            raise Undecodable("the compressed body goes on and on, and holds next to nothing")
        yield piece
        data = b""
        if decompressor.eof:
            credit += len(decompressor.unused_data)
            data = yield from _first_bytes(decompressor.unused_data, pieces)
            if not (decompressor := _by_signature(data)):
                break
        elif len(piece) >= size:
            size = min(2 * size, LARGEST_PIECE)
        elif decompressor.needs_input:
            if (more := next(pieces, None)) is None:
                raise Undecodable("the compressed body was cut before its end")
            data = more
    # What follows the end is read too, since an outer layer may yet turn out to be cut.
    junk = 0
    while junk < _SLACK and (more := next(pieces, None)) is not None:
        junk += len(more)
        yield b""


def _first_bytes(data: bytes, pieces: Iterator[bytes]) -> Generator[bytes, None, bytes]:
    """Enough to tell a format by, unless the stream ends first."""
    while len(data) < len(_ZSTD) and (more := next(pieces, None)) is not None:
        if len(data := data + more) < len(_ZSTD):
            yield b""
    return data


def _by_signature(start: bytes) -> _Decompressor | None:
    if start.startswith(_GZIP):
        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
    if start.startswith(_ZSTD) or (start[1:4] == b"\x2a\x4d\x18" and start[0] >> 4 == 5):  # or a skippable frame
        return zstd.ZstdDecompressor()
    return None


def _decompressor(coding: str, start: bytes) -> _Decompressor | None:
    """The first bytes count for more than the name, which may be misspelt. None: the body is to be left as it is."""
    if found := _by_signature(start):
        return found
    if coding == "br":
        return _Brotli()
    if coding in ("gzip", "deflate") and start[0] & 0x8F == 8 and int.from_bytes(start[:2]) % 31 == 0:
        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
    if coding == "deflate":
        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE)
    if coding in ("gzip", "zstd"):
        raise Undecodable(f"the body is said to be {coding}, and is not")
    return None
