"""Results in each format, and the choice between the formats."""

import csv
import gzip
import io
import json
import sys
import zlib

import pyte
import pytest

from scraperctl.exports.plan import check_against_task
from scraperctl.exports.text import cell_width, fit
from scraperctl.exports.write import write_results
from scraperd.model.columns import column_names
from scraperd.model.errors import BadInput
from tests.exports.support import captured, plan

COMMON_KEYS = column_names({})

URL = "https://a.example/"
HOSTILE = "a\x1b[2J\x9b1m\x7f\u202eb\r\nc"
FIELDS = {"fields": {"price": "css:.price", "tags[]": "css:.tag"}}


def result(n=1, given=None, **outcome):
    usual = {"n": n, "url": URL, "ok": "error" not in outcome, "status": 200, "redirects": []}
    return dict.fromkeys(COMMON_KEYS) | usual | outcome | ({"input": given} if given else {})


def task(options=None, inputs=(), status="work"):
    return {"status": status, "options": options or {}, "input_columns": list(inputs), "total": 9}


def written(export, results, options=None, inputs=()):
    export, out = captured(export)
    batches = [[], results[:1], [], results[1:]]
    write_results(export, task(options, inputs), batches)
    return out.getvalue().decode()


def cells(text, format="csv"):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter="," if format == "csv" else "\t"))


@pytest.mark.parametrize(
    ("how", "format", "compressed"),
    [
        ({}, "jsonl", False),
        ({"terminal": True}, "table", False),
        ({"terminal": True, "path": "out.txt"}, "jsonl", False),
        ({"path": "a.b/OUT.CSV"}, "csv", False),
        ({"path": "out.ndjson.gz"}, "jsonl", True),
        ({"path": "out.warc.gz", "terminal": True}, "warc", True),
        ({"path": "out.csv", "format": "tsv"}, "tsv", False),
        ({"path": "out.csv", "template": "{url}"}, "template", False),
    ],
)
def test_the_format_is_chosen_by_the_flag_then_the_extension_then_the_terminal(how, format, compressed):
    assert (plan(**how).format.name, plan(**how).destination.is_compressed) == (format, compressed)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"format": "cvs"}, "Did you mean csv"),
        ({"path": "out.xls"}, r"cannot write a \.xls"),
        ({"format": "xlsx", "terminal": True}, "-o results.xlsx"),
        ({"format": "csv", "template": "{url}"}, "leave out --format"),
        ({"format": "warc", "columns": "url"}, "no --columns"),
        ({"format": "warc", "terminal": True}, "-o"),
        ({"format": "warc"}, "--keep-pages"),
        ({"columns": " ,"}, "needs names"),
        ({"columns": "url,titel"}, "Did you mean title"),
        ({"columns": "sku"}, r"Did you mean input\.sku"),
        ({"template": "{prize}"}, "Did you mean price"),
        ({"template": "{url.__class__}"}, "no column"),
        ({"template": "{url"}, "character 1"),
        ({"template": "url"}, "names no column"),
    ],
)
def test_an_export_that_makes_no_sense_is_refused_beforehand(how, message):
    with pytest.raises(BadInput, match=message):
        check_against_task(plan(**how), FIELDS, ["sku"])


def test_a_lists_columns_are_checked_once_they_are_known():
    export = plan(columns="input.size")
    check_against_task(export, {}, None)
    with pytest.raises(BadInput, match=r"no column input\.size"):
        check_against_task(export, {}, ["sku"])


@pytest.mark.parametrize("count", [0, 1, 3])
def test_json_keeps_the_exact_value_and_escapes_control_characters(count):
    results = [result(n, title=HOSTILE + "é\u2028", fields={"price": 10**30}) for n in range(count)]
    lines, array = written(plan("jsonl"), results), written(plan("json"), results)
    assert [json.loads(line) for line in lines.splitlines()] == json.loads(array) == results
    assert (lines + array).replace("\n", "").isprintable()


@pytest.mark.parametrize("format", ["csv", "tsv"])
def test_a_sheet_has_the_common_columns_then_fields_then_input(format):
    title = '"Tea",\tand\r\ncake'
    one = result(given={"sku": "007"}, title=title, fields={"price": None, "tags": ["a", "é"]})
    header, row = cells(written(plan(format), [one], FIELDS | {"depth": 0}, ["sku"]), format)
    assert header == [*COMMON_KEYS, "depth", "parent", "price", "tags", "input.sku"]
    assert row[:7] + row[-3:] == ["1", URL, "", "true", "200", title, "", "", '["a","é"]', "007"]


def test_a_field_named_change_gives_up_its_column_only_in_a_task_with_since():
    one, options = result(change="new", fields={"change": 5}), {"fields": {"change": "css:b"}}
    assert written(plan("csv", columns="change"), [one], options).split()[1] == "5"
    assert written(plan("csv"), [one], options | {"since": "job"}).endswith(",new,5\r\n")


