"""Picks the column of a table, or the key of JSON records, that holds the URLs."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from scraperctl.lists.cells import Likeness, Reading, is_heading, likeness, quoted, same_name
from scraperd.model.errors import BadInput, suggestion


class NoSuchColumn(BadInput):
    """A workbook's next sheet may have it."""


def pick_column(columns: Mapping[str, Sequence[str]], reading: Reading) -> str:
    """The name of the wanted column, given each one's first cells."""
    if reading.column is not None:
        return _named(list(columns), reading.column)
    if reading.keywords:
        filled = [name for name, cells in columns.items() if any(cells)]
        found = [name for name in filled if is_heading(name, True)] or filled
    else:
        found = _holding_urls(columns) or [name for name in columns if is_heading(name, False)]
    what = "ids or keywords" if reading.keywords else "URLs"
    if not found:
        hint = "" if reading.keywords else ", and give --url-template if it holds ids or keywords"
        raise NoSuchColumn(f"no column holds {what}. Name one of {_listed(columns)} with --column{hint}")
    if len(found) > 1:
        raise BadInput(f"the {what} could be in the columns {_listed(found)}; choose one with --column NAME")
    if len(columns) > 1:
        reading.note(f"the {what} are in the column {quoted(found[0])}")
    return found[0]


def _named(names: list[str], wanted: str) -> str:
    if wanted in names:
        return wanted
    if len(close := [name for name in names if same_name(name, wanted)]) == 1:
        return close[0]
    if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise NoSuchColumn(f"it has no column {wanted}, for --column.{suggestion(wanted, names)} It has {_listed(names)}")


def _holding_urls(columns: Mapping[str, Sequence[str]]) -> list[str]:
    """The columns that a user could mean. A note that has a link now and then is none, nor are names of files."""
    grades = {name: [likeness(cell) for cell in cells if cell] for name, cells in columns.items()}
    for least in (Likeness.HOST, Likeness.DOTTED):
        hits = {name: sum(grade >= least for grade in column) for name, column in grades.items()}
        hits = {name: count for name, count in hits.items() if count}
        mostly = [
            name
            for name, count in hits.items()
            if is_heading(name, False)
            or (count * 2 >= max(hits.values()) and (count * 2 > len(grades[name]) or Likeness.URL in grades[name]))
        ]
        if mostly or (hits and least == Likeness.HOST):
            return mostly or list(hits)
    return []


def _listed(names: Iterable[str]) -> str:
    shown = [quoted(name) for name in islice(names, 31)]
    return ", ".join(shown[:30]) + (" and more" if len(shown) > 30 else "")
