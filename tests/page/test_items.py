"""These tests check --each and --table, and the other options that take a spec: --fail-if, --next and --links."""

import json

import pytest

from scraperd.model.errors import BadInput, FetchError
from scraperd.page.markup.xpath import starts_at_root
from tests.page.reading import read

JSON = "application/json"
TEAS = [{"id": 1, "name": "Assam"}, {"id": 2, "new": True}]


def test_a_json_list_gives_an_item_for_each_member():
    body = json.dumps({"teas": [*TEAS, None], "tags": ["a", 0]})
    page = read(body, JSON, each="json:teas")
    assert (page.items, page.item_keys) == (TEAS, ["id", "name", "new"])
    assert read(body, JSON, each="json:tags").items == [{"value": "a"}, {"value": 0}]
    assert read(body, JSON, each="json:tags", fields={"t": "json:@"}).items == [{"t": "a"}, {"t": 0}]
    assert read(body, JSON, each="json:none").items == []


def test_beside_json_items_a_selector_searches_the_page():
    body = f"<h1>Shop</h1><script>var d = {json.dumps(TEAS)}</script>"
    page = read(body, each="css:script >> json:@", fields={"id": "json:id", "shop": "css:h1"})
    assert (page.items, page.item_keys) == ([{"id": 1, "shop": "Shop"}, {"id": 2, "shop": "Shop"}], [])


def test_each_over_html_elements_needs_a_field():
    with pytest.raises(BadInput, match="needs a --field"):
        read("<p>", each="p")
    with pytest.raises(FetchError, match="add a --field"):
        read("<p>", each="xpath://p")


@pytest.mark.parametrize("path", ["/html//h1", "count(/html//tr[td])", "(/html//a/@href)[1]", "/a/text() | /b", "/*"])
def test_an_absolute_xpath_is_evaluated_for_the_whole_page(path):
    assert starts_at_root(path)


@pytest.mark.parametrize(
    "path",
    ["//a", "td/a", "./a", "..", "@id", "*", "1 + *", "/html | a", "concat(/a, .)", "string()", "text()", "name( )",
     "td[1]/a", "(td)/a", "(//a)[1]", "concat(/a, //b)", "/a/@b = @c", "td / a"],
)  # fmt: skip
def test_a_relative_xpath_is_evaluated_for_each_item(path):
    assert not starts_at_root(path)


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ("<tr><td>a<td>b<tr><td>c", [{"1": "a", "2": "b"}, {"1": "c", "2": None}]),
        ("<tr><th>k<td>v<tr><th>l<td>", [{"1": "k", "2": "v"}, {"1": "l", "2": ""}]),
        ("<tr><th>k<td><tr><th>l<td>v", [{"1": "k", "2": ""}, {"1": "l", "2": "v"}]),
        ("<tr><td><th>A<th>A<tr><th>x<td>1<td>2<td>3", [{"1": "x", "A": "1", "A 2": "2", "4": "3"}]),
        ("<tr><th rowspan=2>T<th colspan=2>P<tr><th>a<th>b<tr><td rowspan=0>x<td>1<td>2<tr><td colspan=2>?",
         [{"T": "x", "P a": "1", "P b": "2"}, {"T": "x", "P a": "?", "P b": "?"}]),
        ("<tr><th>A<th>B<tr><td>1<td rowspan=9>2<tr><td>3<tbody><tr><td>4",
         [{"A": "1", "B": "2"}, {"A": "3", "B": "2"}, {"A": "4", "B": None}]),
        ("<tfoot><tr><td>sum<thead><tr><td>A<tbody><tr><tr><td>1<tr><th>A<tr><th>2", [{"A": "1"}, {"A": "2"}]),
        ("<tr><th>A<th>B<tr><th colspan=2>Green<tr><td>1<td>2", [{"A": "Green", "B": "Green"}, {"A": "1", "B": "2"}]),
        ("<tr><th>A<tr><td><table><tr><td>x<td>y</table>", [{"A": "x y"}]),
        ("<tr><th>A<th>B<tr><td colspan=x rowspan=-1>1<td colspan=0>2", [{"A": "1", "B": "2"}]),
        ("<tr><th>A<th>B", []),
    ],
)  # fmt: skip
def test_a_table_gives_its_body_rows_by_their_headers(table, rows):
    page = read(f"<div id=around><table id=t>{table}</table></div>", table="#t, #around")
    assert (page.items, page.item_keys) == (rows, list(rows[-1]) if rows else [])


HEAD, ROW = "<tr><th>Tea<th>Price", "<tr><td>Assam<td>4"


