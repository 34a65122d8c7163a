"""These tests check the values that each step gives for HTML, XML, JSON and PDF responses."""

import json

import pytest
from selectolax.lexbor import LexborHTMLParser

from scraperd.model.errors import FetchError
from tests.page.reading import read, reader
from tests.page.text.test_pdf import pdf

PAGE = """<!doctype html><html lang=de><title>T</title>
<ul><li>a <b>1.299</b><li>b<li id=c>c&nbsp;<b>3</b> d</ul>
<div class=card><h2>Tee<a class=mark href="#t">¶</a></h2><div>innen</div><p>Eins<br>zwei</div>
<span class=price content="1.299">1,30 €</span><time datetime="2026-03-04">gestern</time><i>4. März 2026</i>
<img src=a.png srcset="/w_1,h_1/a.png 1x,/b.png, c.png 2x"><meta name=weight content=1.250>
<script id=d>{"price": "1.299", "shown": "1.299 €", "n": [1.0, 2.5],
"html": "<td>x<td>y", "inner": "{\\"a\\": 1}"}</script>
<script id=s>queue = []; // it's {
(function () { if (w['k']) { window.S = {user: 'A\\x6en', on: !0, gone: undefined, /* } */ tags: ['x',],}; } })();
later = JSON.parse("{\\"id\\": 7}"); cut = {a: {whole: 1}</script>"""


def values(body, spec, content_type="text/html; charset=utf-8"):
    fields = read(body, content_type, fields={"one": spec, "all[]": spec}).fields
    assert fields["one"] == (fields["all"][0] if fields["all"] else None)
    return fields["all"]


@pytest.mark.parametrize(
    ("spec", "found"),
    [
        ("css:li >> css:b >> number", [1299, 3]),
        ("css:li >> xpath://b >> number:en", [1.299, 3]),
        ("xpath://li[3] >> xpath:@id", ["c"]),
        ("css:.card >> css:div", ["innen"]),
        ("css:li >> css:::attr(id)", ["c"]),
        (r"css:li >> re:(\w) \d", ["a", "c"]),
        ('css:li:contains("c 3") >> html', ['<li id="c">c&nbsp;<b>3</b> d</li>']),
        ("css:li:not(:contains(a)):lexbor-contains('C' i) b", ["3"]),
        ("css:h2::text, img::attr(src), h2 a::url(href)", ["Tee¶", "http://shop.test/dir/page#t", "a.png"]),
        ("css:h2, li::attr(id)", ["c"]),
        ("css:img::url(srcset)", ["http://shop.test/w_1,h_1/a.png", "http://shop.test/b.png", "http://shop.test/dir/c.png"]),
        ("css:img >> url", ["http://shop.test/dir/a.png"]),
        ("css:.card >> drop:.mark, div >> text", ["Tee\n\nEins\nzwei"]),
        ("css:.card >> drop:h2:contains('Tee') >> xpath:*[1]", ["innen"]),
        ("css:ul >> css:li:contains(3) >> drop:b >> css::scope:contains(3)", []),
        ("css:h2 >> drop:a >> markdown", ["## Tee"]),
        ("css:.card >> words", [4]),
        ("css:.price >> number", [1.299]),
        ("css:meta::attr(content) >> number", [1.25]),
        ("xpath://meta/@content >> number", [1.25]),
        ("css:time, i >> date", ["2026-03-04", "2026-03-04"]),
        ("css:#d >> json:[price, shown, n] >> number", [1.299, 1299, 1, 2.5]),
        ("css:#d >> json:price >> number:de", [1299]),
        (r'css:#d >> re:"price": "(.*?)" >> number', [1.299]),
        ("css:#d >> json:html >> css:td", ["x", "y"]),
        ("css:#d >> json:inner >> json:a", [1]),
        ("css:#s >> json:@", [{"user": "Ann", "on": True, "gone": None, "tags": ["x"]}, {"id": 7}]),
        ("css:script >> json:id", [7]),
        ("css:#s >> json:whole", []),
    ],
)  # fmt: skip
def test_each_step_works_on_the_values_of_the_one_before(spec, found):
    assert values(PAGE, spec) == found


