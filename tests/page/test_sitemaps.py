"""These tests check how fetched sitemaps are read, including malformed and oversized ones."""

import gzip
import tracemalloc

import pytest

from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_LINKS, MAX_SITEMAP_BYTES, MAX_SITEMAP_ENTRIES
from scraperd.model.options import Options
from scraperd.page.recipe import compile_recipe
from scraperd.page.scope import sort_links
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
    "cut before any URL": (XML[:90], "parse"),
    "no URL in its entries": ("<urlset><url><link>/1</link></url></urlset>", "parse"),
    "entities": ("<!DOCTYPE u [<!ENTITY a 'aaa'>]><urlset><url><loc>&a;</loc></url></urlset>", "parse"),
    "deep": ("<urlset>" + "<a>" * 200 + "</a>" * 200 + "</urlset>", "parse"),
    "huge tag": (f"<urlset a='{'x' * 2_000_000}'/>", "parse"),
    "cut gzip": (PACKED[:-4], "protocol"),
    "corrupt gzip": (PACKED[:-8] + bytes(8), "protocol"),
}


def read(body, size=16384):
    return read_pieces(open_sitemap(URL), gunzipped(iter(pieces(body, size))))


@pytest.mark.parametrize("size", [1, 16384])
@pytest.mark.parametrize("form", FORMS)
def test_every_sitemap_format_gives_its_urls(form, size):
    page = read(FORMS[form], size)
    assert (page.links, page.sitemaps) == (PAGES, [])


def test_an_index_gives_sitemaps():
    page = read("<sitemapindex><sitemap><loc>http://shop.test/1.xml</loc></sitemap></sitemapindex>")
    assert (page.links, page.sitemaps) == ([], ["http://shop.test/1.xml"])


def test_a_sitemap_may_list_more_than_the_protocol_allows():
    urls = [f"http://shop.test/{n}" for n in range(MAX_LINKS + 1)]
    body = f"<urlset>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</urlset>"
    assert read(gzip.compress(body.encode(), 1)).links == urls
    assert len(sort_links(compile_recipe(Options(sitemap=True)), urls, None).follow) == len(urls)
    assert read_pieces(open_sitemap(URL), [body[:-200].encode(), *pieces(body[-200:], 1)]).links == urls


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_sitemap_fails(fault):
    body, error = FAULTS[fault]
    with pytest.raises(FetchError) as raised:
        read(body)
    assert raised.value.error == error


@pytest.mark.parametrize("start", [b"<urlset><url><loc>", b"http://"])
def test_an_oversized_sitemap_takes_little_memory(start):
    bomb = gzip.compress(start + b"x" * MAX_SITEMAP_BYTES, 1)
    tracemalloc.start()
    try:
        with pytest.raises(FetchError, match="over the protocol's 50 MiB"):
            read(bomb)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


