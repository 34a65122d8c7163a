"""This module finds and fills in login forms, and recognizes the hidden forms that pass a login on."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.formats.mime import Headers
from scraperd.model.errors import FetchError, suggestion
from scraperd.model.login import SentForm
from scraperd.model.submission import Submission
from scraperd.model.urls import Url, parse_url
from scraperd.page import links
from scraperd.page.document import Document, html_document
from scraperd.page.forms import Form, postback_of, read_forms
from scraperd.page.logout import CAMEL_CASE_BREAK, offers_logout

_MAX_NAMES_IN_MESSAGE = 30
_MAX_RELAY_TEXT_CHARS = 500  # A page that only passes a login on says little more than "Please wait".

_LOGS_IN = re.compile(
    r"(?<![a-z])(?:log|sign)[-_ ]?[io]n(?![a-z])|login|anmelden|einloggen|connexion|connecter|inloggen|logga in|zaloguj"
    r"|iniciar sesi|acceder|accedi|entrar|войти|ログイン|登录|登入|로그인",
    re.IGNORECASE,
)
_DOES_SOMETHING_ELSE = re.compile(
    r"cancel|forgot|reset|regist|sign[-_ ]?up|create|(?<![a-z])(?:back|show|help|with|sso)(?![a-z])|passkey|toggle"
    r"|abbrechen|vergessen|zurück|annul|oubli|olvid|esquec",
    re.IGNORECASE,
)
_MAILING_LIST = re.compile("newsletter|subscri|mailchimp|list-manage", re.IGNORECASE)
_SINGLE_SIGN_ON_NAMES = frozenset({"SAMLResponse", "SAMLRequest", "wresult", "id_token"})
_SENDS_FORM = re.compile(r"(?:\.|\[['\"])(?:submit|requestSubmit|click)\b")


class LoginPage(NamedTuple):
    """A page that was fetched during a login, parsed into its document, its forms and its refresh redirect."""

    document: Document
    forms: list[Form]
    refresh: Url | None  # where the page redirects to by itself


def read_login_page(url: Url, headers: Headers, body: bytes) -> LoginPage:
    document = html_document(url, headers, body)
    redirect = links.refresh_from_header(headers, url) or links.refresh_from_meta(
        document.text or "", url, document.charset_name
    )
    target = redirect.leads_to(url) if redirect else None
    return LoginPage(document, read_forms(document), parse_url(target) if target else None)


# Finding and filling in the form


def password_inputs(form: Form) -> set[str]:
    return {control.name for control in form.controls if control.kind == "password" and control.name}


def text_inputs(form: Form) -> set[str]:
    """Returns the names of the inputs that a user can type in, including those for passwords."""
    return {
        control.name for control in form.controls if control.takes_text and control.name and not control.is_disabled
    }


def is_login_form(form: Form, names: Collection[str]) -> bool:
    """Says whether the form has a password input, and inputs with all of these names.

    A form with a second password input that is not among the names is for signing up or changing the password.
    """
    passwords = password_inputs(form)
    return bool(passwords) and set(names) <= set(form.names) and (len(passwords) == 1 or passwords <= set(names))


def fill_login_form(
    forms: list[Form], values: Mapping[str, str], earlier: Sequence[SentForm] = ()
) -> tuple[Submission, SentForm]:
    """Picks the form that best fits the login fields, and fills it in. Raises a `login` error if none fits.

    That is the form with the password, or else the first of two pages, which asks only for the name. `earlier` has the
    forms that this login has sent so far. It returns what is sent, and a record by which to know the form again.
    """
    already_sent = {name for form in earlier for name in form.names}
    unsent = [name for name in values if name not in already_sent]
    with_password = [form for form in forms if password_inputs(form)]
    if not any(is_login_form(form, unsent) for form in with_password) and (first := _name_form(forms, unsent)):
        return _fill(first, values)
    if not with_password and already_sent:
        raise FetchError("login", f"the site did not ask for a password after it got {min(already_sent)}")
    if not with_password:
        raise FetchError("login", f"the page has no form with a password input{_other_inputs(forms)}")
    form = min(
        with_password, key=lambda it: (len(set(unsent) - set(it.names)), len(password_inputs(it)), len(it.names))
    )
    has = f"It has {', '.join(form.names[:_MAX_NAMES_IN_MESSAGE])}"
    if unknown := [name for name in unsent if name not in form.names]:
        raise FetchError("login", f"the form has no input {unknown[0]}.{suggestion(unknown[0], form.names)} {has}")
    if values.keys().isdisjoint(passwords := password_inputs(form)):
        raise FetchError("login", f"the form's password needs --login-field {min(passwords)}=@FILE. {has}")
    return _fill(form, values)


def _other_inputs(forms: list[Form]) -> str:
    names = sorted({name for form in forms for name in text_inputs(form)})[:_MAX_NAMES_IN_MESSAGE]
    others = f", and --login-field names none of its inputs ({', '.join(names)})" if names else ""
    return f"{others}; if a script draws the form, add --render"


def _name_form(forms: list[Form], unsent: list[str]) -> Form | None:
    """Returns the form that takes some of the fields and leaves the others for a later page, if there is one.

    A page that has a form with one password input has none: a field is then misspelt, and the error should say so.
    """
    if any(len(password_inputs(form)) == 1 and not _has_hidden_password(form) for form in forms):
        return None
    fitting = [
        form
        for form in forms
        if text_inputs(form) & set(unsent)
        and not set(unsent) <= set(form.names)
        and (not password_inputs(form) or _has_hidden_password(form))
        and password_inputs(form).isdisjoint(unsent)
        and not _MAILING_LIST.search(f"{_label(form.node)} {form.node.attrs.sget('action')}")
    ]
    return min(fitting, key=lambda form: len(text_inputs(form) - set(unsent)), default=None)


def _has_hidden_password(form: Form) -> bool:
    """Says whether the form's password inputs are all out of sight, as those are that only serve password managers."""
    hidden = '[hidden], [aria-hidden=true], [tabindex="-1"], .hide, .hidden, [style*="none" i]'
    return all(control.node.css_matches(hidden) for control in form.controls if control.kind == "password")


