"""These tests check that a page's title is the one that a browser shows, and how little is read to find it."""

import pytest

from scraperd.model.limits import MAX_TITLE_CHARS
from scraperd.page.head import BYTES_PAST_HEAD, HeadScanner
from tests.page.reading import pieces, read, reader

PARSERS = pytest.mark.parametrize("parser", ["lexbor", "html5lib"])
FILLER = "<p>words" * 5000
XHTML = '<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><head>{}</head><body>x</body></html>'


@PARSERS
@pytest.mark.parametrize(
    ("markup", "title"),
    [
        ("<title>\t One\r\n\ftwo\xa0 </title>", "One two\xa0"),
        ("<title>&lt;i&gt; &amp;lt; &euro &#128; &#1; &notit;</title>", "<i> &lt; &euro € \x01 ¬it;"),
        ("<title>a\0b</title>", "a\ufffdb"),
        ("<title>a <!-- b --> <i>c</i></title>", "a <!-- b --> <i>c</i>"),
        ("<title>Never closed<body>text", "Never closed<body>text"),
        ("<title></title><title>Second</title>", None),
        ("", None),
        ("<svg><title>Icon</title></svg>", None),
        ("<math><title>Sum</title></math><title>Real</title>", "Real"),
        ("<svg><foreignObject><title>Real</title></foreignObject></svg>", "Real"),
        ("<meta content='<title>Quoted</title>'><title>Real</title>", "Real"),
        ("<script><!--<script></script><title>Code</title></script><title>Real</title>", "Real"),
        ("<textarea><title>Typed</title></textarea><title>Real</title>", "Real"),
        ("<head><noscript><img src=pixel></noscript><title>Real</title></head><body>", "Real"),
        ("<noscript><title>Without scripts</title></noscript>", "Without scripts"),
        ("<div><title>Dropped with the body</title></div><frameset>", None),
        ("<title>Frames</title><frameset><frame></frameset>", "Frames"),
        pytest.param(f"<table><td><title>In a cell</title>{FILLER}</td><title>Moved</title>", "Moved", id="fostered"),
        pytest.param(f"<body>{FILLER}<title>Far down</title>", "Far down", id="far down"),
    ],
)
def test_the_title_is_the_one_that_a_browser_shows(markup, title, parser):
    for size in (1, 16384):
        assert read(markup, size=size, parser=parser).title == title


@pytest.mark.parametrize(
    "markup",
    [
        "<head><template><title>Part</title></template><title>Real</title>",
        "<template><div><template></template><title>Part</title></template><title>Real</title>",
        "<template><script>'</template>'</script><title>Part</title></template><title>Real</title>",
    ],
)
def test_a_title_in_a_template_does_not_count(markup):
    for size in (1, 16384):
        assert read(markup, size=size).title == "Real"
        assert read(markup, size=size, parser="html5lib").title == "Real"


def test_a_huge_title_is_cut():
    assert read(f"<title>{'é' * 100_000}</title>").title == "é" * MAX_TITLE_CHARS


@pytest.mark.parametrize("end", ["</head><body>", "<body class=a>", "</head>t", "</head>\n<div>"])
def test_reading_stops_soon_after_an_ordinary_head(end):
    reading = reader()
    assert not reading.feed(b"<html><head><title>Feed</title><script>'</head><body>'</script>")
    assert reading.feed(end.encode() + b" " * BYTES_PAST_HEAD)
    assert reading.finish().title == "Feed"


@pytest.mark.parametrize("charset", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "start",
    ["<title>Feed</title>", "<body><svg><title>Icon</title></svg><title>Feed</title>", "<p><title>Feed</title>"],
)
def test_an_endless_body_gives_its_title(start, charset):
    reading = reader("text/html")
    assert any(map(reading.feed, pieces((start + "and on " * 10_000).encode(charset), 4096)))
    assert reading.finish().title == "Feed"


@pytest.mark.parametrize("form", ["<script>{}</script>", "<style>{}</style>", "<!--{}-->", "<link href='{}'>"])
def test_a_long_token_is_not_scanned_again_for_each_piece(form, monkeypatch):
    scanned, token = [], HeadScanner._scan_token

    def counted(self, data):
        scanned.append(len(data) - self.position)
        return token(self, data)

    monkeypatch.setattr(HeadScanner, "_scan_token", counted)
    assert read(form.format("x" * 1_000_000) + "<title>After</title>", size=1000).title == "After"
    assert sum(scanned) < 10_000_000


@pytest.mark.parametrize(
    ("content_type", "start", "is_html"),
    [
        ("TEXT/HTML ; charset=utf-8", "words ", True),
        ("text/plain, text/html", "", True),
        ("text/html, */*", "", True),
        (None, "\n <!DOCTYPE html>", True),
        ("nonsense", "", True),
        ("unknown/unknown", "", True),
        (None, "words ", False),
        (None, "%PDF-1.4 ", False),
        ("text/plain", "", False),
        ("text/html, text/plain", "", False),
        ("application/octet-stream", "", False),
        ("image/svg+xml", "<svg>", False),
        ("application/xml", "<rss><channel>", False),
        ("application/xml", '<html xmlns="http://www.w3.org/1999/xhtml">', True),
    ],
)
def test_only_what_a_browser_takes_for_html_has_a_title(content_type, start, is_html):
    page = read(f"{start}<title>Name</title>", content_type, size=2)
    assert (page.is_html, page.title) == (is_html, "Name" if is_html else None)


def test_nosniff_is_obeyed():
    assert not read("<title>Name</title>", None, headers=[("X-Content-Type-Options", "nosniff")]).is_html


@pytest.mark.parametrize("content_type", ["application/pdf", "image/png", "text/plain", "application/zip"])
def test_what_is_not_html_is_not_read(content_type):
    assert reader(content_type, fields={"a": "css:a"}, follow=True).feed(b"x")


@PARSERS
@pytest.mark.parametrize(
    ("head", "title"),
    [
        ('<script src="a.js"/><title>Café</title>', "Café"),
        ("<title><![CDATA[R&amp;D <b>]]></title>", "R&amp;D <b>"),
        ("<script>//<![CDATA[\n a < b //]]></script><title>Café</title>", "Café"),
        ("<title/>", None),
    ],
)
def test_xhtml_is_read_as_xml(head, title, parser):
    assert read(XHTML.format(head), "application/xhtml+xml", parser=parser).title == title
