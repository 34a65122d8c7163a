"""The stages that keep a response in the store, for --keep-pages and --download, and that load it again for --offline.

A body is compressed and stored in chunks while it arrives. So a download of any size needs little memory, and no single
call blocks the engine for long.
"""

import re
import secrets
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec

from scraperd.engine.fetch.context import DONE, Attempt, Hop, NextStep
from scraperd.engine.fetch.response import set_response
from scraperd.engine.fetch.secrets import hide_in_body
from scraperd.formats.mime import has_html_root, may_be_html, starts_like_html
from scraperd.model.errors import FetchError
from scraperd.model.limits import CHUNK_BYTES, DOWNLOAD_BYTES_PER_TIMEOUT, KIB
from scraperd.model.result import KeptPage, LaterChunks
from scraperd.model.urls import Url, parse_url
from scraperd.web.response import Peer, Response

_GZIP_NAME = re.compile(r"\.(gz|tgz|svgz)(?=$|[\"';&])", re.IGNORECASE)
_GZIP_TYPES = ("application/gzip", "application/x-gzip", "application/x-compressed-tar", "application/x-gtar")
_FILE_NAME = re.compile(
    r"\.(pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|epub|csv|tsv|txt|json|jsonl|xml|ics|parquet|zip|gz|tgz|bz2|xz|zst|7z|rar|tar"
    r"|iso|dmg|exe|msi|deb|rpm|apk|jar|whl|jpe?g|png|gif|webp|avif|svg|tiff?|ico|mp[34]|m4[av]|wav|flac|ogg|webm|mov|mkv"
    r"|css|js|woff2?|[ot]tf)$",
    re.IGNORECASE,
)
_JSON_OBJECT = re.compile(rb'\s*\{\s*"')
_BINARY_EXTENSIONS = (".pdf", ".docx", ".xlsx", ".pptx", ".zip", ".gz", ".parquet", ".jpg", ".jpeg", ".png", ".mp4")
_PASSWORD_INPUT = re.compile(rb"<input\s[^<>]{0,500}?type\s*=\s*[\"']?password", re.IGNORECASE)
_SAMPLE_BYTES = 16 * KIB


def keep_page(attempt: Attempt, hop: Hop) -> None:
    """Keeps the response for --keep-pages or a download. After a 304, the previous run's copy is kept already."""
    if not hop.not_modified:
        keep_response(attempt, hop)


def keep_response(attempt: Attempt, hop: Hop) -> None:
    """Reads the whole body into the store. Later stages read it from memory, or only its start if it is a file.

    Set-Cookie headers are left out if the task has a session, so that an export does not give the session away.
    """
    url, sent = hop.request.url, hop.response
    has_session = attempt.session.site or attempt.session.is_private
    headers = [header for header in sent.headers if not (has_session and header[0].lower() == "set-cookie")]
    kept = KeptPage(
        msgspec.structs.replace(attempt.result), url.origin + url.target, sent.peer.address, sent.reason, headers
    )
    is_file = attempt.traits.is_file or (attempt.options.wants_title_only and not may_be_html(sent.content_type or ""))
    keep_gzip = _is_gzip_file(attempt, url, sent)
    in_memory: list[bytes] = []
    with_secrets: list[bytes] = []  # what later stages read, if the kept body has *** in their place
    try:
        with sent:
            read = partial(_read_file, attempt) if is_file else attempt.read_body
            pieces = read(sent, keep_gzip=keep_gzip)
            if masker := attempt.masker:
                pieces = hide_in_body(
                    masker, pieces, "" if keep_gzip else sent.content_type or "", None if is_file else with_secrets
                )
            for chunk in _in_chunks(pieces):
                if attempt.traits.is_file and sent.is_success and not in_memory:
                    _refuse_web_page(attempt, url, chunk)
                _store_chunk(attempt, kept, chunk)
                if not (with_secrets or (is_file and in_memory)):
                    in_memory.append(chunk)
    except FetchError:
        if sent.is_success:
            raise
        return  # The error status tells the user more than the broken body does.
    attempt.output.kept_page = kept
    hop.response = sent.with_body(b"".join(with_secrets or in_memory))


def _read_file(attempt: Attempt, response: Response, *, keep_gzip: bool) -> Iterator[bytes]:
    """Yields a body that is not held in memory. A download's timeout starts again whenever enough more has arrived."""
    options, is_download = attempt.options, attempt.traits.is_file and response.is_success
    limit = (is_download and options.max_download_size) or options.max_size
    announced = response.header("content-length") or ""
    if re.fullmatch("[0-9]{1,20}", announced) and int(announced) > limit and not response.header("content-encoding"):
        raise FetchError("too_large", f"the body has {int(announced):,} bytes, and the limit is {limit:,} bytes")
    size = 0
    for piece in response.body(limit, keep_gzip=keep_gzip):
        steps_before, size = size // DOWNLOAD_BYTES_PER_TIMEOUT, size + len(piece)
        if size // DOWNLOAD_BYTES_PER_TIMEOUT > steps_before:
            attempt.reserve_memory(2 * CHUNK_BYTES)
            if is_download:
                attempt.budget.refill(options.timeout)
        yield piece


