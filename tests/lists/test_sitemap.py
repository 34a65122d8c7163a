"""Sitemaps and feeds on disk."""

import gzip

import pytest

from scraperd.model.errors import BadInput

A, B = "https://a.example/é?x=1&y=2", "http://b.example/two"
URLSET = f"<urlset><url><loc>{A}</loc></url>\n<url><loc>{B}</loc></url></urlset>"
FORMS = {
    "urlset": f"\n<?xml version='1.0'?>{URLSET}",
    "gzip": gzip.compress(URLSET.encode(), mtime=0),
    "utf-16": URLSET.encode("utf-16"),
    "copied from a browser": f"This XML file has no style information.\n{URLSET}",
    "rss": f"<rss><channel><link>/</link><item><link>{A}</link></item><item><link>{B}</link></item></channel></rss>",
    "atom": f"<feed xml:base='http://b.example/'><entry><link href='{A}'/></entry><entry><link href='two'/></entry>",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_sitemap_on_disk_is_a_list(read, form):
    assert read(FORMS[form]) == [A, B]


def test_a_long_sitemap_is_read_to_its_end(read):
    assert read("<urlset>" + f"<url><loc>{B}</loc></url>" * 9000 + "</urlset>") == [B] * 9000


def test_a_note_says_what_could_not_be_read(read, notes):
    assert read(URLSET[:-30]) == [A]
    assert any("line 2: it ends too soon" in note and "1 entry has no URL" in note for note in notes)


def test_a_relative_link_is_not_taken_for_a_host(read, notes):
    assert read("<urlset><url><loc>tea.html</loc></url></urlset>") == ["./tea.html"]
    assert any("relative" in note for note in notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"<sitemapindex><sitemap><loc>{B}</loc></sitemap></sitemapindex>", "index's URL with --sitemap"),
        ("<urlset/>", "lists no URL"),
        (f"<!DOCTYPE u [<!ENTITY a 'b'>]>{URLSET}", "never expanded"),
    ],
)
def test_a_sitemap_that_gives_no_pages_is_refused(read, text, message):
    with pytest.raises(BadInput, match=message):
        read(text)


def test_a_list_of_sitemaps_may_be_a_saved_index_but_not_a_saved_sitemap(read):
    assert read(f"<sitemapindex><sitemap><loc>{B}</loc></sitemap></sitemapindex>", of_sitemaps=True) == [B]
    with pytest.raises(BadInput, match="without --sitemap"):
        read(URLSET, of_sitemaps=True)