def test_drop_in_one_field_does_not_affect_other_fields():
    fields = {"a": "css:h2 >> drop:a", "b": "css:h2:contains(Tee)", "c": "xpath:count(//h2/@*)"}
    assert read(PAGE, fields=fields).fields == {"a": "Tee", "b": "Tee¶", "c": 0}


FEED = """\n<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE rss [<!ENTITY own "expanded">]>
<rss xmlns:dc="urn:dc" xmlns:atom="http://www.w3.org/2005/Atom"><channel xmlns="urn:default"><atom:link href="/self"/>
<link>/home?a=1&b=2</link><item><title><![CDATA[A & B]]> &eacute; &own;</title><pubDate>4 Mar 2026</pubDate>
<dc:creator dc:role="cook">Ann</dc:creator><media:thumb url="t.png"/><guid isPermaLink="no">1</guid>
<description>&lt;p>Malty &lt;img src="m.png">&lt;p>Strong</description></item></channel></rss>"""


@pytest.mark.parametrize("content_type", ["application/rss+xml", "text/xml", "text/plain", "text/html"])
@pytest.mark.parametrize(
    ("specs", "found"),
    [
        (["css:channel > link", "xpath:/rss/channel/link"], "/home?a=1&b=2"),
        (["css:item title", "xpath://item//title"], "A & B é &own;"),
        (["css:pubDate >> date", "css:pubdate >> date", "xpath://pubDate >> date", "xpath://pubdate >> date"],
         "2026-03-04"),
        (["css:dc|creator", r"css:dc\:creator", "css:creator", "xpath://dc:creator", "xpath://creator"], "Ann"),
        (["xpath://*[local-name()='creator']/@dc:role", "css:creator::attr(dc:role)", "xpath://dc:*/@role"], "cook"),
        (["css:media|thumb::attr(url)", "xpath://media:thumb/@url"], "t.png"),
        (["css:guid::attr(isPermaLink)", "xpath://guid/@isPermaLink"], "no"),
        (["css:description >> css:img::attr(src)", "css:description >> xpath://img/@src"], "m.png"),
        (["css:description >> text"], "Malty\n\nStrong"),
        (["css:item >> drop:title, description"], "4 Mar 2026 Ann 1"),
    ],
)  # fmt: skip
def test_selectors_read_xml_with_names_as_people_write_them(specs, found, content_type):
    assert [values(FEED, spec, content_type) for spec in specs] == [[found]] * len(specs)


@pytest.mark.parametrize(
    "wrapped",
    [
        ")]}',\n%s",
        "while(1);%s",
        "for (;;);%s",
        "show(%s);",
        "/**/ typeof a_1 === 'function' && a_1(%s);",
        "var d = %s",
    ],
)
def test_json_is_read_behind_a_wrapper(wrapped):
    assert values(wrapped % '{"a": {"n": 3}}', "json:a.n", "text/javascript") == [3]
    assert values(wrapped % '{"a": {"n": 3}', "json:n", "text/javascript") == []


def linked(text):
    return f'<script type="application/ld+json">{text}</script>'


@pytest.mark.parametrize(
    "script",
    [
        '{"name": "a // b",}', '<!-- plugin [1] -->{"name": "a // b"}', '<!--\n{"name": "a // b"}\n-->',
        '/* <![CDATA[ */ {"name": "a // b"} /* ]]> */', '{\n// the name\n"name": "a // b"};',
        "{&quot;name&quot;: &quot;a // b&quot;}", '{"x": 1}{"name": "a // b", "y": "1\n2",}',
    ],
)  # fmt: skip
def test_json_ld_is_read_as_sites_write_it(script):
    assert values(linked(script), "jsonld:[-1].name") == ["a // b"]


GRAPH = [
    {"@type": "Person", "@id": "#ann", "name": "Ann"},
    {"@type": "WebPage", "mainEntity": {
        "@type": ["Thing", "https://schema.org/Product"], "name": "A &amp; B", "url": "/?a&copy=1",
        "brand": {"@id": "#ann"}, "offers": [{"price": "4.500"}, {"price": 9, "sku": "x"}],
    }},
]  # fmt: skip
MICRODATA = """<div itemscope itemtype="http://schema.org/Product" itemref=far><b itemprop=name>C</b>
<p itemprop=offers itemscope><i itemprop="price">1.200</i><b itemprop=name>inner</b></div>
<a id=far itemprop=url href=/c></a>"""