def _in_chunks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Regroups a body's pieces into chunks of CHUNK_BYTES. An empty body gives one empty chunk."""
    buffer, is_first = bytearray(), True
    for piece in pieces:
        buffer += piece
        while len(buffer) >= CHUNK_BYTES:
            yield bytes(buffer[:CHUNK_BYTES])
            del buffer[:CHUNK_BYTES]
            is_first = False
    if buffer or is_first:
        yield bytes(buffer)


def _store_chunk(attempt: Attempt, kept: KeptPage, chunk: bytes) -> None:
    """Adds a chunk to the kept page. The first is committed with the result, and each later one is stored at once."""
    compressed = attempt.parse(partial(_compress, chunk))
    if kept.body is None:
        kept.body = compressed
        return
    later = kept.later = kept.later or LaterChunks(secrets.randbits(62))
    attempt.store_chunk(later.body, later.count, compressed)
    later.count, later.size = later.count + 1, later.size + len(chunk)
    later.checksum = zlib.crc32(chunk, later.checksum)


def _compress(chunk: bytes) -> bytes:
    """Returns the chunk in zlib's format. A sample shows if it is compressed already, as most large files are."""
    sample = chunk[-_SAMPLE_BYTES:] if len(chunk) == CHUNK_BYTES else b""
    is_incompressible = bool(sample) and len(zlib.compress(sample, 1)) > 0.9 * len(sample)
    return zlib.compress(chunk, 0 if is_incompressible else 1)


def _is_gzip_file(attempt: Attempt, url: Url, response: Response) -> bool:
    """Returns whether the response is a .gz file. Many servers send those with `Content-Encoding: gzip`."""
    names = [url.target.partition("?")[0], *response.values("content-disposition")]
    is_page = not attempt.traits.is_file and (response.content_type or "").startswith("text/html")
    return response.content_type in _GZIP_TYPES or (any(map(_GZIP_NAME.search, names)) and not is_page)


def _refuse_web_page(attempt: Attempt, url: Url, start: bytes) -> None:
    """Fails a download that gave a sign-in or maintenance page, which must never be saved in the file's place."""
    paths = [each.target.partition("?")[0] for each in (attempt.location.listed, url) if each]
    extension = next((found[0].lower() for found in map(_FILE_NAME.search, paths) if found), None)
    if not starts_like_html(start):
        if extension in _BINARY_EXTENSIONS and _JSON_OBJECT.match(start):
            raise FetchError("unwanted", f"the server sent a JSON message in place of the {extension} file")
        return
    if extension and (extension != ".xml" or has_html_root(start)):  # An XML file may start with any tag.
        raise FetchError("unwanted", f"the server sent a web page in place of the {extension} file")
    previous = attempt.revalidation.previous
    if previous and not previous.row.result.error and not may_be_html(previous.row.result.content_type or ""):
        raise FetchError("unwanted", "the server sent a web page, where the last run got a file")
    if attempt.progress.chain and _PASSWORD_INPUT.search(start):
        raise FetchError("unwanted", "the server redirected to a login page in place of the file")


class _KeptBody(NamedTuple):
    """The body of a kept page, whose later chunks are read from the store only if a stage reads that far."""

    attempt: Attempt
    first: bytes
    later: LaterChunks | None

    def pieces(self, *, keep_gzip: bool = False) -> Iterator[bytes]:
        attempt, later = self.attempt, self.later or LaterChunks(0)
        yield attempt.parse(partial(zlib.decompress, self.first))
        for number in range(later.count):
            if (chunk := attempt.look_up("chunk", (later.body, number))) is None:
                raise FetchError("not_kept", "a part of the kept page is missing from the store")
            yield attempt.parse(partial(zlib.decompress, chunk))

    def drain(self) -> None:
        """Does nothing, because there is nothing left to receive."""

    def close(self) -> None:
        """Does nothing, because there is no connection to release."""


def load_kept_page(attempt: Attempt, hop: Hop) -> NextStep:
    """Takes the response from the store instead of the host, for a task with --offline.

    The result starts as a copy of the original one, so a URL that gave no page gives the same failure again.
    """
    if (stored := attempt.look_up("kept", attempt.n)) is None:
        raise FetchError("not_kept", "the task that was copied has no kept page for this URL")
    page, result = msgspec.msgpack.decode(stored, type=KeptPage), attempt.result
    for name in result.__struct_fields__:
        setattr(result, name, getattr(page.result, name))
    attempt.location.url = url = parse_url(page.url)
    attempt.rendering.is_rendered = bool(result.extras and result.extras.rendered)
    attempt.output.incomplete = result.extras.incomplete if result.extras else None
    attempt.output.repeated_items = page.repeated_items
    has_page = page.body is not None and 200 <= (result.status or 0) < 300 and not page.is_repeat
    if attempt.traits.is_sitemap or not url or not has_page:
        result.items = [] if page.is_repeat and attempt.options.has_items else None
        attempt.output.has_no_values = True
        return DONE
    assert page.body is not None
    result.error = result.detail = None
    body, peer = _KeptBody(attempt, page.body, page.later), Peer(page.address, result.public)
    set_response(attempt, hop, Response(result.status or 200, page.reason, page.headers, body, peer))
    return None
