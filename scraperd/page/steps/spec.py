"""This module splits a spec such as `css:.price >> number` into its steps, compiles them, and runs them in order."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import replace

from scraperd.model.errors import suggestion
from scraperd.model.result import is_empty
from scraperd.page.steps import editing
from scraperd.page.steps.catalog import KINDS, display_name, installed_names, installed_step
from scraperd.page.steps.converters import page_link
from scraperd.page.steps.step import ResponsePart, Step, StepContext, to_json
from scraperd.page.structured.schema_org import members

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|\\."""
_SEPARATOR = r"(?P<separator>\s>>\s+)|(?P<alternative>\s\|\|\s+)"
_SEPARATORS = {
    **dict.fromkeys(("re", "response", "join", "replace", "default"), re.compile(_SEPARATOR)),  # quotes mean nothing
    "xpath": re.compile(rf"""{_SEPARATOR}|"[^"]*"|'[^']*'"""),  # XPath has no backslash escapes
}
_OTHER_SEPARATORS = re.compile(f"{_SEPARATOR}|{_QUOTED}")
_BARE = re.compile(r"(?P<name>[\w.-]+)(?P<language>:[\w-]+)?\s*(?:\Z|\s>>(?:\s|\Z))")
_MAY_CONTAIN_BARS = ("re", "json", "jsonld", "schema", "response", "join", "replace", "default")
_GIVES_NUMBER = re.compile(r"\s*(?:number\b|words\b|product:\s*price\b)")
_NAME = re.compile(r"\s*([\w.-]*)")


class Spec(NamedTuple):
    """A compiled spec. Each step is applied to every value of the step before it."""

    text: str
    parts: tuple[str, ...]  # each step as it is written
    steps: tuple[Step, ...]
    needs: frozenset[ResponsePart]
    alternatives: tuple["Spec", ...] = ()  # for SPEC || SPEC, whose one step tries these in turn

    @property
    def gives_elements(self) -> bool:
        """Says whether the spec's text alone shows that its values are elements."""
        if self.alternatives:
            return all(each.gives_elements for each in self.alternatives)
        return step_name(self.parts[-1]) in ("css", "drop") and not re.search(r"::(attr|url)\(", self.parts[-1])

    @property
    def response_patterns(self) -> list[str]:
        """Returns the patterns of the spec's `response:` steps."""
        firsts = [spec.parts[0] for spec in self.alternatives or [self]]
        return [first.partition(":")[2].strip() for first in firsts if step_name(first) == "response"]

    def values(self, context: StepContext, steps: int | None = None) -> Iterator[Any]:
        """Lazily yields the values after all steps, or after the first `steps` of them."""
        return (value for value in self._with_nulls(context, steps) if value is not None)

    def first(self, context: StepContext) -> Any:
        """Returns the spec's first value, or None if it has none."""
        if len(self.steps) == 1 and (quick := self.steps[0].first):
            return quick(context)
        for value in self._with_nulls(context, None):
            if value is not None:
                return value
        return None

    def members(self, context: StepContext) -> Iterator[Any]:
        """Yields the spec's values, with each list replaced by its members."""
        for value in self._with_nulls(context, None):
            if isinstance(value, list):
                yield from value
            elif value is not None:
                yield value

    def _with_nulls(self, context: StepContext, steps: int | None) -> Iterable[Any]:
        values = self.steps[0].start(context)
        for step in self.steps[1:steps]:
            values = step.gather(values) if step.gather else _apply_step(step, values, context)
        return values


def _apply_step(step: Step, values: Iterable[Any], context: StepContext) -> Iterator[Any]:
    for value in values:
        for each in [value] if step.takes_lists and value is not None else members(value):
            yield from step.follow(each, context)