@pytest.mark.parametrize(
    ("spec", "found"),
    [
        ("schema:Product.name", ["C", "A & B"]),
        ("schema:Product.url", ["http://shop.test/c", "/?a&copy=1"]),
        ("schema:Product.offers.price >> number", [1200, 4.5, 9]),
        ("schema:Product[0].offers[0].price", ["1.200"]),
        ("schema:Product.offers[?sku=='x'].price", [9]),
        ("schema:Product.brand.name", ["Ann"]),
        ("schema:Person.{who: name}", [{"who": "Ann"}]),
        ("schema:Product | length(@)", [2]),
        ("schema:Recipe.name", []),
    ],
)
def test_schema_objects_are_found_at_any_depth_in_either_form(spec, found):
    assert values(f"<html lang=de>{linked(json.dumps({'@graph': GRAPH}))}{MICRODATA}", spec) == found


def test_the_pages_own_object_comes_before_those_that_it_mentions():
    graph = [{"@type": "Product", "name": "own", "isSimilarTo": {"@type": "Product", "name": "other"}}]
    assert values(linked(json.dumps({"@graph": graph})), "schema:Product.name") == ["own", "other"]


def test_microdata_that_doubles_at_each_level_is_refused_as_too_large():
    with pytest.raises(FetchError, match="more than 50,000 objects"):
        values("<div itemscope itemtype=Thing>" + "<div itemprop='a b' itemscope>" * 40, "schema:Thing")


def test_the_xhtml_within_an_atom_entry_keeps_its_shape():
    content = '<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><h2>A</h2><p>b</p></div></content>'
    assert values(f"<feed>{content}</feed>", "css:content >> markdown", "application/atom+xml") == ["## A\n\nb"]


def test_main_is_text_and_takes_further_steps():
    paragraph = "Green tea is brewed at a lower heat than black tea, and for a shorter time. " * 5
    page = f"<nav><a href=/>Home</a></nav><article><h1>Tea</h1><p>{paragraph}<p>{paragraph}</article>"
    fields = read(page, fields={"text": "main", "same": "main >> text", "count": "main >> xpath:count(//p)"}).fields
    assert fields["text"] == fields["same"] and ".\n\nGreen" in fields["text"] and "Home" not in fields["text"]
    assert fields["count"] == 2
    assert values("a <b>\n  c", "main >> markdown", "text/plain") == ["a <b>\n  c"]


@pytest.mark.parametrize("content_type", ["application/pdf", "application/octet-stream", None])
def test_main_of_a_pdf_is_its_text(content_type):
    assert values(pdf(["Green <b> tea"]), "main >> drop:b >> markdown", content_type) == ["Green <b> tea"]


def test_of_binary_files_main_downloads_only_a_pdf():
    assert not reader("application/octet-stream", fields={"a": "main"}).feed(b"%PDF-1.7" + bytes(2000))
    assert reader("image/png", fields={"a": "main"}).feed(bytes(2000))


@pytest.mark.parametrize(
    "selector",
    ["li:nth-child(n+2)", "li:nth-child(odd)", "li:nth-child(-n + 3)", "li:nth-last-child(2)", "li:nth-of-type(3n-1)",
     "li:not(:nth-last-of-type(even))"],
)  # fmt: skip
def test_nth_child_among_many_siblings_agrees_with_lexbor(selector):

    page = "<ul><b></b>" + "".join(f"<li>{n}</li> " for n in range(600)) + "</ul><ol><li>a<li>b</ol>"
    assert values(page, f"css:{selector}") == [node.text() for node in LexborHTMLParser(page).css(selector)]


@pytest.mark.parametrize("path", ["//div//a/@id", "//div//div//a[1]/@id", "/html//div[a]//*/@id", "//div/@id//a"])
def test_a_path_through_nested_elements_gives_each_match_once_in_order(path):
    page = "<div id=0><a id=1></a><div><p><a id=2></a><a id=3></a></p></div><a id=4></a></div><div><a id=5></a></div>"
    assert values(page, f"xpath:{path}") == values(page, f"xpath:({path})")


