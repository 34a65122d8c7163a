"""These tests check which links are found on a page, and which of them a crawl follows."""

import pytest

from scraperd.model.limits import MAX_LINKS
from scraperd.model.options import Options
from scraperd.page.recipe import compile_recipe
from scraperd.page.scope import sort_links
from tests.page.reading import read

PAGE = """<a href=a>1</a><base href="//cdn.test/x/"><base href=/no/><a href=b rel="ugc NoFollow">2</a><a>3</a>
<a href="http://[">4</a><a href="mailto:a@b.test">5</a><img src=i.png><!-- <a href=c> --><a href=a>6</a>"""


def sort(links, hosts=("www.shop.co.uk",), **options):
    found = sort_links(compile_recipe(Options(**options)), links, hosts)
    return [url.href for url in found.follow], [url.href for url in found.outside], found.skipped


@pytest.mark.parametrize("parser", ["lexbor", "html5lib"])
def test_anchors_are_resolved_against_the_first_base(parser):
    page = read(PAGE, follow=True, parser=parser)
    assert (page.links, page.nofollow) == (["http://cdn.test/x/a", "http://[", "mailto:a@b.test"], 1)
    assert read(PAGE).links == []


def test_chosen_links_are_taken_in_spite_of_nofollow():
    page = read("<meta name=robots content=nofollow>" + PAGE, follow=True, links="a[rel], img, a:not([href])")
    assert (page.links, page.nofollow) == (["http://cdn.test/x/b", "http://cdn.test/x/i.png"], 0)


@pytest.mark.parametrize(("rule", "passed"), [("noindex,NOFOLLOW", 1), ("none", 1), ("max-image-preview: none", 0)])
def test_a_page_can_forbid_all_its_links(rule, passed):
    page = read(f"<meta name=ROBOTS content='{rule}'><a href=a>", follow=True)
    assert (len(page.links), page.nofollow) == (1 - passed, passed)


def test_a_query_is_in_the_pages_charset():
    page = read(b"<a href='/\xe9?q=\xe9&#1103;'>", "text/html; charset=latin1", follow=True)
    assert page.links == ["http://shop.test/%C3%A9?q=%E9%26%231103%3B"]


def test_links_are_kept_once_in_order_and_the_rest_counted():
    links = [
        "https://www.shop.co.uk:8/b#1",
        "http://www.shop.co.uk./",
        "HTTPS://www.shop.co.uk:8/b#2",
        "tel:1",
        "http://[",
    ]
    assert sort([*links, "http://shop.co.uk/"]) == (
        ["https://www.shop.co.uk:8/b", "http://www.shop.co.uk./"],
        [],
        {"not_http": 1, "bad_url": 1, "scope": 1},
    )


@pytest.mark.parametrize(
    ("listed", "linked", "within"),
    [
        ("www.shop.co.uk", "img.shop.co.uk", True),
        ("www.shop.co.uk", "other.co.uk", False),
        ("ann.github.io", "bob.github.io", False),
        ("a.xn--80a1acny.xn--p1ai", "b.xn--80a1acny.xn--p1ai", True),
        ("127.0.0.1", "127.1.0.1", False),
        ("localhost", "localhost", True),
        ("localhost", "intranet", False),
    ],
)
def test_a_domain_ends_at_its_public_suffix(listed, linked, within):
    assert bool(sort([f"http://{linked}/"], (listed,), scope="domain")[0]) == within


def test_every_host_is_followed_when_the_scope_is_unlimited():
    assert sort(["http://a.test/"], scope="any")[0] == sort(["http://a.test/"], None)[0] == ["http://a.test/"]


def test_include_narrows_the_crawl_and_exclude_also_applies_to_outside_links():
    links = ["http://a.test/docs/1", "http://a.test/docs/x", "http://a.test/blog", "http://b.test/", "http://b.test/x"]
    assert sort(links, ("a.test",), outside=True, include=("/docs/",), exclude=("x$",)) == (
        ["http://a.test/docs/1"],
        ["http://b.test/"],
        {"exclude": 2, "include": 1},
    )


def test_one_page_gives_a_bounded_number_of_links():
    follow, _, skipped = sort((f"http://a.test/{n}" for n in range(MAX_LINKS + 2)), None)
    assert (len(follow), skipped) == (MAX_LINKS, {"too_many": 2})
