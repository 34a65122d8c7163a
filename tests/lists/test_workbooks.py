"""Lists in xlsx."""

import io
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


def test_a_sheet_with_links_behind_its_text_is_refused_with_that_hint(read):
    made = book(Shops=[["name", "city"], ["Tea", "Leeds"]])
    made["Shops"]["A2"].hyperlink = A
    with pytest.raises(BadInput, match=r"no column holds URLs.*link behind"):
        read(saved(made))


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
