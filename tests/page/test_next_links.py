"""What --next finds on a page, and what a page says about the end of its listing."""

import pytest

from scraperd.engine.fetch.next_page import counted_on
from scraperd.page.next_link import SCRIPT_CLICK
from tests.page.reading import read

JSON = "application/json"


@pytest.mark.parametrize(
    ("body", "spec", "link"),
    [
        ("<a class=n>Next</a><a class=n href='?p=2'>Next</a>", ".n", "?p=2"),
        ("<a class=n href=#>Next</a><a class=n href='?p=2'>Next</a>", ".n", "?p=2"),
        ("<link rel='Next x' href=/2>", "rel", "/2"),
        ("<feed xmlns='urn:a'><link rel='next' href='/2'/></feed>", "rel", "/2"),
        ("<li class=n><span><a href=/2>Next</a></span>", ".n", "/2"),
        ("<a href=/2><b><i class=n></i></b></a>", ".n", "/2"),
        ("<a class='n disabled:grey' href=/2 onclick='count()'>Next</a>", ".n", "/2"),
        ("<select><option selected value=/1><option value=/2></select>", "option[selected] + option", "/2"),
        ("<p class=n>/2</p>", ".n", "/2"),
        ("<span class=n>Next</span>", ".n", None),
        ("<li class='page-item disabled'><a class=n href=#>Next</a>", ".n", None),
        ("<a class=n aria-disabled=true href=/9>Next</a>", ".n", None),
        ("<div class=n><button disabled>Next</button></div>", ".n", None),
        ("<button class=n type=button>Next</button>", ".n", SCRIPT_CLICK),
        ("<span class=n onclick='go(2)'>Next</span>", ".n", "javascript:go(2)"),
        ("<li class=n><a data-page=2 ng-click='next()'>Next</a>", ".n", SCRIPT_CLICK),
        ("<a class=n href=# data-page=2>Next</a>", ".n", SCRIPT_CLICK),
        ("<a class=n href=#>Next</a>", ".n", "#"),
        ("<a class=n role=button>Next</a>", ".n", SCRIPT_CLICK),
        ("<span class=n data-page=2>Next</span>", ".n", SCRIPT_CLICK),
        ("<li class=n><span hx-get=/2>Next</span>", ".n", SCRIPT_CLICK),
        ("<a class=n @click.prevent=next>Next</a>", ".n", SCRIPT_CLICK),
        ("<form><button class=n data-page=2>Next</button></form>", ".n", SCRIPT_CLICK),
        ("<form><input type=hidden name=p value=2><button class=n data-page=2>", ".n", "http://shop.test/dir/page"),
        ("<a class=n data-v-1a data-page='' data-testid=next>Next</a>", ".n", None),
        ("<li class=n><span class=disabled data-page=2>Next</span>", ".n", None),
        ("<div class='pager prev-disabled'><a class=n href='?p=2'>Next</a>", ".n", "?p=2"),
        ("<div class='pager next-disabled'><a class=n href='?p=2'>Next</a>", ".n", None),
        ('{"n": [null, "", "/2"]}', "json:n", "/2"),
        ('{"n": false}', "json:n", None),
    ],
)
def test_the_next_link_is_the_first_that_leads_somewhere(body, spec, link):
    assert read(body, next=spec).next == link


@pytest.mark.parametrize(
    ("pager", "goes_on"),
    [
        ("<button>1</button><button>2</button><button aria-label=Next>›</button>", True),
        ("<div role=button aria-label='Next Page' class=pager-button></div>", True),
        ("<a href=#>1</a><a href=#>2</a><a href=\"javascript:__doPostBack('p', '2')\">Next</a>", True),
        ("<button disabled>Next</button>", False),
        ("<button aria-disabled=true>Next</button>", False),
        ("<a href=#>1</a><a href=#>Next</a>", False),
        ("<a href=#>1</a><a href=# class=active>2</a><a href=#>Next</a>", False),
        ("</nav><div class=carousel><button>Next</button></div>", False),
    ],
)
def test_next_auto_does_not_take_a_pager_without_links_for_the_end(pager, goes_on):
    page = read(f"<li>Tea</li><nav class=pagination>{pager}</nav>", each="li", fields={"v": "css::scope"}, next="auto")
    assert page.next == (SCRIPT_CLICK if goes_on else None)


