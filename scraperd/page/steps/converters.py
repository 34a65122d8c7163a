"""This module has the steps that convert a value to another form.

`main`, `text`, `markdown`, `html` and `words` work on content, and `number`, `date` and `url` parse a text. Each step's
function takes the text after the colon, which only `number` and `date` use, and returns a `Step`.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

from scraperd.formats.mime import is_pdf
from scraperd.model.urls import route_of
from scraperd.page.links import has_other_scheme
from scraperd.page.markup.dom import Element, parse_fragment
from scraperd.page.media import MEDIA_TAGS, SOURCES, real_source
from scraperd.page.steps.step import MachineText, PlainText, Step, StepContext, text_of
from scraperd.page.structured.schema_org import decode_entities
from scraperd.page.text.figures import figure_text
from scraperd.page.text.visible import inner_text

# In scripts that are written without spaces, each character counts as a word, as in word processors.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_TAG = re.compile(r"</?[a-zA-Z][\w:-]*(?:\s[^<>]*)?/?>")

_MACHINE_NUMBER = re.compile(r"\s*[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?\s*", re.ASCII)
_MAX_NUMBER_CHARS = 100
_DATE_ATTRIBUTES = ("datetime", "data-timestamp", "data-utime", "data-time", "data-date", "title")
_MAX_DATED_PARTS = 5
_HAS_DATE = ", ".join(f"[{name}]" for name in _DATE_ATTRIBUTES)
_MORE_THAN_A_FIGURE = re.compile(r"\d[^\d.,](?:\d|.{3})|\d\D\D\d")


def main(_: str) -> Step:
    """Compiles `main`, which gives a page's main content as an element, or the text of a PDF or a text file."""

    def start(context: StepContext) -> list[Any]:
        document = context.document
        if is_pdf(document.kind, document.body):
            plain = document.pdf_text
        elif document.essence in ("text/plain", "text/markdown"):
            plain = document.text
        else:
            return [document.main]
        return [PlainText(plain.strip())] if plain else []

    return Step(start)


def text(_: str) -> Step:
    """Compiles `text`, which gives a value's visible text with its line breaks."""

    def follow(value: Any, context: StepContext) -> list[str]:
        content = _content(value)
        return [inner_text(content.node) if isinstance(content, Element) else content]

    return Step(follow=follow)


def markdown(_: str) -> Step:
    """Compiles `markdown`, which gives a value's HTML as Markdown with absolute links."""

    def follow(value: Any, context: StepContext) -> list[str]:
        from scraperd.page.text.markdown import to_markdown

        content = _content(value)
        if not isinstance(content, Element):
            return [content]
        return [to_markdown(content.node, lambda link: context.document.absolute(link, value))]

    return Step(follow=follow)


def _content(value: Any) -> Element | str:
    """Returns the value as an HTML element if it is one or holds HTML, and otherwise as text that keeps its lines."""
    if isinstance(value, Element):
        if not value.dom.is_xml:
            return value
        markup = value.dom.inner_markup(value.node)
        if markup is None:
            return value.text
        value = markup
    if isinstance(value, PlainText) or not isinstance(value, str):
        return text_of(value)
    return parse_fragment(value) if _TAG.search(value) else PlainText(decode_entities(value).strip())


def html(_: str) -> Step:
    """Compiles `html`, which gives an element's markup, including its own tags."""

    def follow(value: Any, context: StepContext) -> list[str]:
        return [value.source if isinstance(value, Element) else text_of(value)]

    return Step(follow=follow)


def words(_: str) -> Step:
    """Compiles `words`, which counts the words of a value's text."""

    def follow(value: Any, context: StepContext) -> list[int]:
        return [sum(any(map(str.isalnum, word)) for word in _WORD.findall(text_of(value)))]

    return Step(follow=follow)


def number(argument: str) -> Step:
    """Compiles `number`, which gives the first number in a value. The argument overrides the page's language."""
    language = _checked_language(argument)

    def follow(value: Any, context: StepContext) -> Iterator[int | float | None]:
        from scraperd.page.numbers import first_number

        if isinstance(value, int | float) and not isinstance(value, bool):
            yield _int_if_whole(value)
        for text in _candidate_texts(_source_cell(value, context), "content", "value"):
            is_machine_text = isinstance(text, MachineText) and (not language or isinstance(value, Element))
            if is_machine_text and len(text) <= _MAX_NUMBER_CHARS and _MACHINE_NUMBER.fullmatch(text):
                found = int(text) if text.strip().isdigit() else _int_if_whole(float(text))
            else:
                found = first_number(text, language or context.document.language)
            if found is not None:
                yield found
                return

    return Step(follow=follow)