A, B, C = (f"http://shop.test/{name}?x=1&y=2" for name in "abc")
FIRST, LAST = (f"<url><loc>{url.replace('&', '&amp;')}</loc></url>" for url in (A, C))
PADDING = f"<!--{' ' * 70_000}-->"  # takes what follows past the head, which is read in one piece
MIDDLES = {
    "bare ampersand": (f"<url><loc>{B}&copy=3&reg</loc></url>", [f"{B}&copy=3&reg"], None),
    "html entity": ("<url><loc>/th&eacute;&#38;&x;</loc></url>", ["http://shop.test/th%C3%A9&&x;"], None),
    "cdata": (f"<url><loc><![CDATA[{B}&amp;&reg;]]></loc></url>", [f"{B}&amp;&reg;"], None),
    "nested": (f"<urlset><url><loc>{B}</loc></url></urlset>", [B], None),
    "control character": (f"<url><title>\x0b\0</title><loc>{B}</loc></url>", [B], None),
    "second file": (f"</urlset><?xml version='1.0'?><urlset><url><loc>{B}</loc></url>", [B], "not well formed"),
    "open tag": (f"<url><priority>0.5priority><loc>{B}</loc></url>", [B], "line 2: mismatched tag"),
    "open loc": (f"<url><loc>{B}</url>", [B], "mismatched tag"),
    "open entries": (f"<url><loc>{B}</loc>" * 300, [B] * 300, "left open"),
    "other case": (f"<URL><Loc>{B}</loc></url>", [B], "mismatched tag"),
    "stray end tags": ("</a></b></url>", [], "mismatched tag"),
    "open comment": ("<!-- to do", [], "not well formed"),
    "dashes in a comment": ("<!-- a--b -->", [], "not well formed"),
    "bad attribute": (f"<url><a href=x b></a><loc>{B}</loc></url>", [B], "not well formed"),
    "bracket in a URL": ("<url><loc>/b?x<3</loc></url>", [], "1 entry has no URL"),
    "tag in a URL": ("<url><loc>/b?x=<i>3</i></loc></url>", [], "1 entry has no URL"),
    "half a tag": ("<url><loc>/b/loc></url>", [], "1 entry has no URL"),
    "bad byte in a URL": ("<url><loc>/th\udce9</loc></url>", [], "1 entry has no URL"),
    "empty entries": ("<url><loc/></url><url/>", [], "2 entries have no URL"),
}


@pytest.mark.parametrize("size", [1, 16384])
@pytest.mark.parametrize("fault", MIDDLES)
def test_an_xml_error_neither_loses_nor_alters_other_urls(fault, size):
    middle, urls, detail = MIDDLES[fault]
    rest = f"{FIRST}\n{middle}{LAST}</urlset>".encode(errors="surrogateescape")
    page = read_pieces(open_sitemap(URL), [f"<urlset>{PADDING}".encode(), *pieces(rest, size)])
    assert page.links == [A, *urls, C]
    assert detail in page.detail if detail else page.detail is None


def test_a_sitemap_that_is_cut_anywhere_gives_whole_urls_and_says_so():
    body = f"<urlset>{FIRST}{LAST}</urlset>"
    for end in range(len(f"<urlset>{FIRST}"), len(body)):
        page = read(body[:end])
        assert page.links == [A, C][: body[:end].count("</loc>")]
        assert "not well formed" in page.detail


def test_a_server_warning_before_the_xml_is_ignored():
    page = read(f"<br /><b>Warning</b>: x<?xml version='1.0'?><urlset>{FIRST}</urlset>")
    assert (page.links, page.detail) == ([A], "The sitemap gave 1 URL, but it has other text before its XML.")


def test_an_empty_sitemap_says_so():
    assert read("<urlset/>").detail == "The sitemap lists no URL."


@pytest.mark.parametrize(("start", "entry"), [("", "http://a.test/\n"), ("<urlset>", "<url><loc>a:b</loc></url>")])
def test_entries_past_the_limit_are_counted(start, entry):
    page = read(start + entry * (MAX_SITEMAP_ENTRIES + 7000), 1001)
    assert len(page.links) == MAX_SITEMAP_ENTRIES
    assert page.detail == "The sitemap gave 100,000 URLs, but it lists 7,000 more, past the limit for one sitemap."


def test_relative_links_start_at_the_nearest_base():
    atom = """<feed xml:base="http://b.test/blog/"><entry xml:base="2026/"><link href="tea.v2"/></entry>
    <entry><source><link href="/other"/></source><link href="cake"/></entry>
    <entry><link xml:base="/x/" href="../pie"/></entry></feed>"""
    assert read(atom).links == ["http://b.test/blog/2026/tea.v2", "http://b.test/blog/cake", "http://b.test/pie"]
    entries = "".join(f"<url><loc>{link}</loc></url>" for link in ("a.html", "teas/1", "www.b.test/a"))
    links = ["http://shop.test/dir/a.html", "http://shop.test/dir/teas/1", "www.b.test/a"]
    assert read(f"<urlset>{entries}</urlset>").links == links
