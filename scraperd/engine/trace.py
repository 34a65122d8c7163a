"""What happened in a fetch, step by step, for `try`."""

from typing import Any

from scraperd.model.text import without_password
from scraperd.model.urls import Url


class Trace:
    __slots__ = ("_hides_queries", "steps")

    def __init__(self, steps: list[dict[str, Any]] | None, *, hides_queries: bool = False) -> None:
        """With None, nothing is noted. A login's queries may hold its values, or a token."""
        self.steps, self._hides_queries = steps, hides_queries

    @property
    def is_on(self) -> bool:
        return self.steps is not None

    def note(self, step: str, **facts: Any) -> None:
        if self.steps is not None:
            shown = {key: self._shown(fact) if isinstance(fact, Url) else fact for key, fact in facts.items()}
            self.steps.append({"step": step, **shown})

    def _shown(self, url: Url) -> str:
        return without_password(url.href.partition("?")[0] if self._hides_queries else url.href)
