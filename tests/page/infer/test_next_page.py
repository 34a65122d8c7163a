"""`next_page` finds a listing's next page, and takes nothing else for one. The page's own URL is /dir/page."""

import pytest

from scraperd.model.urls import parse_url
from scraperd.page.document import html_document
from scraperd.page.infer.next_page import find_next_page
from tests.page.reading import read


def next_page(body):
    url = read(body, fields={"v": "next_page"}).fields["v"]
    return url and url.removeprefix("http://shop.test")


@pytest.mark.parametrize(
    "pager",
    [
        '<a href="?page=2">Next</a>',
        '<a href="?page=2">Nächste Seite »</a>',
        '<a href="?page=2">下一页</a>',
        '<a href="?page=2">次へ</a>',
        '<a href="?page=2">Older posts</a>',
        '<link rel=next href="?page=2">',
        '<a href="?page=2" aria-label="Page suivante"><svg></svg></a>',
        '<li class=next><a href="?page=2"><i></i></a>',
        '<a href="?page=9">»</a><a href="?page=2">›</a>',
        '<b>1</b> | <a href="?page=2">2</a> | <a href="?page=3">3</a>',
        '<ul><li class=active><a href="?page=1">1</a></li> <li><a href="?page=2">2</a><li><a href="?page=3">3</a>',
        '<div class=slider><a class=next href="/offer/7">›</a></div><a href="?page=2">Next</a>',
    ],
)
def test_the_next_link_is_found_however_it_is_labelled(pager):
    assert next_page(pager) == "/dir/page?page=2"


def test_a_next_link_with_a_cursor_is_found():
    assert next_page('<a href="?after=t3_abc">next ›</a>') == "/dir/page?after=t3_abc"


@pytest.mark.parametrize(
    "body",
    [
        '<div class=pagination><a rel=next href="/2026/03/green-tea">Green tea</a></div>',
        '<a href="/dir/other">Next</a>',
        '<a href="/posts/2">Next post</a>',
        '<a href="?page=1">1</a> <a href="?page=2">2</a> <b>3</b>',
        '<li class="next disabled"><a href="?page=2">Next</a>',
        '<a href="#">Next page</a>',
        '<a href="?page=7">Last »</a>',
        '<a href="http://other.test/?page=2">Next</a>',
        "<p>No links</p>",
    ],
)
def test_no_other_link_is_taken_for_the_next_page(body):
    assert next_page(body) is None


def test_next_is_preferred_to_a_number_that_leads_to_the_same_page():
    pager = '<b>1</b> <a href="?page=2&from=number">2</a> <a href="?page=2&from=next">Next</a>'
    assert next_page(pager) == "/dir/page?page=2&from=next"


@pytest.mark.parametrize(("later_links", "url"), [("", None), ("<a href=/page/9>9</a>", "http://shop.test/page/3")])
def test_a_next_link_in_the_head_does_not_count_if_the_pager_ends_at_this_page(later_links, url):
    body = f"<link rel=next href=/page/3><div class=pager><a href=/>1</a> <b>2</b> {later_links}</div>"
    assert find_next_page(html_document(parse_url("http://shop.test/page/2"), [], body.encode())) == url


@pytest.mark.parametrize(
    ("query", "next_query", "is_next"),
    [
        ("q=tea", "q=tea&s=15", True),
        ("q=tea&s=15", "q=tea&s=30", True),
        ("b=11", "b=21", True),
        ("story=17", "story=29", False),
        ("id=20", "id=30", False),
        ("q=tea", "q=tea&limit=50", False),
    ],
)
def test_an_offset_is_known_by_its_steps_whatever_its_name_is(query, next_query, is_next):
    document = html_document(parse_url(f"http://shop.test/s?{query}"), [], f'<a href="?{next_query}">Next</a>'.encode())
    assert (find_next_page(document) is not None) == is_next
