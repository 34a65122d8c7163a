"""Tables in text: their separators, headers and columns."""

import pytest

from scraperd.model.errors import BadInput

A, B = "https://a.example/one", "http://b.example/two"
ROWS = [(A, {"name": "Tea"}), (B, {"name": "Cake"})]


@pytest.mark.parametrize(
    "text",
    [
        *(f"name{s}url\nTea{s}{A}\nCake{s}{B}\n" for s in [",", ";", "\t", "|", ", ", "   "]),
        *(f"url{s}name\n{A}{s}Tea\n{B}{s}Cake\n" for s in [",", ";", "\t", "|", ", "]),
        f"Partner,name\n{A},Tea\n{B},Cake\n",
        f'"name","url"\r\n"Tea","{A}"\r\n"Cake","{B}"',
        f"sep=;\nname;url\nTea;{A}\nCake;{B}\n",
        f"Links;;\n;;\nname;Website;\nTea;{A};\n;;\nCake;{B};\n",
        f"Source:,https://c.example\n\nname,url\nTea,{A}\nCake,{B}\n",
        f"Exported,today\n\nname,Partner\nTea,{A}\nCake,{B}\n",
        f"# made by hand\nname,url\nTea,{A}\n# Pie,{A}\nCake,{B}\n",
        f"# url,name\n{A},Tea\n#{A},Pie\n{B},Cake\n",
        f"\ufeffname,url\nTea,{A}\n\ufeffname,url\nCake,{B}\n",
        f"| name | url |\n|---|---|\n| Tea | {A} |\n| Cake | {B} |\n",
        f"name,url\nTea\0\0,{A}\nCake,{B}\n",
    ],
)
def test_a_table_is_read_however_it_was_saved(read, text):
    assert read(text) == ROWS


def test_the_user_is_told_which_column_was_taken_and_which_rows_were_skipped(read, notes):
    read(f"Partners in March\nname,url\nTea,{A}\n")
    assert any('column "url"' in note for note in notes)
    assert any("line 1" in note and "Partners in March" in note for note in notes)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (f"1,{A}\n2,{B}\n", [(A, {"1": "1"}), (B, {"1": "2"})]),
        (f"1,n/a\n2,{B}\n", [("n/a", {"1": "1"}), (B, {"1": "2"})]),
        (f"Tea,\nCake,{B}\n", [("", {"1": "Tea"}), (B, {"1": "Cake"})]),
        ("a.com,1\nb.org,2\n", [("a.com", {"2": "1"}), ("b.org", {"2": "2"})]),
        (f"{A},Tea\n{B},Iced cake\n", [(A, {"2": "Tea"}), (B, {"2": "Iced cake"})]),
        (f"{A},,\n{B},,\n", [A, B]),
    ],
)
def test_with_no_header_the_columns_are_numbered_and_the_first_row_is_kept(read, text, rows):
    assert read(text) == rows


def test_cells_stay_text(read):
    text = f'sku;price;note;url\n007;1,50;"say ""hi"";\r\nthen go";{A}\n#12;1e3;=1+1;\n'
    assert read(text) == [
        (A, {"sku": "007", "price": "1,50", "note": 'say "hi";\nthen go'}),
        ("", {"sku": "#12", "price": "1e3", "note": "=1+1"}),
    ]


def test_no_column_is_lost_to_an_empty_or_repeated_name(read):
    assert read(f"a,a,,url\n1,2,3,{A}\n") == [(A, {"a": "1", "a_2": "2", "3": "3"})]


def test_file_names_mail_addresses_and_notes_are_not_taken_for_the_url_column(read):
    rows = [f"Booking.com,a.jpg,a@a.com,{B},{A}", f"Tea,b.jpg,b@a.com,,{A}", f"Cake,c.jpg,c@a.com,,{A}"]
    assert [url for url, _ in read("\n".join(["name,photo,mail,note,where", *rows]))] == [A] * 3


@pytest.mark.parametrize("column", ["new", "NEW", "3"])
def test_two_columns_of_urls_need_a_choice(read, column):
    text = f"sku,old,new\n007,{A},{B}\n"
    with pytest.raises(BadInput, match=r'"old", "new".*--column'):
        read(text)
    assert read(text, column=column) == [(B, {"sku": "007", "old": A})]


def test_a_mistyped_column_gets_a_suggestion(read):
    with pytest.raises(BadInput, match="Did you mean website"):
        read(f"name,website\nTea,{A}\n", column="websit")


def test_a_column_that_starts_empty_is_found_by_its_name(read):
    rows = read("name,url\n" + "Tea,\n" * 2000 + f"Cake,{B}\n")
    assert (len(rows), rows[-1]) == (2001, ROWS[1])


def test_a_stray_quote_swallows_no_row(read):
    text = f'name\turl\n"Best shop\t{A}\nTea\t{A}\n"Iced" cake\t"{B}"\n12" pie\t{B}\n"Last\t{A}\nCake\t{B}\n'
    names = ['"Best shop', "Tea", '"Iced" cake', '12" pie', '"Last', "Cake"]
    assert read(text) == [(url, {"name": name}) for url, name in zip([A, A, B, B, A, B], names, strict=True)]


def test_quoting_that_cannot_be_repaired_is_refused_at_its_line(read):
    with pytest.raises(BadInput, match="line 3 opens a quote"):
        read(f'name,url\nTea,{A}\n"Cake,{B}\nsay ""hi"",{A}\nPie,{B}\n')


def test_cells_beyond_the_header_are_kept_and_reported(read, notes):
    assert read(f"name,url\nTea,{A},b\nCake,{B}\n") == [(f"{A},b", {"name": "Tea"}), ROWS[1]]
    assert read(f"url,name\n{A},Tea,green\n{B},Cake\n") == [(A, {"name": "Tea", "3": "green"}), ROWS[1]]
    assert sum("line 2 has more cells" in note for note in notes) == 2


def test_a_line_of_countless_cells_is_refused(read):
    with pytest.raises(BadInput, match="columns"):
        read(f"name,url\nTea,{A}{',x' * 20_000}\n")


@pytest.mark.parametrize(
    ("text", "name", "column", "others"),
    [
        ("sku,name\n007,Tea\n", "ids.txt", None, {"sku": "007", "name": "Tea"}),
        ("Stock\n\nProduct ID;price\n007;1,50\n", "ids.csv", None, {"Product ID": "007", "price": "1,50"}),
        ("Artikel;Typ\n007;code\n", "ids.txt", "artikel", {"Artikel": "007", "Typ": "code"}),
        ("Artikel;Typ\n007;code\n", "ids.csv", "1", {"Artikel": "007", "Typ": "code"}),
        ("1,007\n", "ids.txt", "2", {"1": "1", "2": "007"}),
        ("Artikel\n007\n", "ids.csv", None, {"Artikel": "007"}),
        ("sku\n007\n", "ids.txt", None, {"sku": "007"}),
    ],
)
def test_a_table_of_ids_keeps_the_id_among_its_columns(read, text, name, column, others):
    assert read(text, name, column=column, keywords=True) == [("007", others)]


def test_ids_in_no_evident_column_need_a_choice(read):
    with pytest.raises(BadInput, match=r'"ours", "theirs".*--column'):
        read("ours,theirs\n1,2\n", "ids.csv", keywords=True)
