"""Notes for `try`: a spec's values after each of its steps, and what can be seen of why it gave none."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from scraperd.page.document import Document
from scraperd.page.markup.css import compile_selector
from scraperd.page.markup.dom import Element
from scraperd.page.recipe import Recipe
from scraperd.page.shells import is_shell
from scraperd.page.steps.spec import Spec, compile_spec, is_a_slip, stray_step
from scraperd.page.steps.splitting import name_of
from scraperd.page.steps.step import Item, Scope, to_json
from scraperd.page.yielded import Page

_MOST_VALUES = 3
_MOST_CHARS = 80
_MOST_NAMES = 30
_ITEMS_TRIED = 20
_ROW_AS_CHILD = re.compile(r"(?<!tbody)(?<!thead)(?<=[^\s/])(?:(/)|\s*>\s*)(?=tr\b)")
_OWN_NAMES = re.compile(r"""[.#]([A-Za-z_][\w-]{2,})|=\s*["']([\w -]{3,})["']""")
_SCRIPTS = compile_selector("script")

Note = dict[str, Any]


def explained(recipe: Recipe, document: Document, items: Iterator[Item], page: Page) -> list[Note]:
    """A note for what finds the items, and one for each field: in the first item where it gets furthest."""
    notes = []
    first_items = list(islice(items, _ITEMS_TRIED))
    if recipe.each:
        notes.append(_note("--each", recipe.each, Scope(document), recipe, empty=not first_items))
    if recipe.table and not first_items:
        spec = compile_spec(f"css:{(recipe.options.table or '').removeprefix('css:')}")
        notes.append(_note("--table", spec, Scope(document), recipe, empty=True))
    if page.items == []:
        return notes
    for field in recipe.fields:
        scopes = [Scope(document, item if field.spec.steps[0].reads_item(item) else None) for item in first_items]
        filled = (each for each, row in zip(scopes, page.items or [], strict=False) if row[field.name])
        started = (each for each in scopes if next(field.spec.values(each, 1), None) is not None)
        scope = next(chain(filled, started, scopes), Scope(document))
        notes.append(_note(field.name, field.spec, scope, recipe, empty=field.name in page.empty_fields))
    return notes


def _note(name: str, spec: Spec, scope: Scope, recipe: Recipe, *, empty: bool) -> Note:
    after = []
    for count, part in enumerate(spec.parts, 1):
        values = list(islice(spec.values(scope, count), _MOST_VALUES + 1))
        shown = [_shortened(value) for value in values[:_MOST_VALUES]]
        after.append({"spec": part.strip(), "values": shown, "more": len(values) > _MOST_VALUES})
        if not values:
            break
    hints = list(_hints(spec, scope, recipe)) if empty else []
    return {"step": "field", "name": name, "after": after, "hints": hints}


def _shortened(value: Any) -> str:
    text = json.dumps(to_json(value), ensure_ascii=False)
    text = text if len(text) <= _MOST_CHARS else f"{text[: _MOST_CHARS - 1]}…"
    return f"<{value.node.tag}> {text}" if isinstance(value, Element) else text


def _hints(spec: Spec, scope: Scope, recipe: Recipe) -> Iterator[str]:
    first, document = spec.parts[0], scope.document
    kind, found = name_of(first), next(spec.values(scope, 1), None)
    if isinstance(found, Element) and not found.text and len(spec.parts) == 1:
        names = ", ".join(name for name in found.node.attributes if not name.startswith("scraperd-"))
        yield "The element has no text." + (f" Take one of its attributes: {names}." if names else "")
        yield from _in_a_script(first, document)
    if found is not None:
        yield from _later_step(spec, scope)
        return
    if kind == "header":
        yield f"The response has the headers {_some(name for name, _ in document.headers)}."
        return
    if kind == "re" and (stray := stray_step(first)) and is_a_slip(stray):
        yield f"{stray!r} is no step, so it was taken as a part of the pattern."
    if not (kind == "json" and scope.item) and (other_type := list(_other_type(kind, document, recipe))):
        yield from other_type
    elif kind in ("css", "xpath") and document.html:
        yield from _tbody(first, scope)
        yield from _in_a_script(first, document)
    elif kind in ("css", "xpath") and document.root:
        yield f"The XML has the elements {_some(node.tag or '' for node in document.root.node.css('*'))}."
    elif kind in ("schema", "jsonld"):
        yield _schema(first, document)
    elif kind == "json":
        yield from _json(first, scope)


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(name[:_MOST_CHARS] for name in distinct[:_MOST_NAMES]) + ", …" * (len(distinct) > _MOST_NAMES)


def _later_step(spec: Spec, scope: Scope) -> Iterator[str]:
    for count, part in enumerate(spec.parts[1:], 2):
        if next(spec.values(scope, count), None) is None:
            if name_of(part) == "date":
                yield "A date needs its day, month and year, written out. For its language, write as in date:de."
            elif name_of(part) == "json":
                whole = compile_spec(" >> ".join([*spec.parts[: count - 1], "json:@"]))
                found = islice(whole.values(scope), _ITEMS_TRIED)
                if keys := _some(key for each in found if isinstance(each, dict) for key in each):
                    yield f"The JSON there has the keys {keys}."
            return


def _schema(first: str, document: Document) -> str:
    named = re.match(r"\s*schema:\s*(\w+)", first)
    if named and (things := document.things.of_type(named[1])):
        return f"The page's {named[1]} has the properties {_some(key for thing in things for key in thing)}."
    types = _some(name for name, _ in document.things.typed)
    return f"The page's objects have the types {types}." if types else "The page has no JSON-LD or microdata."


def _json(first: str, scope: Scope) -> Iterator[str]:
    """What there is at the place where a path of plain keys goes astray."""
    data = scope.item.data if scope.item else scope.document.json
    path: list[str] = []
    for key in first.partition(":")[2].strip().split(".")[:-1]:
        if not (isinstance(data, dict) and isinstance(data.get(key), dict | list)):
            break
        data = data[key]
        path.append(key)
    what = f"The JSON at {'.'.join(path)}" if path else "The JSON"
    if isinstance(data, dict):
        yield f"{what} has the keys {_some(data)}."
    elif isinstance(data, list):
        yield f"{what} is a list: go on with [0] or [*]."


def _other_type(kind: str, document: Document, recipe: Recipe) -> Iterator[str]:
    sent = document.essence or "of no stated type"
    accept = next((value for name, value in recipe.options.headers.items() if name.lower() == "accept"), None)
    if kind == "json" and document.json is None:
        yield f"The response is {sent}, and no JSON can be read from it."
        if "json" not in (accept or "") and (document.html or document.is_xml):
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


def _tbody(first: str, scope: Scope) -> Iterator[str]:
    mended = _ROW_AS_CHILD.sub(lambda found: "/tbody/" if found[1] else " > tbody > ", first)
    try:
        if mended != first and next(compile_spec(mended).values(scope), None) is not None:
            yield f"A browser puts a table's rows in a tbody, which the selector lacks: write {mended}"
    except ValueError:
        return


def _in_a_script(first: str, document: Document) -> Iterator[str]:
    """Looks for the classes and ids that the selector names, and failing that, for a page that scripts fill."""
    if not document.html:
        return
    scripts = document.html.find(_SCRIPTS)
    names = [a or b for a, b in _OWN_NAMES.findall(first)]
    for name in reversed(names):
        for script in scripts:
            if name.lower() in script.node.text().lower():
                chosen = f"script#{script.node.id}" if script.node.id else f'script:contains("{name}")'
                yield f"{name!r} stands in a script, so the value may too: try css:{chosen} >> json:…, or --render."
                return
    if is_shell(document):
        yield "The page has scripts and little text, so the value may stand in a script, or need --render-if-needed."
