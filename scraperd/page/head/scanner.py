"""Finds the title and the end of a plain head in undecoded bytes, without building a tree.

It follows the HTML tokenizer exactly, and gives up at whatever would need the tree builder's state as well.
"""

import re
from typing import Literal

Verdict = Literal["more", "done", "unsure"]

_MAX_STRAY_TAGS = 64  # a head may hold a few tags of the body, such as a tracking pixel; many mean that it is over
_LONG_TOKEN = 4096

_RAW_TEXT = (b"style", b"title", b"iframe", b"noembed", b"noframes", b"textarea", b"xmp")
_NEEDS_TREE = {b"svg", b"math", b"template", b"select", b"table", b"frameset", b"plaintext"}

# The verbose flag drops white space outside classes. (?>…)*+ stands for (?:…)*+, which is wrong before Python 3.11.5.
_SPACE = rb"[\t\n\f\r ]"
_NAME_END = rb"[\t\n\f\r />]"
_PLAIN_ATTRIBUTE = rb'[ ][a-z][-a-z]*+="[^"]*+"'  # the usual form, tried first for speed
_ATTRIBUTE = rb"""[^\t\n\f\r />][^\t\n\f\r />=]*+ %b*+
    (?: = %b*+ (?: "[^"]*+" | '[^']*+' | (?!["'])[^\t\n\f\r >]*+ ) | (?!=) )""" % (_SPACE, _SPACE)
_TAG_END = rb"(?> %b | [\t\n\f\r /]*+ %b )*+ [\t\n\f\r /]*+ >" % (_PLAIN_ATTRIBUTE, _ATTRIBUTE)
_SHORT_TEXT = rb"[^<]{0,2000}+"  # `_raw_text` gets past a longer one sooner
_IDLE_META_END = (
    rb"""(?> [ ](?:content|name|property)="[^"]*+" | [\t\n\f\r /]*+ (?!(?i:charset|http-equiv)) %b )*+
    [\t\n\f\r /]*+ >"""
    % _ATTRIBUTE
)


def _compile(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.VERBOSE)


# A run of whole tokens that change nothing. Tags in upper case, and unfinished ones, are left to `_token`.
_IDLE = _compile(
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
        b"meta_end": _IDLE_META_END,
        b"text": _SHORT_TEXT,
    }
)
_IDLE_TAGS = {b"link", b"base", b"html", b"head", b"noscript", b"/noscript", b"/title", b"/script", b"/style"}
_TAG = _compile(rb"<(/?[a-zA-Z][^\t\n\f\r />]*+) %b" % _TAG_END)
_MARKUP_START = _compile(rb"<(?: [a-zA-Z!?/] | \Z )")
_COMMENT_END = _compile(rb"--!?>")
_END_TAGS = {name: _compile(rb"</(?i:%b)%b" % (name, _NAME_END)) for name in _RAW_TEXT}
_IN_SCRIPT = _compile(rb"<(?: /(?i:script)%b | !(?=--) )" % _NAME_END)
_IN_ESCAPED_SCRIPT = _compile(rb"--> | </?(?i:script)%b" % _NAME_END)
_IN_NESTED_SCRIPT = _compile(rb"--> | </(?i:script)%b" % _NAME_END)
_WITH_DASHES = (_COMMENT_END, _IN_ESCAPED_SCRIPT, _IN_NESTED_SCRIPT)
_LONGEST_END = len(b"</noframes>")


class Scanner:
    """Goes on from where it was each time that the data has grown."""

    def __init__(self, start: int) -> None:
        self.position = start
        self.title: slice | None = None
        self.metas: list[bytes | bytearray] = []  # the tags that may declare a charset or a refresh
        self._until: re.Pattern[bytes] | None = None  # what ends the comment or raw text that `position` is in
        self._title_start: int | None = None
        self._title_in_head = False
        self._head_closed = False
        self._stray_tags = 0
        self._retry_at = 0

    def advance(self, data: bytes | bytearray, *, whole: bool) -> Verdict:
        """On "done" the title is certain, and the head ends at `position`."""
        if len(data) < self._retry_at and not whole:
            return "more"
        verdict: Verdict | None = None
        while verdict is None:
            verdict = self._raw_text(data) if self._until else self._token(data)
        if verdict == "more" and whole:
            return "done" if self.title else "unsure"
        return verdict

    def _token(self, data: bytes | bytearray) -> Verdict | None:
        idle = _IDLE.match(data, self.position)
        assert idle
        self.position = start = idle.end()
        if tag := _TAG.match(data, start):
            return self._tag(bytes(tag[1]).lower(), data, tag.end())
        if start < len(data) and not _MARKUP_START.match(data, start):
            return "done" if self._title_in_head and self._head_closed else "unsure"
        if data.startswith(b"<!--", start) and len(data) >= start + len(b"<!--->"):
            self.position, self._until = start + len(b"<!--"), _COMMENT_END
            return None
        if len(data) - start > _LONG_TOKEN:  # scanning it anew for each piece would take quadratic time
            self._retry_at = len(data) + (len(data) - start) // 4
        return "more"

    def _tag(self, name: bytes, data: bytes | bytearray, end: int) -> Verdict | None:
        if name == b"meta":
            self.metas.append(data[self.position : end])
        elif name == b"title" and not self.title:
            self._until, self._title_start = _END_TAGS[name], end
            self._title_in_head = not (self._stray_tags or self._head_closed)
        elif name == b"/head":
            self._head_closed = True
        elif name == b"body":
            return "done" if self.title else "unsure"
        elif name == b"script":
            self._until = _IN_SCRIPT
        elif name == b"style":
            self._until = _END_TAGS[name]
        elif name not in _IDLE_TAGS:
            if self._title_in_head and self._head_closed:
                return "done"
            self._stray_tags += 1
            if name in _NEEDS_TREE or self._stray_tags > _MAX_STRAY_TAGS:
                return "unsure"
            self._until = _END_TAGS.get(name)
        self.position = end
        return None

    def _raw_text(self, data: bytes | bytearray) -> Verdict | None:
        until = self._until
        assert until
        # `find` is many times quicker than `re`, and styles and scripts may go on for long without a "<".
        start = self.position if until in _WITH_DASHES else data.find(b"<", self.position)
        if start < 0 or not (found := until.search(data, start)):
            self.position = max(self.position, len(data) - _LONGEST_END)
            return "more"
        self.position, mark = found.end(), found[0]
        if until is _COMMENT_END:
            self._until = None
        elif mark == b"-->":
            self._until = _IN_SCRIPT
        elif mark == b"<!" or until is _IN_NESTED_SCRIPT:
            self._until = _IN_ESCAPED_SCRIPT
        elif not mark.startswith(b"</"):
            self._until = _IN_NESTED_SCRIPT
        else:
            self.position, self._until = found.start(), None
            if self._title_start is not None and not self.title:
                self.title = slice(self._title_start, found.start())
        return None
