"""A streaming XML parser that tolerates malformed documents. After each error it restarts expat at the next tag.

libxml2 has a recovery mode of its own, but after the first error it drops every `&amp;`, which would silently change
the URLs in the rest of a sitemap. It also takes any stray end tag for that of the open element, and so loses entries.
"""

import re
from html.entities import html5
from typing import Protocol
from xml.parsers import expat

from scraperd.model.limits import KIB, MIB

DAMAGED = "\ufffd"  # stands for bytes that did not decode, and for characters that XML forbids

_MAX_DEPTH = 100
_KEPT_DEPTH = 4  # when nesting is too deep, this many of the innermost elements stay open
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
_TOP = "_"  # an artificial element around the document, so that a second root is not an error


class XmlHandler(Protocol):
    """Receives the events of a `LenientXmlParser`."""

    def start(self, name: str, attributes: dict[str, str]) -> None:
        """Called for a start tag, before `name` is added to the parser's `path`."""

    def end(self, name: str) -> None:
        """Called for an end tag, after `name` is removed from the parser's `path`."""

    def discard_text(self) -> None:
        """Called when part of the document had to be skipped, so any text that is being collected is incomplete."""


class _TooDeep(Exception):
    """Raised from an expat callback when too many elements are open. Its arguments are the byte offset and the line."""


def restore_ampersands(text: str) -> str:
    """Returns an attribute or collected text as its author meant it: a bare & stays, and &eacute; becomes a letter."""
    if _AMPERSAND not in text:
        return text
    return _HTML_REFERENCE.sub(lambda found: html5.get(found[1], found[0]), text).replace(_AMPERSAND, "&")


class LenientXmlParser:
    """Parses XML that arrives in pieces, and reports its elements to a handler. No entity is ever expanded.

    `path` holds the names of the open elements, and `first_error` describes the first place where the document was not
    well formed. `has_skipped` says whether anything but a stray end tag had to be passed over, and
    `open_at_end` has the elements that were still open when the document ended.
    """

    def __init__(self, handler: XmlHandler, line: int = 1) -> None:
        self.path: list[str] = []
        self.first_error: str | None = None
        self.has_skipped = False
        self.open_at_end: list[str] = []
        self._handler = handler
        self._line = line  # the line at which the current expat parser started
        self._held_back = ""
        self._data = bytearray()  # the input, from the earliest byte at which expat may still report an error
        self._fed = self._parsed = self._parser_start = 0  # places in `_data`; `_parser_start` is the parser's byte 0
        self._reread = 0
        self._parts: list[str] | None = None
        self._restart(0)

    def feed(self, text: str, *, last: bool) -> None:
        text = self._held_back + text
        cut = None if last else _OPEN_REFERENCE.search(text, max(0, len(text) - 10))
        text, self._held_back = (text[: cut.start()], cut[0]) if cut else (text, "")
        self._data += _BARE_AMPERSAND.sub(_AMPERSAND, _FORBIDDEN.sub(DAMAGED, text)).encode()
        while self._step(last):
            pass
        del self._data[: self._parsed]
        self._fed, self._parser_start, self._parsed = self._fed - self._parsed, self._parser_start - self._parsed, 0

    def collect(self, parts: list[str] | None) -> None:
        """Appends the document's text to `parts` from here on. With None, text is skipped, which is much quicker."""
        self._parts = parts
        self._parser.CharacterDataHandler = None if parts is None else parts.append

    def _step(self, last: bool) -> bool:
        """Passes the next few kilobytes to expat, recovering from any error. Returns whether more input remains."""
        piece = self._data[self._fed : self._fed + _STEP_BYTES]
        if not piece and not last:
            return False
        self._fed += len(piece)
        parser = self._parser
        try:
            parser.Parse(piece or f"</{_TOP}>".encode(), not piece)
        except _TooDeep as deep:
            self._note_error("elements are left open", deep.args[1])
            del self.path[1:-_KEPT_DEPTH]
            self._restart(self._parser_start + deep.args[0])
            return True
        except expat.ExpatError as error:
            return self._recover(error, self._parser_start + parser.ErrorByteIndex, is_end=not piece)
        self._parsed = max(
            self._parsed, self._parser_start + parser.CurrentByteIndex
        )  # CurrentByteIndex is -1 while expat defers parsing
        if self._fed - self._parsed > _MAX_TAG_BYTES:
            self._note_error(f"a tag or a comment of over {_MAX_TAG_BYTES // MIB} MiB", parser.CurrentLineNumber)
            self._skip(self._parsed)
        return bool(piece)

    def _recover(self, error: expat.ExpatError, at: int, *, is_end: bool) -> bool:
        """Handles a syntax error at byte `at`. Returns whether parsing goes on."""
        if is_end and at >= len(self._data):
            self._note_error("it ends too soon", error.lineno)
            self.open_at_end = self.path.copy()
            self._handler.discard_text()
            self._close_to(0)
            return False
        self._note_error(expat.ErrorString(error.code), error.lineno)
        if error.code == _MISMATCH and (tag := _END_TAG.match(self._data, at)):
            name, names = tag[1].decode().lower(), [each.lower() for each in self.path]
            if name in names:
                self._close_to(len(names) - 1 - names[::-1].index(name))
            else:
                self._handler.discard_text()
            self._restart(tag.end())
        else:
            self._skip(max(at, self._parsed))
        return True

    def _skip(self, at: int) -> None:
        """Resumes parsing at the first tag from byte `at` on.

        If the tag before was left unfinished, that is the tag at the error itself.
        """
        self.has_skipped = True
        self._handler.discard_text()
        self._reread += max(0, self._fed - at - _STEP_BYTES)
        tag = self._data.find(b"<", max(at, self._opening_bytes + self._parser_start + 1))
        if tag < 0 or self._reread > _MAX_REREAD_BYTES:
            tag = len(self._data)
        self._restart(tag)

    def _restart(self, at: int) -> None:
        """Starts a new expat parser at byte `at`, and restores its state by replaying the open start tags."""
        opening = "".join(f"<{name}>" for name in (_TOP, *self.path)).encode()
        self._parser = parser = expat.ParserCreate("utf-8")
        parser.Parse(opening, False)
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.StartCdataSectionHandler = self._start_cdata
        parser.EndCdataSectionHandler = lambda: self.collect(self._parts)
        self._opening_bytes, self._parser_start = len(opening), at - len(opening)
        self._fed = self._parsed = at
        self.collect(self._parts)

    def _note_error(self, error_text: str, line: int) -> None:
        self.first_error = self.first_error or f"line {self._line + line - 1}: {error_text}"

    def _close_to(self, depth: int) -> None:
        while len(self.path) > depth:
            self._handler.end(self.path.pop())

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self.path) >= _MAX_DEPTH:
            raise _TooDeep(self._parser.CurrentByteIndex, self._parser.CurrentLineNumber)
        self._handler.start(name, attributes)
        self.path.append(name)

    def _end(self, name: str) -> None:
        if self.path:
            self._handler.end(self.path.pop())

    def _start_cdata(self) -> None:
        if (parts := self._parts) is not None:
            self._parser.CharacterDataHandler = lambda text: parts.append(text.replace(_AMPERSAND, "&"))
