"""This module recognizes login forms, hidden forms that pass a login on, and links that would log out."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from selectolax.lexbor import LexborNode

from scraperd.model.errors import FetchError, suggestion
from scraperd.model.submission import Submission
from scraperd.model.urls import Url, parse_url
from scraperd.page import links
from scraperd.page.forms import Form, postback_of, read_forms
from scraperd.page.mime import Headers

if TYPE_CHECKING:  # an engine that only takes titles never needs it
    from scraperd.page.document import Document

_MAX_NAMES_IN_MESSAGE = 30
_MAX_RELAY_TEXT_CHARS = 500  # A page that only passes a login on says little more than "Please wait".
_MAX_LABEL_WORDS = 4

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

_CAMEL_CASE_BREAK = re.compile("(?<=[a-z])(?=[A-Z])")
# A word may precede "logout", as in "mylogout", but "blog", "catalog" and "design" must not supply its first half.
_LOGOUT_NAME = re.compile(
    r"(?:(?<![a-z])(?:log|sign)[-_+ ]|(?<!\bb)(?<!cata|.ana|.dia)log|(?<!de|as)sign)(?:out|off)(?![a-z]|-[a-z])"
    r"|(?<![a-z])(?:abmelden|ausloggen|uitloggen|d[eé]connexion|cerrar[-_]?sesi[oó]n|wyloguj|logga[-_]?ut)(?![a-z]|-[a-z])",
    re.IGNORECASE,
)
_LOGOUT_PHRASE = re.compile(
    r"\b(?:(?:log|sign)[- ]?(?:me )?(?:out|off)|end session|abmelden|ausloggen|uitloggen|afmelden|d[eé]connexion"
    r"|d[eé]connecter|cerrar (?:la )?sesi[oó]n|(?:terminar|encerrar) sess[aã]o|disconnetti|wyloguj|logg?a? u[td]"
    r"|kirjaudu ulos|odhl[aá]si[tť]|kijelentkezés|deconectare|çıkış yap|đăng xuất|αποσύνδεση|تسجيل الخروج)\b"
    r"|ログアウト|サインアウト|退出登录|登出|로그아웃|ออกจากระบบ"
    # These words have other meanings too, so they count only alone.
    r"|^(?:exit|quit|disconnect|salir|desconectar|sair|esci|çıkış|keluar|выйти|выход|вийти|вихід|退出|注销|התנתק)$"
)


class LoginPage(NamedTuple):
    """A page that a login has come to."""

    document: Document
    forms: list[Form]
    refresh: Url | None  # where the page redirects to by itself


class FilledForm(NamedTuple):
    """A form with some or all of the login fields filled in."""

    submission: Submission
    names: list[str]  # the login fields that it carries
    has_password: bool


def read_login_page(url: Url, headers: Headers, body: bytes) -> LoginPage:
    from scraperd.page.document import html_document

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


def fill_login_form(forms: list[Form], values: Mapping[str, str], already_sent: Collection[str] = ()) -> FilledForm:
    """Picks the form that best fits the login fields, and fills it in. Raises a `login` error if none fits.

    That is the form with the password, or else the first of two pages, which asks only for the name. `already_sent`
    names the fields that an earlier page has taken.
    """
    unsent = [name for name in values if name not in already_sent]
    with_password = [form for form in forms if password_inputs(form)]
    if not any(is_login_form(form, unsent) for form in with_password) and (first := _name_form(forms, unsent)):
        return _fill(first, values, has_password=False)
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
    return _fill(form, values, has_password=True)


def _other_inputs(forms: list[Form]) -> str:
    names = sorted({name for form in forms for name in text_inputs(form)})[:_MAX_NAMES_IN_MESSAGE]
    others = f", and --login-field names none of its inputs ({', '.join(names)})" if names else ""
    return f"{others}; if a script makes it, use --cookies"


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


def _fill(form: Form, values: Mapping[str, str], *, has_password: bool) -> FilledForm:
    given = {name: value for name, value in values.items() if name in form.names}
    names_button = "__EVENTTARGET" in given or any(each.submits and each.name in given for each in form.controls)
    submission = form.submit(given.items(), None if names_button else _login_button(form, given))
    if submission is None or (has_password and submission.method != "POST"):
        raise FetchError("login", "the form is not sent by POST to a URL; if a script sends it, use --cookies")
    return FilledForm(submission, list(given), has_password)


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
    return _CAMEL_CASE_BREAK.sub(" ", " ".join([node.text(), *names]))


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
    if not (is_relay or _SINGLE_SIGN_ON_NAMES.intersection(form.names)) or offers_logout(page):
        return None
    return form.submit() if ".click" in scripts else form.submit_by_script()


# Links that log out


def is_logout_url(url: Url) -> bool:
    return _names_logout(unquote(url.target))


def logout_links(document: Document) -> set[str]:
    """Returns the absolute URLs of the page's links that say "Log out", in their text, icon, tooltip or name."""
    elements = document.html.node.css(":is(a, area)[href]") if document.html else ()
    return {document.absolute(node.attrs.sget("href")) or "" for node in elements if _says_logout(node)}


def offers_logout(page: LoginPage) -> bool:
    """Says whether the page has a link, a button or a form for logging out."""
    elements = page.document.html.node.css("a, area, button, input[type=submit i], form") if page.document.html else ()
    return any(
        (node.tag != "form" and _says_logout(node))
        or _names_logout(node.attrs.sget("href") or node.attrs.sget("action"))
        for node in elements
    )


def _says_logout(node: LexborNode) -> bool:
    parts = [node, *node.css("img, i, svg, span")[:3]]
    labels = [part.attrs.sget(name) for part in parts for name in ("title", "aria-label", "alt", "value")]
    if any(_is_logout_label(label) for label in (node.text(separator=" "), *labels) if label):
        return True
    return any(_names_logout(f"{part.attrs.sget('id')} {part.attrs.sget('class')}") for part in parts)


def _is_logout_label(label: str) -> bool:
    """Says whether a text is "Log out" or the like. A longer one is taken for the title of an article."""
    words = re.findall(r"[^\s\[\]()«»<>|.,:!→]+", re.sub(r"\([^()]*\)$", "", label.strip()).lower() or label.lower())
    return len(words) <= _MAX_LABEL_WORDS and bool(_LOGOUT_PHRASE.search(" ".join(words)))


def _names_logout(name: str) -> bool:
    """Says whether a URL's path, an id or a class name has "logout" or the like in it."""
    return bool(_LOGOUT_NAME.search(_CAMEL_CASE_BREAK.sub("_", name)))