def test_no_results_still_give_a_header_and_an_empty_cell_still_gives_a_row():
    assert cells(written(plan("csv"), [])) == [list(COMMON_KEYS)]
    assert cells(written(plan("csv", columns="title"), [result()])) == [["title"], [""]]


def test_an_item_and_a_failure_each_give_a_row_but_an_empty_page_gives_none():
    results = [result(1, items=[{"price": "1"}, {"price": "2"}]), result(2, items=[]), result(3, error="http")]
    options = FIELDS | {"each": "li"}
    assert cells(written(plan("csv", columns="price, n"), results, options))[1:] == [["1", "1"], ["2", "1"], ["", "3"]]
    assert written(plan(columns="price"), results, options).split() == [
        '{"price":"1"}', '{"price":"2"}', '{"price":null}',
    ]  # fmt: skip
    assert len(written(plan(columns="n,items"), results, options).split()) == 3


@pytest.mark.parametrize("format", ["csv", "tsv"])
def test_no_text_is_a_live_formula_and_no_number_gets_a_quote(format):
    formulas = ['=1+1,"x"', "+A1", "-1+1", "@SUM(1)", "\t=1", "\r1", " =1", "\n=1", "＝1", "-1\n+A1", "-inf"]
    harmless = ["-5", "+4.5", "-1,234.50", "-1e-3", "-20%", "a=b", '"=1"', -5, -0.5]
    results = [result(fields={"price": value}) for value in formulas + harmless]
    rows = cells(written(plan(format, columns="price"), results, FIELDS), format)
    assert [cell for (cell,) in rows[1:]] == [f"'{text}" for text in formulas] + [str(value) for value in harmless]


def test_a_columns_name_cannot_start_a_cell_of_its_own():
    name = 'a,"\t=1'
    for format in ("csv", "tsv"):
        assert cells(written(plan(format), [], inputs=[name]), format)[0][-1] == f"input.{name}"


@pytest.mark.parametrize("how", [{"format": "table"}, {"template": "{title}"}, {"format": "csv", "terminal": True}])
def test_no_escape_sequence_reaches_a_terminal(how):
    lines = written(plan(**how), [result(title=HOSTILE)]).splitlines()
    assert all(map(str.isprintable, lines)) and r"a\x1b[2J" in lines[-1] and "b  c" in lines[-1]


def test_a_template_fills_in_values_and_never_reads_them_as_templates():
    export = plan(template=r"{n}\t{{{input.Price: net}}} {title}{error}")
    one = result(given={"Price: net": 4.5}, title="{url} {0}")
    assert written(export, [one], inputs=["Price: net"]) == "1\t{4.5} {url} {0}\n"


@pytest.mark.parametrize("width", [30, 80])
def test_a_table_lines_up_on_a_terminal_and_fits_it(width, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(width))
    results = [result(title=title) for title in ["Tea", "緑茶のお店" * 20, "e\u0301 🍵", "x" * 200]]
    screen = pyte.Screen(width, 10)
    pyte.Stream(screen).feed(
        written(plan("table", columns="title,status", terminal=True), results).replace("\n", "\r\n")
    )
    starts = [min(x for x, char in screen.buffer[y].items() if char.data == "2") for y in range(1, 5)]
    assert len(set(starts)) == 1 and screen.cursor.y == 5


def test_a_table_with_no_width_cuts_nothing():
    assert "x" * 200 in written(plan("table"), [result(title="Tea"), result(title="x" * 200)])


def test_a_completed_tasks_table_lines_up_though_a_later_row_is_wider():
    export, out = captured(plan("table", columns="title,status"))
    write_results(export, task(status="completed"), [[result(title="Tea")], [result(title="Green tea")]])
    assert out.getvalue().decode().splitlines()[1:] == ["Tea        200", "Green tea  200"]


def test_fit_gives_exactly_the_width_asked_for():
    assert [fit("tea", 5), fit("green tea", 5), fit("緑茶のお店", 5), fit("緑茶のお店", 4)] == [
        "tea  ",
        "gree…",
        "緑茶…",
        "緑 …",
    ]
    assert (cell_width("緑e\u0301"), fit("tea", 0)) == (3, "")


@pytest.mark.parametrize("path", ["x.jsonl", "x.json", "x.csv", "x.table", "x.csv.gz"])
def test_each_batch_is_written_before_the_next_one_arrives(path):
    raw = io.BytesIO()
    export, _ = captured(plan(path=path), io.BufferedWriter(raw))

    def batches():
        yield [result(title="First")]
        sent = raw.getvalue()
        assert b"First" in (zlib.decompressobj(31).decompress(sent) if path.endswith(".gz") else sent)
        yield [result(title="Second")]

    write_results(export, task(), batches())
    assert b"Second" in (gzip.decompress(raw.getvalue()) if path.endswith(".gz") else raw.getvalue())