def _fill(form: Form, values: Mapping[str, str]) -> tuple[Submission, SentForm]:
    given = {name: values[name] for name in form.names if name in values}
    passwords = sorted(password_inputs(form).intersection(given))
    names_button = "__EVENTTARGET" in given or any(each.submits and each.name in given for each in form.controls)
    submission = form.submit(given.items(), None if names_button else _login_button(form, given))
    if submission is None or (passwords and submission.method != "POST"):
        raise FetchError("login", "the form is not sent by POST to a URL; if a script sends it, add --render")
    return submission, SentForm(_action_path(form), tuple(given), tuple(passwords))


def _login_button(form: Form, names: Collection[str]) -> LexborNode | None:
    """Returns what a user would press to log in, as opposed to "Cancel", "Sign up" or "Forgot your password?".

    Of the buttons that say "Log in", or else of those that say nothing against it, it is the nearest after the inputs.
    """
    buttons = [button.node for button in form.buttons_near(names)]
    postbacks = [node for node in form.node.css("a, [type=button]") if postback_of(node)]
    fitting = [node for node in (*buttons, *postbacks) if not _DOES_SOMETHING_ELSE.search(_label(node))]
    says_login = (node for node in fitting if _LOGS_IN.search(_label(node)))
    return next(says_login, None) or next((node for node in fitting if node in buttons), None)


def _label(node: LexborNode) -> str:
    """Returns an element's text together with the attributes that say what it is for."""
    names = (node.attrs.sget(name) for name in ("value", "name", "id", "alt", "title", "aria-label"))
    return CAMEL_CASE_BREAK.sub(" ", " ".join([node.text(), *names]))


# Recognizing what a page of the site means for the login


def is_refusal(page: LoginPage, names: Collection[str], sent: Sequence[SentForm]) -> bool:
    """Says whether the answer to a login shows one of its forms again. `names` are those of the login fields."""
    return _shows_again(page, sent) or asks_for_login(page, names, sent)


def asks_for_login(
    page: LoginPage, names: Collection[str], sent: Sequence[SentForm], *, is_login_page: bool = False
) -> bool:
    """Says whether the page shows the login form, or one of the forms of a login on several pages.

    Except on the login page, a form that asks for more than the login fields may be for editing an account.
    """
    forms = (form for form in page.forms if is_login_page or text_inputs(form) <= set(names))
    return any(is_login_form(form, names) for form in forms) or (len(sent) > 1 and _shows_again(page, sent))


def _shows_again(page: LoginPage, sent: Sequence[SentForm]) -> bool:
    """Says whether a form on the page goes where one of those that were sent did, and asks for the same."""

    def asks_the_same(form: Form, earlier: SentForm) -> bool:
        if earlier.passwords:
            return is_login_form(form, earlier.passwords)
        return bool(text_inputs(form)) and text_inputs(form) <= set(earlier.names)

    return any(asks_the_same(form, each) and _action_path(form) == each.path for form in page.forms for each in sent)


def _action_path(form: Form) -> str:
    """Returns the path that the form is sent to, without a session id such as `;jsessionid=1`."""
    written = form.node.attrs.sget("action").strip()
    action = parse_url(form.document.absolute(written) or "") if written else form.document.url
    return re.split("[?;]", action.target)[0] if action else ""


def self_sending_form(page: LoginPage) -> Submission | None:
    """Returns what the page sends by itself, if it is only a hidden form that passes a login on, as in SAML or OpenID.

    An ordinary page may have a hidden form too, often for logging out, so this page must have next to nothing else.
    """
    if len(page.forms) != 1 or (root := page.document.html) is None:
        return None
    form = page.forms[0]
    if not any(control.kind == "hidden" and control.name for control in form.controls) or text_inputs(form):
        return None
    scripts = " ".join(f"{node.text()} {node.attrs.sget('onload')}" for node in root.node.css("script, [onload]"))
    is_relay = _SENDS_FORM.search(scripts) and len(root.visible_text) < _MAX_RELAY_TEXT_CHARS
    if not (is_relay or _SINGLE_SIGN_ON_NAMES.intersection(form.names)) or offers_logout(page.document):
        return None
    return form.submit() if ".click" in scripts else form.submit_by_script()