@pytest.mark.parametrize(
    "table",
    [
        f"{HEAD}<tr><td hidden>17<td>Assam<td>4",
        f"{HEAD}<tr><td>Assam<td class=d-none>17<td>4",
        "<tr><th hidden>Id<th>Tea<th>Price<tr><td style='display: none'>17<td>Assam<td>4",
        "<tr><th>Tea<th class=wide>Price<tr><td>Assam<td style='display: none'>4",
        f"{HEAD}<tr hidden><td>{{name}}<td>{{price}}{ROW}",
        f"<tr><td>&nbsp;<td>{HEAD}{ROW}",
        f"<tr><td colspan=2>Teas<tr><th colspan=9>Spring{HEAD}{ROW}",
        f"<tr><td>Teas<td>{HEAD}{ROW}",
        f"<thead><tr><th colspan=2>Teas</thead>{HEAD}{ROW}",
        f"<thead>{HEAD}{ROW}",
        f"<thead><tr><td>Tea<td>Price{ROW}",
        f"<thead>{HEAD}{HEAD}<tr><td><select><option>All</select><td><input></thead>{ROW}",
        f"<tr><td>Tea<th scope=col>Price{ROW}",
        f"{HEAD}<tr><td>Assam<td colspan=9>4",
        f"<tr><th>Tea ▲<th>Price <i class=material-icons>arrow_upward</i><b class=sr-only>Sort by this</b>{ROW}",
    ],
)
def test_a_table_keeps_its_header_and_its_columns_however_it_is_written(table):
    assert read(f"<table>{table}</table>", table="table").items == [{"Tea": "Assam", "Price": "4"}]


def test_the_hidden_further_pages_of_a_table_are_kept():
    assert len(read(f"<table>{HEAD}{ROW}" + "<tr hidden><td>Uva<td>5" * 2, table="table").items) == 3


@pytest.mark.parametrize("part", ["tr scraperd-style=visibility:hidden", "tbody scraperd-style=display:none"])
def test_rows_that_a_rendered_page_does_not_show_are_left_out(part):
    table = f"<table>{HEAD}{ROW}<{part}><td>Widest<td>999</table>"
    assert read(table, table="table").items == [{"Tea": "Assam", "Price": "4"}]


def aria_row(role, *cells, row="", first=1):
    inner = "".join(f"<span role={role} aria-colindex={n}>{text}</span>" for n, text in enumerate(cells, first))
    return f"<div role=row {row}><div>{inner}</div></div>"


@pytest.mark.parametrize("selector", ["#grid", "body", "[role=row]"])
@pytest.mark.parametrize(
    "rows",
    [
        f"<div role=rowgroup>{aria_row('columnheader', 'Tea', 'Price')}</div>{aria_row('cell', 'Assam', 4)}",
        aria_row("gridcell", 4, row="aria-rowindex=2", first=2)
        + aria_row("columnheader", "Tea", "Price", row="aria-rowindex=1")
        + aria_row("rowheader", "Assam", row="aria-rowindex=2"),
        aria_row("columnheader", "Tea", "Price")
        + "<div role=row><b role=cell aria-colindex=2>4</b><b role=cell aria-colindex=1>Assam</b></div>",
    ],
    ids=["plain", "pinned", "reordered"],
)
def test_an_aria_grid_is_a_table(rows, selector):
    assert read(f"<div id=grid role=grid>{rows}</div>", table=selector).items == [{"Tea": "Assam", "Price": "4"}]


def test_a_header_in_a_table_of_its_own_names_the_columns_of_the_next_table():
    body = "<div><table><thead><tr><th>Tea<th>Price<th></table><table><tr><td>Assam<td>4</table><table><td>a<td>b"
    assert read(body, table="div").items == [{"Tea": "Assam", "Price": "4", "3": None}, {"1": "a", "2": "b"}]


@pytest.mark.parametrize(("notice", "count"), [("No matching records found", 0), ("Loading…", 1)])
def test_a_notice_that_a_table_is_empty_is_no_row_but_a_placeholder_is_left_for_rendering(notice, count):
    assert len(read(f"<table><tr><th>Tea<th>Price<tr><td colspan=2>{notice}", table="table").items) == count


def test_fields_beside_a_table_are_taken_from_each_row():
    body = "<html lang=de><h1>Shop</h1><table><tr><th>Tea<th>Price<tr><td><a href=/a>Assam</a><td>1.200"
    fields = {"Price": "json:Price >> number", "link": "css:a::url(href)", "shop": "xpath:/html//h1"}
    page = read(body, table="table", fields=fields)
    assert page.items == [{"Tea": "Assam", "Price": 1200, "link": "http://shop.test/a", "shop": "Shop"}]


def test_spans_cannot_make_a_small_page_large():
    assert len(read("<table><tr><td colspan=999999999999 rowspan=999999999>x", table="table").item_keys) == 1000
    with pytest.raises(FetchError, match="more than 1,000 columns"):
        read("<table><tr>" + "<td colspan=1000>x" * 2, table="table")
    with pytest.raises(FetchError, match="more than 32 MiB"):
        read(f"<table><tr><td colspan=999 rowspan=0>{'x' * 1000}" + "<tr><td>" * 100, table="table")


def test_the_first_fail_if_that_finds_anything_is_named():
    specs = ("css:h1", "xpath:count(//input) > 1", "json:error", "input[type=password]", "re:input")
    assert read("<input type=password>", fail_if=specs).unwanted == "input[type=password]"
    assert read('{"error": false}', JSON, fail_if=specs).unwanted is None
