"""These tests check that login forms, hidden forms that pass a login on, and logout links are recognized."""

import pytest

from scraperd.model.errors import FetchError
from scraperd.model.urls import parse_url
from scraperd.page.login import fill_login_form, is_refusal, read_login_page, self_sending_form
from scraperd.page.logout import is_logout_url, logout_links

VALUES = {"u": "ann", "p": "s"}
NAME, PASSWORD = "<input name=u>", "<input type=password name=p>"
BOTH = NAME + PASSWORD
CODE = "<form method=post action=/back><input type=hidden name=code value=7></form>"


def page(markup):
    return read_login_page(parse_url("https://a.test/in"), [], markup.encode())


def filled(markup, values=VALUES, earlier=()):
    return fill_login_form(page(markup).forms, values, earlier)


def query(*arguments):
    return "&".join(f"{name}={value}" for name, value in filled(*arguments)[0].pairs)


@pytest.mark.parametrize(
    ("buttons", "pressed"),
    [
        ("<button name=a></button><button name=b></button>", "a="),
        ("<button name=a>Cancel</button><button name=b disabled>Next</button>", "b="),
        ("<button name=a>Sign in with Google</button><button name=b>Sign in</button>", "b="),
        ("<input type=submit name=btnForgot value=?><input type=submit name=b value=OK>", "b=OK"),
        ("<button aria-label='Show password'></button><button name=b>Anmelden</button>", "b="),
        ("<a href=\"javascript:__doPostBack('b','')\">Log in</a>", "__EVENTTARGET=b&__EVENTARGUMENT="),
    ],
)
def test_the_button_that_logs_in_is_pressed(buttons, pressed):
    search = "<input type=submit name=find>"
    assert query(f"<form method=post>{search}{BOTH}{buttons}</form>") == f"u=ann&p=s&{pressed}"


def test_a_button_that_a_field_names_is_the_only_one_sent():
    form = f"<form method=post>{BOTH}<button name=a>Log in</button><button name=b>Cancel</button>"
    assert query(form, VALUES | {"b": "1"}) == "u=ann&p=s&b=1"


def test_a_sign_up_form_is_not_taken_for_the_login_form():
    sign_up = f"<form method=post action=/up>{BOTH}<input type=password name=again></form>"
    assert filled(f"{sign_up}<form method=post>{BOTH}</form>")[0].action == "https://a.test/in"
    assert query(f"{sign_up}<form method=post>{NAME}</form>") == "u=ann"


@pytest.mark.parametrize("decoy", ["", "<input type=password name=decoy aria-hidden=true disabled>"])
def test_the_name_and_the_password_may_be_on_two_pages(decoy):
    form, first = filled(f"<form action=/subscribe>{NAME}</form><form>{NAME}{decoy}</form>")
    assert (form.action, form.pairs) == ("https://a.test/in", [("u", "ann")])
    assert query(f"<form method=post>{PASSWORD}</form>", VALUES, [first]) == "p=s"
    with pytest.raises(FetchError, match="did not ask for a password after it got u"):
        filled(f"<form>{NAME}</form>", VALUES, [first])


@pytest.mark.parametrize(
    ("markup", "message"),
    [
        (f"<form method=post>{NAME}<input name=p><input type=password name=secret>", "--login-field secret=@FILE"),
        (f"<form method=post>{NAME}<input type=password name=pw>", "no input p"),
        (f"<form>{BOTH}", "not sent by POST"),
        ("<form><input name=mail>", r"names none of its inputs \(mail\)"),
        (f"<form>{NAME}<input name=p>", "no form with a password input"),
    ],
)
def test_a_form_that_does_not_fit_is_not_sent(markup, message):
    with pytest.raises(FetchError, match=message):
        filled(markup)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (f"<form action=/other>{BOTH}", True),
        (f"<form action='/in;jsessionid=1?failed'>{BOTH}<input name=captcha>", True),
        (f"<form>{PASSWORD}", True),
        (f"<form>{BOTH}<input type=password name=again>", False),
        (f"<form action=/account>{BOTH}<input name=mail>", False),
    ],
)
def test_only_the_login_form_is_a_refusal(answer, expected):
    assert is_refusal(page(answer), VALUES, [filled(f"<form method=post>{BOTH}")[1]]) is expected


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (f"<body onload='document.forms[0].submit()'>{CODE}", True),
        (f"{CODE}<script>setTimeout(() => HTMLFormElement.prototype.submit.call(f))</script>", True),
        (f"{CODE.replace('code', 'SAMLResponse')}<script src=/go.js></script>", True),
        (f"{CODE}<a onclick='f.submit()'>Delete</a>", False),
        (f"{CODE}<a href=#>Log out</a><script>a.onclick = () => f.submit()</script>", False),
        (f"{CODE}<p>{'Your orders. ' * 50}<script>a.onclick = () => f.submit()</script>", False),
        (f"{CODE.replace('</form>', '<input name=otp></form>')}<script>f.submit()</script>", False),
    ],
)
def test_a_hidden_form_is_sent_only_if_the_page_would_send_it(markup, expected):
    assert (self_sending_form(page(markup)) is not None) is expected


@pytest.mark.parametrize(
    "target", ["/doLogout", "/?mylogout=", "/LogOff.aspx", "/users/sign_out", "/logoutAction", "/?a=d%C3%A9connexion"]
)
def test_a_url_that_logs_out_is_known(target):
    assert is_logout_url(parse_url(f"https://a.test{target}"))


@pytest.mark.parametrize(
    "target", ["/catalog-outlet", "/catalogout", "/blog/out", "/blogoff", "/design-off", "/log-out-of-netflix"]
)
def test_a_url_that_only_resembles_a_logout_url_is_followed(target):
    assert not is_logout_url(parse_url(f"https://a.test{target}"))


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        (">Sign&nbsp;Out", True),
        (">Log out (Ann Mary de la Cruz)", True),
        (">Se déconnecter", True),
        (">[ Выход ]", True),
        (">ログアウト", True),
        ("title=Abmelden>", True),
        ("><img alt='Log off'>", True),
        ("><i class='fa fa-sign-out'></i>", True),
        (">How to log out of all your devices", False),
        (">Exit signs", False),
        (">Catalog outlet", False),
    ],
)
def test_a_link_that_says_log_out_is_known(rest, expected):
    assert logout_links(page(f"<a href=/x {rest}</a>").document) == ["https://a.test/x"] * expected
