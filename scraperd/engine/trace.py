"""What happened in a fetch, step by step, for `try`."""

from typing import Any

from scraperd.model.text import without_password
from scraperd.model.urls import Url


class Trace:
    __slots__ = ("steps",)

    def __init__(self, steps: list[dict[str, Any]] | None) -> None:
        """With None, nothing is noted."""
        self.steps = steps

    @property
    def is_on(self) -> bool:
        return self.steps is not None

    def note(self, step: str, **facts: Any) -> None:
        if self.steps is not None:
            shown = {key: without_password(fact.href) if isinstance(fact, Url) else fact for key, fact in facts.items()}
            self.steps.append({"step": step, **shown})
