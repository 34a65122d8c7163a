"""This module finds the columns that have no element of their own, because only <br> separates them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from scraperd.page.learn.naming import UnnamedColumn
from scraperd.page.learn.outline import Region
from scraperd.page.learn.selectors import escaped
from scraperd.page.learn.trials import first_value

_MAX_LINES = 8
_LABEL = re.compile(r"(?m)^([^\W\d][^:\d\n]{0,29}): ")


def line_columns(whole: UnnamedColumn, rows: Sequence[Region]) -> list[UnnamedColumn]:
    """Splits a column into its lines. Returns an empty list unless every line can be told from the others.

    A line is found by its label. One without a label is found by its number, if all the rows have as many lines.
    """
    spec = f"{whole.spec} >> text"
    texts = [text for row in rows if (text := first_value(spec, row))]
    counts = Counter(label for text in texts for label in dict.fromkeys(_LABEL.findall(text)))
    labels = [label for label, count in counts.most_common(_MAX_LINES) if count > max(1, len(texts) / 4)]
    patterns = {rf"(?m)^{escaped(label)}:\s(.+)": label for label in labels}
    starts = tuple(f"{label}:" for label in labels)
    # The labelled lines may be missing in some rows, so the others are counted only up to the first of them.
    is_plain = [[not line.startswith(starts) for line in text.split("\n") if line] for text in texts]
    plain = {sum(each) for each in is_plain}
    if len(plain) != 1 or (count := plain.pop()) > _MAX_LINES or not all(all(each[:count]) for each in is_plain):
        return []
    patterns |= {_line_pattern(number): "" for number in range(count)}
    return [_column(f"{spec} >> re:{pattern}", whole, rows, label) for pattern, label in patterns.items()]


def _line_pattern(lines_before: int) -> str:
    return {0: ".+", 1: r"\n(.+)"}.get(lines_before, rf"(?:.+\n+){{{lines_before}}}(.+)")


def _column(spec: str, whole: UnnamedColumn, rows: Sequence[Region], label: str) -> UnnamedColumn:
    return UnnamedColumn(spec, [first_value(spec, row) for row in rows], whole.nodes, label=label)


def columns_between_parts(rows: Sequence[Region]) -> Iterator[UnnamedColumn]:
    """Yields the bare texts of rows that are several siblings, as in `<a>Assam</a><br>Strong and malty<br>`."""
    shortest = min(len(row.parts) for row in rows)
    for place in range(1, shortest):
        if len({row.parts[place].tag for row in rows}) > 1:
            return  # the rows differ from here on, so a position does not mean the same in each
        spec = f"xpath:following-sibling::*[{place}]/preceding-sibling::node()[1][self::text()] >> text"
        nodes = {index: row.parts[place] for index, row in enumerate(rows)}
        gaps = [row.top.outline.text[row.parts[place - 1].end_char : row.parts[place].first_char] for row in rows]
        if any(gap.strip() for gap in gaps):
            yield UnnamedColumn(spec, [first_value(spec, row) for row in rows], nodes, label="")
