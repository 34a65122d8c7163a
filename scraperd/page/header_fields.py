"""This module brings the fields that read a header up to date after a 304, which has new headers but no body."""

import re

from scraperd.formats.mime import Headers, header_values
from scraperd.model.urls import Url
from scraperd.page.document import Document
from scraperd.page.extraction import Row, field_value
from scraperd.page.recipe import Recipe
from scraperd.page.steps.spec import Spec
from scraperd.page.steps.step import StepContext

# In a 304, these describe the missing body and not the stored one (RFC 9111, section 3.2).
_NOT_UPDATED = frozenset({"content-length", "content-encoding", "content-type", "content-range", "transfer-encoding"})


def can_update_headers(recipe: Recipe) -> bool:
    """Says whether `updated_fields` can redo all that the recipe takes from headers. If not, the body is needed too."""
    others = (recipe.each, recipe.next, recipe.links, recipe.download, *recipe.fail_if)
    return not any(spec and "headers" in spec.needs for spec in others) and all(
        _only_header(field.spec) for field in recipe.fields if "headers" in field.spec.needs
    )


def updated_fields(recipe: Recipe, url: Url, headers: Headers) -> Row:
    """Returns the new values of the fields whose header the 304 has. The other fields keep their old values."""
    document = Document(url, headers, "binary", b"", None, recipe.options.parser)
    return {
        name: field_value(spec, StepContext(document, None, wants_all))
        for name, wants_all, spec in recipe.fields
        if (header := _only_header(spec)) and header not in _NOT_UPDATED and header_values(headers, header)
    }


def _only_header(spec: Spec) -> str | None:
    """Returns the name of the header that the spec reads, or None if it reads none, several, or the body as well."""
    names = set(re.findall(r"header:\s*(\S+)", spec.text.lower()))
    return names.pop() if len(names) == 1 and spec.needs == {"headers"} else None
