"""Decodes a list's bytes into text, and splits the text into lines."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import cast

from scraperctl.lists.cells import line_too_long
from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_LINE_CHARS

_CONTROLS = re.compile("[\x01-\x08\x0e-\x19]")
_STRAY_ZEROS = re.compile(r'(?<!\0)\0++[^,;|\t"\r\n]')  # zeros that pad a cell's end are only blanks
_UNDECODED = "\udfff"  # marks bytes that do not decode; valid text never has a lone surrogate
_LOOK_AHEAD_CHUNKS = 64
_SHOWN_CHARS = 60
_BINARY = "it is not a list: it holds binary data. Lists are text, CSV, JSON, JSON Lines or xlsx"
_CHARSET_ADVICE = "save the file as UTF-8, or name its charset with --encoding"

codecs.register_error("mark-undecoded", lambda error: (_UNDECODED, cast(UnicodeDecodeError, error).end))


def check_encoding(encoding: str) -> None:
    """Raises BadInput if the name given with --encoding is not that of a text charset."""
    try:
        b"\xff".decode(encoding, "mark-undecoded")
    except (LookupError, ValueError):
        raise BadInput(f"--encoding {encoding} is no known charset; write one such as windows-1252") from None


def decode(chunks: Iterator[bytes], encoding: str | None, note: Callable[[str], None]) -> Iterator[str]:
    """Yields the chunks as text, in the given charset or else in the detected one.

    Raises BadInput, with the line, for binary data and for bytes that do not decode.
    """
    first = next(chunks, b"")
    charset = encoding or json.detect_encoding(first)  # which form of Unicode it starts as; else "utf-8"
    if _is_binary(first.decode(charset, "replace")):
        raise BadInput(_BINARY)
    chunks = chain([first.removeprefix(codecs.BOM_UTF8)], chunks)
    line, detected = 1, False
    if not encoding and charset == "utf-8":
        for chunk in chunks:  # ASCII fits any charset, so the choice waits for the first other byte
            if not chunk.isascii():
                ahead = [chunk, *islice(chunks, _LOOK_AHEAD_CHUNKS)]
                charset, chunks = _charset_of(b"".join(ahead), note), chain(ahead, chunks)
                detected = charset != "utf-8"
                break
            line = _check_text(text := chunk.decode(), line, charset)
            yield text
    for text in codecs.iterdecode(chunks, charset, "mark-undecoded"):
        if detected:
            _refuse_utf8(text, line, charset)
        line = _check_text(text, line, charset)
        yield text


def split_lines(chunks: Iterator[str]) -> Iterator[str]:
    """Yields each line with a final LF. CR and CRLF end a line too. Raises BadInput for a line that is too long."""
    count, rest = 0, ""
    for chunk in chunks:
        text = rest + chunk
        held = "\r" if text.endswith("\r") else ""  # its LF may be in the next chunk
        lines = io.StringIO(text.removesuffix(held), newline=None).readlines()
        rest = (lines.pop() if lines and not lines[-1].endswith("\n") else "") + held
        if len(text) > MAX_LINE_CHARS:
            for number, line in enumerate([*lines, rest], count + 1):
                if len(line.rstrip("\r\n")) > MAX_LINE_CHARS:
                    raise line_too_long(number)
        count += len(lines)
        yield from lines
    if rest:
        yield rest.removesuffix("\r") + "\n"


def _is_binary(head: str) -> bool:
    return head[:1] == "\0" or bool(_STRAY_ZEROS.search(head)) or len(_CONTROLS.findall(head)) > 1 + len(head) // 100


def _charset_of(data: bytes, note: Callable[[str], None]) -> str:
    """Returns UTF-8 if the first line that is not ASCII is valid UTF-8. Otherwise it detects and notes the charset."""
    lines = [line for line in data.splitlines() if not line.isascii()]
    if _is_utf8(lines[0]):
        return "utf-8"
    from scraperd.formats.charsets import codec_of, detect_charset  # most lists start without it

    name = detect_charset(b"\n".join(line for line in lines if not _is_utf8(line)) + b"\n")
    charset = codec_of(name).name
    text = lines[0].decode(charset, "replace")
    start = max(0, next(at for at, char in enumerate(text) if not char.isascii()) - _SHOWN_CHARS // 2)
    note(f"it is not UTF-8; read as {name}, as in {text[start : start + _SHOWN_CHARS]!r}. If wrong, give --encoding")
    return charset


def _check_text(text: str, line: int, charset: str) -> int:
    """Raises BadInput if the text, which starts in `line`, is damaged. Returns the line in which it ends."""
    if "\0" in text and (zero := _STRAY_ZEROS.search(text)):
        line += _line_ends(text[: zero.start()])
        raise BadInput(f"line {line} holds a zero byte, so the file is binary, damaged, or in two charsets")
    if _UNDECODED in text:
        line += _line_ends(text.partition(_UNDECODED)[0])
        raise BadInput(f"line {line} is cut short, or is not {charset.removesuffix('-sig')} text; {_CHARSET_ADVICE}")
    return line + _line_ends(text)


def _refuse_utf8(text: str, line: int, charset: str) -> None:
    """Raises BadInput for a line of UTF-8 in a file in a legacy charset, which would otherwise decode as nonsense."""
    least = 2 if charset == "cp1252" else 16  # in other charsets, a few bytes are valid UTF-8 by chance
    for number, data in enumerate(text.encode(charset, "replace").splitlines(), line):
        if not data.isascii() and _is_utf8(data) and sum(byte > 0x7F for byte in data) >= least:
            raise BadInput(f"line {number} is UTF-8, but earlier lines are {charset}; {_CHARSET_ADVICE}")


def _is_utf8(line: bytes) -> bool:
    return len(line.decode(errors="ignore").encode()) == len(line)


def _line_ends(text: str) -> int:
    return text.count("\n") or text.count("\r")
