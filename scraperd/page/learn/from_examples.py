"""This module turns the user's `--example` values into task options.

One value for a name is a field of the page. Two or more mean that the page has rows, unless the name ends in `[]`.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from scraperd.model.limits import spread
from scraperd.model.options import Options
from scraperd.page.learn.data import data_columns
from scraperd.page.learn.examples import Evidence, accuracy_of, learn_spec
from scraperd.page.learn.listing import listing_of, nodes_with, rows_holding, rows_with_examples, selected_rows
from scraperd.page.learn.naming import is_code_name
from scraperd.page.learn.outline import Region
from scraperd.page.learn.places import Wanted, find_places, jmespath_of, json_paths, wanted_from_text
from scraperd.page.learn.samples import NothingLearned, Sample, nearest_text
from scraperd.page.learn.trials import LearningBudget

_VOTING_ROWS = 12

Examples = dict[str, list[Wanted]]


def options_from_examples(
    samples: Sequence[Sample], given: Options, typed: Mapping[str, Sequence[str]], budget: LearningBudget
) -> dict[str, Any]:
    """Returns `fields`, and `each` if there are rows. The values must be on the first sample, and the others vote."""
    examples = {name: [wanted_from_text(text) for text in texts] for name, texts in typed.items()}
    if not samples[0].document.html:
        return _from_data(samples[0], given, examples)
    examples = {name: [_as_on_page(name, each, samples[0]) for each in values] for name, values in examples.items()}
    usable = list(budget.share(2).limit(each for each in samples if each.outline))
    each, rows = _rows(usable, given, examples, budget)
    fields = {}
    for place, (name, values) in enumerate(examples.items()):
        share = budget.share(len(examples) - place)
        in_rows = _evidence_in_rows(name, values, rows, examples, samples[0])
        on_pages = [Evidence(usable[0].page, values), *(Evidence(sample.page) for sample in usable[1:])]
        learned = learn_spec(name, in_rows or on_pages, share)
        if not learned or learned.accuracy < 0.8:
            shown = " and ".join(repr(each.text) for each in values)
            raise NothingLearned(
                f"{shown} is on the page, but no one selector gives that as {name}. Try a longer text."
            )
        # In a task with rows, CSS searches the row. A path from the root leads out of it.
        fields[name] = (
            f"xpath:/html >> {learned.text}"
            if rows and not in_rows and learned.text.startswith(("css:", "xpath:"))
            else learned.text
        )
    return {"each": each, "fields": fields}


def _as_on_page(name: str, wanted: Wanted, sample: Sample) -> Wanted:
    """Returns the example as a number, date or URL if the page has it in that form, and otherwise as text.

    Raises NothingLearned if it is not on the page at all.
    """
    is_code = wanted.step == "number" and is_code_name(name)
    for each in (Wanted(wanted.text),) if is_code else dict.fromkeys([wanted, Wanted(wanted.text)]):
        if find_places(each, sample.page):
            return each
    nearest, _ = nearest_text(wanted.text, sample.page)
    hint = f" The nearest text there is {nearest!r}." if nearest else ""
    raise NothingLearned(f"The example for {name}, {wanted.text!r}, is not on {sample.url}.{hint}")


def _row_examples(examples: Examples) -> list[Wanted]:
    """Returns the values that must be in different rows: the most distinct ones that one name has."""
    several = [values for name, values in examples.items() if len(values) > 1 and not name.endswith("[]")]
    return max(several, key=lambda values: (len(set(values)), values[0].step != "number"), default=[])


def _rows(
    samples: Sequence[Sample], given: Options, examples: Examples, budget: LearningBudget
) -> tuple[str | None, list[Region]]:
    """Returns the selector for `--each` if one had to be learned, and the rows of all samples."""
    if given.each:
        if not (rows := [row for sample in samples for row in selected_rows(given.each, sample.outline)]):
            raise NothingLearned(f"--each {given.each} matches nothing. Leave it out, and give two values for a name.")
        return None, rows
    if not (in_rows := _row_examples(examples)):
        return None, []
    others = [each for values in examples.values() if values is not in_rows for each in values]
    if not (rows := rows_with_examples(in_rows, others, samples[0].outline, budget)):
        shown = " and ".join(repr(each.text) for each in in_rows[:2])
        raise NothingLearned(
            f"{shown} are not in like rows of the page. For several values in one field, write NAME[]=VALUE."
        )
    return listing_of(rows, [each.outline for each in samples], budget)


def _evidence_in_rows(
    name: str, values: list[Wanted], rows: list[Region], examples: Examples, first: Sample
) -> list[Evidence]:
    """Returns the rows that hold the example values, followed by some other rows on which to compare specs.

    The result is empty if one of the values is in no row.
    """
    anchors = (
        [rows_holding(rows, nodes_with(each, first.outline))[:1] for each in _row_examples(examples)] if rows else []
    )
    found: dict[Region, list[Wanted]] = {}
    for place, wanted in enumerate(values if rows else ()):
        holders = rows_holding(rows, nodes_with(wanted, first.outline))
        if name.endswith("[]") and found:
            next(iter(found.values())).extend([wanted] * (next(iter(found)) in holders))
            continue
        if not (free := [row for row in holders if row not in found]):
            return []
        # A price may stand in many rows. The one that is meant is probably the one that the other examples are from.
        meant = [row for anchor in anchors[place:] for row in anchor if row in free]
        found[(meant or free)[0]] = [wanted]
    voters = [Evidence(row) for row in spread([row for row in rows if row not in found], _VOTING_ROWS)]
    return [*(Evidence(*each) for each in found.items()), *voters] if found else []


def _from_data(sample: Sample, given: Options, examples: Examples) -> dict[str, Any]:
    """Finds the examples in JSON or XML: among the columns of its items if there are rows, and else anywhere in it."""
    has_rows = bool(given.each or _row_examples(examples))
    each, columns = data_columns(sample.document, given.each)
    rows = sample.rows(Options(), {"fields": columns} | ({"each": each} if each else {})) if columns else []
    fields = {}
    for name, values in examples.items():
        specs = [
            spec for column, spec in columns.items() if all(_column_has(rows, column, wanted) for wanted in values)
        ]
        if not has_rows and not sample.document.is_xml:
            paths = islice(json_paths(sample.document.json, values[0]), 1)
            specs = [f"json:{jmespath_of(path, '[]' if name.endswith('[]') else None)}" for path in paths]
        elif not has_rows and each:
            specs = [f"{each} >> {spec}" for spec in specs]
        if not specs:
            shown = " and ".join(repr(wanted.text) for wanted in values)
            raise NothingLearned(
                f"No value of the response is {shown}, the example for {name}. It has: {', '.join(columns)}."
            )
        fields[name] = specs[0]
    return {"each": each if has_rows and not given.each else None, "fields": fields}


def _column_has(rows: list[dict[str, Any]], column: str, wanted: Wanted) -> bool:
    values = (row[column] for row in rows)
    return any(
        accuracy_of(each, [as_type], is_list=isinstance(each, list))
        for each in values
        for as_type in (wanted, Wanted(wanted.text))
    )
