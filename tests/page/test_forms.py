"""These tests check that a login form is found, and is filled in as a browser would submit it."""

import pytest

from scraperd.model.errors import FetchError
from scraperd.model.urls import parse_url
from scraperd.page.forms import fill_form, read_forms

PASSWORD = "<input type=password name=p>"


def sent(markup, **values):
    return fill_form(read_forms(parse_url("https://a.test/in?x=1"), [], markup.encode()).forms, {"p": "s"} | values)


@pytest.mark.parametrize(
    ("controls", "pairs"),
    [
        ("<input type=hidden name=t value=1><input name=u disabled><input value=x>", [("t", "1")]),
        ("<input type=checkbox name=a checked><input type=checkbox name=b>", [("a", "on")]),
        ("<input type=radio name=r value=1><input type=radio name=r value=2 checked>", [("r", "2")]),
        (
            "<select name=s><option> a b <option>c</select><textarea name=t>x\ny</textarea>",
            [("s", "a b"), ("t", "x\r\ny")],
        ),
        (
            "<button type=button name=a>a</button><button name=b value=1>b</button><input type=submit name=c>",
            [("b", "1")],
        ),
        ("<input type=image name=go>", [("go.x", "0"), ("go.y", "0")]),
    ],
)
def test_a_form_sends_what_a_browser_would(controls, pairs):
    assert sent(f"<form>{PASSWORD}{controls}</form>").pairs == [("p", "s"), *pairs]


@pytest.mark.parametrize(
    "markup",
    [
        f"<form action=/up>{PASSWORD * 2}<input name=u></form><form>{PASSWORD}<input name=u></form>",
        f"<form id=f>{PASSWORD}</form><input name=u form=f>",
        f"<table><form><tr><td>{PASSWORD}<td><input name=u></tr></form></table>",
    ],
)
def test_the_login_form_is_found_with_all_its_inputs(markup):
    form = sent(markup, u="ann")
    assert (form.action.href, form.pairs) == ("https://a.test/in?x=1", [("p", "s"), ("u", "ann")])


def test_the_action_follows_the_base_and_the_button():
    form = sent(f"<base href=/b/><form action=no>{PASSWORD}<button formaction=yes formmethod=post></button></form>")
    assert (form.action.href, form.method) == ("https://a.test/b/yes", "POST")


def test_a_form_whose_password_is_not_given_is_not_sent():
    with pytest.raises(FetchError, match="--login-field secret=@FILE"):
        sent("<form><input name=p><input type=password name=secret></form>")
