"""These tests check how a page's charset is chosen, and that its bytes are decoded as in a browser."""

import pytest
import webencodings

from scraperd.formats.charsets import decode, detect_charset
from scraperd.page.links import absolute
from scraperd.page.sitemap import open_sitemap
from tests.page.reading import URL, read, read_pieces

WORD = "Привет"
TITLE = f"<title>{WORD}</title>".encode("koi8-r")
META = b"<meta charset=koi8-r>"


@pytest.mark.parametrize(
    ("label", "data", "text"),
    [
        ("us-ascii", b"\x80\x81\x8d\x9f", "€\x81\x8dŸ"),
        ("iso-8859-9", b"\x80\xfe", "€ş"),
        ("tis-620", b"\x80\xa1\xdb", "€ก\ufffd"),
        ("koi8-u", b"\xa4\xa7\xae", "єїў"),
        ("x-user-defined", b"a\x80", "a\uf780"),
        ("sjis", b"\x87\x40\x81\x60\x81 a", "①～\ufffd a"),
        ("euc-jp", b"\xbc\xa1\x8e\xb1a", "次ｱa"),
        ("iso-2022-jp", b"\x1b$B<!\x1b(I1\x1b(J\\\x1b(B", "次ｱ¥"),
        ("ks_c_5601-1987", b"\x8c\x63\xb0\xa1", "똠가"),
        ("gb2312", b"\xe9\x46\x94\x39\xfc\x36", "镕😀"),
        ("gbk", b"\x805", "€5"),
        ("euc-jp", b"\xad\xa1\xfc\xe2\xa1\xc1", "①髙～"),
        ("big5", b"\xa3\xe1", "€"),
        ("big5", b"\x9d\xef\xf9\xd6", "嘅碁"),
        ("utf-8", b"a\xe2\x82b\xed\xa0\x80", "a\ufffdb\ufffd\ufffd\ufffd"),
    ],
)
def test_a_charset_label_is_decoded_as_a_browser_decodes_it(label, data, text):
    body = b"<title>" + data + b"</title>"
    assert read(body, f"text/html; charset={label}", size=1).title == text
    assert read(body, f"text/html; charset={label}", fields={"t": "css:title"}).fields == {"t": text}


@pytest.mark.parametrize("name", sorted(set(webencodings.LABELS.values())))
def test_any_bytes_decode_to_text_that_can_be_stored(name):
    data = bytes(byte for lead in range(0x80, 0x100, 3) for trail in range(0, 0x100, 5) for byte in (lead, trail))
    assert decode(data + b"\x81", name).encode()


@pytest.mark.parametrize("parser", ["lexbor", "html5lib"])
@pytest.mark.parametrize(
    ("body", "parameters", "source"),
    [
        (f"\ufeff<title>{WORD}</title>".encode("utf-16be"), "; charset=koi8-r", "BOM"),
        (f"\ufeff<meta charset=koi8-r><title>{WORD}</title>".encode(), "", "BOM"),
        (f"<title>{WORD}</title>".encode("utf-16le"), "; charset=utf-16", "header"),
        (b"<meta charset=utf-8>" + TITLE, '; x="a;charset=b"; Charset="KOI8-R"', "header"),
        (TITLE, "; charset=koi8-r, text/html", "header"),
        (META + TITLE, "; charset=klingon", "meta"),
        (b"<meta charset=klingon>" + META + b"<meta charset=utf-8>" + TITLE, "", "meta"),
        (b"<META CONTENT='text/html;Charset = koi8-r' HTTP-EQUIV=content-type>" + TITLE, "", "meta"),
        (b"<!--<meta charset=gbk>--><script>'<meta charset=gbk>'</script>" + TITLE + META, "", "meta"),
        pytest.param(TITLE + b"<style>" + b" " * 200_000 + b"</style>" + META, "", "meta", id="late in the head"),
        (TITLE + b"</head><body><p>text" + META, "", "meta"),
        (f"<meta charset=utf-16><title>{WORD}</title>".encode(), "", "meta"),
        (f"<meta charset=iso-2022-jp><title>{WORD}</title>".encode("iso-2022-jp"), "", "meta"),
        (b"<?xml version='1.0' encoding='koi8-r'?>" + TITLE, "", "XML declaration"),
        (f"<title>{WORD}</title>".encode(), "", "none declared, and valid as UTF-8"),
        (f"<title>{WORD}</title>".encode() + b"<!-- \xa9 -->", "", "detected"),
        (f"<title>{WORD}</title>".encode("iso-2022-jp"), "", "detected"),
    ],
)
def test_the_charset_comes_from_the_first_source_that_has_one(body, parameters, source, parser):
    page = read(body, "text/html" + parameters, size=1 + len(body) // 100, parser=parser)
    assert (page.title, page.charset_source) == (WORD, source)


@pytest.mark.parametrize(("charset", "unknown"), [("euc-jp", b"\xa9\xa1"), ("big5", b"\x81\xa1")])
def test_an_unknown_double_byte_character_does_not_corrupt_the_next_ones(charset, unknown):
    assert decode(unknown + "天下".encode(charset), charset) == "\ufffd天下"


def test_a_charset_that_browsers_refuse_gives_no_title():
    assert read("<title>Name</title>", "text/html; charset=iso-2022-kr").title is None


@pytest.mark.parametrize(
    ("title", "codec"),
    [
        ("Новости нашего города за неделю", "cp1251"),
        ("Новости нашего города за неделю", "koi8-r"),
        ("今日の天気と週間予報について", "cp932"),
        ("今日の天気と週間予報について", "euc-jp"),
        ("欢迎访问我们的网站首页", "gbk"),
        ("오늘의 날씨와 주간 예보", "cp949"),
        ("Strona główna naszego sklepu", "cp1250"),
        *(
            (title, "cp1252")
            for title in ("© 2020 Acme", "Acme® Tools", "£5 off", "Niño", "Città di Roma", "Très bien")
        ),
    ],
)
def test_an_undeclared_legacy_charset_is_detected(title, codec):
    assert read(f"<title>{title}</title><body><p>Plain words".encode(codec), "text/html").title == title


@pytest.mark.parametrize(("text", "charset"), [("今日の天気と週間予報", "euc-jp"), ("欢迎访问我们的网站首页", "gbk")])
def test_a_sample_that_ends_within_a_character_is_detected(text, charset):
    assert detect_charset(text.encode(charset)[:-1]) == charset


def test_fields_use_a_charset_that_is_declared_after_the_title():
    body = b"<title>Plain</title><body>" + b"<p>text" * 9000 + META + f"<h1>{WORD}".encode("koi8-r")
    assert read(body, "text/html", fields={"h": "css:h1"}).fields == {"h": WORD}


@pytest.mark.parametrize("name", sorted(set(webencodings.LABELS.values())))
def test_a_link_and_a_sitemap_are_read_in_any_charset(name):
    assert absolute("/?q=é€", "http://shop.test/", name).startswith("http://shop.test/?q=")
    sitemap = f"<?xml version='1.0' encoding='{name}'?><urlset><url><loc>http://shop.test/</loc></url></urlset>"
    assert read_pieces(open_sitemap(URL), [sitemap.encode()]).links == ["http://shop.test/"]
