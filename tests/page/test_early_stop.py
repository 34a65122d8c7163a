"""These tests check on random markup, in random chunks, that stopping early gives the result of a full parse."""

import random
import re

import html5lib
import pytest

from scraperd.page import head as head_module
from scraperd.page.tree import collapse_whitespace, parse
from tests.page.reading import pieces, read, read_pieces, reader

IN_HEAD = [
    "<title>T{n}</title>", "<TITLE a='>'>T{n} &amp; é</TiTlE\n>", "<title>T{n}", "</title>", "<title/>", "<title >",
    "</titles>", "<titlex>", "<title", "<!doctype html>", "<html>", "<head>", "</head>", "<body>", "<BODY a=b>", " ",
    "\r\n", "<!--", "-->", "--!>", "<!-->", "<!--->", "<!-- <title>No</title><body> -->", "<!", "<?x ", "</ ", "</>",
    "<script>", "</script>", "<SCRIPT ", "</script ", "<script><!--", "<script>'<body></head>'</script>", "</scripts>",
    "<script><!--<script></script><title>No</title>--></script>", "<style>", "</style>", "<style>a<b</style>",
    "<noscript>", "</noscript>", "<noframes>", "</noframes>", "<link a=\"", "<link a='", '">', "'>", "<link =\"", ">",
    "<link a=b=\"", '<link a="b"="', '<link a/="', '<link a = "', '<meta name="<title>No</title>">', "<meta ",
    "<base href=/b/>", '<meta http-equiv=refresh content="0;url={n}">', "<meta charset=koi8-r>", "-",
]  # fmt: skip
IN_BODY = [
    "text", "<", "&", "\0", "<div>", "</div>", "<p>", "<b>", "</b>", "<a>", "<img>", "</body>", "</html>", "<svg>",
    "</svg>", "<math>", "</math>", "<mi>", "<foreignObject>", "<desc>", "<![CDATA[", "]]>", "<table>", "<td>", "<tr>",
    "<caption>", "</table>", "<frameset>", "</frameset>", "<textarea>", "</textarea>", "<iframe>", "</iframe>",
    "<xmp>", "</xmp>", "<noembed>", "</noembed>", "<plaintext>", "<title>T{n}</title>text", "<title>T{n}</title>",
]  # fmt: skip
# html5lib 1.1 is older than these parts of the standard, so they are compared with lexbor's full parse.
NEWER = ["<template>", "</template>", "<select>", "</select>", "</p>", "</br>"]


@pytest.fixture(autouse=True)
def short_prefixes(monkeypatch):
    monkeypatch.setattr(head_module, "FIRST_PREFIX_BYTES", 24)
    monkeypatch.setattr(head_module, "BYTES_PAST_HEAD", 60)


def documents(seed, count, extra=()):
    chance = random.Random(seed)
    for _ in range(count):
        parts = chance.choices(IN_HEAD, k=chance.randrange(8))
        parts.insert(chance.randint(0, len(parts)), chance.choice(["<title>Plain</title>", "</head>", ""]))
        parts += chance.choices([*IN_BODY, *extra] * 2 + IN_HEAD, k=chance.randrange(16))
        yield "".join(part.replace("{n}", str(n)) for n, part in enumerate(parts))


def html5lib_title(markup):
    title = html5lib.parse(markup).find(".//{http://www.w3.org/1999/xhtml}title")
    return None if title is None else collapse_whitespace(title.text or "") or None


def lexbor_title(markup):
    title = parse(markup, "lexbor").title
    return (title and collapse_whitespace(title.text())) or None


@pytest.mark.parametrize(("parser", "count"), [("lexbor", 4000), ("html5lib", 600)])
def test_stopping_early_gives_the_title_of_a_full_parse(parser, count):
    for markup in documents(1, count):
        wanted = html5lib_title(markup)
        for size in (1, 7, 1000):
            assert read(markup, size=size, parser=parser).title == wanted, markup


def test_long_scripts_and_styles_are_skipped_as_short_ones_are():
    for markup in documents(5, 1500):
        padded = re.sub("(?<=<script>)|(?<=<style>)|(?<=<!--)", "x" * 2100, markup)
        for size in (700, 100_000):
            assert read(padded, size=size).title == html5lib_title(padded), markup


def test_stopping_early_is_safe_with_newer_elements():
    for markup in documents(2, 3000, NEWER):
        assert read(markup, size=5).title == lexbor_title(markup), markup


def test_chunk_boundaries_do_not_change_the_title_the_charset_or_the_refresh():
    for markup in documents(3, 250, NEWER):
        body = markup.encode()
        wanted = read(body, "text/html")
        for cut in range(len(body)):
            assert read_pieces(reader("text/html"), [body[:cut], body[cut:]]) == wanted, (markup, cut)


@pytest.mark.parametrize("kind", ["text/html", "text/html; charset=utf-8", "text/html; charset=koi8-r"])
def test_a_task_with_fields_gets_the_same_title_and_refresh(kind):
    for markup in documents(4, 1500, NEWER):
        alone, with_fields = read(markup, kind, size=3), read(markup, kind, fields={"p": "css:p"})
        assert (with_fields.title, with_fields.refresh) == (alone.title, alone.refresh), markup


def test_the_random_pages_do_stop_early(monkeypatch):
    monkeypatch.setattr(head_module, "BYTES_PAST_HEAD", 8)
    early = sum(any(map(reader().feed, pieces(markup, 1))) for markup in documents(1, 1000))
    assert early > 100
