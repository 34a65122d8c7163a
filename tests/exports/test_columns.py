"""Choosing, renaming and typing an export's columns."""

import json

import pytest

from scraperctl.exports.plan import check_against_task
from scraperctl.exports.write import write_results
from scraperd.model.errors import BadInput
from tests.exports.support import captured, plan, write_items

PAGE = {"n": 1, "ok": True, "url": "U", "status": 200, "title": "Page", "error": None}
SEARCH = {"each": "li", "fields": {"title": "css:h2", "price": "css:b"}}


def lines(export, options, results, inputs=(), **task):
    export, out = captured(export)
    task = {"status": "completed", "options": options, "input_columns": list(inputs), "total": 1} | task
    write_results(export, task, [[PAGE | result] for result in results])
    return out.getvalue().decode().splitlines()


def test_data_only_gives_the_lists_columns_then_the_fields_then_url_and_error():
    results = [
        {"input": {"ref": "007", "price": "1"}, "items": [{"title": "Assam", "price": "2"}]},
        {"input": {"ref": "008"}, "items": []},
        {"input": {"ref": "009"}, "ok": False, "error": "http"},
    ]
    expected = ["ref,input.price,title,price,url,error", "007,1,Assam,2,U,", "008,,,,U,", "009,,,,U,http"]
    assert lines(plan("csv", data_only=True, keep_empty=True), SEARCH, results, ["ref", "price"]) == expected
    assert lines(plan("csv", data_only=True), SEARCH, results, ["ref", "price"]) == [*expected[:2], expected[3]]


def test_data_only_leaves_a_taken_name_to_the_user_and_gives_the_title_if_there_is_no_field():
    result = {"input": {"error": "mine"}, "fields": {"url": "link"}}
    assert lines(plan("csv", data_only=True), {"fields": {"url": ""}}, [result], ["error"]) == [
        "error,url",
        "mine,link",
    ]
    assert lines(plan(data_only=True), {}, [{}]) == ['{"title":"Page","url":"U","error":null}']


def test_with_data_only_any_column_of_the_users_is_chosen_by_its_own_name():
    export, result = plan("csv", data_only=True, columns="ref,n,page.n"), {"input": {"ref": "7"}, "fields": {"n": "x"}}
    assert lines(export, {"fields": {"n": ""}}, [result], ["ref"]) == ["ref,n,page.n", "7,x,1"]


def test_a_field_keeps_a_name_that_only_other_tasks_have_a_column_for(capsys):
    export, result = plan("csv", columns="depth"), {"depth": 1, "fields": {"depth": "60 cm"}}
    assert lines(export, {"fields": {"depth": ""}}, [result]) == ["depth", "60 cm"]
    assert not capsys.readouterr().err
    assert lines(export, {"fields": {"depth": ""}, "depth": 2}, [result]) == ["depth", "1"]
    assert "Write fields.depth for your field" in capsys.readouterr().err


def test_what_was_written_is_counted_in_rows():
    export, _ = captured(plan("csv"))
    task = {"status": "completed", "options": SEARCH, "input_columns": [], "total": 1}
    assert write_results(export, task, [[PAGE | {"items": [{"title": "Assam"}, {"title": "Ceylon"}]}]]) == 2


def test_columns_can_be_renamed_and_a_name_may_have_an_equals_sign():
    export = plan("csv", columns=["Product = title", "Again=title", "a=b", "input.x=y", "Z=input.x=y"])
    result = {"input": {"x=y": "1"}, "items": [{"title": "Assam", "a=b": "2"}]}
    written = lines(export, {"table": "table"}, [result], ["x=y"], item_columns=["title", "a=b"])
    assert written == ["Product,Again,a=b,input.x=y,Z", "Assam,Assam,2,1,1"]


@pytest.mark.parametrize("task", [{"item_columns": ["title"]}, {"status": "work"}], ids=["completed", "followed"])
def test_an_items_own_title_comes_before_the_pages(task):
    export = plan(template="{title} {fields.title} {page.title} {status}")
    results = [{"items": []}, {"items": [{"title": "Mine"}]}]
    assert lines(export, {"each": "json:@"}, results, **task) == ["Mine Mine Page 200"]


def test_the_default_columns_keep_the_pages_title_beside_the_field():
    header = lines(plan("csv"), SEARCH, [])[0].split(",")
    assert {"title", "fields.title"} <= set(header)


@pytest.mark.parametrize(
    ("column_type", "given", "expected"),
    [
        ("text", [7, 4.5, True, ["a"], None], ["7", "4.5", "true", '["a"]', None]),
        ("number", ["4.50", " -7 ", "1e3", 2, ""], [4.5, -7, 1000.0, 2, None]),
        ("integer", ["007", 4.0, "9223372036854775807"], [7, 4, 2**63 - 1]),
        ("boolean", ["Yes", 0, "false", True], [True, False, False, True]),
    ],
)
def test_a_type_converts_the_values_that_fit_it(column_type, given, expected):
    export, out = captured(plan(columns="New=v", type=[f"v={column_type}"]))
    write_items(export, [{"v": value} for value in given])
    assert [repr(json.loads(line)["New"]) for line in out.getvalue().splitlines()] == list(map(repr, expected))


@pytest.mark.parametrize(
    ("column_type", "value"),
    [
        *(("number", value) for value in ["1,234", "NaN", "1e999", "1_000", 2**53 + 1, True]),
        *(("integer", value) for value in ["large", 11.25, 2**63, "1e9999", [1]]),
        ("boolean", "maybe"),
    ],
)
def test_a_value_that_does_not_fit_its_type_is_named_and_the_old_file_stays(tmp_path, column_type, value):
    (path := tmp_path / "x.csv").write_text("old")
    with pytest.raises(BadInput, match="column size has the value") as error:
        write_items(plan(path=path, type={"size": column_type}), [{"size": 1}, {"size": value}])
    assert str(value).lower() in str(error.value).lower() and path.read_text() == "old"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"colums": ["title"]}, "unknown output key colums. Did you mean columns"),
        ({"columns": [1]}, "columns: expected a list of names"),
        ({"columns": "A=title,A=price"}, "two columns the name A"),
        ({"columns": "Price=prize"}, "no column prize. Did you mean price"),
        ({"type": "price"}, "NAME=TYPE"),
        ({"type": {"price": "numbr"}}, "Did you mean number"),
        ({"type": "prize=number"}, "--type names prize.*Did you mean price"),
        ({"path": "x.db", "upsert": "price", "columns": "title"}, "--upsert names price"),
        ({"path": "x.csv", "upsert": "price"}, "needs a database"),
        ({"path": "x.db.gz", "upsert": "price"}, "needs a database"),
        ({"path": "x.csv", "db_table": "prices"}, "needs a database"),
        ({"save_field": "title"}, "needs --save-to"),
        ({"save_field": "titel", "save_to": "pages"}, "Did you mean title"),
        ({"save_to": ""}, "it is empty"),
        ({"ok": True, "failed": True}, "exclude each other"),
    ],
)
def test_a_mistake_in_a_request_is_refused_before_the_list_is_read(keys, message):
    with pytest.raises(BadInput, match=message):
        check_against_task(plan(**keys), SEARCH, None)
