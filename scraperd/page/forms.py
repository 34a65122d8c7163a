"""This module finds a page's forms, and fills in and submits one as a browser does.

`read_forms` gives the forms, `form_of` picks the one that an element stands for, and `Form.submit` returns what is
sent. No script is run, but ASP.NET's `__doPostBack` is understood, since its pagers and link buttons need it.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, get_args
from urllib.parse import unquote

import webencodings
from selectolax.lexbor import LexborHTMLParser, LexborNode

from scraperd.model.submission import Enctype, Submission
from scraperd.model.urls import parse_url
from scraperd.page.document import Document
from scraperd.page.tree import collapse_whitespace

Pair = tuple[str, str]

_CONTROLS = ":is(input, select, textarea, button)"
_DISABLED = (
    f":is({_CONTROLS}[disabled], datalist {_CONTROLS}, fieldset[disabled] > {_CONTROLS},"
    f" fieldset[disabled] > :not(legend:first-of-type) {_CONTROLS})"
)
_TEXT_KINDS = frozenset({"text", "search", "email", "tel", "url", "number", "password", "textarea"})
_SUBMIT_KINDS = frozenset({"submit", "image"})
_BUTTON_KINDS = _SUBMIT_KINDS | {"button", "reset"}
_OTHER_INPUT_KINDS = {"hidden", "checkbox", "radio", "file", "color", "range"}
_DATE_KINDS = {"date", "time", "datetime-local", "month", "week"}
_INPUT_KINDS = (_TEXT_KINDS | _BUTTON_KINDS | _OTHER_INPUT_KINDS | _DATE_KINDS) - {"textarea"}
_ENCTYPES: dict[str, Enctype] = {name: name for name in get_args(Enctype)}
_NOT_FOR_FORMS = ("utf-16le", "utf-16be", "replacement")

_LINE_BREAK = re.compile(r"\r\n?|\n")
_FORM_TAG = re.compile(r"<(/form|form|input|select|textarea|button)(?=[\s/>])", re.IGNORECASE)
_POSITION = "data-scraperd-position"
_POSTBACK = re.compile(
    r"""(?:__doPostBack|WebForm_PostBackOptions)\(\s*\\?['"]([^'"\\]*)\\?['"]\s*,\s*\\?['"]([^'"\\]*)\\?['"]"""
)


class Control(NamedTuple):
    """An input, a select, a textarea or a button."""

    node: LexborNode
    name: str  # empty if it has none
    kind: str  # an input's or a button's type, or else the tag
    is_disabled: bool

    @property
    def takes_text(self) -> bool:
        return self.kind in _TEXT_KINDS

    @property
    def is_button(self) -> bool:
        return self.kind in _BUTTON_KINDS

    @property
    def submits(self) -> bool:
        """Whether pressing it sends the form."""
        return self.kind in _SUBMIT_KINDS


@dataclass(slots=True)
class Form:
    """A <form> element, with the controls that belong to it in the order of the page."""

    node: LexborNode
    controls: list[Control]
    document: Document

    @property
    def names(self) -> list[str]:
        """The names of all its controls, including those that would send nothing."""
        return list(dict.fromkeys(control.name for control in self.controls if control.name))

    def submit(self, values: Iterable[Pair] = (), pressed: LexborNode | None = None) -> Submission | None:
        """Fills in the values, presses a button, and returns what is sent. Returns None if only a script can send it.

        A name may occur several times in `values`, which replace all that the form has under that name. A name that the
        form lacks is added at the end.

        `pressed` may be a submit button, a `__doPostBack` link, or an element inside either. With any other element or
        none, it is the button that the values name, or else the one that a user would press after typing them.
        """
        given: dict[str, list[str]] = defaultdict(list)
        for name, value in values:
            given[name].append(value)
        button = self._submit_button_around(pressed)
        if button is None and pressed is not None and (postback := postback_of(pressed)):
            given |= {name: [value] for name, value in postback}
        elif button is None:
            button = self._default_button(given)
        return self._submission(given, button)

    def submit_by_script(self) -> Submission | None:
        """Returns what a script's call of `submit()` sends, which presses no button."""
        return self._submission({}, None)

    def _default_button(self, given: dict[str, list[str]]) -> Control | None:
        if named := [control for control in self.controls if control.submits and control.name in given]:
            return next((each for each in named if each.node.attrs.sget("value") in given[each.name]), named[0])
        if any(given.get("__EVENTTARGET", ())):  # The values ask for a postback, which presses no button.
            return None
        return next(iter(self.buttons_near(given)), None)

    def buttons_near(self, names: Collection[str]) -> list[Control]:
        """Returns the submit buttons, beginning with those that follow the last visible control with one of the names.

        A form may span the whole page, and its first button then belongs to something else, such as a search box. A
        disabled button counts, since scripts enable it once something has been typed.
        """
        filled = (n for n, control in enumerate(self.controls) if control.name in names and control.kind != "hidden")
        last = max(filled, default=0)
        return [control for control in (*self.controls[last:], *self.controls[:last]) if control.submits]

    def _submit_button_around(self, node: LexborNode | None) -> Control | None:
        buttons = {control.node.mem_id: control for control in self.controls if control.submits}
        return next((buttons[each.mem_id] for each in self_and_ancestors(node) if each.mem_id in buttons), None)

    def _submission(self, given: dict[str, list[str]], button: Control | None) -> Submission | None:
        def setting(name: str) -> str:
            if button and f"form{name}" in button.node.attrs:
                return button.node.attrs.sget(f"form{name}").strip()
            return self.node.attrs.sget(name).strip()

        method, page = setting("method").lower(), self.document.url
        action = parse_url(self.document.absolute(setting("action")) or "") if setting("action") else page
        if action is None or method == "dialog":
            return None
        charset = self._charset()
        pairs = self._pairs(given, button, charset)
        return Submission(
            action=action.href,
            method="POST" if method == "post" else "GET",
            pairs=[(_LINE_BREAK.sub("\r\n", name), _LINE_BREAK.sub("\r\n", value)) for name, value in pairs],
            enctype=_ENCTYPES.get(setting("enctype").lower(), "application/x-www-form-urlencoded"),
            charset=charset,
            file_inputs=[each.name for each in self.controls if each.kind == "file" and each.name not in given],
        )

    def _charset(self) -> str:
        """Returns the first charset of `accept-charset` that is known, or else the page's."""
        labels = [*self.node.attrs.sget("accept-charset").replace(",", " ").split(), self.document.charset_name]
        name = next((known.name for known in map(webencodings.lookup, labels) if known), "utf-8")
        return "utf-8" if name in _NOT_FOR_FORMS else str(name)

    def _pairs(self, given: dict[str, list[str]], button: Control | None, charset: str) -> Iterator[Pair]:
        """Yields the names and values to send. The user's values for a name stand where its first control does."""
        unsent = dict(given)
        checked_radios = {each.name: each for each in self.controls if each.kind == "radio" and _is_checked(each)}
        for control in self.controls:
            name = control.name
            if control is button and control.kind == "image":
                unsent.pop(name, None)
                yield from ((f"{name}.{axis}" if name else axis, "0") for axis in "xy")
            elif not name or (control.submits and control is not button):
                continue
            elif name in unsent:
                yield from ((name, value) for value in self._chosen_values(control, unsent.pop(name)))
            elif name in given or (control.is_disabled and control is not button):
                continue
            elif control.kind == "hidden" and name.lower() == "_charset_":
                yield name, charset.upper() if charset == "utf-8" else charset
            elif control.kind != "radio" or checked_radios.get(name) is control:
                yield from ((name, value) for value in _default_values(control))
            if control.takes_text and not control.is_disabled and (direction := control.node.attrs.sget("dirname")):
                yield direction, "rtl" if control.node.attrs.sget("dir").lower() == "rtl" else "ltr"
        yield from ((name, value) for name, values in unsent.items() for value in values)

    def _chosen_values(self, control: Control, values: list[str]) -> list[str]:
        """Returns what is sent for the user's values. A label may stand for its choice, and no value unticks a box."""
        if control.kind == "select":
            choices = [
                (collapse_whitespace(each.attrs.sget("label") or each.text()), _option_value(each))
                for each in control.node.css("option")
            ]
        elif control.kind in ("checkbox", "radio"):
            values = list(filter(None, values)) if control.kind == "checkbox" else values
            choices = _labelled_boxes([each for each in self.controls if each.name == control.name], self.document)
        else:
            return values
        by_label, known = dict(choices), {value for _, value in choices}
        return [value if value in known else by_label.get(value, value) for value in values]


def read_forms(document: Document) -> list[Form]:
    """Returns the page's forms, each with the controls that a browser gives it."""
    if not (document.html and (elements := document.html.node.css("form"))):
        return []
    root = document.html.node
    forms = {element.mem_id: Form(element, [], document) for element in elements}
    by_id = {form.node.attrs.sget("id"): form for form in reversed(forms.values()) if form.node.attrs.sget("id")}
    # Forms are seldom nested, but where they are, the inner one comes later and wins.
    owners = {control.mem_id: form.node.mem_id for form in forms.values() for control in form.node.css(_CONTROLS)}
    controls = root.css(_CONTROLS)
    if len(owners) < len(controls):
        owners |= _owners_by_source_order(root, document.text or "")
    disabled = {node.mem_id for node in root.css(_DISABLED)}
    for node in controls:
        owner = by_id.get(node.attrs.sget("form")) if "form" in node.attrs else forms.get(owners.get(node.mem_id, 0))
        if owner:
            owner.controls.append(Control(node, node.attrs.sget("name"), _kind(node), node.mem_id in disabled))
    return list(forms.values())


def form_of(forms: list[Form], node: LexborNode) -> Form | None:
    """Returns the form that an element is, belongs to or stands in. Failing that, it is the first form inside it."""
    owners = {each.mem_id: form for form in forms for each in (form.node, *(it.node for it in form.controls))}
    candidates = (*self_and_ancestors(node), *node.css(f"form, {_CONTROLS}"))
    found = next((owners[each.mem_id] for each in candidates if each.mem_id in owners), None)
    if found is None and postback_of(node):  # ASP.NET's script sends the page's one server form, wherever the link is.
        return next((form for form in forms if "__VIEWSTATE" in form.names or "__EVENTTARGET" in form.names), None)
    return found


def postback_of(node: LexborNode) -> list[Pair] | None:
    """Returns the values that ASP.NET's script sets when this element is clicked, or None if it does no postback."""
    for each in self_and_ancestors(node):
        if found := _POSTBACK.search(f"{unquote(each.attrs.sget('href'))} {each.attrs.sget('onclick')}"):
            return [("__EVENTTARGET", found[1]), ("__EVENTARGUMENT", found[2])]
    return None


def self_and_ancestors(node: LexborNode | None) -> Iterator[LexborNode]:
    while node is not None and node.is_element_node:
        yield node
        node = node.parent


def _owners_by_source_order(root: LexborNode, markup: str) -> dict[int, int]:
    """Returns the form of each control that stands between a <form> and the next </form> in the source, by `mem_id`.

    A browser gives the form those controls even if the parser had to close the element earlier, as at the end of a
    <div> or a table cell. The tree does not record this, so the page is parsed again with each tag's position marked.
    """

    def mark(found: re.Match[str]) -> str:
        position = f"{_POSITION}={found.start():012}"
        return f"<link {position}>{found[0]}" if found[1].startswith("/") else f"{found[0]} {position} "

    marked = LexborHTMLParser(_FORM_TAG.sub(mark, markup))
    originals, copies = root.css(f"form, {_CONTROLS}"), marked.css(f"form, {_CONTROLS}")
    if len(originals) != len(copies):  # The tree was not built by a plain parse of this markup.
        return {}
    tags = [*zip(copies, originals, strict=True), *((end, end) for end in marked.css(f"link[{_POSITION}]"))]
    owners, form = {}, None
    for _, node in sorted(tags, key=lambda pair: pair[0].attrs.sget(_POSITION)):
        if node.tag in ("form", "link"):
            form = node if node.tag == "form" else None
        elif form is not None:
            owners[node.mem_id] = form.mem_id
    return owners


def _kind(node: LexborNode) -> str:
    """Returns a control's type. As in a browser, an unknown type means a text input or a submit button."""
    written = node.attrs.sget("type").lower()
    if node.tag == "input":
        return written if written in _INPUT_KINDS else "text"
    if node.tag == "button":
        return written if written in ("button", "reset") else "submit"
    return node.tag or ""


def _is_checked(control: Control) -> bool:
    return "checked" in control.node.attrs


def _labelled_boxes(boxes: list[Control], document: Document) -> list[Pair]:
    """Returns the label and the value of each checkbox or radio button. One without a label goes by its value."""
    by_id = {each.attrs.sget("for"): each for each in document.html.node.css("label[for]")} if document.html else {}
    choices = []
    for box in boxes:
        around = (each for each in self_and_ancestors(box.node) if each.tag == "label")
        label = by_id.get(box.node.attrs.sget("id")) or next(around, None)
        value = box.node.attrs.sget("value") if "value" in box.node.attrs else "on"
        choices.append((collapse_whitespace(label.text()) if label else value, value))
    return choices


def _default_values(control: Control) -> list[str]:
    """Returns what is sent for a control that the user has left alone. A submit button is taken to be pressed."""
    node = control.node
    value, has_value = node.attrs.sget("value"), "value" in node.attrs
    match control.kind:
        case "button" | "reset":
            return []
        case "submit":
            return [value if has_value or node.tag == "button" else "Submit"]
        case "checkbox" | "radio":
            return [value if has_value else "on"] if _is_checked(control) else []
        case "textarea":
            return [node.text()]
        case "select":
            return list(map(_option_value, _selected_options(node)))
        case "file":
            return [""]
        case "hidden":
            return [value]
        case "color":
            return [value.lower() if re.fullmatch("#[0-9a-fA-F]{6}", value) else "#000000"]
        case "range":
            return [value or _middle_of_range(node)]
        case "email" | "url":
            value = value.strip()
    return [_LINE_BREAK.sub("", value)]


def _selected_options(select: LexborNode) -> list[LexborNode]:
    """Returns the options that a <select> sends. A disabled one is not sent even if it is selected."""
    disabled = {option.mem_id for option in select.css("option[disabled], optgroup[disabled] option")}
    chosen = select.css("option[selected]")
    if "multiple" not in select.attrs:
        is_dropdown = not re.match(r"\s*0*([2-9]|1[0-9])", select.attrs.sget("size"))
        enabled = [option for option in select.css("option") if option.mem_id not in disabled]
        chosen = chosen[-1:] or (enabled[:1] if is_dropdown else [])
    return [option for option in chosen if option.mem_id not in disabled]


def _option_value(option: LexborNode) -> str:
    return option.attrs.sget("value") if "value" in option.attrs else collapse_whitespace(option.text())


def _middle_of_range(slider: LexborNode) -> str:
    """Returns the value of a slider that has none, which is the whole number halfway between its ends."""
    ends = ((slider.attrs.sget("min"), 0), (slider.attrs.sget("max"), 100))
    low, high = (int(written) if re.fullmatch("-?[0-9]{1,15}", written) else default for written, default in ends)
    return str((low + max(low, high) + 1) // 2)
