"""This module offers selectors that do match, for `scraperctl try` to show when the user's own matches nothing."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cached_property

from scraperd.page.document import Document
from scraperd.page.learn.columns import find_columns
from scraperd.page.learn.listing import each_selector, selected_rows
from scraperd.page.learn.outline import Outline, Region
from scraperd.page.learn.rows import row_groups
from scraperd.page.learn.selectors import css_selectors, stable_part
from scraperd.page.learn.trials import LearningBudget, first_value, selected_nodes, whole_page

_MAX_CANDIDATES = 3
_MAX_SHOWN_CHARS = 40
_SECONDS = 1.0


class SelectorHints:
    """Finds the candidates for one page. All its hints share one time budget, since the page's parse has a limit."""

    def __init__(self, document: Document, each: str | None) -> None:
        self._document, self._each = document, each
        self._budget = LearningBudget(_SECONDS)
        self._columns: dict[str, str] | None = None

    @cached_property
    def _outline(self) -> Outline:
        return Outline(self._document)

    def instead_of(self, name: str, spec: str) -> list[str]:
        """Returns sentences that offer selectors for a field, or for an option such as `--each`."""
        if self._budget.left <= 0 or name == "--next":
            return []
        if name == "--each":
            return list(self._for_rows())
        return list(self._for_table(name) if name in ("--table", "--pairs") else self._for_field(name, spec))

    def _for_rows(self) -> Iterator[str]:
        """Yields a sentence for each of the likeliest selectors for `--each`."""
        groups = row_groups(self._outline, self._budget)[:_MAX_CANDIDATES]
        found = dict(
            each_selector(group.rows, (), self._budget) for group in groups if group.score >= groups[0].score / 2
        )
        for selector, rows in found.items():
            yield f"Perhaps --each '{selector}', which matches {len(rows):,}, starting with {_shown(rows[0].top.text)}."

    def _for_table(self, flag: str) -> Iterator[str]:
        page = whole_page(self._outline)
        tables = sorted(
            (node for node in page.nodes if node.tag in ("table", "dl" if flag == "--pairs" else "")),
            key=lambda node: -node.size,
        )
        for table in self._budget.limit(tables[:_MAX_CANDIDATES]):
            specs = (each.text for each in css_selectors(table, page.top)[:30])
            if selector := next((each for each in specs if selected_nodes(f"css:{each}", page, 2) == [table]), None):
                yield f"Perhaps {flag} '{selector}', which starts with {_shown(table.text)}."

    def _for_field(self, name: str, spec: str) -> Iterator[str]:
        """Yields a sentence for each spec that looks like the field's name or its selector, and gives a value."""
        rows = selected_rows(self._each, self._outline) if self._each else []
        regions = rows[:3] or [whole_page(self._outline)]
        if rows and self._columns is None:
            self._columns = find_columns(rows, self._budget)
        columns = self._columns or {}
        standard = [] if rows else [f"{kind}:{name}" for kind in ("product", "article")]
        by_name = [columns[key] for key in get_close_matches(name, columns, 1)]
        likely = [*_similar_names(name, spec, regions), *by_name, *standard] or list(columns.values())
        values = (
            (each, next(filter(None, (first_value(each, region) for region in regions)), None))
            for each in dict.fromkeys(likely)
        )
        for candidate, value in [each for each in values if each[1]][:_MAX_CANDIDATES]:
            yield f"Perhaps {candidate}, which gives {_shown(value)}."


def _similar_names(name: str, spec: str, regions: list[Region]) -> list[str]:
    """Returns specs for the classes and ids that resemble those in the user's spec, or the field's name."""
    nodes = [node for region in regions for node in region.nodes if node.end_run > node.first_run]
    known = {f".{each}": None for node in nodes for each in node.classes if stable_part(each) == each}
    known |= {f"#{each}": None for node in nodes if (each := node.get("id")) and stable_part(each) == each}
    typed = [*reversed(re.findall(r"[.#]([A-Za-z][\w-]{2,})", spec)), name]
    close = [each for word in typed for each in get_close_matches(f".{word}", known, 2, 0.75)]
    containing = sorted(
        (each for each in known if any(word.lower() in each.lower() for word in typed if len(word) > 2)), key=len
    )
    return [f"css:{each}" for each in [*close, *containing[:_MAX_CANDIDATES]]]


def _shown(value: object) -> str:
    return repr(
        value[: _MAX_SHOWN_CHARS - 1] + "…" if isinstance(value, str) and len(value) > _MAX_SHOWN_CHARS else value
    )
