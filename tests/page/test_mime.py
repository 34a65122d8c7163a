"""Tests of the ways in which bytes alone are recognized as HTML."""

import pytest

from scraperd.formats.mime import has_html_root, starts_like_html, starts_with_html_root


@pytest.mark.parametrize(
    ("data", "is_like_html", "starts_with_root", "has_root"),
    [
        (b"\xef\xbb\xbf\n<!-- saved -->\n<!DOCTYPE  HTML><p>Tea", True, True, True),
        (b"<head><title>Tea</title>", True, True, False),
        (b"<center>Down for maintenance</center>", True, False, False),
        (b'<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml">', True, False, True),
        (b"<p:sld/>", False, False, False),
        (b"<rss><![CDATA[<body>", False, False, True),
        (b"%PDF-1.7", False, False, False),
    ],
)
def test_a_whole_page_is_told_from_a_fragment_and_from_other_files(data, is_like_html, starts_with_root, has_root):
    assert starts_like_html(data) == is_like_html
    assert starts_with_html_root(data) == starts_with_root
    assert has_html_root(data) == has_root
