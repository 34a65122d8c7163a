"""These tests check when a Refresh header or <meta> tag counts as a redirect."""

import pytest

from scraperd.page.head import BYTES_PAST_HEAD
from tests.page.reading import read, reader

NEXT = "http://shop.test/dir/next"
META = '<meta http-equiv="refresh" content="0; url=next">'


@pytest.mark.parametrize(
    ("content", "target"),
    [
        ("0;url=next", NEXT),
        (" 5.9 , URL = 'next' and more", NEXT),
        (".5 next", NEXT),
        ("1;'next", NEXT),
        ("0; url=//other.test/#top", "http://other.test/"),
        ("0; urlish", "http://shop.test/dir/urlish"),
        ("6; url=next", None),
        ("9" * 5000 + "; url=next", None),
        ("0", None),
        ("0; url=page#part", None),
        ("-1; url=next", None),
        ("url=next", None),
        ("0x; url=next", None),
        ("0; url=javascript:go()", None),
        ("0; url=http://[", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_quick_refresh_to_another_page_is_a_redirect(content, target):
    assert read(f'<title>Moved</title><meta http-equiv=REFRESH content="{content}">').refresh == target
    assert read("Moved", "text/plain", headers=[("refresh", content)]).refresh == target


@pytest.mark.parametrize("options", [{}, {"parser": "html5lib"}, {"fields": {"p": "css:p"}}])
@pytest.mark.parametrize(
    ("markup", "target"),
    [
        (f"<title>T</title></head>{META}<body>", NEXT),
        (f"<title>T</title><script>'</head><body>'</script><div></div>{META}</head><body>", NEXT),
        (f"<body><p>No title{META}", NEXT),
        (f"<title>T</title><noscript></noscript>{META}", NEXT),
        (f"<title>T</title><meta http-equiv=refresh content=soon>{META}", NEXT),
        (f"<base href=/other/><title>T</title>{META}", "http://shop.test/other/next"),
        (f"<title>T</title>{META}<base href=/other/>", NEXT),
        ("<title>T</title><meta http-equiv=refresh content='0;next?a&amp;b&copy=1'>", f"{NEXT}?a&b&copy=1"),
        (f"<title>T</title><meta http-equiv=refresh content=60>{META}", None),
        (f"<title>T</title><noscript>{META}</noscript>", None),
        (f"<title>T</title><noscript><img src=pixel>{META}</noscript>", None),
        (f"<title>T</title><template>{META}</template>", None),
        (f"<title>T</title><!--[if IE]>{META}<![endif]-->", None),
        (f"<title>T</title><script>'{META}'</script>", None),
    ],
)
def test_a_meta_counts_where_a_browser_obeys_it(markup, target, options):
    assert read(markup, size=3, **options).refresh == target


def test_a_short_page_may_have_its_meta_in_the_body():
    body = f"<head><title>Moved</title></head><body><p>One moment{META}</body>"
    for size in (1, 1000):
        assert read(body, size=size, headers=[("Content-Length", str(len(body)))]).refresh == NEXT


@pytest.mark.parametrize("options", [{}, {"fields": {"p": "css:p"}}])
@pytest.mark.parametrize(("beyond", "target"), [(-1500, NEXT), (0, NEXT), (1, None)])
def test_a_long_page_may_have_its_meta_early_in_the_body(beyond, target, options):
    body = (
        "<head><title>Moved</title></head>"
        + "<body>".ljust(BYTES_PAST_HEAD + beyond - len(META))
        + META
        + "text " * 9000
    )
    for size in (7, 1000, len(body)):
        assert read(body, size=size, **options).refresh == target


def test_no_refresh_is_awaited_after_the_end_tag_of_the_page():
    reading = reader()
    assert not reading.feed(b"<head><title>T</title></head><body>text</body>")
    assert reading.feed(b"</HTML>")


def test_the_header_comes_before_the_meta():
    headers = [("Refresh", "0; url=/é".encode().decode("latin-1"))]
    assert read(META, headers=headers).refresh == "http://shop.test/%C3%A9"
