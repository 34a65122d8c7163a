"""This module reads a page's charset, title and refresh from as little of the body as is safe.

A task that wants only titles can then stop the download early. `HeadScanner` is the fast path, for ordinary pages.
`HeadReader` drives it, and falls back on a real parser when the scanner gives up. How much is read depends only on the
bytes, never on the chunks in which they arrived.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.formats.charsets import decode
from scraperd.formats.mime import Headers, header_values
from scraperd.model.limits import KIB, MAX_TITLE_CHARS
from scraperd.model.urls import Url
from scraperd.page import charset as charsets
from scraperd.page.charset import Charset
from scraperd.page.links import Refresh, refresh_from_meta
from scraperd.page.tree import Tree, collapse_whitespace, parse, xhtml_as_html

# The scanner, which is the fast path

ScanStatus = Literal["more", "done", "unsure"]

_MAX_STRAY_TAGS = 64  # a head may hold a few tags of the body, such as a tracking pixel; many mean that it is over
_LONG_TOKEN = 4096

_RAW_TEXT = (b"style", b"title", b"iframe", b"noembed", b"noframes", b"textarea", b"xmp")
_NEEDS_TREE = {b"svg", b"math", b"template", b"select", b"table", b"frameset", b"plaintext"}

# These patterns are verbose, so white space outside character classes is ignored. They use (?>…)*+ because (?:…)*+
# matches wrongly before Python 3.11.5.
_SPACE = rb"[\t\n\f\r ]"
_NAME_END = rb"[\t\n\f\r />]"
_PLAIN_ATTRIBUTE = rb'[ ][a-z][-a-z]*+="[^"]*+"'  # the usual form, tried first for speed
_ATTRIBUTE = rb"""[^\t\n\f\r />][^\t\n\f\r />=]*+ %b*+
    (?: = %b*+ (?: "[^"]*+" | '[^']*+' | (?!["'])[^\t\n\f\r >]*+ ) | (?!=) )""" % (_SPACE, _SPACE)
_TAG_END = rb"(?> %b | [\t\n\f\r /]*+ %b )*+ [\t\n\f\r /]*+ >" % (_PLAIN_ATTRIBUTE, _ATTRIBUTE)
_SHORT_TEXT = rb"[^<]{0,2000}+"  # `_scan_raw_text` is faster on longer text
_SKIPPABLE_META_END = (
    rb"""(?> [ ](?:content|name|property)="[^"]*+" | [\t\n\f\r /]*+ (?!(?i:charset|http-equiv)) %b )*+
    [\t\n\f\r /]*+ >"""
    % _ATTRIBUTE
)


def _compile(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.VERBOSE)


# This matches a run of complete tokens that do not affect the result. Tags in upper case, and unfinished ones, are left
# to `_scan_token`.
_SKIPPABLE_RUN = _compile(
    rb"""%(space)b*+ (?> <(?:
        meta (?=%(name_end)b) %(meta_end)b
      | link (?=%(name_end)b) %(tag_end)b
      | script (?=%(name_end)b) %(tag_end)b %(text)b (?> <(?!!--|/[sS][cC]) %(text)b )*+ </script>
      | style (?=%(name_end)b) %(tag_end)b %(text)b </style>
      | !-- (?: -?> | [^-]*+ (?> -(?!-!?>) [^-]*+ )*+ --!?> )
      | (?: html | head | noscript | /noscript | /title | /script | /style ) (?=%(name_end)b) %(tag_end)b
      | (?: !(?!--) | \? | /(?![a-zA-Z]) ) [^>]*+ >
    ) %(space)b*+ )*+"""
    % {
        b"space": _SPACE,
        b"name_end": _NAME_END,
        b"tag_end": _TAG_END,
        b"meta_end": _SKIPPABLE_META_END,
        b"text": _SHORT_TEXT,
    }
)
_SKIPPABLE_TAGS = {b"link", b"base", b"html", b"head", b"noscript", b"/noscript", b"/title", b"/script", b"/style"}
_TAG = _compile(rb"<(/?[a-zA-Z][^\t\n\f\r />]*+) %b" % _TAG_END)
_MARKUP_START = _compile(rb"<(?: [a-zA-Z!?/] | \Z )")
_COMMENT_END = _compile(rb"--!?>")
_END_TAGS = {name: _compile(rb"</(?i:%b)%b" % (name, _NAME_END)) for name in _RAW_TEXT}
_IN_SCRIPT = _compile(rb"<(?: /(?i:script)%b | !(?=--) )" % _NAME_END)
_IN_ESCAPED_SCRIPT = _compile(rb"--> | </?(?i:script)%b" % _NAME_END)
_IN_NESTED_SCRIPT = _compile(rb"--> | </(?i:script)%b" % _NAME_END)
_WITH_DASHES = (_COMMENT_END, _IN_ESCAPED_SCRIPT, _IN_NESTED_SCRIPT)
_LONGEST_END = len(b"</noframes>")


class HeadScanner:
    """An incremental scanner that finds the title and the end of the head in undecoded bytes, without building a tree.

    It follows the HTML tokenizer exactly, and gives up on any markup whose meaning depends on the tree builder's state.
    Each call of `advance` resumes where the last one stopped.
    """

    def __init__(self, start: int) -> None:
        self.position = start
        self.title: slice | None = None
        self.metas: list[bytes | bytearray] = []  # the tags that may declare a charset or a refresh
        self._end_pattern: re.Pattern[bytes] | None = None  # what ends the comment or raw text that `position` is in
        self._title_start: int | None = None
        self._title_in_head = False
        self._head_closed = False
        self._stray_tags = 0
        self._retry_at = 0

    def advance(self, data: bytes | bytearray, *, whole: bool) -> ScanStatus:
        """Scans the new part of `data`, which is the body so far. `whole` says that the body is complete.

        Returns "done" if the title is certain and the head ends at `position`, "more" if it needs more bytes, and
        "unsure" if the page needs a real parser.
        """
        if len(data) < self._retry_at and not whole:
            return "more"
        status: ScanStatus | None = None
        while status is None:
            status = self._scan_raw_text(data) if self._end_pattern else self._scan_token(data)
        if status == "more" and whole:
            return "done" if self.title else "unsure"
        return status

    def _scan_token(self, data: bytes | bytearray) -> ScanStatus | None:
        """Skips irrelevant markup and handles the token after it. Returns None if scanning should continue."""
        skipped = _SKIPPABLE_RUN.match(data, self.position)
        assert skipped
        self.position = start = skipped.end()
        if tag := _TAG.match(data, start):
            return self._handle_tag(bytes(tag[1]).lower(), data, tag.end())
        if start < len(data) and not _MARKUP_START.match(data, start):
            return "done" if self._title_in_head and self._head_closed else "unsure"
        if data.startswith(b"<!--", start) and len(data) >= start + len(b"<!--->"):
            self.position, self._end_pattern = start + len(b"<!--"), _COMMENT_END
            return None
        if len(data) - start > _LONG_TOKEN:  # scanning it anew for each piece would take quadratic time
            self._retry_at = len(data) + (len(data) - start) // 4
        return "more"

    def _handle_tag(self, name: bytes, data: bytes | bytearray, end: int) -> ScanStatus | None:
        """Updates the state for the tag that ends at `end`. Returns None if scanning should continue."""
        if name == b"meta":
            self.metas.append(data[self.position : end])
        elif name == b"title" and not self.title:
            self._end_pattern, self._title_start = _END_TAGS[name], end
            self._title_in_head = not (self._stray_tags or self._head_closed)
        elif name == b"/head":
            self._head_closed = True
        elif name == b"body":
            return "done" if self.title else "unsure"
        elif name == b"script":
            self._end_pattern = _IN_SCRIPT
        elif name == b"style":
            self._end_pattern = _END_TAGS[name]
        elif name not in _SKIPPABLE_TAGS:
            if self._title_in_head and self._head_closed:
                return "done"
            self._stray_tags += 1
            if name in _NEEDS_TREE or self._stray_tags > _MAX_STRAY_TAGS:
                return "unsure"
            self._end_pattern = _END_TAGS.get(name)
        self.position = end
        return None

    def _scan_raw_text(self, data: bytes | bytearray) -> ScanStatus | None:
        """Looks for the end of the current comment, script or other raw text. Returns None if scanning should continue.

        Inside a script, `<!--` and a nested `<script>` change which text ends it, as in the HTML tokenizer.
        """
        end_pattern = self._end_pattern
        assert end_pattern
        # `find` is many times quicker than `re`, and styles and scripts may go on for long without a "<".
        start = self.position if end_pattern in _WITH_DASHES else data.find(b"<", self.position)
        if start < 0 or not (found := end_pattern.search(data, start)):
            self.position = max(self.position, len(data) - _LONGEST_END)
            return "more"
        self.position, mark = found.end(), found[0]
        if end_pattern is _COMMENT_END:
            self._end_pattern = None
        elif mark == b"-->":
            self._end_pattern = _IN_SCRIPT
        elif mark == b"<!" or end_pattern is _IN_NESTED_SCRIPT:
            self._end_pattern = _IN_ESCAPED_SCRIPT
        elif not mark.startswith(b"</"):
            self._end_pattern = _IN_NESTED_SCRIPT
        else:
            self.position, self._end_pattern = found.start(), None
            if self._title_start is not None and not self.title:
                self.title = slice(self._title_start, found.start())
        return None


# The reader, which runs the scanner and falls back on a parser

SHORT_PAGE_BYTES = 4 * KIB  # pages that only redirect are short, and often have their <meta> in the body
BYTES_PAST_HEAD = 2 * KIB  # a refresh may stand early in the body of a page of any length
FIRST_PREFIX_BYTES = 32 * KIB
DETECTION_PREFIX_BYTES = 128 * KIB  # a title alone is too little text to detect a legacy charset

_LONGEST_BOM = 3
_META = re.compile(rb"<meta", re.IGNORECASE)
_TITLE = re.compile("<title", re.IGNORECASE)
_RAW_TEXT_PARENTS = {"title", "script", "style", "noframes", "noembed", "textarea"}


class PageHead(NamedTuple):
    """What the start of a page declares: its charset, its title and its refresh."""

    charset: Charset
    title: str | None
    refresh: Refresh | None


class HeadReader:
    """An incremental reader of one page's `PageHead`.

    It tries `HeadScanner` first. If that gives up, it parses prefixes of the body, doubling their size until one is
    enough to be sure of the title.
    """

    def __init__(self, url: Url, headers: Headers, label: str | None, parser: str, *, xhtml: bool) -> None:
        self._url, self._label, self._parser, self._xhtml = url, label, parser, xhtml
        self._short_size = _short_size(headers)
        self._started = False
        self._charset: Charset | None = None
        self._scanner: HeadScanner | None = None
        self._prefix = FIRST_PREFIX_BYTES
        # The head as found so far, while more bytes are awaited only to look for a refresh in the body.
        self.provisional: PageHead | None = None

    def read(self, data: bytes | bytearray, *, whole: bool) -> PageHead | None:
        """Returns the head, or None if more bytes are needed. `data` is all of the body so far.

        It never returns None when `whole` says that the body is complete.
        """
        if not self._started:
            if not whole and len(data) < max(self._short_size, _LONGEST_BOM):
                return None
            self._start(data)
        if scanner := self._scanner:
            status = scanner.advance(data, whole=whole)
            if status == "more":
                return None
            if status == "done":
                body, closed, _ = (
                    data[scanner.position : scanner.position + BYTES_PAST_HEAD].lower().partition(b"</html>")
                )
                self.provisional = self._head_from_scan(data, scanner, body)
                if not (whole or closed or len(body) == BYTES_PAST_HEAD):
                    return None
                if self.provisional:
                    return self.provisional
            self._scanner = None
            while self._prefix <= scanner.position:
                self._prefix *= 2
        while self._prefix <= len(data):
            if head := self._head_from_parse(data[: self._prefix], whole=False):
                return head
            self._prefix *= 2
        return self._head_from_parse(data, whole=True) if whole else None

    def charset_of_whole_page(self, head: PageHead, data: bytes | bytearray) -> Charset:
        """Returns the charset in which to extract fields, once the whole body is there.

        The rest of the page may correct a guessed charset, but only if the title is ASCII and so cannot change.
        """
        if head.charset.declared or not (head.title or "").isascii():
            return head.charset
        return self._declared_charset(data) or charsets.guess(data)

    def _declared_charset(self, data: bytes | bytearray) -> Charset | None:
        if self._xhtml:
            return self._charset or charsets.from_xml_declaration(data) or charsets.from_meta(data)
        return self._charset or charsets.from_meta(data) or charsets.from_xml_declaration(data)

    def _start(self, data: bytes | bytearray) -> None:
        self._started = True
        self._charset = charset = charsets.from_bom_or_header(data, self._label)
        if not self._xhtml and (charset is None or charset.is_ascii_compatible):
            self._scanner = HeadScanner(charset.bom_size() if charset else 0)

    def _head_from_scan(
        self, data: bytes | bytearray, scanner: HeadScanner, body: bytes | bytearray
    ) -> PageHead | None:
        """Builds the head from what the scanner found, or returns None if the page needs a real parser after all.

        `body` holds the first bytes after the head, in lower case.
        """
        end, metas = scanner.position, b"".join(scanner.metas)
        if self._short_size and _META.search(data, end, self._short_size):
            return None
        charset = (
            self._charset
            or charsets.from_meta(metas)
            or charsets.from_xml_declaration(data)
            or charsets.detect_if_obvious(data[:end])
        )
        if not charset or not charset.is_ascii_compatible:
            return None
        assert scanner.title
        text = decode(data[scanner.title], charset.name)
        if self._parser != "lexbor":
            text = _title_text(parse(charset.decode(data[: scanner.title.stop]), self._parser))
        elif "&" in text or "\0" in text:
            text = _title_text(parse(f"<title>{text}", self._parser))
        refresh = None
        if b"refresh" in metas.lower() or self._may_refresh(body):
            refresh = refresh_from_meta(charset.decode(data[: end + len(body)]), self._url, charset.name)
        return PageHead(charset, _clean_title(text), refresh)

    def _may_refresh(self, body: bytes | bytearray) -> bool:
        """Says whether the start of the body really has a refresh tag.

        Many pages have the word only in a script or a <noscript>, and this check saves parsing their heads.
        """
        return b"refresh" in body and refresh_from_meta(body.decode("latin-1"), self._url, "utf-8") is not None

    def _head_from_parse(self, data: bytes | bytearray, *, whole: bool) -> PageHead | None:
        """Parses a prefix of the body and returns its head, or None if later bytes could still change the result."""
        charset = self._declared_charset(data) or charsets.detect_if_obvious(data)
        if not charset and not whole and len(data) < DETECTION_PREFIX_BYTES:
            return None
        charset = charset or charsets.guess(data)
        markup = xhtml_as_html(charset.decode(data)) if self._xhtml else charset.decode(data)
        tree = parse(markup, self._parser) if _TITLE.search(markup) else None
        if not whole and not (tree and _title_is_final(tree)):
            return None
        title = _clean_title(_title_text(tree)) if tree else None
        return PageHead(charset, title, refresh_from_meta(markup, self._url, charset.name))


def head_from_tree(tree: Tree, charset: Charset) -> PageHead | None:
    """Takes the head from a page that has been fully parsed anyway, which saves scanning it.

    Returns None if the page may have a refresh, because only `HeadReader` decides whether one counts.
    """
    if tree.has_refresh:
        return None
    return PageHead(charset, _clean_title(_title_text(tree)), None)


def _short_size(headers: Headers) -> int:
    """Returns the body's size if the headers show that it is short, and 0 otherwise."""
    lengths = header_values(headers, "content-length")
    length = lengths[0].strip() if lengths else ""
    if not (length.isdecimal() and len(length) < 10 and int(length) <= SHORT_PAGE_BYTES):
        return 0
    return 0 if header_values(headers, "content-encoding") else int(length)


def _title_text(tree: Tree) -> str:
    return tree.title.text() if tree.title else ""


def _clean_title(text: str) -> str | None:
    return collapse_whitespace(text)[:MAX_TITLE_CHARS] or None


def _title_is_final(tree: Tree) -> bool:
    """Says whether the title in the tree of a prefix is the page's title, whatever bytes follow.

    Body text after the title proves that the title is closed, that the head is over, and that no frameset can replace
    the body. A title inside a table is never final, because the parser may move a later title in front of the table.
    """
    if not tree.title or any(ancestor.tag == "table" for ancestor in _ancestors(tree.title)):
        return False
    passed = False
    for node in tree.root.traverse(include_text=True):
        if not passed:
            passed = node.mem_id == tree.title.mem_id
        elif (text := node.text_content) and text.strip("\t\n\f\r \ufffd</") and not _is_raw_text(node):
            return True
    return False


def _is_raw_text(text: LexborNode) -> bool:
    return text.parent is not None and text.parent.tag in _RAW_TEXT_PARENTS


def _ancestors(node: LexborNode) -> Iterator[LexborNode]:
    while parent := node.parent:
        yield (node := parent)
