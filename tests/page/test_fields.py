"""These tests check that fields are extracted from HTML, JSON and headers, and that bad specs are refused."""

import msgspec
import pytest

from scraperd.model.errors import BadInput
from scraperd.model.options import Options
from scraperd.page.recipe import compile_recipe
from tests.page.reading import read, reader

PARSERS = pytest.mark.parametrize("parser", ["lexbor", "html5lib"])
SHOP = """<!doctype html><html lang=en><title>Tools</title><base href="/tools/">
<script type="application/ld+json">{broken</script>
<script type="application/ld+json">//<![CDATA[
[{"@type": "Store"}, {"@graph": [{"@type": "Offer", "price": 9.5}]}] //]]></script>
<h1 @click=go xml:lang=en> Hand\n <i>tools</i> &amp; more </h1><a name=top></a>
<table><tr id=1><td><a href="saw?a&amp;b" hidden>Saw</a><td class=price>12
<tr id=2><td><a href=" /axe#x">Axe</a></table>
<svg viewBox="0 0 1 1"><linearGradient id=g /></svg><p>Call 555\x0b"""


@PARSERS
@pytest.mark.parametrize(
    ("spec", "matches"),
    [
        ("css:h1", ["Hand tools & more"]),
        ("css:h1 i::text", ["tools"]),
        ("css:td.price, .price, title", ["Tools", "12"]),
        ("css:table > tbody > tr::attr(ID)", ["1", "2"]),
        ("css:a::attr(href)", ["saw?a&b", " /axe#x"]),
        ("css:a::attr('hidden')", [""]),
        ("css:a::url(href)", ["http://shop.test/tools/saw?a&b", "http://shop.test/axe#x"]),
        ("css:html::attr(lang)", ["en"]),
        ("css:svg::attr(viewBox)", ["0 0 1 1"]),
        ("css:linearGradient::attr(id)", ["g"]),
        ("css:tr:has(.price) a", ["Saw"]),
        ("css:h2", []),
        ("xpath://h1", ["Hand tools & more"]),
        ("xpath:/html/body/table/tbody/tr/@id", ["1", "2"]),
        ("xpath://h1/text()", [" Hand\n ", " & more "]),
        ("xpath:count(//tr)", [2]),
        ("xpath:number(//h1)", []),
        ("xpath:boolean(//h2)", [False]),
        ("xpath://a[re:test(., '^A') and not(@name)]/ancestor::tr/@id", ["2"]),
        ("xpath://svg/@viewbox | //h1/@xml_lang", ["en", "0 0 1 1"]),
        (r"re:tr id=(\d)", ["1", "2"]),
        (r"re:\d{3}", ["555"]),
        ("header:x-tag", ["one", "é"]),
        ("header:Absent", []),
        ("jsonld:[?\"@type\"=='Offer'] | [0].price", [9.5]),
        ('jsonld:[0]."@type"', ["Store"]),
        ("jsonld:abs([0])", []),
        ("json:a", []),
    ],
)
def test_a_field_is_its_first_match_or_all_of_them(spec, matches, parser):
    headers = [("X-Tag", "one"), ("x-tag", "Ã©")]
    page = read(SHOP, size=50, headers=headers, fields={"one": spec, "all[]": spec}, parser=parser)
    assert page.fields == {"one": matches[0] if matches else None, "all": matches}
    assert (page.title, page.items) == ("Tools", None)


@PARSERS
def test_each_item_has_its_own_fields(parser):
    fields = {
        "name": "css:a", "price": "css:.price", "id": "css:::attr(id)", "cell": "css:> td", "own": "css::scope > a",
        "near": "xpath:td[1]", "any[]": "xpath://a", "page": "xpath:/html/@lang", "raw": r"re:id=.(\d)",
    }  # fmt: skip
    page = read(SHOP, each="tr", fields=fields, parser=parser)
    assert [list(item.values()) for item in page.items] == [
        ["Saw", "12", "1", "Saw", None, "Saw", ["Saw"], "en", "1"],
        ["Axe", None, "2", "Axe", None, "Axe", ["Axe"], "en", "2"],
    ]
    assert (page.fields, page.empty_fields) == (None, ["own"])


def test_empty_fields_are_named():
    fields = {"none": "css:h2", "blank": "css:a", "list[]": "css:h2", "zero": "xpath:count(//h2)", "no": "xpath:1=2"}
    assert read(SHOP, fields=fields).empty_fields == ["none", "blank", "list"]
    page = read(SHOP, each="li", fields={"a": "css:a"})
    assert (page.items, page.empty_fields) == ([], ["a"])


