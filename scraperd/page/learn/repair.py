"""This module is the entry for `repair`. It corrects options by finding the last good run's values on today's pages.

What still works is left alone. Values change between runs, so a spec has to give many of the old ones and not all.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import mean
from typing import Any

from scraperd.model.levels import FOLLOWED_LINK
from scraperd.model.limits import spread
from scraperd.model.options import Options
from scraperd.model.result import is_empty
from scraperd.page.extraction import Row
from scraperd.page.learn.columns import find_columns
from scraperd.page.learn.common_columns import is_old_price
from scraperd.page.learn.data import data_columns, data_paging
from scraperd.page.learn.examples import Evidence, accuracy_of, learn_spec
from scraperd.page.learn.listing import listing_of, selected_rows
from scraperd.page.learn.outline import Region, squeeze
from scraperd.page.learn.page_kinds import likeliest_listing, page_kind
from scraperd.page.learn.places import Wanted
from scraperd.page.learn.rows import row_groups
from scraperd.page.learn.samples import Sample, nearest_text, wanted_from_value
from scraperd.page.learn.selectors import css_selectors
from scraperd.page.learn.suggest import PREVIEW_ROWS
from scraperd.page.learn.trials import LearningBudget, all_values, first_value, selected_nodes
from scraperd.protocol.learning import Suggestion

_COMPARED_GROUPS = 8
_COMPARED_ROWS = 100
_EVIDENCE_ROWS = 16
_ENOUGH = 0.4  # the share of the old values that a new spec must give

Pair = tuple[Region, Row]  # a page or a row of today, and what the last good run took from it


def repair(samples: Sequence[Sample], options: Options, budget: LearningBudget) -> Suggestion:
    """Returns the options that have to change. `broken` names those that do not work and could not be corrected."""
    repairing = _Repair(samples, options, budget)
    is_html = samples[0].document.html is not None
    if not is_html:
        repairing.correct_data()
    elif options.has_items and not options.each:
        repairing.correct_table()
    else:
        repairing.correct_fields(*repairing.correct_rows() if options.each else repairing.whole_pages())
    repairing.correct_next()
    changes = repairing.changes
    rows = [row for each in samples for row in each.rows(options, changes)]
    return Suggestion(changes, rows[:PREVIEW_ROWS], len(rows), repairing.notes, repairing.broken)


class _Repair:
    """One repair in progress: the changes so far, a note for the user on each, and what is beyond repair."""

    def __init__(self, samples: Sequence[Sample], options: Options, budget: LearningBudget) -> None:
        is_html = samples[0].document.html is not None
        self._samples = [each for each in samples if (each.document.html is not None) == is_html]
        self._options, self._budget = options, budget
        self.changes: dict[str, Any] = {}
        self.notes: list[str] = []
        self.broken: list[str] = []

    def whole_pages(self) -> tuple[list[Pair], list[Region]]:
        samples = list(self._budget.share(2).limit(each for each in self._samples if each.outline))
        return [(each.page, each.known_rows[0]) for each in samples if each.known_rows], [each.page for each in samples]

    def correct_rows(self) -> tuple[list[Pair], list[Region]]:
        """Corrects `each`. Returns the rows that the last good run had too, and all rows."""
        samples = list(self._budget.share(3).limit(each for each in self._samples if each.outline))
        each = self._options.each or ""
        rows = [row for sample in samples for row in selected_rows(each, sample.outline)]
        first = max(samples, key=lambda sample: len(sample.known_rows))
        kept = len(_matching_rows(rows, [first]))
        if kept < 0.8 * min(len(first.known_rows), _COMPARED_ROWS):
            groups = row_groups(first.outline, self._budget)[:_COMPARED_GROUPS]
            counts = [len(_matching_rows(group.rows, [first])) for group in groups]
            # The groups are in order of merit, and a part of a row may match as well as the row.
            best = next(
                (group for group, count in zip(groups, counts, strict=True) if count >= 0.9 * max(counts)), None
            )
            if not (best and max(counts) > max(1, 1.25 * kept)):
                best = None if rows else likeliest_listing(groups)  # all of today's rows may be new
                best = best if best and page_kind(first.outline, best, is_paged=first.is_paged) == "listing" else None
            if best:
                each, rows = listing_of(best.rows, [sample.outline for sample in samples], self._budget)
                self._change("each", each)
        if not rows:
            self.broken.append("each")
        return _matching_rows(rows, samples), rows

    def correct_fields(self, pairs: list[Pair], regions: list[Region]) -> None:
        fields = self._options.fields if regions else {}
        for place, (name, spec) in enumerate(fields.items()):
            bare, is_list = name.removesuffix("[]"), name.endswith("[]")
            if bare == FOLLOWED_LINK and not spec.endswith("url"):  # `follow` takes an element's link by itself
                spec += " >> url"
            had_values = any(not is_empty(row.get(bare)) for each in self._samples for row in each.known_rows)
            known = [Evidence(region, _wanted(row[bare], spec)) for region, row in pairs if not is_empty(row.get(bare))]
            known = spread(known, _EVIDENCE_ROWS)
            tested = [each.region for each in known] or spread(regions, _EVIDENCE_ROWS)
            values = [(all_values if is_list else first_value)(spec, region) for region in tested]
            is_filled = mean(not is_empty(value) for value in values) > (0.5 if known else 0)
            accuracy = (
                mean(accuracy_of(v, each.values, is_list=is_list) for v, each in zip(values, known, strict=True))
                if known
                else 0
            )
            if not had_values or accuracy >= (0.2 if is_list else 0.7) or (is_filled and not known):
                continue
            budget = self._budget.share(len(fields) - place)
            learned = learn_spec(name, known, budget) if known else None
            if is_filled:
                # The values may simply have changed, and an old price may still be shown, struck out.
                is_sure = (
                    learned
                    and learned.accuracy >= 0.6 + accuracy / 2
                    and (len(known) > 2 or known[0].values[0].step != "number")
                )
                if learned and is_sure and not _is_old_price(learned.text, known):
                    self._change_field(name, learned.text)
            elif (
                learned and learned.accuracy >= (0.1 if is_list else _ENOUGH) and not _is_old_price(learned.text, known)
            ):
                self._change_field(name, learned.text)
            elif guess := self._by_similar_text(name, known, budget) or self._by_name(bare, regions):
                self._change_field(name, guess, " Its old values are not on the page, so check the new ones.")
            else:
                self.broken.append(bare)

    def _by_similar_text(self, name: str, known: list[Evidence], budget: LearningBudget) -> str | None:
        """Learns a field from the texts that are nearly its old values, as after a title has been reworded."""
        similar = []
        for region, values in budget.limit(known[:3]):
            nearest = [nearest_text(each.text, region) for each in values[:3] if not each.step and len(each.text) > 10]
            if texts := [Wanted(text) for text, ratio in nearest if ratio >= 0.8]:
                similar.append(Evidence(region, texts))
        learned = learn_spec(name, similar, budget) if similar else None
        return learned.text if learned and learned.accuracy >= 0.6 else None

    def _by_name(self, name: str, regions: list[Region]) -> str | None:
        """Returns the spec that `suggest` would give to a field of this name, such as `price`."""
        if regions[0].is_row:
            columns = find_columns(regions, self._budget)
            return columns.get(name) or columns.get(
                {"name": "title", "url": "link", FOLLOWED_LINK: "link"}.get(name, "")
            )
        kind = "article" if name in ("author", "date", "title") else "product"
        return f"{kind}:{name}" if all(first_value(f"{kind}:{name}", each) is not None for each in regions) else None

    def correct_table(self) -> None:
        """Corrects `table` or `pairs`, by finding the table or list that has the most old values."""
        key, first = (
            "table" if self._options.table else "pairs",
            max(self._samples, key=lambda each: len(each.known_rows)),
        )
        old = {squeeze(str(value)) for row in first.known_rows[:_COMPARED_ROWS] for value in row.values() if value}

        def shared(rows: list[Row]) -> int:
            return len(old.intersection(squeeze(str(value)) for row in rows for value in row.values()))

        tables = [node for node in first.outline.nodes if node.tag in ("table", "dl")]
        best = max(
            tables,
            key=lambda node: (
                len(old.intersection(squeeze(each.text) for each in node.subtree if each.size < 500)),
                node.depth,
            ),
            default=None,
        )
        now = first.rows(self._options, {})
        for text, _ in css_selectors(best, first.outline.root) if best else ():
            if selected_nodes(f"css:{text}", first.page) == [best]:
                if shared(first.rows(self._options, {key: text})) > 1.25 * shared(now):
                    self._change(key, text)
                break
        if not now and key not in self.changes:
            self.broken.append(key)

    def correct_data(self) -> None:
        """Corrects a task for JSON or XML, whose keys have been renamed or moved."""
        first, options = max(self._samples, key=lambda each: len(each.known_rows)), self._options
        has_items = bool(first.read(options, {}).items)
        each, columns = data_columns(first.document, options.each if has_items else None)
        if options.each and not has_items:
            if not each:
                self.broken.append("each")
                return
            self._change("each", each)
        today = first.rows(Options(), {"fields": columns} | ({"each": each} if each else {})) if columns else []
        empty = first.read(options, self.changes).empty_fields
        for name in options.fields:
            bare = name.removesuffix("[]")
            old = {str(row[bare]) for row in first.known_rows if not is_empty(row.get(bare))}
            shares = Counter({key: len(old.intersection(str(row[key]) for row in today)) for key in columns})
            if bare in empty and old and (best := shares.most_common(1)) and best[0][1] >= _ENOUGH * len(old):
                self._change_field(name, columns[best[0][0]])
            elif bare in empty and old:
                self.broken.append(bare)

    def correct_next(self) -> None:
        if self._options.next in (None, "auto") or any(
            each.read(self._options, self.changes).next for each in self._samples
        ):
            return
        first = self._samples[0]
        if first.document.html:
            found = {"next": "auto"} if any(each.has_next_page for each in self._samples) else {}
        else:
            found = data_paging(first.document, first.url)
        if found.get("next", self._options.next) != self._options.next and ("next_param" in found) == bool(
            self._options.next_param
        ):
            self._change("next", found["next"])

    def _change(self, key: str, value: str) -> None:
        if value != (old := getattr(self._options, key)):
            self.changes[key] = value
            self.notes.append(f"{key}: {old} becomes {value}")

    def _change_field(self, name: str, spec: str, remark: str = "") -> None:
        spec = spec.removesuffix(" >> url") if name.startswith(FOLLOWED_LINK) else spec
        self.changes.setdefault("fields", {})[name] = spec
        self.notes.append(
            f"{name.replace(FOLLOWED_LINK, 'follow')}: {self._options.fields[name]} becomes {spec}"
            + (remark and f".{remark}")
        )


def _wanted(value: Any, spec: str) -> list[Wanted]:
    return [wanted_from_value(each, spec) for each in (value[:20] if isinstance(value, list) else [value])]


def _is_old_price(spec: str, known: list[Evidence]) -> bool:
    nodes = [node for each in known for node in selected_nodes(spec, each.region, 1)]
    return known[0].values[0].step == "number" and "drop:" not in spec and bool(nodes) and all(map(is_old_price, nodes))


def _matching_rows(rows: Sequence[Region], samples: Sequence[Sample]) -> list[Pair]:
    """Pairs today's rows with the last good run's, one to one, by the texts and links that they share."""
    pairs: list[Pair] = []
    for sample in samples:
        own = [row for row in rows if row.top.outline is sample.outline][: 3 * _COMPARED_ROWS]
        contents = [_content(row) for row in own]
        scores: Counter[tuple[int, int]] = Counter()
        for old_index, old in enumerate(sample.known_rows[:_COMPARED_ROWS]):
            for text in {squeeze(value)[-200:] for value in old.values() if isinstance(value, str)} - {""}:
                exact = [index for index, (pieces, _) in enumerate(contents) if text in pieces]
                holders = exact or [
                    index for index, (_, whole) in enumerate(contents) if len(text) > 3 and text in whole
                ]
                scores.update({(old_index, index): 1 / len(holders) for index in holders})
        paired: dict[int, int] = {}
        for (old_index, index), score in scores.most_common():
            if score >= 0.5 and old_index not in paired and index not in paired.values():
                paired[old_index] = index
        pairs += [(own[index], sample.known_rows[old_index]) for old_index, index in sorted(paired.items())]
    return pairs


def _content(row: Region) -> tuple[set[str], str]:
    """Returns the squeezed texts and links of a row's elements, and its whole squeezed text."""
    nodes, document = row.nodes[:300], row.top.outline.document
    links = [document.absolute(href) or "" for node in nodes if (href := node.get("href"))]
    pieces = [*(node.text for node in nodes if node.size < 1000), *links, *(node.get("href") for node in nodes)]
    return {squeeze(each)[-200:] for each in pieces}, squeeze(" ".join(part.text[:5000] for part in row.parts))