def compile_spec(text: str) -> Spec:
    """Compiles a spec. Raises ValueError, with a message that names the faulty step, if it is invalid."""
    first, *others = alternatives = tuple(map(_compile_steps, _split_alternatives(text)))
    if not others:
        return first

    def start(context: StepContext) -> Iterable[Any]:
        for spec in alternatives:
            reads_item = context.item and spec.steps[0].reads_item(context.item)
            values = spec.values(context if reads_item else replace(context, item=None))
            for value in values:
                if not is_empty(to_json(value)):
                    return chain([value], values)
        return ()

    step = Step(start, reads_item=lambda item: any(spec.steps[0].reads_item(item) for spec in alternatives))
    return Spec(text, (text,), (step,), first.needs.union(*(spec.needs for spec in others)), alternatives)


def _compile_steps(text: str) -> Spec:
    """Compiles a spec that has no alternatives."""
    parts = split_spec(text)
    parts[0] = _with_step_name(parts[0])
    if parts[-1].strip() == "main":
        parts.append("text")
    steps = [_compile_step(part, is_first=not place, is_alone=len(parts) == 1) for place, part in enumerate(parts)]
    if len(parts) > 1 and step_name(parts[-1]) == "default" and _GIVES_NUMBER.match(parts[-2]):
        steps[-1] = editing.default(parts[-1].partition(":")[2], is_numeric=True)
    return Spec(text, tuple(parts), tuple(steps), frozenset(KINDS[step_name(parts[0])].needs))


def _with_step_name(first: str) -> str:
    """Returns a spec's first step, with css: before it if it is a bare selector. Raises ValueError if it is neither."""
    name = step_name(first)
    kind = KINDS.get(name)
    if kind and not kind.needs and _starts_with_step(first.lstrip()):
        raise ValueError(f"{name} works on a value, so it cannot be the first step. Write as in css:p >> {first}")
    if _is_first_step(first) and not (name == "article" and _is_css(first)):  # as in article:first-child
        return first
    if re.match(r"\s*\w+:", first) and not _is_css(first.partition(" >> ")[0]):
        starts = [display_name(each) for each, kind in KINDS.items() if kind.needs]
        raise ValueError(
            f"it must be a CSS selector, or start with one of {', '.join(starts)}.{suggestion(name, starts)}"
        )
    return f"css:{first}"


def _is_first_step(text: str) -> bool:
    """Says whether the text starts with a built-in step that can be the first of a spec."""
    name, text = step_name(text), text.lstrip()
    if not ((kind := KINDS.get(name)) and kind.needs):
        return False
    return text.startswith(f"{name}:") if kind.needs_colon else _BARE.match(text) is not None


def compile_spec_or_css(text: str) -> Spec:
    """Compiles the value of an option, such as --each, that takes either a spec or a bare CSS selector.

    Text that could be both, such as `main` or `header:first-child`, is taken as CSS.
    """
    is_spec = re.match(
        r"\s*(?:(?:css|xpath|json|jsonld|schema|re|product|response):|next_page\b|header:[\w-]+(?:\s>>\s|\s*$))", text
    )
    if is_spec and step_name(text) == "header" and _is_css(text):
        is_spec = None
    return compile_spec(text if is_spec else f"css:{text}")._replace(text=text)


def compile_link_spec(text: str) -> Spec:
    """Compiles a level's `follow`. Its values are absolute URLs, and a match that leads to no page gives none."""
    spec = compile_spec_or_css(text)
    return spec._replace(parts=(*spec.parts, "url"), steps=(*spec.steps, page_link()))


def _is_css(text: str) -> bool:
    try:
        KINDS["css"].make(text)
    except ValueError:
        return False
    return True


