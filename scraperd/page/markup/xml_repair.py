"""This module rewrites a malformed XML document, such as a feed, as a well-formed one that loses none of its text.

It uses the lenient parser that reads sitemaps. That parser skips what is near an error, so the faults within tags and
text are repaired first, and the parser then only has to settle how the elements nest.
"""

import re
from html import escape, unescape

from scraperd.formats.xml import LenientXmlParser, restore_ampersands
from scraperd.model.errors import FetchError

MAX_DEPTH = 2000  # lxml reads little more

_NAME = r"[^\W\d][\w.:-]*+"
_MARKUP = re.compile(
    rf"""(?P<kept><!\[CDATA\[.*?(?:\]\]>|\Z)|<!--(?!.*?-->).*|</{_NAME}\s*+>)
    |(?P<dropped><!--.*?-->|<\?[^<>]*+>|<!(?i:DOCTYPE)[^\[<>]*+(?:>|\[.*?(?:\]\s*+>|\Z)))
    |<(?P<name>{_NAME})(?P<attributes>(?:\s(?>=\s*+"[^"]{{0,9999}}+"|=\s*+'[^']{{0,9999}}+'|[^<>])*?)?)(?P<slash>/?)>
    |<|\]\]>|&\#[xX]?\w{{1,8}};""",
    re.VERBOSE | re.DOTALL,
)
_ATTRIBUTE = re.compile(rf"""({_NAME})(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_SERVER_WARNING = re.compile(r"(?>[^<]+|</?(?:br|b|font|p|div|pre)\b[^<>]*>)*+(?=<(?:\?xml|rss|feed|rdf:RDF|urlset)\b)")
_ITEMS = ("item", "entry")


def repair_xml(text: str) -> str:
    """Returns the document as well-formed XML. Fails the page if part of it is missing or cannot be read."""
    warning = _SERVER_WARNING.match(text)
    repaired = _MARKUP.sub(_repair_markup, text[warning.end() if warning else 0 :])
    writer = _Writer(
        any(_count(f"<{name}(?:\\s[^>]*)?(?<!/)>", repaired) > _count(f"</{name}\\s*>", repaired) for name in _ITEMS)
    )
    parser = writer.parser
    parser.feed(repaired, last=True)
    if parser.open_at_end[1:] and parser.open_at_end[0] == writer.open_names[0]:  # only the root may be left open
        raise FetchError("parse", f"the XML is cut short, within <{parser.open_at_end[-1]}>")
    if parser.has_skipped:
        raise FetchError("parse", f"part of the XML cannot be read ({parser.first_error})")
    return writer.finish()


def _count(pattern: str, text: str) -> int:
    return len(re.findall(pattern, text))


def _repair_markup(found: re.Match[str]) -> str:
    """Rewrites a start tag with its attributes quoted and distinct, and escapes a markup character meant as text."""
    if found["kept"] or found["dropped"]:
        return found["kept"] or ""
    if not found["name"]:
        return escape(unescape(found[0]))
    attributes = {each[1]: each[2] or each[3] or each[4] or "" for each in _ATTRIBUTE.finditer(found["attributes"])}
    values = (value.replace("<", "&lt;").replace('"', "&quot;") for value in attributes.values())
    written = "".join(f' {name}="{value}"' for name, value in zip(attributes, values, strict=True))
    return f"<{found['name']}{written}{found['slash']}>"


class _Writer:
    """An `XmlHandler` that writes the document out again. Whatever follows the root's end tag goes into the root."""

    def __init__(self, has_unclosed_items: bool) -> None:
        self.open_names: list[str] = []
        self._has_unclosed_items = has_unclosed_items
        self._pieces: list[str] = []
        self._text: list[str] = []
        self.parser = LenientXmlParser(self)
        self.parser.collect(self._text)

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if name in _ITEMS and (self._has_unclosed_items or self.parser.first_error):
            self.end(name)  # a feed's items do not nest
        self._write_text()
        if len(self.open_names) >= MAX_DEPTH:
            raise FetchError("parse", f"the XML has more than {MAX_DEPTH:,} elements open at once")
        written = "".join(f' {key}="{escape(restore_ampersands(value))}"' for key, value in attributes.items())
        self._pieces.append(f"<{name}{written}>")
        self.open_names.append(name)

    def end(self, name: str) -> None:
        self._write_text()
        if name in self.open_names:
            while len(self.open_names) > 1:
                self._pieces.append(f"</{(closed := self.open_names.pop())}>")
                if closed == name:
                    break

    def discard_text(self) -> None:
        """Does nothing, because the text before a stray end tag is wanted too."""

    def finish(self) -> str:
        return "".join([*self._pieces, *(f"</{name}>" for name in self.open_names)])

    def _write_text(self) -> None:
        if self._text and self.open_names:
            self._pieces.append(escape(restore_ampersands("".join(self._text)), quote=False))
        self._text.clear()