def test_a_schema_type_finds_its_subtypes_the_outermost_first():
    mentioned = {"@type": "Article", "name": "other", "about": {"@type": "FinancialProduct", "name": "loan"}}
    page = linked(json.dumps({"@type": ["NewsArticle", "Report"], "name": "own", "citation": mentioned}))
    assert values(page, "schema:Article.name", "text/html") == ["own", "other"]
    assert values(page, "schema:NewsArticle.name", "text/html") == ["own"]
    assert values(page, "schema:Product.name", "text/html") == []


ATOM = """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:d="http://purl.org/dc/elements/1.1/" xml:base="/blog/">
<icon>i.png</icon><entry xml:base="2026/"><title>Tea</title><link href="a"/><d:creator>Ann</d:creator>
<content type="html">&lt;a href="b">B&lt;/a></content></entry></feed>"""


@pytest.mark.parametrize(
    ("spec", "found"),
    [
        ("xpath://atom:entry/atom:title", ["Tea"]),
        ("css:atom|entry dc|creator", ["Ann"]),
        ("xpath://media:title", []),
        ("css:link >> url", ["http://shop.test/blog/2026/a"]),
        ("css:link::url(href)", ["http://shop.test/blog/2026/a"]),
        ("css:content >> markdown", ["[B](http://shop.test/blog/2026/b)"]),
        ("xpath://icon/text() >> url", ["http://shop.test/blog/i.png"]),
    ],
)
def test_customary_prefixes_and_xml_base_hold_in_a_feed(spec, found):
    assert values(ATOM, spec, "application/atom+xml") == found


@pytest.mark.parametrize("error", ["1 < 2", "a\x0bb", "a<br>b", "<b c='1' c='2'/>", "&#0;"])
def test_an_error_in_a_feed_does_not_alter_the_values_after_it(error):
    later = "<link>/p?a=1&amp;b=2&c=3</link><t u='&lt;&amp;'>&lt;&quot;&apos;&gt; <![CDATA[&amp;]]></t>"
    feed = f"<rss><item><title>{error}</title></item><item>{later}</item></rss>"
    assert values(feed, "css:link", "text/xml") == ["/p?a=1&b=2&c=3"]
    assert values(feed, "css:t", "text/xml") == ["<\"'> &amp;"]
    assert values(feed, "css:t::attr(u)", "text/xml") == ["<&"]


@pytest.mark.parametrize(
    "first",
    [
        "<item><title>A b</p></div></b></title></item>",
        "<item><title>A<br>b</title></item>",
        "<item><title>A<br>b" + "<i>" * 300 + "</title></item>",
        "<item><title>A b</title>",
        "<item><title>A b</title></item></item></channel></rss>",
        "<item id=1 new><title><a href=/?a=1&b=2 title='1 < 2'>A</a> b</Title></item>",
        "<!-- a -- b --><?xml version='1.0'?><item><title>A&nbsp;b</title></item>",
    ],
    ids=["stray", "br", "deep", "unclosed", "early end", "attributes", "comment"],
)
def test_no_item_of_a_malformed_feed_is_lost_or_nested(first):
    later = "".join(f"<item><title>{n} < 3</title><link>/{n}</link></item>" for n in (1, 2))
    feed = f"<br><b>Warning</b><rss><channel>{first}{later}</channel></rss>"
    items = read(feed, "text/xml", each="item", fields={"title": "css:title", "link": "css:link"}).items
    assert [tuple(item.values()) for item in items] == [("A b", None), ("1 < 3", "/1"), ("2 < 3", "/2")]


@pytest.mark.parametrize("end", ["<item><title>Ass", "", "<item><title><![CDATA[Ass", "<!-- <item/>"])
def test_a_feed_that_is_cut_short_fails(end):
    with pytest.raises(FetchError, match="cut short"):
        values(f"<rss><channel><item><title>Uva</title></item>{end}", "css:title", "text/xml")


def test_links_in_a_feed_start_at_their_xml_base():
    assert read(ATOM, "application/atom+xml", follow=True, links="link").links == ["http://shop.test/blog/2026/a"]


def test_a_schema_path_that_ends_on_an_id_gives_the_object():
    ann = {"@id": "#ann", "name": "Ann"}
    page = linked(json.dumps({"@graph": [{"@type": "Article", "author": {"@id": "#ann"}}, ann]}))
    assert values(page, "schema:Article.author", "text/html") == [ann]


