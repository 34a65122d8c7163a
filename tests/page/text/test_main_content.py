"""These tests check that the main content of several kinds of page is found, without its boilerplate."""

import pytest
from selectolax.lexbor import LexborHTMLParser

from scraperd.page.text import main_content
from scraperd.page.text.visible import inner_text

ARTICLE = "<meta property=og:type content=article>"
THREAD = ARTICLE + '<script type="application/ld+json">{"@type": "DiscussionForumPosting"}</script>'
MENU = "<ul>" + "<li><a href=/>BOILERPLATE link</a>" * 6 + "</ul>"
MODERN = f"""<header><p>BOILERPLATE motto</p><nav>{MENU}</nav></header><main>{{}}</main>
<footer><p>BOILERPLATE: all of this belongs to the tea house.</p></footer>"""
OLD = f"""<div id=header><div class=menu>{MENU}</div></div><div><div>{{}}</div><div class=sidebar>{MENU}</div></div>
<div id=footer><p>BOILERPLATE: all of this belongs to the tea house.</p></div>"""
LINES = [f"Leaf number {n} wants water that is well off the boil, and a pot that was warmed first." for n in range(8)]


def each(pattern):
    return "".join(map(pattern.format, LINES))


def main(content, frame=MODERN, head=""):
    root = LexborHTMLParser(f"<!doctype html><title>Brewing tea</title>{head}<body>{frame.format(content)}").root
    before = root.html
    found = main_content.main_content(root)
    assert root.html == before
    return found


@pytest.mark.parametrize("frame", [MODERN, OLD], ids=["landmarks", "divs"])
@pytest.mark.parametrize(
    ("head", "content"),
    [
        (ARTICLE, f"<article>{each('<p>{}</p>')}</article><div class=comments><p>BOILERPLATE, says a reader.</div>"),
        ("", each("<article class=post><a href=/u>Ann</a><div class=content>{}</div></article>")),
        (THREAD, f"<div id=comments>{each('<div class=comment><p>{}</div>')}</div>"),
        ("", f"<h1>Teas</h1><ol>{each('<li><h3><a href=/p>{}</a></h3><p>£4')}</ol>"),
        ("", f"<h1>Pot</h1><table>{each('<tr><th>Use<td>{}')}</table>"),
    ],
    ids=["article", "forum", "thread", "listing", "product"],
)
def test_the_main_content_is_complete_and_has_no_boilerplate(frame, head, content):
    text = inner_text(main(content, frame, head))
    assert [line for line in LINES if line not in text] == []
    assert "BOILERPLATE" not in text


@pytest.mark.parametrize("head", ["", ARTICLE])
def test_a_manual_keeps_its_headings_code_tables_and_classes(head):
    body = f"""<h2>Water<a class=mark href=#w>¶</a></h2>{each("<p>{}</p>")}<div><pre>if hot:\n    pour()</pre></div>
    <table><tr><th>Tea<th>Heat<tr><td>Sencha<td>70</table>"""
    found = main(f"<article><header><h1>Brewing tea</h1></header><div>{body}</div></article>", head=head)
    text = inner_text(found)
    assert text.startswith("Brewing tea\nWater¶")
    assert text.endswith("if hot:\n    pour()\nTea\tHeat\nSencha\t70")
    assert found.css_first("a.mark").attributes["href"] == "#w"


def test_a_page_with_no_text_has_no_main_content():
    assert main("<script>start()</script>") is None


def test_an_unclosed_header_does_not_take_the_content_with_it():
    assert inner_text(main("Open daily.", "<header><main>{}")) == "Open daily."


def test_past_the_extractors_limits_the_landmark_is_kept_whole():
    assert inner_text(main("<span>x" * (main_content.MAX_DEPTH * 10), head=ARTICLE)) == "x" * 2500


@pytest.mark.parametrize(("h1", "is_kept"), [("Brewing Tea!", True), ("Tea", False), ("The tea house", False)])
def test_a_headline_outside_the_content_is_kept_and_a_sites_name_is_not(h1, is_kept):
    text = inner_text(main(each("<p>{}</p>"), f"<header><h1>{h1}</h1></header><main>{{}}</main>"))
    assert text.startswith(h1 if is_kept else LINES[0])


def test_a_forum_that_calls_its_thread_an_article_gives_every_post():
    first = f"<article><h1>Brewing tea</h1>{each('<p>{}</p>')}</article>"
    replies = each("<div class=comment><p>I agree. {}</div>")
    found = main(f"{first}<div id=comments>{replies}</div>", head=f"{ARTICLE}<meta name=generator content='MyBB 1.8'>")
    assert inner_text(found).count("I agree.") == len(LINES)


@pytest.mark.parametrize(
    "part",
    [
        "<section id=print-is-a-function><h2>Print</h2><p>{}</section>",
        "<aside class=footnote-list><aside class=footnote role=note><p>{}</aside></aside>",
        "<div class=itemizedlist><ul><li><p>{}<li><p>Cups</ul></div>",
    ],
    ids=["section", "footnote", "list"],
)
def test_a_manual_keeps_the_parts_that_look_like_boilerplate(part):
    sections = each("<section><h2>Step</h2><p>{}</section>")
    assert "Warm the cup." in inner_text(
        main(f"<h1>Tea</h1>{each('<p>{}</p>')}{part.format('Warm the cup.')}{sections}")
    )


@pytest.mark.parametrize("unclosed", ["<aside>", "<button>", "<div><footer>"])
def test_an_article_stays_whole_within_an_unclosed_element_and_among_empty_ones(unclosed):
    paragraphs = each("<div class=ad><span> </span></div><p><i class=icon></i>{}<span> </span><img src=x>End.</p>")
    text = inner_text(main(f"{unclosed}<article><h1>Brewing tea</h1>{paragraphs}</article>", "{}", ARTICLE))
    assert [line for line in LINES if f"{line} End." not in text] == []


def paragraphs(lines):
    return "".join(f"<p>{line} {line.upper()}</p>" for line in lines)


@pytest.mark.parametrize("head", ["", ARTICLE])
@pytest.mark.parametrize(
    "content",
    [
        f"<div class=post-body>{paragraphs(LINES[:5])}</div><div class=ad>Advert</div>"
        f"<div class=post-body>{paragraphs(LINES[5:])}</div>",
        f"<div class=teaser>{paragraphs(LINES[:1])}</div><div class=article-content>{paragraphs(LINES[1:])}</div>",
        f"<section id=leaves><h2>Leaves</h2>{paragraphs(LINES[:6])}</section>"
        f"<section id=featured-teas><h2>Featured teas</h2>{paragraphs(LINES[6:])}</section>",
        f"<aside class=sidebar><h1>BOILERPLATE</h1>{MENU * 40}</aside><article>{paragraphs(LINES)}</article>",
    ],
    ids=["advert", "lead", "featured", "sidebar"],
)
def test_what_the_page_puts_in_its_main_is_content_unless_it_is_an_aside(head, content):
    text = inner_text(main(f"<h1>Brewing tea</h1>{content}", head=head))
    assert [line for line in LINES if line not in text] == []
    assert "BOILERPLATE" not in text


@pytest.mark.parametrize(
    "frame",
    [
        '<main><!--$?--><template id="B:0"></template><p>BOILERPLATE</p><!--/$--></main><div hidden id="S:0">{}</div>',
        "<div style='visibility: hidden'>{}</div>",
    ],
    ids=["streamed", "invisible"],
)
def test_content_that_waits_for_a_script_to_show_it_is_found(frame):
    assert inner_text(main(each("<p>{}</p>"), frame)) == "\n\n".join(LINES)