@pytest.mark.parametrize("content_type", ["application/json", "application/x+json; charset=latin1", "text/html", None])
def test_json_keeps_its_types(content_type):
    fields = {"whole": "json:a", "all[]": "json:a", "one[]": "json:a[0]", "raw": "re:é"}
    page = read('\n{"a": [1, "é", {"b": true}]}', content_type, size=4, fields=fields)
    assert page.fields == {"whole": [1, "é", {"b": True}], "all": [1, "é", {"b": True}], "one": [1], "raw": "é"}


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ('\ufeff[NaN, -Infinity, 1e999, {"\\ud800": "\\udc00"}]', [None, None, None, {"\ufffd": "\ufffd"}]),
        (str(10**30), 10**30),
        ('{"cut": ', None),
        pytest.param("[" * 100_000, None, id="deep"),
    ],
)
def test_any_json_gives_a_value_that_can_be_stored(body, value):
    fields = read(body, "application/json", fields={"v": "json:@"}).fields
    assert msgspec.json.decode(msgspec.json.encode(fields)) == {"v": value}


@PARSERS
def test_invalid_bytes_and_unusual_names_do_not_fail_the_page(parser):
    body = b"<a\xff b\xff='\xff' 1=\x01 \"=x href=\xed\xa0\x80>\xff\x02\xef\xbf\xbf<o:p><a href=/\xff title=\xff>x"
    fields = {"t": "css:a::attr(title)", "u": "css:a::url(href)", "x": "xpath://o_p", "r": "re:title=.(.)"}
    page = read(body, each="body", fields=fields, follow=True, parser=parser)
    assert page.items == [{"t": "\ufffd", "u": "http://shop.test/%EF%BF%BD", "x": "x", "r": "\ufffd"}]


def test_header_fields_need_none_of_a_downloads_body():
    fields = {"type": "header:Content-Type", "text": "re:.", "h": "css:h1", "x": "xpath:1"}
    reading = reader("application/pdf", fields=fields)
    assert reading.feed(b"%PDF-1.7")
    assert reading.finish().fields == {"type": "application/pdf", "text": None, "h": None, "x": None}
    assert reader("application/octet-stream", fields=fields).feed(b"PK\x03\x04" * 1000)


def test_the_whole_page_is_read_only_for_fields_that_need_it():
    head = b"<title>T</title></head><body>" + b"text " * 1000
    assert reader(fields={"a": "header:Server"}).feed(head)
    assert not reader(fields={"a": "css:title"}).feed(head)


@pytest.mark.parametrize(
    "spec",
    [
        "text", "ccs:h1", "css:", "css:a[", "css:a[href", "css:a >", "css:a::attr()",
        "xpath://a[", "xpath://a[ends-with(., 'x')]", "xpath://a[$x]", "xpath:count()", "re:(",
        "re:a{99999999999999999999}", "header:a b", "json:a..b", "json:a[?nope(b)]", "jsonld:length(a, b)", "json:'",
    ],
)  # fmt: skip
def test_a_bad_spec_is_refused_by_the_fields_name(spec):
    with pytest.raises(BadInput, match="the field price cannot be"):
        compile_recipe(Options(fields={"price[]": spec}))


@pytest.mark.parametrize("option", ["each", "links"])
def test_a_bad_selector_is_refused_by_the_options_name(option):
    with pytest.raises(BadInput, match=f"--{option} cannot be"):
        compile_recipe(Options(**{option: "a["}))


def test_selectors_do_not_match_inside_a_template_element():
    page = read("<table><template><tr><td>0</template><tr><td>1</table>", fields={"cell": "css:td"})
    assert page.fields == {"cell": "1"}


@PARSERS
@pytest.mark.parametrize(("doctype", "found"), [("", "x"), ("<!doctype html>", None)])
def test_class_names_ignore_case_only_in_quirks_mode(doctype, found, parser):
    assert read(f"{doctype}<p class=Note>x", fields={"p": "css:.note"}, parser=parser).fields == {"p": found}


@pytest.mark.parametrize("parser", ["lexbor", "html5lib"])
def test_a_declared_shadow_tree_takes_the_place_of_its_hosts_children(parser):
    inner = "<x-b><template shadowrootmode=closed><i><slot></slot></i></template><slot></slot></x-b>"
    shadow = f"<title>Part</title><h1><slot name=t>None</slot></h1>{inner}<slot name=z>!</slot>"
    body = f"<x-a><template shadowrootmode=open>{shadow}</template>malty<b slot=t>Assam</b><u slot=q>17</u></x-a>"
    page = read(body, fields={"text": "css:x-a >> text", "inner": "css:x-b i", "unused": "css:u"}, parser=parser)
    assert (page.title, page.fields) == (None, {"text": "Assam\nmalty!", "inner": "malty", "unused": "17"})
