"""A page's login form, filled in as a browser would send it."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.model.errors import FetchError, suggestion
from scraperd.model.urls import Url, parse_url
from scraperd.page import charset as charsets
from scraperd.page import links, mime, refresh
from scraperd.page.tree import collapse, parse

_CONTROLS = "input, select, textarea, button"
_TYPED = ("text", "email", "tel", "url", "number", "password", "textarea")
_MOST_NAMED = 30


class Form(NamedTuple):
    action: Url | None
    method: str
    is_multipart: bool
    charset: str
    pairs: list[tuple[str, str]]  # what it would send as it stands
    names: list[str]  # of all its controls, those that would send nothing too
    passwords: list[str]
    typed: list[str]  # the inputs that one types into

    def is_for(self, names: Collection[str]) -> bool:
        """Whether it is a login form that takes these. One with a further password is for signing up."""
        return set(names) <= set(self.names) and (len(self.passwords) == 1 or set(self.passwords) <= set(names))


class FormPage(NamedTuple):
    forms: list[Form]  # those with a password input
    refresh: Url | None


def read_forms(url: Url, headers: mime.Headers, body: bytes) -> FormPage:
    label = mime.content_type(headers).charset
    charset = charsets.from_outside(body, label) or charsets.from_meta(body) or charsets.guess(body)
    root = parse(markup := charset.decode(body), "lexbor").root
    base = links.base_url(root.css_first("base[href]"), url.href, charset.name)
    forms = [_form(element, controls, url, base, charset.name) for element, controls in _with_controls(root)]
    onward = refresh.from_header(headers, url) or refresh.from_meta(markup, url, charset.name)
    target = onward.leads_to(url) if onward else None
    return FormPage([form for form in forms if form.passwords], parse_url(target) if target else None)


def filled(forms: list[Form], values: Mapping[str, str]) -> Form:
    """The form that these values are for, with them in it."""
    if not forms:
        raise FetchError("login", "the page has no form with a password input; if a script makes it, use --cookies")
    form = min(forms, key=lambda form: (len(values.keys() - form.names), len(form.passwords), len(form.names)))
    has = f"It has {', '.join(form.names[:_MOST_NAMED])}"
    if unknown := [name for name in values if name not in form.names]:
        raise FetchError("login", f"the form has no input {unknown[0]}.{suggestion(unknown[0], form.names)} {has}")
    if values.keys().isdisjoint(form.passwords):
        raise FetchError("login", f"the form's password needs --login-field {form.passwords[0]}=@FILE. {has}")
    pairs = [(name, values.get(name, value)) for name, value in form.pairs]
    unsent = values.keys() - dict(pairs).keys()
    return form._replace(pairs=pairs + [(name, value) for name, value in values.items() if name in unsent])


def _with_controls(root: LexborNode) -> Iterator[tuple[LexborNode, list[LexborNode]]]:
    named = root.css(f":is({_CONTROLS})[form]")
    for form in root.css("form"):
        own = [control for control in form.css(_CONTROLS) if "form" not in control.attrs]
        # The parser closes a form that stands between a table's rows at once, yet a browser gives it what follows.
        if not own and form.parent and form.parent.tag in ("table", "tbody", "tr"):
            own = form.parent.css(_CONTROLS)
        yield form, own + [control for control in named if control.attrs["form"] == form.attrs.get("id")]


def _form(element: LexborNode, controls: list[LexborNode], url: Url, base: str, charset: str) -> Form:
    controls = [control for control in controls if "disabled" not in control.attrs]
    button = next((control for control in controls if _kind(control) in ("submit", "image")), None)

    def setting(name: str) -> str:
        return ((button.attrs.sget(f"form{name}") if button else "") or element.attrs.sget(name)).strip()

    named = [(name, control) for control in controls if (name := control.attrs.sget("name"))]
    action = links.absolute(setting("action"), base, charset) if setting("action") else url.href
    return Form(
        action=parse_url(action or ""),
        method=setting("method").upper() or "GET",
        is_multipart=setting("enctype").lower() == "multipart/form-data",
        charset=(element.attrs.sget("accept-charset").split() or [charset])[0],
        pairs=[pair for name, control in named for pair in _sent(name, control, control is button)],
        names=list(dict.fromkeys(name for name, _ in named)),
        passwords=[name for name, control in named if _kind(control) == "password"],
        typed=[name for name, control in named if _kind(control) in _TYPED],
    )


def _kind(control: LexborNode) -> str:
    if control.tag in ("input", "button"):
        return control.attrs.sget("type").lower() or ("submit" if control.tag == "button" else "text")
    return control.tag or ""


def _sent(name: str, control: LexborNode, is_pressed: bool) -> list[tuple[str, str]]:
    attributes = control.attrs
    match _kind(control):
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
            return [(name, it.attrs.sget("value") if "value" in it.attrs else collapse(it.text())) for it in chosen]
    return [(name, attributes.sget("value"))]
