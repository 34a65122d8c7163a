"""These tests check that a form is filled in and submitted as a browser would do it."""

import pytest

from scraperd.model.urls import parse_url
from scraperd.page.document import html_document
from scraperd.page.forms import form_of, read_forms
from scraperd.web.request import form_request, redirected

PAGE = parse_url("https://a.test/in?x=1")


def submitted(markup, values=(), selector="form", charset="utf-8"):
    document = html_document(PAGE, [("Content-Type", f"text/html; charset={charset}")], markup.encode())
    node = document.html.node.css_first(selector)
    return form_of(read_forms(document), node).submit(values, node)


def query(*arguments, **keywords):
    return "&".join(f"{name}={value}" for name, value in submitted(*arguments, **keywords).pairs)


def request(*arguments, **keywords):
    return form_request(submitted(*arguments, **keywords), PAGE, PAGE)


@pytest.mark.parametrize(
    ("controls", "sent"),
    [
        ("<input type=hidden name=t value=1><input name=u disabled><input value=x>", "t=1"),
        ("<input type=checkbox name=a checked><input type=checkbox name=b>", "a=on"),
        ("<input type=radio name=r value=1 checked><input type=radio name=r value=2 checked>", "r=2"),
        ("<select name=s><option> a b <option>c</select><textarea name=t>x\ny</textarea>", "s=a b&t=x\r\ny"),
        ("<select name=s><option disabled selected>Choose<option>c</select>", ""),
        ("<select name=s><optgroup disabled><option>a</optgroup><option>b</select>", "s=b"),
        ("<select name=s size=3><option>a</select>", ""),
        ("<select name=m multiple><option selected>1<option selected>2", "m=1&m=2"),
        ("<fieldset disabled><legend><input name=a></legend><p><input name=b></fieldset>", "a="),
        ("<button type=button name=a>a</button><button name=b value=1>b</button><input type=submit name=c>", "b=1"),
        ("<input type=image name=go>", "go.x=0&go.y=0"),
        ("<input type=image>", "x=0&y=0"),
        ("<input type=submit name=go>", "go=Submit"),
        ("<input type=odd name=a value='x\ny' dirname=d>", "a=xy&d=ltr"),
        ("<input type=hidden name=_charset_>", "_charset_=UTF-8"),
        ("<input type=range name=r max=10><input type=color name=c><input type=file name=f>", "r=5&c=#000000&f="),
    ],
)  # fmt: skip
def test_an_untouched_form_sends_what_a_browser_would(controls, sent):
    assert query(f"<form>{controls}</form>") == sent


@pytest.mark.parametrize(
    "markup",
    [
        "<form id=f><input name=a><input name=c form=none></form><input name=b form=f>",
        "<table><form><tr><td><input name=a><td><input name=b></tr></form><tr><td><input name=c></table>",
        "<table><form><input name=a><tr><td><input name=b></tr></form></table><input name=c>",
        "<input name=c><div><FORM></div><!-- </form> --><input name=a><form><input name=b></form><input name=c>",
    ],
)
def test_a_form_has_the_controls_that_a_browser_gives_it(markup):
    assert query(markup) == "a=&b="


@pytest.mark.parametrize(
    ("controls", "values", "sent"),
    [
        ("<input name=a><input name=b>", [("new", "3"), ("a", "1"), ("a", "2")], "a=1&a=2&b=&new=3"),
        ("<select name=s><option value=1>One<option value=2>Two</select>", [("s", "Two")], "s=2"),
        ("<input type=radio name=r value=1 checked><label><input type=radio name=r value=2> Two</label>",
         [("r", "Two")], "r=2"),
        ("<input type=checkbox name=c value=1 id=x><label for=x>2</label><input type=checkbox name=c value=2>"
         "<input type=checkbox name=c id=y><label for=y>Three</label>", [("c", "2"), ("c", "Three")], "c=2&c=on"),
        ("<input type=checkbox name=a checked><input name=b disabled>", [("a", ""), ("b", "1")], "b=1"),
        ("<button name=x></button><input name=q><button name=y disabled></button><button>", [("q", "1")], "q=1&y="),
        ("<button name=x></button><input name=q>", [("q", "1")], "x=&q=1"),
        ("<button name=x></button><button name=do value=1></button><button name=do value=2>", [("do", "2")], "do=2"),
    ],
)  # fmt: skip
def test_values_are_filled_in_and_one_button_is_pressed(controls, values, sent):
    assert query(f"<form>{controls}</form>", values) == sent


