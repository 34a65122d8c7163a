"""Decompresses response bodies (gzip, deflate, brotli and zstd) lazily, in steps of bounded size. It does no I/O.

Every step yields, even if only b"", so that the reader can let other greenlets run however little data comes out.
"""

import sys
import zlib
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
_MAX_UNPRODUCTIVE_BYTES = MIB // 2  # input that may give no output: headers, padding, or junk after the end
_CODING_NAMES = {prefix + name: name for name in ACCEPT_ENCODING.split(", ") for prefix in ("", "x-")} | {
    "brotli": "br"
}
_CORRUPTION_ERRORS: tuple[Any, ...] = (igzip_lib.IsalError, zstd.ZstdError, brotli.error)
_GZIP, _ZSTD = b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd"


class DecodingError(FetchError):
    """Raised when a body cannot be decompressed."""

    def __init__(self, detail: str) -> None:
        super().__init__("protocol", detail)


class _Decompressor(Protocol):
    """The streaming interface that the decompressors of isal and zstd share."""

    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _BrotliDecompressor:
    """Adapts brotli's decompressor to the `_Decompressor` interface."""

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
            if not piece:  # otherwise the good output is returned first, and the next call raises
                raise
        return piece

    def _step(self, max_bytes: int) -> bytes:
        """Feeds half of the waiting input to brotli, and returns the output.

        A call that meets junk after the end of the stream loses all its output. Halving keeps that loss small.
        """
        size = (len(self._unfed) + 1) // 2 if self._brotli.can_accept_more_data() else 0
        data, self._unfed = self._unfed[:size], self._unfed[size:]
        piece: bytes = self._brotli.process(data, output_buffer_limit=max_bytes)
        self.eof = self._brotli.is_finished()
        self.needs_input = not (piece or self._unfed) and self._brotli.can_accept_more_data()
        return piece


def decoded(pieces: Iterator[bytes], codings: Sequence[str]) -> Iterator[bytes]:
    """Returns the body's pieces with its content codings undone.

    `codings` lists them in the order in which the server applied them.
    """
    if not codings:
        return _sliced(pieces, FIRST_PIECE)
    names = [coding.partition(";")[0].strip("\"' ") for coding in codings if coding not in ("identity", "chunked")]
    # Unknown names are ignored. If no name is known, the first may be a misspelling, and the body's bytes decide.
    codings = [_CODING_NAMES[name] for name in names if name in _CODING_NAMES] or names[:1]
    if len(codings) > MAX_CODINGS:
        raise DecodingError(f"the body is compressed more than {MAX_CODINGS} times over")
    for coding in reversed(codings):
        pieces = _decompress(coding, pieces)
    return pieces if codings else _sliced(pieces, FIRST_PIECE)


def gzipped_once(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Yields a gzip file that was sent with `Content-Encoding: gzip`, leaving it compressed exactly once.

    Most servers use that header to describe the file's own compression, so the bytes are passed on unchanged. A few
    compress the file a second time, and that outer layer is removed.
    """
    start = b""
    while len(start) < _FIRST_INPUT and (piece := next(pieces, None)) is not None:
        start += piece
    try:
        is_double = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(start, len(_GZIP)) == _GZIP
    except zlib.error:
        is_double = False
    whole = chain([start], pieces)
    yield from _decompress("gzip", whole) if is_double else whole


def gunzipped(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Decompresses a body that is itself a gzip file, such as sitemap.xml.gz. Any other body is passed on unchanged."""
    start = yield from _first_bytes(b"", pieces)
    whole = chain([start], pieces)
    yield from _decompress("gzip", whole) if start.startswith(_GZIP) else whole


def _sliced(pieces: Iterator[bytes], size: int) -> Iterator[bytes]:
    """Splits large pieces into slices that start at `size` and double.

    A reader that stops early then causes little work.
    """
    for piece in pieces:
        while len(piece) > size:
            yield piece[:size]
            piece, size = piece[size:], min(2 * size, LARGEST_PIECE)
        yield piece


def _decompress(coding: str, source: Iterator[bytes]) -> Iterator[bytes]:
    """Undoes one coding, including any further gzip or zstd streams that follow the first.

    Raises DecodingError if the data is corrupt or truncated, or if it keeps coming while producing almost no output.
    """
    pieces = _sliced(source, _FIRST_INPUT)
    data = yield from _first_bytes(b"", pieces)
    if not data:
        return
    if not (decompressor := _decompressor(coding, data)):
        yield data
        yield from pieces
        return
    size, credit = FIRST_PIECE, _MAX_UNPRODUCTIVE_BYTES
    while True:
        try:
            piece = decompressor.decompress(data, size)
        except _CORRUPTION_ERRORS:
            raise DecodingError("the compressed body is corrupt") from None
        credit += 16 * len(piece) - len(data)
        if credit < 0:
            raise DecodingError("the compressed body goes on and on, and holds next to nothing")
        yield piece
        data, may_have_more = b"", len(piece) >= size
        if piece:
            size = LARGEST_PIECE  # only the first piece is small, for a reader that needs no more
        if decompressor.eof:
            credit += len(decompressor.unused_data)
            data = yield from _first_bytes(decompressor.unused_data, pieces)
            if not (decompressor := _by_signature(data)):
                break
        elif decompressor.needs_input and not may_have_more:
            if (more := next(pieces, None)) is None:
                raise DecodingError("the compressed body was cut before its end")
            data = more
    # The data after the stream's end is read too, because an outer coding or the framing may still prove truncated.
    junk = 0
    while junk < _MAX_UNPRODUCTIVE_BYTES and (more := next(pieces, None)) is not None:
        junk += len(more)
        yield b""


def _first_bytes(data: bytes, pieces: Iterator[bytes]) -> Generator[bytes, None, bytes]:
    """Reads until there are enough bytes to recognize a format, or the stream ends, and returns them."""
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
    """Returns a decompressor for a body, or None if the body should be left as it is.

    The body's first bytes take precedence over the coding's name, because servers mislabel codings.
    """
    if found := _by_signature(start):
        return found
    if coding == "br":
        return _BrotliDecompressor()
    if coding in ("gzip", "deflate") and start[0] & 0x8F == 8 and int.from_bytes(start[:2]) % 31 == 0:
        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
    if coding == "deflate":
        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE)
    if coding in ("gzip", "zstd"):
        raise DecodingError(f"the body is said to be {coding}, and is not")
    return None
