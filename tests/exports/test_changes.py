"""Changes as rows of a table."""

import json
from functools import partial

import pytest

from scraperctl.exports.plan import check_against_task
from scraperctl.exports.write import write_changes
from scraperd.model.errors import BadInput
from tests.exports import support

SINCE = {"since": "prices"}
plan = partial(support.plan, changes=True)


def written(export, now, was, options, **known):
    task = {"status": "completed", "options": options, "input_columns": ["sku"], "total": 1, **known}
    change = {"change": "changed", "url": "U", "now": now, "was": was, "input": {"sku": "007"}}
    export, out = support.captured(export)
    assert write_changes(export, task, lambda: [[change]]) == 1
    return out.getvalue().decode().splitlines()


def test_each_value_stands_beside_what_it_was_even_if_it_is_named_as_another_column():
    options = {"fields": {"price": "", "url[]": ""}}
    assert written(plan("csv"), {"price": 2, "url": "a"}, {"price": 1, "url": "b"}, options) == [
        "change,url,price,was.price,fields.url,was.fields.url,input.sku",
        "changed,U,2,1,a,b,007",
    ]


def test_a_task_with_no_field_compares_titles():
    assert written(plan("csv", raw=True), {"title": "=1"}, None, {})[1] == "changed,U,=1,,007"
    assert written(plan(template="{was.title}>{title}"), None, {"title": "Tea"}, {}) == ["Tea>"]
    [line] = written(plan(columns="now"), {"title": "Tea"}, None, {})
    assert json.loads(line) == {"now": {"title": "Tea"}}


def test_a_key_that_only_the_old_items_have_gets_its_columns():
    lines = written(plan("csv"), {"a": 1}, {"b": 2}, {"table": "table"}, item_columns=["a"])
    assert lines == ["change,url,a,was.a,b,was.b,input.sku", "changed,U,1,,,2,007"]


@pytest.mark.parametrize(
    ("how", "options", "message"),
    [({}, {}, "--since"), ({"format": "warc"}, SINCE, "no changes"), ({"columns": "was.titel"}, SINCE, "was.title")],
)
def test_changes_that_cannot_be_given_are_refused_beforehand(how, options, message):
    with pytest.raises(BadInput, match=message):
        check_against_task(plan(**how), options, [])


def test_the_row_of_an_item_that_is_gone_has_its_key():
    options = {"each": "li", "fields": {"tea": "", "price": ""}, "key": "tea"}
    gone = written(plan("csv", columns="tea,price,was.price"), None, {"tea": "assam", "price": 2}, options)
    assert gone[1] == "assam,,2"


def test_a_field_named_url_is_the_users_own_and_the_pages_is_page_url():
    export = plan(template="{url} {was.url} {page.url}")
    assert written(export, {"url": "a"}, {"url": "b"}, {"fields": {"url": ""}}) == ["a b U"]


def test_data_only_changes_start_with_the_lists_columns_and_a_type_applies_to_the_old_value_too():
    export = plan("jsonl", data_only=True, type={"price": "text"})
    [line] = written(export, {"price": 2}, {"price": 1}, {"fields": {"price": ""}})
    assert line == '{"change":"changed","sku":"007","price":"2","was.price":"1","url":"U"}'
