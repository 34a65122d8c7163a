"""These tests check the notes and hints that `scraperctl try` shows about fields."""

import signal

import pytest

from scraperctl.display.try_report import try_report
from scraperd.model.options import Options
from scraperd.page.explanation import explain_error_page
from scraperd.page.reader import open_reader
from scraperd.page.recipe import compile_recipe
from tests.page.reading import URL, read_pieces


def notes(body, content_type="text/html", **options):
    recipe = compile_recipe(Options(**options))
    reading = open_reader(recipe, URL, [("Content-Type", content_type)], links=False, explain=True)
    return read_pieces(reading, [body.encode()]).notes


def test_try_shows_the_values_after_each_step():
    steps = notes("<p>Sold out", fields={"price": "css:p >> number >> html", "plain": "css:p"})
    result = {"title": None, "ok": True, "elapsed_ms": 1, "attempts": 1}
    lines = ["".join(span.text for span in line) for line in try_report({"steps": steps, "result": result})]
    assert [" ".join(line.split()) for line in lines[:-1]] == [
        "Steps price",
        'css:p gives <p> "Sold out"',
        ">> number gives nothing",
    ]


@pytest.mark.parametrize(
    ("body", "content_type", "spec", "hint"),
    [
        ("{}", "application/json", "css:h1", "The response is application/json, not HTML or XML. Use json:"),
        ("<h1>API</h1>", "text/html", "json:a", "The Accept header may be the cause"),
        ('{"data": 1}', "application/json", "json:a", "has the keys data"),
        ('<script id=d>{"price": 1}</script>', "text/html", "css:.price", "try css:script#d >> json:"),
        ("<div id=app></div><script src=a.js></script>", "text/html", "css:h1", "--render"),
        ("<table id=t><tr><td>1", "text/html", "css:#t > tr > td", "write css:#t > tbody > tr > td"),
        ("<table id=t><tr><td>1", "text/html", "xpath://*[@id='t']/tr/td", "write xpath://*[@id='t']/tbody/tr/td"),
        ("<meta name=a content=b>", "text/html", "css:meta", "attributes: name, content"),
        ("<p itemscope itemtype=NewsArticle>", "text/html", "schema:Recipe.name", "the types NewsArticle"),
        ("<p itemscope itemtype=Book><i itemprop=name>", "text/html", "schema:Book.nme", "properties @type, name"),
        ('{"a": {"b": 1}}', "application/json", "json:a.c", "at a has the keys b"),
        ('{"a": [{"b": 1}]}', "application/json", "json:a.b", "at a is a list"),
        ("<script>s = {user: 1}</script>", "text/html", "css:script >> json:usr", "has the keys user"),
        ("<feed><entry/></feed>", "text/xml", "css:item", "the elements feed, entry"),
        ("<p>1", "text/html", "header:ETag", "the headers Content-Type"),
        ("<p>March 2026", "text/html", "css:p >> date", "day, month and year"),
        ("<p>1", "text/html", r"re:\d >> nubmer", "'nubmer' is no step"),
    ],
)
def test_an_empty_field_gets_a_hint_about_the_cause(body, content_type, spec, hint):
    (note,) = notes(body, content_type, fields={"v": spec})
    assert hint in " ".join(note["hints"])


def test_a_page_without_items_explains_each_and_not_the_fields():
    (note,) = notes("<table><tr><td>1", each="table > tr", fields={"v": "css:td"})
    assert note["name"] == "--each" and "tbody" in note["hints"][0]


def test_an_error_that_interrupts_a_slow_field_names_the_field():
    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            notes("<p>" + "a" * 60, each="p", fields={"quick": "re:a", "slow": "re:(a+)+b"})
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert raised.value.__notes__ == ["the field slow"]


@pytest.mark.parametrize(
    ("content_type", "body", "title", "text"),
    [
        ("text/html", b"<title> No\nentry</title><nav>Home</nav><script>x</script><p>Log in.", "No entry", "Log in."),
        ("text/html", b"<title>Blocked</title><h1>Blocked</h1>Ask us.", "Blocked", "Ask us."),
        ("text/html; charset=latin1", b"<p>Shop<main>Acc\xe8s refus\xe9</main>", None, "Accès refusé"),
        ("application/json", b'{"error": "<key> is missing"}', None, '{"error": "<key> is missing"}'),
        ("text/plain", b"a" * 301, None, "a" * 300 + "…"),
        ("image/png", b"\x89PNG\0", None, None),
    ],
)
def test_an_error_page_is_shown_by_its_title_and_its_first_words(content_type, body, title, text):
    assert explain_error_page(URL, [("Content-Type", content_type)], body) == {"title": title, "text": text}
