"""Whether a page looks like an empty shell, which its scripts were meant to fill."""

from scraperd.page.document import Document
from scraperd.page.recipe import Recipe
from scraperd.page.steps.splitting import name_of
from scraperd.page.yielded import Page

LITTLE_TEXT = 200  # characters


def is_shell(document: Document) -> bool:
    """It has scripts, and next to nothing to read."""
    root = document.html
    if root is None or root.node.css_first("script") is None:
        return False
    body = root.node.css_first("body")
    return body is None or len(root.dom.text(body)) < LITTLE_TEXT


def has_given_little(page: Page, recipe: Recipe, *, links: bool) -> bool:
    """Only then is it worth a look. A field for the page's whole text is never empty, not even on a shell."""
    if page.items is not None:
        return not page.items
    if not recipe.fields:
        return links and not page.links
    fields = page.fields or {}
    return all(
        name in page.empty_fields
        or (name_of(spec.parts[0]) in ("main", "text", "markdown") and len(str(fields[name])) < LITTLE_TEXT)
        for name, _, spec in recipe.fields
    )
