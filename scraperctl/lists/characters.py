"""Turns a list's bytes into text, and its text into lines."""

import codecs
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain

from scraperctl.lists.cells import too_long
from scraperctl.lists.charsets import WESTERN, guess_charset
from scraperd.model.errors import BadInput
from scraperd.model.limits import KIB, MAX_LINE_CHARS, MIB

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16",
}  # fmt: skip
_CONTROLS = re.compile("[\x01-\x08\x0e-\x19]")
_STRAY_ZEROS = re.compile(r'(?<!\0)\0++[^,;|\t"\r\n]')  # zeros that pad a cell's end are only blanks
_LOOK_AHEAD_BYTES = 4 * MIB
_EVIDENCE_BYTES = 32 * KIB
_BINARY = "it is not a list: it holds binary data. Lists are text, CSV, JSON, JSON Lines or xlsx"


def decode(chunks: Iterator[bytes], note: Callable[[str], None]) -> Iterator[str]:
    first = next(chunks, b"")
    chunks = chain([first.removeprefix(codecs.BOM_UTF8)], chunks)
    if wide := _wide_charset(first):
        texts = _decode_wide(chunks, wide)
    elif _is_binary(first.decode("latin-1")):
        raise BadInput(_BINARY)
    else:
        texts = _decode_narrow(_whole_characters(chunks), note)
    line = 1
    for text in texts:
        if "\0" in text and (zero := _STRAY_ZEROS.search(text)):
            line += text.count("\n", 0, zero.start())
            raise BadInput(f"line {line} holds a zero byte, so the file is binary, damaged, or in two charsets")
        line += text.count("\n")
        yield text


def split_lines(chunks: Iterator[str]) -> Iterator[str]:
    """Lines, each with its LF, for which CR and CRLF are taken too."""
    count, rest = 0, ""
    for chunk in chunks:
        text = rest + chunk
        held = "\r" if text.endswith("\r") else ""  # its LF may be in the next chunk
        lines = io.StringIO(text.removesuffix(held), newline=None).readlines()
        rest = (lines.pop() if lines and not lines[-1].endswith("\n") else "") + held
        if len(text) > MAX_LINE_CHARS:
            for number, line in enumerate([*lines, rest], count + 1):
                if len(line.rstrip("\r\n")) > MAX_LINE_CHARS:
                    raise too_long(number)
        count += len(lines)
        yield from lines
    if rest:
        yield rest.removesuffix("\r") + "\n"


def _is_binary(head: str) -> bool:
    return head[:1] == "\0" or bool(_STRAY_ZEROS.search(head)) or len(_CONTROLS.findall(head)) > 1 + len(head) // 100


def _wide_charset(head: bytes) -> str | None:
    for mark, charset in _MARKS.items():
        if head.startswith(mark):
            return charset
    even, odd = head[0::2].count(0), head[1::2].count(0)  # with no mark, ASCII in UTF-16 shows as every other byte
    if max(even, odd) > len(head) // 5 and min(even, odd) <= max(even, odd) // 10:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _decode_wide(chunks: Iterator[bytes], charset: str) -> Iterator[str]:
    try:
        yield from codecs.iterdecode(chunks, charset)
    except UnicodeError:
        raise BadInput(f"it starts as {charset.upper()} text but is cut short or damaged; save it again") from None


def _whole_characters(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The bytes, cut at a line's end, else where no charset is in the middle of a character."""
    rest, line = b"", 1
    for chunk in chunks:
        cut = 1 + (chunk.rfind(b"\n") if b"\n" in chunk else max(map(chunk.rfind, b'\r ",')))
        if cut:
            yield rest + chunk[:cut]
            rest = b""
        rest += chunk[cut:]
        line += chunk.count(b"\n")
        if len(rest) > 4 * MAX_LINE_CHARS:
            raise too_long(line)
    yield rest


def _decode_narrow(blocks: Iterator[bytes], note: Callable[[str], None]) -> Iterator[str]:
    """UTF-8 for as long as it is valid. The legacy charset is judged from the first bytes that are not, wherever."""
    utf8_lines = 0
    for block in blocks:
        try:
            text = block.decode()
        except UnicodeDecodeError:
            break
        if not block.isascii():
            utf8_lines += sum(not line.isascii() for line in block.splitlines())
        yield text
    else:
        return

    held: deque[bytes] = deque()
    evidence: list[bytes] = []
    for ahead in chain([block], blocks):
        held.append(ahead)
        for line in ahead.splitlines():
            if not _is_utf8(line):
                evidence.append(line)
            elif not line.isascii():
                utf8_lines += 1
        if sum(map(len, evidence)) > _EVIDENCE_BYTES or sum(map(len, held)) > _LOOK_AHEAD_BYTES:
            break
    charset = guess_charset(evidence)
    # Lists get joined. But in most legacy charsets, a few lines are valid UTF-8 by chance.
    mixed = charset == WESTERN or utf8_lines * 3 > len(evidence)
    note(f"{'some lines are' if mixed and utf8_lines else 'it is'} not UTF-8; read as {charset}")
    for block in chain(held, blocks):
        if mixed and not block.isascii():
            lines = block.splitlines(keepends=True)
            yield "".join([line.decode("utf-8" if _is_utf8(line) else charset, "as-latin-1") for line in lines])
        else:
            yield block.decode(charset, "as-latin-1")


def _is_utf8(line: bytes) -> bool:
    return line.isascii() or len(line.decode(errors="ignore").encode()) == len(line)


def _as_latin_1(error: UnicodeError) -> tuple[str, int]:
    """A byte that the charset leaves undefined becomes the character of its number, as on Windows."""
    assert isinstance(error, UnicodeDecodeError)
    return chr(error.object[error.start]), error.start + 1


codecs.register_error("as-latin-1", _as_latin_1)
