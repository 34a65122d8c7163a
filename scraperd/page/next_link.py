"""This module turns the matches of --next into a listing's next link, the form that leads there, or its cursor."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from selectolax.lexbor import LexborNode

from scraperd.model.submission import Submission
from scraperd.page.document import Document
from scraperd.page.forms import form_of, postback_of, read_forms, self_and_ancestors
from scraperd.page.markup.dom import Element
from scraperd.page.page import Page
from scraperd.page.steps.spec import Spec, step_name
from scraperd.page.steps.step import StepContext, to_json

_CONTROLS = "a, button, input:is([type=submit i], [type=image i], [type=button i]), [onclick]"
_DISABLED_CLASS = re.compile(r"(?:^|\s)[\w-]*disabled(?:\s|$)", re.IGNORECASE)
# In a pager's class, such a name is about another of its links.
_OTHER_LINK_CLASS = re.compile(r"(?<!\S)(?=\S*(?:prev|first|back))\S+", re.IGNORECASE)
_SCRIPT_ATTRIBUTE = re.compile(
    r"(?:.*[-:.@(])?click\b.*|(?:data-)?hx-(?:get|post)"
    r"|data-(?:(?:next-?)?(?:page(?:-?(?:num\w*|no|index))?|url|href)|next|offset|cursor)"
)
_LOOKS_LIKE_URL = re.compile(r"(?:https?://|\.{0,2}/|\?)\S*", re.IGNORECASE)
_PROJECTION = re.compile(r"\[\s*(?:[?*\]]|-?\d*\s*:)|\*")
DOES_NOTHING = re.compile(r"#[^/!]*|javascript:(?:[\s;()0]|void|return|false|event\.preventDefault)*", re.IGNORECASE)
SCRIPT_CLICK = "javascript:click()"  # stands for a control that has no link, and that a script listens to
_MAX_LEVELS_UP = 3  # A label or an icon is seldom nested deeper in its link.


def read_next(page: Page, spec: Spec, context: StepContext, *, is_cursor: bool) -> None:
    """Sets `page.next` to the first usable value of --next, and `page.next_url` to the same as an absolute URL.

    A control that only a script can follow gives "#" or a `javascript:` link, unless another match is a real link.
    """
    if is_cursor:
        page.next = next(_cursors(spec, context), None)
        return
    for value in spec.members(context):
        if isinstance(link := _link_in(value, context.document), Submission):
            page.next, page.next_form = link.action, link
            return
        if link is not None and not needs_script(link):
            page.next = link
            break
        page.next = page.next or link
    if isinstance(page.next, str | int | float) and page.next is not True:
        page.next_url = context.document.absolute(str(page.next))


def note_script_pager(page: Page, document: Document) -> None:
    """Sets `page.next` if a listing goes on through a pager that has no links, which cuts the listing short."""
    from scraperd.page.infer.next_page import has_script_pager  # Only --next auto needs it.

    if has_script_pager(document):
        page.next = SCRIPT_CLICK


def needs_script(link: Any) -> bool:
    """Says whether a link leads to no other page by itself."""
    return isinstance(link, str) and link.lower().startswith(("#", "javascript:"))


def _cursors(spec: Spec, context: StepContext) -> Iterator[Any]:
    """Yields the cursors that the spec gives.

    A JSON list is one cursor, as Elasticsearch's `sort` is. A list that the path itself builds, as `[?rel=='next']`
    does, holds candidates.
    """
    last = spec.parts[-1]
    keeps_lists = step_name(last) == "json" and not _PROJECTION.search(last.rpartition("| ")[2])
    for value in spec.values(context) if keeps_lists else spec.members(context):
        if (cursor := _present(_cursor_in(value) if isinstance(value, Element) else value)) is not None:
            yield cursor


def _cursor_in(element: Element) -> str | None:
    if _is_disabled(element.node):
        return None
    named = (element.attribute(name) for name in ("href", "value"))
    # A last page often keeps the "next" <a> but drops its href, so the text of an <a> is never a cursor.
    return next((each for each in named if each is not None), None if element.node.tag == "a" else element.text)


def _present(value: Any) -> Any:
    """Returns a value as plain JSON, or None if it is false or empty. The number 0 is a value."""
    value = to_json(value.strip() if isinstance(value, str) else value)
    return None if value is False or value in ("", [], {}) else value


def _link_in(value: Any, document: Document) -> Any:
    """Returns the link or the form that a match holds or stands for, or None if it has none."""
    if not isinstance(value, Element):
        return _present(value)
    if value.dom.is_xml:
        return _present(_cursor_in(value))
    if control := _control_of(value.node):
        if _is_disabled(control) or _is_disabled(value.node):
            return None
        return _form_sent_by(control, document) or _link_of_control(control) or _script_link(control, value.node)
    if (named := value.attribute("value")) is not None and value.node.tag in ("input", "option"):
        return _present(named)
    return value.text if _LOOKS_LIKE_URL.fullmatch(value.text) else _script_link(value.node)


def _script_link(*nodes: LexborNode) -> str | None:
    """Returns SCRIPT_CLICK if one of the elements, or one within them, has no link and yet is made to be clicked."""
    inside = (each for node in nodes for each in node.css("*"))
    clickable = [each for each in inside if _has_script(each) or each.attrs.sget("role") == "button"]
    return SCRIPT_CLICK if clickable and not any(map(_is_disabled, clickable)) else None


def _has_script(node: LexborNode) -> bool:
    """Says whether the element has a framework's click handler, or an attribute that tells a script where to go."""
    return any(value and _SCRIPT_ATTRIBUTE.fullmatch(name) for name, value in node.attributes.items())