def date(argument: str) -> Step:
    """Compiles `date`, which gives the first date in a value. The argument overrides the page's language."""
    language = _checked_language(argument)

    def follow(value: Any, context: StepContext) -> list[str | None]:
        from scraperd.page.dates import first_date

        tag = language or context.document.language
        if isinstance(value, int | float) and not isinstance(value, bool):
            return [first_date(str(value), tag)]
        text = ""
        for text in _candidate_texts(value, "datetime", "content"):
            if found := first_date(text, tag, is_users_language=bool(language)):
                return [found]
        return [_date_behind(text, value, tag, context)]

    return Step(follow=follow)


def _date_behind(text: str, value: Any, language: str | None, context: StepContext) -> str | None:
    """Returns the date of a value whose text has no full date, such as "3 days ago", or None.

    An element often has the exact date in an attribute. Without one, the text is read against the time of the fetch.
    """
    from scraperd.page.dates import first_date
    from scraperd.page.relative_dates import relative_date

    fetch_time = context.document.fetch_time
    relative = relative_date(text, language, fetch_time.now)
    for node in value.node.css(_HAS_DATE)[:_MAX_DATED_PARTS] if isinstance(value, Element) else ():
        # A link's tooltip may name any date, so it counts only if the link's text is the relative date.
        shows_date = relative and relative_date(node.text(), language, fetch_time.now)
        for name in _DATE_ATTRIBUTES if shows_date else ("datetime",):
            if found := first_date(node.attrs.sget(name), language):
                return found
    if not relative:
        return None
    fetch_time.add(context.field, *relative)
    return relative[0]


def _checked_language(language: str) -> str | None:
    """Returns the language that the user gave a step, or None if it is blank. Raises ValueError if it is unknown."""
    if language := language.strip():
        from scraperd.page.locales import check_language

        check_language(language)
    return language or None


def _source_cell(value: Any, context: StepContext) -> Any:
    """Returns the cell of the current table row whose text the value is, if that text has more than one figure.

    Only the cell's markup shows which of them is struck out, or whether they belong together. Any other value is
    returned unchanged.
    """
    row = context.item.element if context.item and context.item.data is not None else None
    if row and isinstance(value, str) and _MORE_THAN_A_FIGURE.search(value):
        cells = (Element(node, row.dom) for node in row.node.iter())
        return next((cell for cell in cells if cell.visible_text == value), value)
    return value


def _candidate_texts(value: Any, *attributes: str) -> Iterator[str]:
    """Yields the texts in which to look for a number or a date: first these attributes, and then the visible text."""
    if isinstance(value, Element):
        for name in attributes:
            is_something_else = name == "value" and value.node.tag not in ("data", "input", "meter", "progress")
            if not is_something_else and (written := value.attribute(name)):
                yield MachineText(written)
        yield text_of(value) if value.node.tag == "script" or value.dom.is_xml else figure_text(value.node)
    elif isinstance(value, str):
        yield value


def _int_if_whole(value: int | float) -> int | float | None:
    """Returns a whole float as an int if that is exact, None for NaN or infinity, and any other number unchanged."""
    if isinstance(value, int) or not math.isfinite(value):
        return value if isinstance(value, int) else None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def url(_: str) -> Step:
    """Compiles `url`, which gives a value's link as an absolute URL."""

    def follow(value: Any, context: StepContext) -> list[str | None]:
        link = link_of(value)
        return [context.document.absolute(link, value)] if link and not link.isspace() else []

    return Step(follow=follow)


def page_link() -> Step:
    """Returns a step like `url` that drops what leads to no other page, such as `#`, `javascript:` or plain text."""

    def follow(value: Any, context: StepContext) -> list[str]:
        is_link = context.document.is_xml or not isinstance(value, Element) or has_link(value)
        link = (link_of(value) or "").strip() if is_link else ""
        if not link or (link.startswith("#") and not route_of(link)) or has_other_scheme(link):
            return []
        return [context.document.absolute(link, value) or link]

    return Step(follow=follow)


def has_link(element: Element) -> bool:
    """Returns whether an HTML element has an attribute that `link_of` reads a link from."""
    names = SOURCES if element.node.tag in MEDIA_TAGS else ("href", "src")
    return any(name in element.node.attrs for name in names)


def link_of(value: Any) -> str | None:
    """Returns the link that a value holds, not yet resolved.

    For an element that is its `href`, its `src`, or its `url` attribute (`content` for a <meta>). Without any of them
    it is the element's text, except for an <a>, which then has no link. A lazily loaded image gives the URL that
    its script would load, and not its placeholder.
    """
    if not isinstance(value, Element):
        return str(value) if isinstance(value, str | int) and not isinstance(value, bool) else None
    if value.node.tag in MEDIA_TAGS and (source := real_source(value.node)):
        return source
    names = ("href", "src", "content" if value.node.tag == "meta" else "url")
    link = next((each for each in map(value.attribute, names) if each is not None), None)
    return value.text if link is None and value.node.tag != "a" else link
