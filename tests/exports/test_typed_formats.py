"""xlsx, SQLite and Parquet, read back as users' programs read them."""

import gzip
import sqlite3
import sys
from contextlib import closing

import openpyxl
import pytest
from pyarrow import parquet
from python_calamine import CalamineWorkbook

from scraperctl.exports import xlsx
from scraperctl.exports.plan import check_against_task
from scraperctl.exports.write import write_results
from scraperd.model.errors import BadInput
from tests.exports.support import plan, write_items

TEXTS = ["007", "=1+1", "{=A1}", "https://a.example/", "<r>x</r>", " é 緑 ", "1e3", "#N/A"]


def exported(path, **columns):
    """Exports fields with these values, each result in a batch of its own."""
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    task = {
        "status": "completed",
        "options": {"fields": dict.fromkeys(columns, "json:@")},
        "input_columns": [],
        "total": 1,
    }
    write_results(plan(path=path, columns=list(columns)), task, [[{"ok": True, "fields": row}] for row in rows])
    return path


def sheets(path):
    book = CalamineWorkbook.from_path(str(path))
    return [book.get_sheet_by_name(name).to_python() for name in book.sheet_names]


def selected(path, query="SELECT * FROM results"):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def test_a_workbook_keeps_text_as_text_and_numbers_exact(tmp_path):
    numbers = [5, -4.5, 0.1 + 0.2, 1e-30, 10**15 - 1, True]
    path = exported(tmp_path / "x.xlsx", a=[*TEXTS, *numbers, -(10**15), ["é", 1]])
    expected = ["a", *TEXTS, *numbers, str(-(10**15)), '["é",1]']
    cells = [cell for (cell,) in openpyxl.load_workbook(path)["results"]]
    assert [cell.value for cell in cells] == [value for [value] in sheets(path)[0]] == expected
    assert {cell.data_type for cell in cells} == {"s", "n", "b"} and not any(cell.hyperlink for cell in cells)


def test_control_characters_leave_a_workbook_readable(tmp_path):
    text = "a\x00\x1b\r\n\tb_x0041_"
    path = exported(tmp_path / "x.xlsx", a=[text, "\uffff"])
    assert sheets(path)[0][1] == [text]
    assert openpyxl.load_workbook(path).active.max_row == 3


def test_rows_and_text_past_a_sheets_limits_go_on_in_further_sheets(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(xlsx, "SHEET_ROWS", 2)
    path = exported(tmp_path / "x.xlsx", a=[1, 2, "x" * 70_000, 4])
    assert sheets(path) == [
        [["a"], [1], [2]],
        [["a"], ["x" * 32_767], [4]],
        [["results 2!A2", "x" * 32_767, "x" * 4466]],
    ]
    said = capsys.readouterr().err
    assert "over 2 sheets" in said and "1 cell goes on in the sheet long text" in said


@pytest.mark.parametrize(("name", "most"), [("x.xlsx", 16_384), ("x.db", 2000)])
def test_too_many_columns_are_refused_beforehand(name, most):
    with pytest.raises(BadInput, match=f"holds {most:,} columns"):
        check_against_task(plan(path=name), {}, [f"c{n}" for n in range(most)])


def test_sqlite_keeps_each_value_as_it_is(tmp_path):
    mixed = [*TEXTS, "a\0b", 7, 4.5, 2**63 - 1, None]
    path = exported(tmp_path / "x.sqlite3", a=[*mixed, 2**63, {"k": [1]}])
    assert [value for (value,) in selected(path)] == [*mixed, str(2**63), '{"k":[1]}']


def test_sqlite_declares_types_and_keeps_columns_that_differ_only_in_case(tmp_path, capsys):
    path = exported(tmp_path / "x.db", **{"Size": [1, 2], "size": [1, 2.5], "size_2": ["007", None], 'a"b': [1, "1"]})
    assert selected(path, "SELECT name, type FROM pragma_table_info('results')") == [
        ("Size", "INTEGER"), ("size_3", "REAL"), ("size_2", "TEXT"), ('a"b', ""),
    ]  # fmt: skip
    assert "size is size_3" in capsys.readouterr().err


def test_a_parquet_column_has_the_type_that_holds_its_last_value_too(tmp_path, capsys):
    same = {"long": [None, 1, 2**63 - 1], "real": [1, 2, 2.5], "flag": [True, None, False], "text": TEXTS[:3]}
    other = {"late": [1, 2.5, "n/a"], "huge": [1, None, 2**63], "wide": [0.5, 1, 2**53 + 1], "list": [[1], [], None]}
    table = parquet.read_table(exported(tmp_path / "x.parquet", **same, **other))
    assert table.to_pydict() == same | {
        "late": ["1", "2.5", "n/a"],
        "huge": ["1", None, str(2**63)],
        "wide": ["0.5", "1", str(2**53 + 1)],
        "list": ["[1]", "[]", None],
    }
    assert "values: late, huge, wide." in capsys.readouterr().err


def test_no_rows_still_give_the_columns(tmp_path):
    assert sheets(exported(tmp_path / "x.xlsx", a=[])) == [[["a"]]]
    assert selected(exported(tmp_path / "x.db", a=[]), "SELECT a FROM results") == []
    assert parquet.read_table(exported(tmp_path / "x.parquet", a=[])).to_pydict() == {"a": []}


def test_a_database_can_be_compressed(tmp_path):
    assert gzip.decompress(exported(tmp_path / "x.db.gz", a=[1]).read_bytes()).startswith(b"SQLite format 3")


def test_parquet_without_its_extra_is_refused_beforehand(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(BadInput, match=r"scraperd\[parquet\]"):
        plan(path="x.parquet")


@pytest.mark.parametrize("night", [{}, {"price": 11, "words": 5, "tags": ["a"], "name": "7"}, {"price": 11.25}])
def test_a_parquet_columns_type_follows_from_its_spec_on_every_night(tmp_path, night):
    price = "json:sale || price >> number:de || .price >> number >> default:0"
    fields = {"price": price, "words": "main >> words", "tags[]": "css:i >> number", "name": "css:.number"}
    write_items(plan(path=tmp_path / "x.parquet", columns="price,words,tags,name,n,ok"), [night], fields=fields)
    types = list(map(str, parquet.read_schema(tmp_path / "x.parquet").types))
    assert types == ["double", "int64", "string", "string", "int64", "bool"]


def test_whole_numbers_of_no_stated_type_are_doubles_so_that_a_later_fraction_fits(tmp_path):
    write_items(plan(path=tmp_path / "x.parquet", columns="id,price", type=["id=integer"]), [{"id": 7, "price": 11}])
    assert list(map(str, parquet.read_schema(tmp_path / "x.parquet").types)) == ["int64", "double"]


def test_a_number_that_no_double_holds_is_refused_and_still_reaches_the_partial_file(tmp_path):
    export, rows = plan(path=tmp_path / "x.parquet", columns="id"), [{"id": 2**53 + 1}]
    with pytest.raises(BadInput, match=f"{2**53 + 1}.*--type integer"):
        write_items(export, rows, fields={"id": "css:b >> number"})
    write_items(export.as_partial(), rows, fields={"id": "css:b >> number"})
    assert [file.name for file in tmp_path.iterdir()] == ["x.parquet.partial"]
    assert parquet.read_table(tmp_path / "x.parquet.partial").to_pylist() == [{"id": str(2**53 + 1)}]
