"""These tests check the conversion of an element to Markdown."""

import random
from html import escape
from urllib.parse import urljoin

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from scraperd.model.errors import FetchError
from scraperd.page.text import markdown
from scraperd.page.text.visible import one_line


def written(markup, selector="body"):
    node = LexborHTMLParser(f"<!doctype html>{markup}").css_first(selector)
    return markdown.to_markdown(node, lambda link: urljoin("https://tea.example/a/", link))


@pytest.mark.parametrize(
    ("markup", "wanted"),
    [
        ("<h2>Brewing</h2><p>Use <a href=soft>this</a>", "## Brewing\n\nUse [this](https://tea.example/a/soft)"),
        ("<ul><li>a<li>b</ul><ol start=3><li>c</ol>", "- a\n- b\n\n3. c"),
        ("<pre><code class=language-py>if a:\n    b &lt; *c</code></pre>", "```py\nif a:\n    b < *c\n```"),
        ("<pre>```\n  a</pre>", "````\n```\n  a\n````"),
        ("<table><tr><th>Tea<th>°C<tr><td>a|b<td>-5</table>", "| Tea | °C |\n| --- | --- |\n| a\\|b | -5 |"),
        ("<table><tr><td><pre>if a:\n    b</pre></table>", "```\nif a:\n    b\n```"),
        ("<a href=/p><h3>Pot</h3><p>Holds tea</p></a>", "### [Pot](https://tea.example/p)\n\nHolds tea"),
        ('<img src=/p.png alt="A <pot>">', "![A pot](https://tea.example/p.png)"),
        ('<a href="javascript:go()">Go</a><img src="data:,x"><p hidden>x</p><script>y</script>', "Go"),
        ("<p>4.50 for hand-made tea_pots & lids!", "4.50 for hand-made tea_pots & lids!"),
        ("<ol><li>a</li> <ul><li>b</ul><li>d</ol>", "1. a\n   - b\n2. d"),
        ("<p>甲<b>「乙」</b>丙 <i>Note:</i>tea", "甲「**乙**」丙 *Note*:tea"),
        ("<p>甲<b><a href=/p>乙</a></b>丙", "甲[**乙**](https://tea.example/p)丙"),
        ("<p>10<sup>-3</sup> H<sub>2</sub>O 2<sup>n</sup> 4<sup>th</sup>", "10⁻³ H₂O 2^n 4th"),
        ("<p><math><mfrac><mn>1</mn><msup><mn>10</mn><mn>6</mn></msup></mfrac></math>", "$`1/(10^6)`$"),
        ("<p><span class=katex><math alttext='a_1'><mi>a</mi></math><i aria-hidden=true>a1</i></span>", "$`a_1`$"),
        ("<p><span class=MathJax_Preview>a1</span><script type='math/tex'>a_1</script>", "$`a_1`$"),
        ("<pre><span class=ln>1</span>a\n<span class=ln>2</span><span class=ln>b</span></pre>", "```\na\nb\n```"),
        ("<table><tr><td class=gutter><pre>1\n2</pre><td><pre>a\nb</pre></table>", "```\na\nb\n```"),
        ("<p><span class=line-number>1</span> tea", "1 tea"),
        ("<img src=/dot.gif data-original=/p.png>", "![](https://tea.example/p.png)"),
        ("<p>Look!<a href=/p>pot</a>", "Look\\![pot](https://tea.example/p)"),
    ],
)
def test_markdown_keeps_the_structure_of_the_html(markup, wanted):
    assert written(markup) == wanted


def test_a_part_of_a_code_block_or_of_a_table_keeps_its_shape():
    assert written("<pre><code>a\n  b</code></pre>", "code") == "```\na\n  b\n```"
    assert written("<table><tr><td>12<td>50</table>", "tr").startswith("| 12 | 50 |")


def test_a_pages_text_never_turns_into_markup():
    chance, renderer = random.Random(1), MarkdownIt().enable(["table", "strikethrough"])
    signs = [*"#*_-+=>.)(&[]!<`~|\\:; 1a", "amp;", "<b>", "1.", "---"]
    for _ in range(400):
        texts = [escape("".join(chance.choices(signs, k=chance.randint(1, 4)))) for _ in range(3)]
        block = chance.choice(["<p>", "<h2>", "<ul><li>", "<table><tr><th>h<tr><td>", "<blockquote>"])
        line = chance.choice(["{}<span>{}</span>{}", "{}<br>{}{}", "{}<a href=/>a{}</a>{}"]).format(*texts)
        read_back = renderer.render(written(block + line))
        before, after = (one_line(LexborHTMLParser(markup).body) for markup in (block + line, read_back))
        assert before.replace(" ", "") == after.replace(" ", ""), block + line


@pytest.mark.parametrize("opening", ["<blockquote>", "<ul><li>", "<table><tr><td>", "<b>", "<div>"])
def test_deep_nesting_loses_no_text(opening):
    assert written(f"{opening}x " * 2000).count("x") == 2000


def test_an_oversized_element_is_refused_with_the_limit(monkeypatch):
    with pytest.raises(FetchError, match="table cells"):
        written("<table><tr>" + "<td colspan=30>" * 300 + "<tr><td>" * 1000)
    monkeypatch.setattr(markdown, "MAX_ELEMENTS", 10)
    with pytest.raises(FetchError, match="at most 10 elements"):
        written("<p>" * 11)
