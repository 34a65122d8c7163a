"""Lists in xlsx."""

import io
import re
import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from scraperd.model.errors import BadInput

A, B = "https://a.example/one", "http://b.example/two"


def book(**sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return made


def saved(made):
    made.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_cells_come_back_as_the_text_that_the_sheet_shows(read):
    header = ["sku", "count", "price", "day", "time", "sold", "Website"]
    row = ["007", 12.0, 0.1 + 0.2, date(2024, 1, 31), datetime(2024, 1, 31, 8, 5), True, f" {A}"]
    texts = ["007", "12", "0.3", "2024-01-31", "2024-01-31 08:05:00", "TRUE"]
    data = saved(book(Shops=[[], [None, "Our shops"], [], [None, *header], [None, *row]]))
    assert read(data, "any name") == [(A, dict(zip(header, texts, strict=False)))]


def test_ids_keep_the_zeros_that_their_format_shows(read):
    made = book(Stock=[[], [None, "name", "sku"], [None, "Tea", 7], [None, "Cake", 12], [None, "Pie", 4006381333931]])
    made["Stock"]["C3"].number_format = "000"
    assert [value for value, _ in read(saved(made), keywords=True)] == ["007", "12", "4006381333931"]


def test_the_first_visible_sheet_with_urls_is_read_and_the_others_are_named(read, notes):
    made = book(Empty=[], About=[["Read me"]], Old=[[B]], Shops=[["Partner"], [A]], More=[[B]])
    made["Old"].sheet_state = "hidden"
    assert read(saved(made)) == [A]
    assert any('read the sheet "Shops"' in note and '"More"' in note for note in notes)


def linked(rows, **links):
    made = book(Shops=rows)
    for cell, url in links.items():
        made["Shops"][cell].hyperlink = url
    return saved(made)


@pytest.mark.parametrize("column", [None, "shop"])
def test_links_behind_cells_are_the_urls_where_the_text_has_none(read, notes, column):
    rows = [[None, "shop", "city"], [None, "Tea", "Leeds"], [None, "Cake.com", "York"], [None, "Buns", "Hull"]]
    assert read(linked(rows, B2=A, B3=B, C2="mailto:x@a.example"), column=column) == [
        (A, {"city": "Leeds", "3": "Tea"}),
        (B, {"city": "York", "3": "Cake.com"}),
        ("Buns", {"city": "Hull"}),
    ]
    assert any("behind the links" in note for note in notes)


def test_links_need_no_header(read):
    assert read(linked([["Tea"], ["Cake"]], A1=A, A2=B)) == [(A, {"2": "Tea"}), (B, {"2": "Cake"})]


def test_text_that_is_a_url_or_a_keyword_beats_a_link(read):
    assert read(linked([["name", "url"], ["Tea", A]], A2=B, B2=B)) == [(A, {"name": "Tea"})]
    assert read(linked([["sku"], ["T1"]], A2=B), keywords=True) == [("T1", {"sku": "T1"})]


@pytest.mark.parametrize("corner", ["CU1000000", "XFD1048576"])
def test_a_sheet_too_large_for_memory_is_refused_and_does_not_abort_us(read, corner):
    made = book(Shops=[[A]])
    made["Shops"][corner] = "far"
    with pytest.raises(BadInput, match=r"save .* CSV"):
        read(saved(made))


def test_a_damaged_workbook_is_refused(read):
    for data in (saved(book(Shops=[[A]]))[:-100], b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)):
        with pytest.raises(BadInput, match=r"shops\.xlsx: .*workbook"):
            read(data, "shops.xlsx")


def with_cells(**cells):
    """A sheet whose placeholders are replaced by the XML that Excel writes, with saved values."""
    made = book(Shops=[["name", "link"], ["one", "x"], ["two", "x"]])
    with zipfile.ZipFile(io.BytesIO(saved(made))) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode()
            for cell, inner in cells.items():
                xml = re.sub(f'<c r="{cell}".*?</c>', f'<c r="{cell}" t="str">{inner}</c>', xml)
            new.writestr(name, xml)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "formula",
    [
        f'=HYPERLINK("{A}","open")',
        f'=hyperlink( "{A}" )',
        '=HYPERLINK("https://a.example/"&A2,"b.example")',
        "=HYPERLINK(CONCATENATE('My site'!$A$1,\"/\",A2),UPPER(A2))",
    ],
)
def test_a_hyperlink_formula_gives_its_address(read, formula):
    made = book(Shops=[["name", "link"], ["one", formula]], **{"My site": [["https://a.example"]]})
    assert read(saved(made)) == [(A, {"name": "one"})]


def test_a_formula_that_was_filled_down_follows_its_rows(read):
    first = '<f t="shared" si="0" ref="B2:B3">HYPERLINK("https://a.example/"&amp;A2,"b.com")</f><v>b.com</v>'
    data = with_cells(B2=first, B3='<f t="shared" si="0"/><v>b.com</v>')
    assert [url for url, _ in read(data)] == [A, "https://a.example/two"]


def test_a_formula_with_no_label_shows_its_address(read):
    data = with_cells(B2=f"<f>HYPERLINK(VLOOKUP(A2,D:E,2))</f><v>{A}</v>", B3='<f>IF(1,"",HYPERLINK(A3))</f><v></v>')
    assert read(data) == [(A, {"name": "one"}), ("", {"name": "two"})]


def test_a_formula_among_plain_urls_gives_its_address(read):
    rows = [["url"], [B], [B], [f'=HYPERLINK("{A}","open")']]
    assert read(saved(book(Shops=rows))) == [B, B, A]


def test_formulas_beside_the_urls_are_only_text(read):
    rows = [["url", "go"], [A, '=HYPERLINK(LOWER(A2),"open")']]
    assert read(saved(book(Shops=rows))) == [(A, {"go": ""})]


@pytest.mark.parametrize("formula", ['HYPERLINK(LOWER(A2),"b.com")', 'IF(1,HYPERLINK(A2,"b.com"))'])
def test_a_label_is_never_taken_for_an_address_that_cannot_be_worked_out(read, formula):
    with pytest.raises(BadInput, match="row 2 has a HYPERLINK"):
        read(with_cells(B2=f"<f>{formula}</f><v>b.com</v>"))


def test_a_cell_that_was_never_worked_out_is_not_taken_as_empty(read):
    with pytest.raises(BadInput, match="row 1 has a HYPERLINK"):
        read(saved(book(Shops=[["=1+1", '=HYPERLINK("https://a.example/"&A1,"open")']])))


def test_links_are_read_from_a_workbook_whose_manifest_does_not_name_its_parts(read):
    whole, bare = zipfile.ZipFile(io.BytesIO(linked([["Tea"], ["Cake"]], A1=A, A2=B))), io.BytesIO()
    with zipfile.ZipFile(bare, "w") as archive:
        for name in whole.namelist():
            archive.writestr(name, re.sub(rb"<Override [^>]*>", b"", whole.read(name)))
    assert read(bare.getvalue()) == [(A, {"2": "Tea"}), (B, {"2": "Cake"})]
