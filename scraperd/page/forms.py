"""This module finds a page's login form, and fills it in as a browser would submit it."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.model.errors import FetchError, suggestion
from scraperd.model.urls import Url, parse_url
from scraperd.page import charset as charsets
from scraperd.page import links, mime
from scraperd.page.tree import collapse_whitespace, parse

_CONTROLS = "input, select, textarea, button"
_TEXT_INPUT_TYPES = ("text", "email", "tel", "url", "number", "password", "textarea")
_MAX_NAMES_IN_MESSAGE = 30


class Form(NamedTuple):
    """An HTML form: where and how it is submitted, and which controls it has."""

    action: Url | None
    method: str
    is_multipart: bool
    charset: str
    pairs: list[tuple[str, str]]  # the names and values that it would submit
    names: list[str]  # the names of all its controls, including those that would submit nothing
    passwords: list[str]
    text_inputs: list[str]  # the names of the inputs that take typed text

    def is_for(self, names: Collection[str]) -> bool:
        """Says whether this is a login form that has inputs with all of these names.

        A form with a second password input that is not among the names is a sign-up form, and does not count.
        """
        return set(names) <= set(self.names) and (len(self.passwords) == 1 or set(self.passwords) <= set(names))


class FormPage(NamedTuple):
    """The possible login forms of a page, and the URL that the page redirects to with a refresh, if any."""

    forms: list[Form]  # only the forms that have a password input
    refresh: Url | None


def read_forms(url: Url, headers: mime.Headers, body: bytes) -> FormPage:
    """Parses a page, and returns its forms that have a password input."""
    label = mime.content_type(headers).charset
    charset = charsets.from_bom_or_header(body, label) or charsets.from_meta(body) or charsets.guess(body)
    root = parse(markup := charset.decode(body), "lexbor").root
    base = links.base_url(root.css_first("base[href]"), url.href, charset.name)
    forms = [
        _parse_form(element, controls, url, base, charset.name) for element, controls in _forms_with_controls(root)
    ]
    redirect = links.refresh_from_header(headers, url) or links.refresh_from_meta(markup, url, charset.name)
    target = redirect.leads_to(url) if redirect else None
    return FormPage([form for form in forms if form.passwords], parse_url(target) if target else None)


def fill_form(forms: list[Form], values: Mapping[str, str]) -> Form:
    """Picks the form that best fits the user's values, and returns it with the values filled in.

    Raises a `login` error if there is no form, if a value has no input, or if no value is for a password input.
    """
    if not forms:
        raise FetchError("login", "the page has no form with a password input; if a script makes it, use --cookies")
    form = min(forms, key=lambda form: (len(values.keys() - form.names), len(form.passwords), len(form.names)))
    has = f"It has {', '.join(form.names[:_MAX_NAMES_IN_MESSAGE])}"
    if unknown := [name for name in values if name not in form.names]:
        raise FetchError("login", f"the form has no input {unknown[0]}.{suggestion(unknown[0], form.names)} {has}")
    if values.keys().isdisjoint(form.passwords):
        raise FetchError("login", f"the form's password needs --login-field {form.passwords[0]}=@FILE. {has}")
    pairs = [(name, values.get(name, value)) for name, value in form.pairs]
    unsent = values.keys() - dict(pairs).keys()
    return form._replace(pairs=pairs + [(name, value) for name, value in values.items() if name in unsent])


def _forms_with_controls(root: LexborNode) -> Iterator[tuple[LexborNode, list[LexborNode]]]:
    """Yields each <form> with its controls, including those elsewhere that name it in a `form` attribute."""
    named = root.css(f":is({_CONTROLS})[form]")
    for form in root.css("form"):
        own = [control for control in form.css(_CONTROLS) if "form" not in control.attrs]
        # The parser closes a form that stands between a table's rows at once, yet a browser gives it what follows.
        if not own and form.parent and form.parent.tag in ("table", "tbody", "tr"):
            own = form.parent.css(_CONTROLS)
        yield form, own + [control for control in named if control.attrs["form"] == form.attrs.get("id")]


def _parse_form(element: LexborNode, controls: list[LexborNode], url: Url, base: str, charset: str) -> Form:
    """Builds the `Form` that a click on the first submit button would send."""
    controls = [control for control in controls if "disabled" not in control.attrs]
    button = next((control for control in controls if _control_type(control) in ("submit", "image")), None)

    def setting(name: str) -> str:
        return ((button.attrs.sget(f"form{name}") if button else "") or element.attrs.sget(name)).strip()

    named = [(name, control) for control in controls if (name := control.attrs.sget("name"))]
    action = links.absolute(setting("action"), base, charset) if setting("action") else url.href
    return Form(
        action=parse_url(action or ""),
        method=setting("method").upper() or "GET",
        is_multipart=setting("enctype").lower() == "multipart/form-data",
        charset=(element.attrs.sget("accept-charset").split() or [charset])[0],
        pairs=[pair for name, control in named for pair in _submitted_pairs(name, control, control is button)],
        names=list(dict.fromkeys(name for name, _ in named)),
        passwords=[name for name, control in named if _control_type(control) == "password"],
        text_inputs=[name for name, control in named if _control_type(control) in _TEXT_INPUT_TYPES],
    )


def _control_type(control: LexborNode) -> str:
    if control.tag in ("input", "button"):
        return control.attrs.sget("type").lower() or ("submit" if control.tag == "button" else "text")
    return control.tag or ""


def _submitted_pairs(name: str, control: LexborNode, is_pressed: bool) -> list[tuple[str, str]]:
    """Returns the (name, value) pairs that a browser submits for one control."""
    attributes = control.attrs
    match _control_type(control):
        case "submit":
            return [(name, attributes.sget("value"))] * is_pressed
        case "image":
            return [(f"{name}.x", "0"), (f"{name}.y", "0")] * is_pressed
        case "button" | "reset":
            return []
        case "checkbox" | "radio":
            return [(name, attributes.sget("value") if "value" in attributes else "on")] * ("checked" in attributes)
        case "textarea":
            return [(name, control.text().replace("\n", "\r\n"))]
        case "select":
            chosen = control.css("option[selected]")
            if "multiple" not in attributes:
                chosen = chosen[-1:] or control.css("option:not([disabled])")[:1]
            return [
                (name, it.attrs.sget("value") if "value" in it.attrs else collapse_whitespace(it.text()))
                for it in chosen
            ]
    return [(name, attributes.sget("value"))]
