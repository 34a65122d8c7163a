"""These tests check an element's visible text, both on one line and with its line breaks."""

import pytest
from selectolax.lexbor import LexborHTMLParser

from scraperd.page.text.visible import inner_text, one_line


def first(markup):
    return LexborHTMLParser(f"<!doctype html><body>{markup}").body.first_child


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>Tea<b>pot</b> <i>lid</i></p>", "Teapot lid"),
        ("<address>Unit 4<br>12 Mill Lane</address>", "Unit 4 12 Mill Lane"),
        ("<table><tr><td>12<td>50<tr><td>3</table>", "12 50 3"),
        ("<div>a<div>b</div>c</div>", "a b c"),
        ("<p>&nbsp;4.50&nbsp;\n €</p>", "4.50 €"),
        ("<h1><style>a{}</style>As<!-- x -->sam<script>1</script><template>no</template></h1>", "Assam"),
        ("<a><svg><title>Basket</title></svg>Buy</a>", "Buy"),
        ("<script>let a =\n 1</script>", "let a = 1"),
        ("<template><b>later</b></template>", "<b>later</b>"),
        ("<p><!-- only this --></p>", ""),
        ("<p></p>", ""),
    ],
)
def test_one_line_separates_the_words_that_look_separate(markup, text):
    assert one_line(first(markup)) == text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<div> <h2>A</h2> <p> b <i> c </i> <br> d</p><p>e</p>f <div>g</div></div>", "A\n\nb c\nd\n\ne\n\nf\ng"),
        ("<div>a<pre>if x:\n    <b>y</b>  z</pre>b  c</div>", "a\nif x:\n    y  z\nb c"),
        ("<pre>  a\n\n  b</pre>", "  a\n\n  b"),
        ('<div style="white-space: pre-wrap">a\n  b</div>', "a\n  b"),
        ("<table><tr><th> a <th>b <tr><td><td>2</table>", "a\tb\n\t2"),
        ('<p>a <b hidden>x</b><i style="color:red; DISPLAY : none">y</i> b</p>', "a b"),
        ('<div><i style="display:block">12</i>5<div style="display: inline">0</div></div>', "12\n50"),
        ("<div hidden><p>asked for</p></div>", "asked for"),
        ("<script>a\n  b</script>", "a\n  b"),
    ],
)
def test_inner_text_has_a_browsers_lines(markup, text):
    assert inner_text(first(markup)) == text


def test_an_element_within_pre_keeps_its_spaces():
    assert inner_text(first("<pre><code>a\n  b</code></pre>").first_child) == "a\n  b"


@pytest.mark.parametrize("read", [one_line, inner_text])
def test_no_nesting_is_too_deep(read):
    assert read(first("<span>a" * 100_000)) == "a" * 100_000
