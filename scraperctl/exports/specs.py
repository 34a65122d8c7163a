"""Infers the type of a field's values from its spec, so that a column's type is the same in every run.

The client does not import the code that runs specs, so it looks only at the names of the last steps.
"""

import re
from collections.abc import Mapping
from typing import Any, Literal

from scraperd.protocol.views import field_specs

ColumnType = Literal["text", "number", "integer", "boolean", "json", "time"]
PLAIN_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?"

_TEXT_EDITS = re.compile(r"(?:default|join|replace):")  # these steps leave Markdown as Markdown, and HTML as HTML
_NUMERIC_DEFAULT = re.compile(rf"default:\s*{PLAIN_NUMBER}$")
_GIVES_NUMBER = re.compile(r"(?:number(?::[\w-]+)?|product:\s*price)$")
# In JMESPath or a regular expression, || starts an alternative only before a named step.
_HAS_OWN_OR, _NAMED_STEP = re.compile(r"(?:json|jsonld|schema|re):"), re.compile(r"[a-z]+:|main$")
_GIVES_ANY_JSON = re.compile(r"(?:json|jsonld|schema|response):")


def field_type(options: Mapping[str, Any], field: str) -> ColumnType | None:
    """Returns the type of a field's values, or None if its spec leaves that open or it is a key of a whole item."""
    specs = field_specs(options)
    if f"{field}[]" in specs:
        return "json"
    alternatives = _alternatives(specs[field]) if specs.get(field) else []
    types = {_type_after(step) for steps in alternatives for step in _without(_NUMERIC_DEFAULT, steps)[-1:]}
    return types.pop() if len(types) == 1 else None


def _type_after(step: str) -> ColumnType | None:
    if step == "words":
        return "integer"
    return "number" if _GIVES_NUMBER.match(step) else None if _GIVES_ANY_JSON.match(step) else "text"


def field_extension(options: Mapping[str, Any], field: str) -> str:
    """Returns the extension of the files that --save-field writes for this field."""
    specs = field_specs(options)
    spec = specs.get(field) or specs.get(f"{field}[]") or ""
    last_steps = {step for steps in _alternatives(spec) for step in _without(_TEXT_EDITS, steps)[-1:]}
    return ".md" if "markdown" in last_steps else ".html" if "html" in last_steps else ".txt"


def _alternatives(spec: str) -> list[list[str]]:
    """Splits a spec into its alternatives, and each of those into its steps."""
    alternatives: list[list[str]] = []
    for part in re.split(r"\s\|\|\s", spec):
        steps = [step.strip() for step in re.split(r"\s>>\s", part)]
        if alternatives and _HAS_OWN_OR.match(alternatives[-1][-1]) and not _NAMED_STEP.match(steps[0]):
            alternatives[-1] += steps[1:]
        else:
            alternatives.append(steps)
    return alternatives


def _without(pattern: re.Pattern[str], steps: list[str]) -> list[str]:
    return [step for step in steps if not pattern.match(step)]
