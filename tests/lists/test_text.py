"""Plain lists, their charsets and their compression."""

import bz2
import gzip
import io
import lzma
import zipfile

import pytest

from scraperctl.lists.compression import CHUNK_BYTES
from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_LINE_CHARS

A, B = "https://a.example/one", "http://b.example/müller"
TEXT = f"{A}\n{B}\n"


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_any_charset_and_line_end_give_the_same_urls(read, charset, end):
    assert read(f"{A}{end}{B}".encode(charset)) == [A, B]


@pytest.mark.parametrize(
    "text",
    [
        f"# shops, all; of them\n\n  {A}\xa0\n\t{B} \n#{A}\n",
        f"\u200e{A}\u200b\n\ufeff{B}\u202c\n\x1a",
        f"{A}\u2028{B}",
        f'"{A}",\n"{B}"\n',
        f"<{A}>\n“{B}”\n",
        f"{A} # the first\n{B}\t#second\n",
        f"URL\n{A}\nURL\n{B}\n",
        f"Our partners\n\nWebsites:\n{A}\n{B}\n",
        f"```\n{A}\n{B}\n```\n",
    ],
)
def test_what_surrounds_a_url_is_left_out(read, text):
    assert read(text) == [A, B]


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(TEXT.encode(), mtime=0),
        gzip.compress(f"{A}\n".encode(), mtime=0) + gzip.compress(B.encode(), mtime=0),
        bz2.compress(TEXT.encode()),
        lzma.compress(TEXT.encode("utf-16")),
        zipped({"urls.txt": TEXT, "__MACOSX/._urls.txt": "x"}),
    ],
    ids=["gzip", "joined", "bzip2", "xz", "zip"],
)
def test_a_compressed_list_is_read_whatever_its_name(read, data):
    assert read(data) == [A, B]


@pytest.mark.parametrize("name", ["list.txt", "list.csv"])
@pytest.mark.parametrize(
    "lines",
    [
        [f"{A}/a,b;c"],
        [f"{A}/a,b;c", "see the other list", "ftp://a.example/x", "http://", A],
        [f"{A}?ids=1,2", f"{A}?ids=3,4"],
        [f"{A}/@52.5,13.4,15z", f"{A}/@48.1,11.5,12z"],
        [f"{A}/Paris,_Texas", f"{A}/Rome,_Georgia"],
        [f"{A};session=1", f"{A};session=2"],
        [f"{A}/x,1.html", f"{A}/y,2.html"],
        [f"{A}?next={A},{B}", f"{B}?next={A},{B}"],
        [f"{A}/a b,c", f"{A}/d,e", A],
        [A, "see this, and that", f"{A},b"],
        ["[::1]:8080/", "example.com"],
    ],
)
def test_no_line_of_a_plain_list_is_split_or_dropped(read, lines, name):
    assert read("\n".join(lines), name) == lines


@pytest.mark.parametrize("first", ["not a url", "broken link", "Links, March", "htp://a.example"])
def test_a_first_line_that_is_not_a_url_still_gets_a_row(read, first):
    lines = [first, f"{A},b", B]
    assert read("\n".join(lines)) == lines


def test_lines_that_could_be_rows_stay_whole_until_the_user_says_so(read, notes):
    text = f"{A},x\n{B},y\n"
    assert read(text) == [f"{A},x", f"{B},y"]
    assert "--column 1" in notes[0]
    assert read(text, column="1") == read(text, "list.csv") == [(A, {"2": "x"}), (B, {"2": "y"})]


@pytest.mark.parametrize(
    ("charset", "words"),
    [
        *(("cp1252", words) for words in ["à", "€ 4", "£5", "it’s “x”", "Città più", "crème brûlée", "Århus", "ação"]),
        ("cp1250", "Łódź Kraków Gdańsk"),
        ("cp1250", "Příliš žluťoučký kůň"),
        ("cp1251", "Чай зелёный магазин"),
        ("koi8-r", "Чай зелёный магазин"),
        ("cp1253", "Αθήνα καφές"),
        ("cp1254", "İstanbul Çarşı Ağaç ışık"),
        ("cp932", "緑茶 お店 ショップ"),
        ("gbk", "欢迎访问我们的网站首页"),
        ("cp949", "녹차 가게 가격"),
    ],
)
def test_a_legacy_charset_is_found_and_named(read, notes, charset, words):
    assert read(f"name;url\n{words};{A}\n".encode(charset)) == [(A, {"name": words})]
    assert any("not UTF-8; read as" in note for note in notes)


