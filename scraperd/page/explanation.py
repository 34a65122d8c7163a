"""This module writes the notes that `scraperctl try` shows about each field, and about an error page.

A note lists the values after each step of the field's spec. If the field is empty, the note also has hints at the
cause.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from scraperd.formats import mime
from scraperd.formats.mime import Headers
from scraperd.model.urls import Url
from scraperd.page.document import Document, html_document, is_shell
from scraperd.page.extraction import find_items
from scraperd.page.learn.hints import SelectorHints
from scraperd.page.markup.css import compile_selector
from scraperd.page.markup.dom import Element
from scraperd.page.page import Page
from scraperd.page.recipe import Recipe
from scraperd.page.steps.spec import Spec, compile_spec, looks_like_misspelt_step, step_name, unrecognized_step
from scraperd.page.steps.step import StepContext, to_json
from scraperd.page.text.visible import inner_text

_MAX_VALUES = 3
_MAX_CHARS = 80
_MAX_ERROR_PAGE_CHARS = 300
_MAX_NAMES = 30
_ITEMS_TRIED = 20
_ROW_AS_CHILD = re.compile(r"(?<!tbody)(?<!thead)(?<=[^\s/])(?:(/)|\s*>\s*)(?=tr\b)")
_NAMES_IN_SELECTOR = re.compile(r"""[.#]([A-Za-z_][\w-]{2,})|=\s*["']([\w -]{3,})["']""")
_SCRIPTS = compile_selector("script")

Note = dict[str, Any]


def explain_error_page(url: Url, headers: Headers, start: bytes) -> Note:
    """Returns the title and the first text of an error page, from the start of its body. Either may be None."""
    document = html_document(url, headers, start)
    title, text = "", document.text or ""
    if "\0" in text:  # a picture, or another file that is not text
        text = ""
    elif mime.may_be_html(document.essence) and document.tree:
        root = document.tree.root
        title = found.text() if (found := root.css_first("head > title")) else ""
        root.strip_tags(["nav", "footer"])
        text = next(filter(None, (inner_text(each) for tag in ("main", "body") for each in root.css(tag))), "")
    title = " ".join(title.split())
    heading, _, rest = text.strip().partition("\n")
    return {"title": _first_words(title), "text": _first_words(rest if heading == title else text)}


def _first_words(text: str) -> str | None:
    """Returns the start of a text on one line. It is cut with an ellipsis, by which a `Masker` finds a cut secret."""
    text = " ".join(text.split())
    return (f"{text[:_MAX_ERROR_PAGE_CHARS]}…" if len(text) > _MAX_ERROR_PAGE_CHARS else text) or None


def explain_fields(recipe: Recipe, document: Document, page: Page) -> list[Note]:
    """Returns a note for --each (or for a --table that found nothing), one for --next, and one for each field.

    On a page with items, a field's note is about the first item that has a value for it. Failing that, it is about the
    first item in which the field's first step matched.
    """
    notes = []
    candidates = SelectorHints(document, recipe.options.each)
    first_items = list(islice(find_items(recipe, StepContext(document)), _ITEMS_TRIED))
    if recipe.each:
        for spec in recipe.each.alternatives or (recipe.each,):
            notes.append(_note("--each", spec, StepContext(document), recipe, candidates, empty=not first_items))
    for flag, selector in (("--table", recipe.options.table), ("--pairs", recipe.options.pairs)):
        if selector and not first_items:
            spec = compile_spec(f"css:{selector.removeprefix('css:')}")
            notes.append(_note(flag, spec, StepContext(document), recipe, candidates, empty=True))
    if recipe.next and not recipe.options.uses_link_header:
        notes.append(_note("--next", recipe.next, StepContext(document), recipe, candidates, empty=page.next is None))
    if page.items == []:
        return notes
    for field in recipe.fields:
        for spec in field.spec.alternatives or (field.spec,):
            scopes = [StepContext(document, item if spec.steps[0].reads_item(item) else None) for item in first_items]
            filled = (each for each, row in zip(scopes, page.items or [], strict=False) if row[field.name])
            started = (each for each in scopes if next(spec.values(each, 1), None) is not None)
            context = next(chain(filled, started, scopes), StepContext(document))
            notes.append(_note(field.name, spec, context, recipe, candidates, empty=field.name in page.empty_fields))
    return notes


def _note(
    name: str, spec: Spec, context: StepContext, recipe: Recipe, candidates: SelectorHints, *, empty: bool
) -> Note:
    """Runs the spec one step further at a time, and records the first few values after each step."""
    after = []
    for count, part in enumerate(spec.parts, 1):
        values = list(islice(spec.values(context, count), _MAX_VALUES + 1))
        shown = [_preview(value) for value in values[:_MAX_VALUES]]
        after.append({"spec": part.strip(), "values": shown, "more": len(values) > _MAX_VALUES})
        if not values and not any(step_name(later) == "default" for later in spec.parts[count:]):
            break
    hints = list(_hints(spec, context, recipe)) if empty else []
    if empty and context.document.html and step_name(spec.parts[0]) in ("css", "xpath") and not after[0]["values"]:
        hints += candidates.instead_of(name, spec.parts[0])
    return {"step": "field", "name": name, "after": after, "hints": hints}


def _preview(value: Any) -> str:
    """Returns a value as shortened JSON, with the tag in front if the value is an element."""
    text = json.dumps(to_json(value), ensure_ascii=False)
    text = text if len(text) <= _MAX_CHARS else f"{text[: _MAX_CHARS - 1]}…"
    return f"<{value.node.tag}> {text}" if isinstance(value, Element) else text


def _hints(spec: Spec, context: StepContext, recipe: Recipe) -> Iterator[str]:
    """Yields sentences for the user about why the spec gave no value."""
    first, document = spec.parts[0], context.document
    kind, found = step_name(first), next(spec.values(context, 1), None)
    if isinstance(found, Element) and not found.text and len(spec.parts) == 1:
        names = ", ".join(name for name in found.node.attributes if not name.startswith("scraperd-"))
        yield "The element has no text." + (f" Take one of its attributes: {names}." if names else "")
        yield from _script_hints(first, document)
    if found is not None:
        yield from _later_step_hints(spec, context)
        return
    if kind == "header":
        yield f"The response has the headers {_list_names(name for name, _ in document.headers)}."
        return
    if kind == "re" and (unrecognized := unrecognized_step(first)) and looks_like_misspelt_step(unrecognized):
        yield f"{unrecognized!r} is no step, so it was taken as a part of the pattern."
    if not (kind == "json" and context.item) and (other_type := list(_content_type_hints(kind, document, recipe))):
        yield from other_type
    elif kind in ("css", "xpath") and document.html:
        yield from _tbody_hints(first, context)
        yield from _script_hints(first, document)
    elif kind in ("css", "xpath") and document.root:
        yield f"The XML has the elements {_list_names(node.tag or '' for node in document.root.node.css('*'))}."
    elif kind in ("schema", "jsonld"):
        yield _schema_hint(first, document)
    elif kind == "json":
        yield from _json_hints(first, context)


def _list_names(names: Iterable[str]) -> str:
    """Joins the first few distinct names with commas."""
    distinct = list(dict.fromkeys(names))
    return ", ".join(name[:_MAX_CHARS] for name in distinct[:_MAX_NAMES]) + ", …" * (len(distinct) > _MAX_NAMES)


def _later_step_hints(spec: Spec, context: StepContext) -> Iterator[str]:
    """Yields a hint for a spec whose first step matched, but whose `date` or `json:` step then gave nothing."""
    for count, part in enumerate(spec.parts[1:], 2):
        if next(spec.values(context, count), None) is None:
            if step_name(part) == "date":
                yield "A date needs its day, month and year, written out. For its language, write as in date:de."
            elif step_name(part) == "json":
                whole = compile_spec(" >> ".join([*spec.parts[: count - 1], "json:@"]))
                found = islice(whole.values(context), _ITEMS_TRIED)
                if keys := _list_names(key for each in found if isinstance(each, dict) for key in each):
                    yield f"The JSON there has the keys {keys}."
            return


def _schema_hint(first: str, document: Document) -> str:
    """Names the properties of the requested schema.org type, or else the types that the page does have."""
    named = re.match(r"\s*schema:\s*(\w+)", first)
    if named and (objects := document.schema_objects.of_type(named[1])):
        return f"The page's {named[1]} has the properties {_list_names(key for each in objects for key in each)}."
    types = _list_names(name for name, _ in document.schema_objects.typed)
    return f"The page's objects have the types {types}." if types else "The page has no JSON-LD, microdata or RDFa."


def _json_hints(first: str, context: StepContext) -> Iterator[str]:
    """Describes the JSON at the deepest place that the leading keys of the user's path reach."""
    data = context.item.data if context.item else context.document.json
    path: list[str] = []
    for key in first.partition(":")[2].strip().split(".")[:-1]:
        if not (isinstance(data, dict) and isinstance(data.get(key), dict | list)):
            break
        data = data[key]
        path.append(key)
    what = f"The JSON at {'.'.join(path)}" if path else "The JSON"
    if isinstance(data, dict):
        yield f"{what} has the keys {_list_names(data)}."
    elif isinstance(data, list):
        yield f"{what} is a list: go on with [0] or [*]."


def _content_type_hints(kind: str, document: Document, recipe: Recipe) -> Iterator[str]:
    """Yields hints if the response is of a type that this kind of step cannot read, such as JSON for `css:`."""
    sent = document.essence or "of no stated type"
    accept = next((value for name, value in recipe.options.headers.items() if name.lower() == "accept"), None)
    if kind == "json" and document.json is None:
        yield f"The response is {sent}, and no JSON can be read from it."
        asks_for_json = "json" in accept if accept else recipe.options.uses_json_api
        if not asks_for_json and (document.html or document.is_xml):
            yield "The Accept header may be the cause: try --header 'Accept: application/json'."
        if document.html and document.html.node.css_first("script:not([src])"):
            yield "For JSON that stands in a script, write css:script >> json:…"
    elif kind in ("css", "xpath", "jsonld") and not document.root:
        yield f"The response is {sent}, not HTML or XML." + (" Use json: on it." if "json" in sent else "")
        if accept and "html" not in accept:
            yield f"The Accept header that the task sends, {accept}, may be the cause."
        elif "json" in sent:
            yield "If a browser gets HTML here, the Accept header may be the cause: try --header 'Accept: text/html'."
    elif kind in ("re", "main", "schema") and document.text is None:
        yield f"The response is {sent}, and no text can be read from it."


def _tbody_hints(first: str, context: StepContext) -> Iterator[str]:
    """Suggests a corrected selector if it would match with the <tbody> that HTML parsers insert in a table."""
    corrected = _ROW_AS_CHILD.sub(lambda found: "/tbody/" if found[1] else " > tbody > ", first)
    try:
        if corrected != first and next(compile_spec(corrected).values(context), None) is not None:
            yield f"A browser puts a table's rows in a tbody, which the selector lacks: write {corrected}"
    except ValueError:
        return


def _script_hints(first: str, document: Document) -> Iterator[str]:
    """Yields a hint if the value may be in a script.

    It searches the scripts for the classes and ids in the selector. Failing that, it checks whether the page is an
    empty shell.
    """
    if not document.html:
        return
    scripts = document.html.find(_SCRIPTS)
    names = [a or b for a, b in _NAMES_IN_SELECTOR.findall(first)]
    for name in reversed(names):
        for script in scripts:
            if name.lower() in script.node.text().lower():
                chosen = f"script#{script.node.id}" if script.node.id else f'script:contains("{name}")'
                yield f"{name!r} stands in a script, so the value may too: try css:{chosen} >> json:…, or --render."
                return
    if is_shell(document):
        yield "The page has scripts and little text, so the value may stand in a script, or need --render-if-needed."