def _control_of(node: LexborNode) -> LexborNode | None:
    """Returns what a click on the element would act on: the element, a link or button in it, or one around it."""
    if "href" in node.attrs:
        return node
    if inside := node.css_first("a[href]") or node.css_first(_CONTROLS):
        return inside
    around = islice(self_and_ancestors(node), _MAX_LEVELS_UP + 1)
    return next((each for each in around if each.tag in ("a", "button")), None)


def _form_sent_by(control: LexborNode, document: Document) -> Submission | None:
    """Returns what a click sends, if the control is a submit button or does an ASP.NET postback."""
    is_postback, is_button = postback_of(control) is not None, control.tag in ("button", "input")
    # A nameless button with a script relies on that script to say which page is wanted.
    if not (is_postback or (is_button and ("name" in control.attrs or "onclick" not in control.attrs))):
        return None
    form = form_of(read_forms(document), control)
    if form and (is_postback or any(each.submits and each.node.mem_id == control.mem_id for each in form.controls)):
        sent = form.submit(pressed=control)
        names_page = is_postback or "name" in control.attrs or "formaction" in control.attrs
        has_page = (page := control.attrs.sget("data-page")) and sent and any(value == page for _, value in sent.pairs)
        return sent if names_page or has_page or not _has_script(control) else None
    return None


def _link_of_control(control: LexborNode) -> str | None:
    """Returns a control's href, or else its script as a `javascript:` link."""
    href, script = control.attrs.sget("href").strip(), control.attrs.sget("onclick").strip()
    if href and not (needs_script(href) and script):
        return SCRIPT_CLICK if DOES_NOTHING.fullmatch(href) and _has_script(control) else href
    if script:
        return "javascript:" + ";".join(filter(None, [script.removeprefix("javascript:"), href.partition(":")[2]]))
    return None if control.tag == "a" else SCRIPT_CLICK


def _is_disabled(node: LexborNode) -> bool:
    """Says whether the element or its parent is marked as disabled, as "Next" is on a last page."""
    own_class = node.attrs.sget("class")
    return any(
        "disabled" in each.attrs
        or each.attrs.sget("aria-disabled") == "true"
        or _DISABLED_CLASS.search(_OTHER_LINK_CLASS.sub("", each.attrs.sget("class")) if is_parent else own_class)
        for is_parent, each in enumerate(islice(self_and_ancestors(node), 2))
    )
