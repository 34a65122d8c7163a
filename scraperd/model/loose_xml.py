"""Streams XML that may not be well formed through expat, which starts afresh at the tag after each fault.

libxml2 can recover by itself, but after the first fault it drops every `&amp;`, which makes other URLs of the rest.
"""

import re
from html.entities import html5
from typing import Protocol
from xml.parsers import expat

from scraperd.model.limits import KIB, MIB

DAMAGED = "\ufffd"  # stands for bytes that did not decode, and for characters that XML forbids

_MAX_DEPTH = 100
_KEPT_DEPTH = 4  # of the innermost elements, which say what the next one is
_MAX_TAG_BYTES = MIB
_MAX_REREAD_BYTES = 256 * MIB  # each tag that never closes has the text after it read twice
_STEP_BYTES = 8 * KIB
_AMPERSAND = "\ufdd0"  # no text has this character; it hides an & from expat, so no entity is ever expanded
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});)")
_OPEN_REFERENCE = re.compile(r"&[#\w]{0,9}\Z")
_HTML_REFERENCE = re.compile(_AMPERSAND + r"(\w{1,32};)")
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufdd0\ufffe\uffff]")
_END_TAG = re.compile(rb"([^\s<>]+)\s*>")
_MISMATCH = expat.errors.codes[expat.errors.XML_ERROR_TAG_MISMATCH]
_TOP = "_"  # an element around it all, within which a second root is no fault


class Listener(Protocol):
    def start(self, name: str, attributes: dict[str, str]) -> None:
        """`name` is not yet in the path."""

    def end(self, name: str) -> None:
        """`name` has left the path."""

    def lose(self) -> None:
        """Some text at this place could not be read."""


class _TooDeep(Exception):
    pass


def unmasked(text: str) -> str:
    """An attribute or collected text as its author meant it: a bare & stays, and &eacute; is a letter."""
    if _AMPERSAND not in text:
        return text
    return _HTML_REFERENCE.sub(lambda found: html5.get(found[1], found[0]), text).replace(_AMPERSAND, "&")


class LooseXml:
    def __init__(self, listener: Listener, line: int = 1) -> None:
        self.path: list[str] = []
        self.first_fault: str | None = None
        self._listener = listener
        self._line = line  # in which the present parser started
        self._held = ""
        self._data = bytearray()  # from the last place that the parser may find fault with
        self._fed = self._parsed = self._origin = 0  # places in `_data`; `_origin` is the parser's byte 0
        self._reread = 0
        self._parts: list[str] | None = None
        self._restart(0)

    def feed(self, text: str, *, last: bool) -> None:
        text = self._held + text
        cut = None if last else _OPEN_REFERENCE.search(text, max(0, len(text) - 10))
        text, self._held = (text[: cut.start()], cut[0]) if cut else (text, "")
        self._data += _BARE_AMPERSAND.sub(_AMPERSAND, _FORBIDDEN.sub(DAMAGED, text)).encode()
        while self._step(last):
            pass
        del self._data[: self._parsed]
        self._fed, self._origin, self._parsed = self._fed - self._parsed, self._origin - self._parsed, 0

    def collect(self, parts: list[str] | None) -> None:
        """Text is added to `parts` from here on. With None it is passed over, which is much quicker."""
        self._parts = parts
        self._parser.CharacterDataHandler = None if parts is None else parts.append

    def _step(self, last: bool) -> bool:
        """Returns whether there is more to do."""
        piece = self._data[self._fed : self._fed + _STEP_BYTES]
        if not piece and not last:
            return False
        self._fed += len(piece)
        parser = self._parser
        try:
            parser.Parse(piece or f"</{_TOP}>".encode(), not piece)
        except _TooDeep as deep:
            self._note("elements are left open", deep.args[1])
            del self.path[1:-_KEPT_DEPTH]
            self._restart(self._origin + deep.args[0])
            return True
        except expat.ExpatError as error:
            return self._recover(error, self._origin + parser.ErrorByteIndex, is_end=not piece)
        self._parsed = max(self._parsed, self._origin + parser.CurrentByteIndex)  # which is -1 while work is put off
        if self._fed - self._parsed > _MAX_TAG_BYTES:
            self._note(f"a tag or a comment of over {_MAX_TAG_BYTES // MIB} MiB", parser.CurrentLineNumber)
            self._skip(self._parsed)
        return bool(piece)

    def _recover(self, error: expat.ExpatError, at: int, *, is_end: bool) -> bool:
        if is_end and at >= len(self._data):
            self._note("it ends too soon", error.lineno)
            self._listener.lose()
            self._close_to(0)
            return False
        self._note(expat.ErrorString(error.code), error.lineno)
        if error.code == _MISMATCH and (tag := _END_TAG.match(self._data, at)):
            name, names = tag[1].decode().lower(), [each.lower() for each in self.path]
            if name in names:
                self._close_to(len(names) - 1 - names[::-1].index(name))
            else:
                self._listener.lose()
            self._restart(tag.end())
        else:
            self._skip(max(at, self._parsed))
        return True

    def _skip(self, at: int) -> None:
        """Goes on with the next tag: that at the fault itself, if the fault is that the one before has no end."""
        self._listener.lose()
        self._reread += max(0, self._fed - at - _STEP_BYTES)
        tag = self._data.find(b"<", max(at, self._started + self._origin + 1))
        if tag < 0 or self._reread > _MAX_REREAD_BYTES:
            tag = len(self._data)
        self._restart(tag)

    def _restart(self, at: int) -> None:
        opening = "".join(f"<{name}>" for name in (_TOP, *self.path)).encode()
        self._parser = parser = expat.ParserCreate("utf-8")
        parser.Parse(opening, False)
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.StartCdataSectionHandler = self._start_cdata
        parser.EndCdataSectionHandler = lambda: self.collect(self._parts)
        self._started, self._origin = len(opening), at - len(opening)
        self._fed = self._parsed = at
        self.collect(self._parts)

    def _note(self, fault: str, line: int) -> None:
        self.first_fault = self.first_fault or f"line {self._line + line - 1}: {fault}"

    def _close_to(self, depth: int) -> None:
        while len(self.path) > depth:
            self._listener.end(self.path.pop())

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self.path) >= _MAX_DEPTH:
            raise _TooDeep(self._parser.CurrentByteIndex, self._parser.CurrentLineNumber)
        self._listener.start(name, attributes)
        self.path.append(name)

    def _end(self, name: str) -> None:
        if self.path:
            self._listener.end(self.path.pop())

    def _start_cdata(self) -> None:
        if (parts := self._parts) is not None:
            self._parser.CharacterDataHandler = lambda text: parts.append(text.replace(_AMPERSAND, "&"))