@pytest.mark.parametrize(("charset", "word"), [("cp1252", "müller"), ("cp1251", "зелёный-чай-магазин")])
def test_a_legacy_byte_far_into_a_file_is_read_rightly(read, charset, word):
    lines = [A] * 300_000 + [f"{A}/{word}", A]
    assert read("\n".join(lines).encode(charset)) == lines


@pytest.mark.parametrize(
    ("data", "line"),
    [
        (TEXT.encode() + TEXT.encode("cp1252"), 4),
        (TEXT.encode("cp1252") + TEXT.encode(), 4),
        (TEXT.encode() * 100_000 + TEXT.encode("cp1252"), 200_002),
        (f"{A}/зелёный-чай-магазин\n".encode("cp1251") + f"{A}/зелёный-чай\n".encode(), 2),
    ],
    ids=["UTF-8 first", "UTF-8 last", "far apart", "Cyrillic"],
)
def test_a_file_in_two_charsets_is_refused_at_the_line_where_they_change(read, data, line):
    with pytest.raises(BadInput, match=rf"line {line} .*--encoding"):
        read(data)


@pytest.mark.parametrize("charset", ["mac-roman", "cp850", "utf-16", "utf-8-sig"])
def test_a_named_charset_is_not_guessed(read, notes, charset):
    assert read(TEXT.encode(charset), encoding=charset) == [A, B]
    assert not notes


def test_the_note_on_a_detected_charset_shows_the_decoded_text(read, notes):
    read(TEXT.encode("cp1252"))
    assert all(part in notes[0] for part in ("windows-1252", "müller", "--encoding"))


@pytest.mark.parametrize(
    ("encoding", "cause"), [("utf-8", "line 2 .*--encoding"), ("klingon", "no known"), ("hex", "no known")]
)
def test_a_named_charset_that_does_not_fit_is_refused(read, encoding, cause):
    with pytest.raises(BadInput, match=cause):
        read(TEXT.encode("cp1252"), encoding=encoding)


@pytest.mark.parametrize("shift", range(-2, 1))
def test_a_legacy_byte_at_the_edge_of_a_chunk_is_not_taken_for_utf8(read, shift):
    lines = ["x" * (CHUNK_BYTES + shift) + "é", B]
    assert read("\n".join(lines).encode("cp1252")) == lines


@pytest.mark.parametrize("shift", range(-3, 2))
def test_nothing_breaks_at_the_edge_of_a_chunk(read, shift):
    lines = ["x" * (CHUNK_BYTES + shift) + "€", B]
    assert read("\r\n".join(lines)) == lines


def test_the_longest_line_is_read_and_a_longer_one_is_named(read):
    assert read(f"{A}\n{'x' * MAX_LINE_CHARS}\r\n")[1] == "x" * MAX_LINE_CHARS
    with pytest.raises(BadInput, match=r"list\.txt: line 2 is over the limit"):
        read(f"{A}\n{'x' * (MAX_LINE_CHARS + 1)}\n")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "binary"),
        (bytes(100_000), "binary"),
        (TEXT.encode() * 5000 + TEXT.encode("utf-16"), "line 10001 holds a zero byte"),
        (b"%PDF-1.7\n", "PDF"),
        (b"{\\rtf1\\ansi", "plain text"),
        (b'<?xml version="1.0"?>\n<urlset>', "a sitemap or a feed, but"),
        (b"<!DOCTYPE html>", "HTML"),
        (gzip.compress(TEXT.encode())[:-9], "cut short"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"x")))), "unpack it"),
        (gzip.compress(b"x" * 8 * MAX_LINE_CHARS), "line 1 is over the limit"),
        (TEXT.encode("utf-16")[:-1], "cut short"),
        (zipped({"a.txt": A, "b.txt": B}), "zip of 2 files"),
        (b"PK\x03\x04 and no more", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_a_list_is_refused_with_its_name_and_the_cause(read, data, cause):
    with pytest.raises(BadInput, match=rf"list\.txt: .*{cause}"):
        read(data)


def test_keywords_keep_their_commas_quotes_hashes_and_zeros(read):
    lines = ["green tea", "a&b/c", "tea, green", '"exact words"', "#tag", "C # minor", "007"]
    assert read("# a comment\n" + "\n".join(lines), keywords=True) == lines
    assert read("code\nred\n", keywords=True) == ["code", "red"]


def test_words_after_a_url_are_kept_in_it_and_a_note_says_so(read, notes):
    lines = ["https://a.example/one", "https://b.example/two Cake shop"]
    assert read("\n".join(lines)) == lines
    assert len(notes) == 1 and "two Cake shop" in notes[0]
