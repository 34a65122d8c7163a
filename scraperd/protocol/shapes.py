"""What a task's options, as a view shows them, say of the shape of its results."""

from collections.abc import Mapping
from typing import Any


def declared_fields(options: Mapping[str, Any]) -> list[str]:
    return [name.removesuffix("[]") for name in options.get("fields") or ()]


def keeps_items_whole(options: Mapping[str, Any]) -> bool:
    """If so, the pages name the columns."""
    return bool(options.get("table") or (options.get("each") and not options.get("fields")))
