"""This module has the first steps that find their values without a selector. The work is done in `page/infer/`."""

from collections.abc import Callable
from typing import Any

from scraperd.model.errors import suggestion
from scraperd.model.options import STANDARD_FIELDS
from scraperd.page.steps.step import PlainText, Step, StepContext


def next_page(_: str) -> Step:
    """Compiles the step `next_page`, which gives the absolute URL of a listing's next page."""
    from scraperd.page.infer.next_page import find_next_page

    def start(context: StepContext) -> list[str | None]:
        return [find_next_page(context.document)]

    return Step(start)


def product(name: str) -> Step:
    """Compiles the step `product:`, which gives one standard field of the product that the page is about."""
    from scraperd.page.infer.product import Product

    return _standard_field(Product, "product", name.strip())


def article(name: str) -> Step:
    """Compiles the step `article:`, which gives one standard field of the article that the page is about."""
    from scraperd.page.infer.article import Article

    return _standard_field(Article, "article", name.strip())


def _standard_field(reader: Callable[[Any], object], subject: str, name: str) -> Step:
    """Returns a step that gives one attribute of `reader`. A page's fields share one reader, and so its work."""
    from scraperd.page.infer.metadata import PageMetadata

    if name not in (known := STANDARD_FIELDS[subject]):
        raise ValueError(f"{subject}: is followed by one of {', '.join(known)}.{suggestion(name, known)}".rstrip("."))

    def start(context: StepContext) -> list[Any]:
        document = context.document
        if document.html is None:
            return []
        if subject not in document.subjects:
            document.subjects[subject] = reader(PageMetadata(document, document.html.node))
        value = getattr(document.subjects[subject], name)
        return [PlainText(value) if isinstance(value, str) else value]

    return Step(start)
