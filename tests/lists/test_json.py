"""JSON Lines and JSON arrays."""

import json

import pytest

from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_LINE_CHARS

A, B = "https://a.example/one", "http://b.example/two"
RECORDS = [{"sku": "007", "link": A}, {"sku": "012", "link": B}]
LINES = [json.dumps(record) for record in RECORDS]
TABLE = [["sku", "link"], ["007", A], ["012", B]]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "# exported\r\n" + ",\r\n\r\n".join(LINES),
        "".join(LINES),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        "[\n" + ",\n".join(LINES) + ",\n]",
        "\n".join(f"[{line}]" for line in LINES),
        json.dumps({"count": 2, "items": RECORDS}),
        json.dumps(TABLE),
        "\n".join(map(json.dumps, TABLE)),
    ],
)
def test_records_are_read_in_any_layout(read, text):
    assert read(text) == [(A, {"sku": "007"}), (B, {"sku": "012"})]


def test_an_array_of_urls_is_a_plain_list(read):
    assert read(json.dumps([f" {A}", None, 7, B])) == [A, "", "7", B]
    assert read("[]") == []


def test_an_array_far_longer_than_a_line_may_be_is_read(read):
    urls = [f"{A}/é/{n}" for n in range(120_000)]
    assert read(json.dumps(urls, ensure_ascii=False)) == urls


def test_values_keep_their_types_and_can_always_be_sent(read):
    text = f'{{"url": "{A}", "big": {10**30}, "list": [1.5, true], "nan": NaN, "huge": 1e999, "half": "a\\ud83d"}}'
    others = {"big": 10**30, "list": [1.5, True], "nan": None, "huge": "1e999", "half": "a\ufffd"}
    assert read(text) == read(f"[{text}]") == [(A, others)]


def test_a_broken_line_or_a_record_with_no_url_still_gets_a_row(read):
    deep = "[" * 5000
    assert read(f'{{"url": \n{{"url": "{A}"}}\n{{"n": 1}}\n{B}\n{deep}') == ['{"url":', A, ("", {"n": 1}), B, deep]


def test_two_keys_with_urls_need_a_choice(read):
    text = json.dumps({"old": A, "new": B})
    with pytest.raises(BadInput, match=r'"old", "new".*--column'):
        read(text)
    assert read(text, column="new") == [(B, {"old": A})]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f'[\n"{A}",\n"{B}"', "line 3 .*cut short"),
        (f'[\n"{A}"\n"{B}"]', "line 3 .*comma"),
        (f'[\n"{A}",\n{{"url" 1}}]', "line 3 is not valid JSON"),
        (f'["{"x" * 3 * MAX_LINE_CHARS}"]', "over the limit"),
        ("[" * 5000 + "]" * 5000, "nested"),
        ('{"name": "Tea"}', 'no column holds URLs.*"name"'),
    ],
    ids=range(6),
)
def test_a_broken_array_is_refused_at_its_line(read, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)


def test_ids_may_be_numbers_and_a_broken_line_is_never_taken_for_one(read):
    assert read('[12, 13.0, "007"]', keywords=True) == ["12", "13", "007"]
    assert read('{"id": 7, "name": "Tea"}', keywords=True) == [("7", {"id": 7, "name": "Tea"})]
    with pytest.raises(BadInput, match="line 2 is not valid JSON"):
        read('{"id": 7}\n{"id": ', keywords=True)