@pytest.mark.parametrize(
    ("selector", "sent"),
    [
        ("main", "__EVENTTARGET=&one="),
        ("b", "__EVENTTARGET=&two="),
        ("i", "__EVENTTARGET=grid$1&__EVENTARGUMENT=Page$2"),
        ("u", "__EVENTTARGET=more&__EVENTARGUMENT="),
    ],
)
def test_an_element_stands_for_its_form_its_button_or_its_postback(selector, sent):
    markup = """<main><form><input type=hidden name=__EVENTTARGET>
        <button name=one></button><button name=two><b></b></button>
        <a href="javascript:__doPostBack('grid%241','Page$2')"><i></i></a></form></main>
        <u onclick='WebForm_DoPostBackWithOptions(new WebForm_PostBackOptions("more", "", true))'></u>"""
    assert query(markup, selector=selector) == sent


def test_the_button_overrides_the_forms_action_and_method():
    form = submitted("<base href=/b/><form action=no><button formaction=yes formmethod=POST></button></form>")
    assert (form.action, form.method) == ("https://a.test/b/yes", "POST")
    form = submitted("<base href=/b/><form action=no method=put><button formaction></button></form>")
    assert (form.action, form.method) == (PAGE.href, "GET")


@pytest.mark.parametrize("attribute", ["action=javascript:go()", "action=mailto:a@a.test", "method=dialog"])
def test_a_form_that_makes_no_request_gives_none(attribute):
    assert submitted(f"<form {attribute}></form>") is None


def test_a_get_replaces_the_query_and_uses_the_forms_charset():
    values = [("q", "é 茶*")]
    assert request("<form>", values, charset="latin1").url.target == "/in?q=%E9+%26%2333590%3B*"
    assert request("<form accept-charset='odd,gbk'>", [("q", "茶")]).url.target == "/in?q=%B2%E8"
    assert request("<form accept-charset=utf-16>", values).url.target == "/in?q=%C3%A9+%E8%8C%B6*"


def test_a_post_is_encoded_by_its_enctype():
    inputs = "<input name=a value='1 2'><input type=file name=f>"
    assert request(f"<form method=post enctype=odd>{inputs}").body == b"a=1+2&f="
    assert request(f"<form method=post enctype=text/plain>{inputs}").body == b"a=1 2\r\nf=\r\n"
    multipart = request(f"<form method=post enctype=multipart/form-data>{inputs}").body
    assert b'name="a"\r\n\r\n1 2\r\n' in multipart and b'name="f"; filename=""' in multipart


@pytest.mark.parametrize(
    ("action", "origin", "referer", "relation"),
    [
        ("/go", b"https://a.test", b"https://a.test/in?x=1", b"same-origin"),
        ("//www.a.test/", b"https://a.test", b"https://a.test/", b"same-site"),
        ("//b.test/", b"https://a.test", b"https://a.test/", b"cross-site"),
        ("http://a.test/", b"null", None, None),
    ],
)
def test_a_post_says_where_it_comes_from(action, origin, referer, relation):
    headers = request(f"<form method=post action={action}>").headers
    assert [headers.get(name) for name in ("Origin", "Referer", "Sec-Fetch-Site")] == [origin, referer, relation]


def test_a_redirect_through_another_site_stays_cross_site():
    away = redirected(request("<form method=post>"), parse_url("https://b.test/"), PAGE)
    back = redirected(away, PAGE, PAGE)
    assert back.headers["Sec-Fetch-Site"] == b"cross-site" and not {"Origin", "Content-Type"} & back.headers.keys()