def test_a_feeds_language_and_files_are_read():
    feed = "<rss><channel><language>de</language><item><price>1.299</price><enclosure url='/a.mp3'/></item></channel>"
    assert values(feed, "css:price >> number", "text/xml") == [1299]
    assert values(feed, "css:enclosure >> url", "text/xml") == ["http://shop.test/a.mp3"]


def test_the_url_of_a_meta_is_its_content():
    assert values("<meta property=og:image content=/a.png>", "css:meta >> url") == ["http://shop.test/a.png"]


def test_json_lines_are_a_list_unless_one_is_broken():
    assert values('{"a": 1}\r\n\n{"a": 2}\n', "json:[*].a >> number", "application/x-ndjson") == [1, 2]
    assert values('{"a": 1}\n{"a": ', "json:[*].a", "application/x-ndjson") == []


CONTEXT = {"@context": "https://schema.org"}


@pytest.mark.parametrize(
    ("scripts", "spec", "found"),
    [
        ([{"@type": "Locksmith", "name": "A"}, {"@type": "OnlineStore", "name": "B"}], "LocalBusiness.name", ["A"]),
        ([{"@type": "Dentist", "name": "A"}], "MedicalOrganization.name", ["A"]),
        ([{"@type": "OpinionArticle", "name": "A"}], "Article.name", ["A"]),
        ([{"@type": "BreadcrumbList", "name": "A"}, {"@type": "ItemList", "name": "B"}], "ItemList.name", ["B"]),
        ([{"@id": "#p", "sku": "7"}, {"@type": "Product", "@id": "#p", "name": "A"}], "Product.sku", ["7"]),
        ([{"@type": "Product", "@id": "#p", "name": "A", "color": color} for color in "xy"],
         "Product.{n: name, c: color}", [{"n": "A", "c": ["x", "y"]}]),
        ([{"@type": "Product", "@id": "#p", "name": name} for name in "AB"],
         "Product.{n: name}", [{"n": "A"}, {"n": "B"}]),
        ([{"@type": "Offer", "price": {"@value": 4, "@type": "Number"}}], "Offer.price", [4]),
        ([{"@type": "Recipe", "schema:step": {"@list": [{"@value": "a"}, "b"]}}], "Recipe.step", ["a", "b"]),
        ([CONTEXT | {"@graph": [{"type": "Book", "author": {"id": "#a"}}, {"id": "#a", "name": "A"}]}],
         "Book.author.name", ["A"]),
        ([{"@type": "Thing", "about": {"type": "Book", "name": "A"}}], "Book.name", []),
    ],
)  # fmt: skip
def test_json_ld_is_read_by_its_meaning_and_schema_orgs_own_types(scripts, spec, found):
    assert values("".join(linked(json.dumps(each)) for each in scripts), f"schema:{spec}") == found


def test_rdfa_is_read_like_microdata():
    page = """<div vocab="https://schema.org/" typeof=Product><b property="og:name">no</b><b property=name>A</b>
    <p property=schema:offers typeof=schema:Offer><i property=price content=4.50>4,50</i>
    <link property=seller resource=#s></div><p typeof=Store resource=#s><b property=name>S</b>"""
    assert values(page, "schema:Product.[name, offers.price, offers.seller.name]") == ["A", "4.50", "S"]


@pytest.mark.parametrize(
    ("source", "value"),
    [
        (".5", 0.5), ("-0x1f", -31), ("1e3", 1000), ("`a`", "a"), ("'a,}'", "a,}"), ("[1,,2]", [1, None, 2]),
        ("{1: 2, b, c() { return 1 }, ...d}", {"1": 2}),
        *((code, None) for code in ("price", "a.b[0]", "1 + 2", "'a' + b", "`${a}`", "void 0", "new Date(1, 2)")),
        *((code, None) for code in ("function (a, b) { return [a, b] }", "(a) => ({b: a})", "a ? 1 : 2", "010")),
    ],
)  # fmt: skip
def test_in_a_javascript_literal_only_a_value_that_needs_code_is_null(source, value):
    assert values(f"<script>s = {{a: {source}, z: 1}}</script>", "css:script >> json:@") == [{"a": value, "z": 1}]