def _compile_step(part: str, *, is_first: bool, is_alone: bool) -> Step:
    """Compiles one built-in or installed step. `is_alone` says that it is the only one, so errors need not quote it."""
    name, expression = step_name(part), part.partition(":")[2]
    if name not in KINDS:
        return installed_step(name)
    unrecognized = unrecognized_step(part)
    # A regular expression may contain ` >> `. That is always accepted in the first step, and in a later step unless it
    # looks like a misspelt step.
    if unrecognized is not None and (name != "re" or (not is_first and looks_like_misspelt_step(unrecognized))):
        raise ValueError(_no_such_step(unrecognized))
    try:
        if KINDS[name].takes == "nothing" and part.strip() != name:
            raise ValueError(f"only >> and another step can follow {name}")
        if KINDS[name].takes == "expression" and not expression.strip():
            raise ValueError(f"an expression must follow {name}:")
        return KINDS[name].make(expression)
    except ValueError as error:
        hint = ". Between steps, >> needs a space on each side and a step after it" if ">>" in part else ""
        raise ValueError(f"{error}{hint}" if is_alone else f"in the step {part.strip()!r}, {error}{hint}") from None


def unrecognized_step(part: str) -> str | None:
    """Returns the text after a ` >> ` that is left inside a step because no known step follows it, or None."""
    found = _separators(part)
    return part[found[0].end() : found[1].start() if found[1:] else None].strip() if found else None


def looks_like_misspelt_step(unrecognized: str) -> bool:
    """Says whether the text is so close to a built-in step's name that it is probably a typo."""
    return bool(re.match(r"[a-z]+(?::|$)", unrecognized) and suggestion(step_name(unrecognized), KINDS))


def _no_such_step(unrecognized: str) -> str:
    name = step_name(unrecognized)
    known = [display_name(each) for each, kind in KINDS.items() if kind.can_follow] + sorted(
        installed_names() - set(KINDS)
    )
    if name in KINDS and not KINDS[name].can_follow:
        return f"{display_name(name)} can only be the first step. Those that can follow are {', '.join(known)}"
    return f"{unrecognized!r} is no step.{suggestion(name, known)} Those that can follow are {', '.join(known)}"


def split_spec(spec: str) -> list[str]:
    """Splits a spec into its steps, at each ` >> ` that is outside quotes and before a step that may follow another."""
    steps = []
    while separator := next((each for each in _separators(spec) if _starts_with_step(spec[each.end() :])), None):
        steps.append(spec[: separator.start()])
        spec = spec[separator.end() :]
    return [*steps, spec]


def _separators(spec: str) -> list[re.Match[str]]:
    """Returns each ` >> ` that could end the spec's first step, given that step's rules for quoting."""
    return [found for found in _marks(spec) if found["separator"]]


def _marks(spec: str) -> Iterator[re.Match[str]]:
    """Yields each ` >> `, ` || ` and quoted text, by the rules for quoting of the spec's first step."""
    return _SEPARATORS.get(step_name(spec), _OTHER_SEPARATORS).finditer(spec)


def _split_alternatives(spec: str) -> list[str]:
    """Splits a spec at each ` || ` outside quotes.

    Within a step that can have a || of its own, as JMESPath does, it splits only if a first step and its colon follow.
    """
    alternatives, start, step = [], 0, 0  # where the current alternative and the current step begin
    while True:
        for found in _marks(spec[step:]):
            rest = spec[step + found.end() :]
            if found["separator"] and _starts_with_step(rest):
                break
            if found["alternative"] and (
                step_name(spec[step:]) not in _MAY_CONTAIN_BARS or (_is_first_step(rest) and re.match(r"\w+:", rest))
            ):
                alternatives.append(spec[start : step + found.start()])
                start = step + found.end()
                break
        else:
            return [*alternatives, spec[start:]]
        step += found.end()


def step_name(step: str) -> str:
    """Returns the name that a step's text starts with, such as "css" for `css:h1`."""
    found = _NAME.match(step)
    assert found
    return found[1]


def _starts_with_step(text: str) -> bool:
    """Says whether the text starts with a built-in or installed step that may follow another."""
    name, bare = step_name(text), _BARE.match(text)
    if not (kind := KINDS.get(name)):
        return bool(bare and not bare["language"]) and name in installed_names()
    if kind.needs_colon:
        return kind.can_follow and text.startswith(f"{name}:")
    return kind.can_follow and bare is not None and (kind.takes == "language" or not bare["language"])
