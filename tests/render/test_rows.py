"""The rows of a list are collected across its views, each once. No browser is needed."""

import random

import pytest

from scraperd.engine.render.dead_routes import not_found_message
from scraperd.engine.render.rows import RowAccumulator


def collect(views, cause="scroll", is_virtual=False):
    """A view is a list of rows, and a row is a text or a tuple of texts."""
    first, *rest = [[dict(enumerate(row if isinstance(row, tuple) else (row,))) for row in view] for view in views]
    rows = RowAccumulator([{str(k): v for k, v in row.items()} for row in first])
    for view in rest:
        rows.add_view([{str(k): v for k, v in row.items()} for row in view], cause, is_virtual=is_virtual)
    return [tuple(row.values()) if len(row) > 1 else row["0"] for row in rows.rows]


@pytest.mark.parametrize("reuses_places", [False, True])
def test_a_virtual_list_gives_every_row_once_in_order(reuses_places):
    generator = random.Random(1)
    for _ in range(100):
        rows = [(f"Tea {n}", generator.choice("abc")) for n in range(generator.randint(10, 80))]
        window, start, views = generator.randint(3, 30), 0, []
        while not views or start + window < len(rows):
            start += generator.randint(1, window) * bool(views)
            shown = range(start, min(start + window, len(rows)))
            views.append([rows[n] for n in (sorted(shown, key=lambda n: n % window) if reuses_places else shown)])
        found = collect(views, is_virtual=True)
        assert (sorted(found) == sorted(rows)) if reuses_places else found == rows


@pytest.mark.parametrize(
    ("views", "cause", "rows"),
    [
        (["abc", "def", "abc"], "click", [*"abcdef"]),
        (["abc", "bcd", "cda"], "click", [*"abcd"]),
        (["a", "b", "c"], "click", [*"abc"]),
        (["???", "1??", "12?", "123"], "click", [*"123"]),
        (["ab", "Ab", "AB"], "click", [*"AB"]),
        (["abc", "Axbc"], "click", [*"Axbc"]),
        (["abc", "cde", "efa"], "scroll", [*"abcdefa"]),
        (["abcd", "defg", "ghij", "bcde", "cdef", "fghi", "hijk"], "scroll", [*"abcdefghijk"]),
        (["....", "123.", "1234"], "scroll", [*"1234"]),
        ([["a", "Loading…"], ["a", "b", "Loading…"]], "scroll", [*"ab"]),
        (
            [[("a", "5"), ("b", "6"), ("c", "7")], [("d", "8"), ("e", "5")]],
            "click",
            [*zip("abcde", "56785", strict=True)],
        ),
        (
            [[("a", None), ("b", None)], [("a", "x"), ("b", None)], [("a", None), ("b", "y")]],
            "click",
            [("a", "x"), ("b", "y")],
        ),
    ],
)
def test_rows_that_are_replaced_are_kept_and_rows_that_change_are_not_doubled(views, cause, rows):
    assert collect(views, cause) == rows


@pytest.mark.parametrize(
    ("title", "heading", "route", "is_dead"),
    [
        ("404 Not Found", "", "#/gone", True),
        ("Page not found | Tea shop", "", "", True),
        ("Shop", "Oops! This page could not be found.", "#/gone", True),
        ("Shop", "Seite nicht gefunden", "#/weg", True),
        ("Shop", "Hello", "#/404", True),
        ("How to fix 404 errors", "Why a page is not found", "#/help", False),
        ("Peugeot 404", "Lost and found", "#/cars/404", False),
    ],
)
def test_a_not_found_page_is_distinguished_from_an_article_about_such_errors(title, heading, route, is_dead):
    assert bool(not_found_message(title, heading, f"https://shop.example/{route}")) == is_dead