@pytest.mark.parametrize(
    ("previous", "current", "following"),
    [
        ("/c/7", "/c/7?page=2", "/c/7?page=3"),
        ("/?n=20", "/?start=20&n=20", None),
        ("/", "/?start=20", "/?start=40"),
        ("/p/08/x5", "/p/09/x5", "/p/10/x5"),
        ("/?after=a1b7", "/?after=c3d9", None),
        ("/?before=90", "/?before=80", None),
        ("/a", "/b", None),
    ],
)
def test_the_url_behind_a_placeholder_is_guessed_only_if_one_number_counts_up(previous, current, following):
    assert counted_on(previous, current) == following


def test_the_next_link_is_resolved_against_the_page():
    assert read("<a href='?p=2'>Next</a>", next="a").next_url == "http://shop.test/dir/page?p=2"


@pytest.mark.parametrize(
    ("body", "spec", "cursor"),
    [
        ('{"n": 0}', "json:n", 0),
        ('{"n": {}}', "json:n", None),
        ('{"n": [{"sort": [5, "a"]}]}', "json:n[-1].sort", [5, "a"]),
        ('{"n": [{"sort": [5]}]}', "json:n[*].sort | [-1]", [5]),
        ('{"n": [{"rel": "next", "c": "x"}]}', "json:n[?rel=='next'].c", "x"),
        ("<input name=c value=abc>", "css:input", "abc"),
        ("<b>abc</b>", "css:b", "abc"),
    ],
)
def test_a_cursor_may_be_any_value_that_is_not_empty(body, spec, cursor):
    assert read(body, next=spec, next_param="c").next == cursor


@pytest.mark.parametrize(
    ("body", "notices"),
    [
        ("<ul></ul>", {"ordinary"}),
        ("<a href=/>Home</a> Sorry, we couldn't find any teas.", {"ordinary", "no_more"}),
        ("<p>Keine weiteren Artikel", {"no_more"}),
        ("<title>Wartungsarbeiten</title><p>Bitte Geduld", {"unavailable"}),
        ("<p>Site en maintenance", {"unavailable"}),
        ("<p>Garden maintenance. " + "Long text. " * 200, set()),
        ("<h1>Sign in</h1><input name=mail>", {"login"}),
        ("<header><a href=/c>Cart 0 items</a></header><h1>Down for maintenance</h1>", {"ordinary", "unavailable"}),
        ("<p>No products in the cart.<p>Back soon", {"unavailable"}),
        ("<div class=mini-cart>0 items</div><nav>No posts</nav><p>Back soon", {"unavailable"}),
        ("<h1>Down for maintenance</h1><p>No products can be shown", {"unavailable", "disputed_no_more"}),
        ("<title>Maintenance jobs</title><h1>No jobs found</h1>", {"unavailable", "no_more"}),
        ("<h1>Please try again</h1><p>No results", {"unavailable", "no_more"}),
        ("<body class=has-cart><nav>Cart 0 items</nav><main><header>No results</header></main>", {"no_more"}),
        ("<script src=app.js></script>", set()),
    ],
)
def test_a_page_without_items_is_classified_by_what_it_says(body, notices):
    assert set(read(body, each="li", fields={"v": "css:b"}, next_param="page").clues.notices) == notices


@pytest.mark.parametrize(
    ("body", "notice"),
    [
        ('{"rows": [], "error": null, "message": "All well"}', "ordinary"),
        ("{}", "ordinary"),
        ('{"error": "There is nothing here"}', "no_more"),
        ('{"error": "Page not found"}', "no_more"),
        ('{"error": "No more results for this cursor"}', "no_more"),
        ('{"rows": [], "error": {"code": 0}}', "ordinary"),
        ('{"error": "Cursor not found or expired"}', "error"),
        ('{"error": {"code": 404, "message": "Session not found"}}', "error"),
        ('{"error": "API key not found"}', "error"),
        ('{"error": "No more requests allowed today"}', "error"),
        ('{"rows": [], "success": false}', "error"),
        ('{"message": "Token expired"}', "error"),
        ('{"data": null, "errors": [{"message": "Throttled"}]}', "graphql_errors"),
        ('{"rows": [{"id"', "not_json"),
    ],
)
def test_a_json_response_without_items_is_classified_by_what_it_says(body, notice):
    assert next(iter(read(body, JSON, each="json:rows", next_param="page").clues.notices)) == notice
