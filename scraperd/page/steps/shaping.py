"""The steps that give an element's content in some shape: main, text, markdown, html and words."""

import re
from typing import Any

from scraperd.page.markup.dom import Element, parse_fragment
from scraperd.page.mime import is_pdf
from scraperd.page.prose.seen_text import inner_text
from scraperd.page.steps.step import PlainText, Scope, Step, text_of
from scraperd.page.structured.schema_org import decoded

# In scripts that are written without spaces, each character counts, as word processors have it.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_TAG = re.compile(r"</?[a-zA-Z][\w:-]*(?:\s[^<>]*)?/?>")


def main(_: str) -> Step:
    def start(scope: Scope) -> list[Any]:
        document = scope.document
        if is_pdf(document.kind, document.body):
            plain = document.pdf_text
        elif document.essence in ("text/plain", "text/markdown"):
            plain = document.text
        else:
            return [document.main]
        return [PlainText(plain.strip())] if plain else []

    return Step(start)


def text(_: str) -> Step:
    def follow(value: Any, scope: Scope) -> list[str]:
        content = _content(value)
        return [inner_text(content.node) if isinstance(content, Element) else content]

    return Step(follow=follow)


def markdown(_: str) -> Step:
    def follow(value: Any, scope: Scope) -> list[str]:
        from scraperd.page.prose.markdown import to_markdown

        content = _content(value)
        if not isinstance(content, Element):
            return [content]
        return [to_markdown(content.node, lambda link: scope.document.absolute(link, value))]

    return Step(follow=follow)


def _content(value: Any) -> Element | str:
    """An element of HTML, also from a string or an XML element that holds some. Plain text keeps its lines."""
    if isinstance(value, Element):
        if not value.dom.is_xml:
            return value
        markup = value.dom.inner_markup(value.node)
        if markup is None:
            return value.text
        value = markup
    if isinstance(value, PlainText) or not isinstance(value, str):
        return text_of(value)
    return parse_fragment(value) if _TAG.search(value) else PlainText(decoded(value).strip())


def html(_: str) -> Step:
    def follow(value: Any, scope: Scope) -> list[str]:
        return [value.source if isinstance(value, Element) else text_of(value)]

    return Step(follow=follow)


def words(_: str) -> Step:
    def follow(value: Any, scope: Scope) -> list[int]:
        return [sum(any(map(str.isalnum, word)) for word in _WORD.findall(text_of(value)))]

    return Step(follow=follow)
