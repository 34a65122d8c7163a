"""Reads from a field's spec what kind of value the field gives, so that no export depends on one night's data.

The client does not import the code that runs specs, so it looks only at the names of the last steps.
"""

import re
from collections.abc import Mapping
from typing import Any

_TEXT_EDITS = re.compile(r"(?:default|join|replace):")  # these steps leave Markdown as Markdown, and HTML as HTML


def field_extension(options: Mapping[str, Any], field: str) -> str:
    """Returns the extension of the files that --save-field writes for this field."""
    specs = options.get("fields") or {}
    spec = specs.get(field) or specs.get(f"{field}[]") or ""
    last_steps = {step for steps in _alternatives(spec) for step in _without(_TEXT_EDITS, steps)[-1:]}
    return ".md" if "markdown" in last_steps else ".html" if "html" in last_steps else ".txt"


def _alternatives(spec: str) -> list[list[str]]:
    """Splits a spec at each ` || `, and each part into its steps."""
    return [[step.strip() for step in re.split(r"\s>>\s", part)] for part in re.split(r"\s\|\|\s", spec)]


def _without(pattern: re.Pattern[str], steps: list[str]) -> list[str]:
    return [step for step in steps if not pattern.match(step)]
