import gzip
import tracemalloc

import pytest

from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_LINKS, MAX_SITEMAP_BYTES
from scraperd.page.sitemap import open_sitemap
from scraperd.web.decoding import gunzipped
from tests.page.reading import URL, pieces, read_pieces

PAGES = ["http://shop.test/é?a&b", "http://shop.test/2"]
XML = """<urlset xmlns="urn:any" xmlns:image="urn:image"><url><loc>
  http://shop.test/é?a&amp;b </loc><image:image><image:loc>http://shop.test/a.png</image:loc></image:image></url>
  <url><loc/></url><url><loc><![CDATA[/2]]></loc></url></urlset>"""
PACKED = gzip.compress(XML.encode(), mtime=0)
FORMS = {
    "xml": XML,
    "blank start": f"\ufeff\n<?xml version='1.0'?><!-- made -->{XML}",
    "utf-16": f"<?xml version='1.0' encoding='utf-16'?>{XML}".encode("utf-16"),
    "latin-1": f"<?xml version='1.0' encoding='iso-8859-1'?>{XML}".encode("latin-1"),
    "prefixed": "<s:urlset xmlns:s='a'><s:url><s:loc>http://shop.test/é?a&amp;b</s:loc></s:url>"
    "<s:url><s:loc>/2</s:loc></s:url></s:urlset>",
    "gzip": PACKED,
    "gzip and junk": PACKED + b"\0\0\0",
    "gzip in two members": gzip.compress(XML.encode()[:50]) + gzip.compress(XML.encode()[50:]),
    "text": f"\ufeff{PAGES[0]}\r\n\r\n {PAGES[1]}",
    "rss": "<rss><channel><link>/</link><item><link>http://shop.test/é?a&amp;b</link></item>"
    "<item><link>/2</link></item></channel></rss>",
    "atom": "<feed><entry><link rel='edit' href='/e'/><link href='http://shop.test/é?a&amp;b'/></entry>"
    "<entry><link href='/2'/></entry></feed>",
}
FAULTS = {
    "empty": (" ", "parse"),
    "html": ("<!DOCTYPE html><html><body>Not found</body></html>", "parse"),
    "words": ("Not found", "parse"),
    "binary": (b"\x89PNG\0\x1a\xff", "parse"),
    "cut xml": (XML[:-5], "parse"),
    "entities": ("<!DOCTYPE u [<!ENTITY a 'aaa'>]><urlset><url><loc>&a;</loc></url></urlset>", "parse"),
    "deep": ("<urlset>" + "<a>" * 200 + "</a>" * 200 + "</urlset>", "parse"),
    "huge tag": (f"<urlset a='{'x' * 2_000_000}'/>", "parse"),
    "cut gzip": (PACKED[:-4], "protocol"),
    "corrupt gzip": (PACKED[:-8] + bytes(8), "protocol"),
    "too many": ("http://a.test/\n" * (MAX_LINKS + 1), "too_large"),
}


def read(body, size=16384):
    return read_pieces(open_sitemap(URL), gunzipped(iter(pieces(body, size))))


@pytest.mark.parametrize("size", [1, 16384])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_its_pages(form, size):
    page = read(FORMS[form], size)
    assert (page.links, page.sitemaps) == (PAGES, [])


def test_an_index_gives_sitemaps():
    page = read("<sitemapindex><sitemap><loc>http://shop.test/1.xml</loc></sitemap></sitemapindex>")
    assert (page.links, page.sitemaps) == ([], ["http://shop.test/1.xml"])


def test_the_largest_sitemap_is_read():
    urls = [f"http://shop.test/{n}" for n in range(MAX_LINKS)]
    body = f"<urlset>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</urlset>"
    assert read(gzip.compress(body.encode(), 1)).links == urls
    assert read_pieces(open_sitemap(URL), [body[:-200].encode(), *pieces(body[-200:], 1)]).links == urls


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_sitemap_fails(fault):
    body, error = FAULTS[fault]
    with pytest.raises(FetchError) as raised:
        read(body)
    assert raised.value.error == error


@pytest.mark.parametrize("start", [b"<urlset><url><loc>", b"http://"])
def test_a_bomb_takes_little_memory(start):
    bomb = gzip.compress(start + b"x" * MAX_SITEMAP_BYTES, 1)
    tracemalloc.start()
    try:
        with pytest.raises(FetchError, match="over the protocol's 50 MiB"):
            read(bomb)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
