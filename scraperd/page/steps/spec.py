"""This module splits a spec such as `css:.price >> number` into its steps, compiles them, and runs them in order."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from scraperd.model.errors import suggestion
from scraperd.page.steps.catalog import KINDS, display_name, installed_names, installed_step
from scraperd.page.steps.step import ResponsePart, Step, StepContext
from scraperd.page.structured.schema_org import members

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|\\."""
_SEPARATOR = r"(?P<separator>\s>>\s+)"
_SEPARATORS = {
    "re": re.compile(_SEPARATOR),  # a quote means nothing in a pattern
    "xpath": re.compile(rf"""{_SEPARATOR}|"[^"]*"|'[^']*'"""),  # XPath has no backslash escapes
}
_OTHER_SEPARATORS = re.compile(f"{_SEPARATOR}|{_QUOTED}")
_BARE = re.compile(r"(?P<name>[\w.-]+)(?P<language>:[\w-]+)?\s*(?:\Z|\s>>(?:\s|\Z))")
_NAME = re.compile(r"\s*([\w.-]*)")


class Spec(NamedTuple):
    """A compiled spec. Each step is applied to every value of the step before it."""

    text: str
    parts: tuple[str, ...]  # each step as it is written
    steps: tuple[Step, ...]
    needs: frozenset[ResponsePart]

    @property
    def gives_elements(self) -> bool:
        """Says whether the spec's text alone shows that its values are elements."""
        return step_name(self.parts[-1]) in ("css", "drop") and not re.search(r"::(attr|url)\(", self.parts[-1])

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
            values = _apply_step(step, values, context)
        return values


def _apply_step(step: Step, values: Iterable[Any], context: StepContext) -> Iterator[Any]:
    for value in values:
        for each in [value] if step.takes_lists and value is not None else members(value):
            yield from step.follow(each, context)


def compile_spec(text: str) -> Spec:
    """Compiles a spec. Raises ValueError, with a message that names the faulty step, if it is invalid."""
    parts = split_spec(text)
    first = KINDS.get(name := step_name(parts[0]))
    is_well_formed = first and (
        parts[0].lstrip().startswith(f"{name}:") if first.takes == "expression" else parts[0].split()[0] == name
    )
    if not (first and first.needs and is_well_formed):
        starts = [display_name(name) for name, kind in KINDS.items() if kind.needs]
        hint = (
            f" {name} works on a value, as in css:p >> {text}"
            if first and not first.needs
            else suggestion(name, starts)
        )
        raise ValueError(f"it must start with one of {', '.join(starts)} (as in css:h1).{hint}".rstrip("."))
    if parts[-1].strip() == "main":
        parts.append("text")
    steps = tuple(_compile_step(part, is_first=not place, is_alone=len(parts) == 1) for place, part in enumerate(parts))
    return Spec(text, tuple(parts), steps, frozenset(first.needs))


def compile_spec_or_css(text: str) -> Spec:
    """Compiles the value of an option, such as --each, that takes either a spec or a bare CSS selector.

    Text that could be both, such as `main` or `header:first-child`, is taken as CSS.
    """
    is_spec = re.match(r"\s*(?:css|xpath|json|jsonld|schema|re):|\s*header:[\w-]+(?:\s>>\s|\s*$)", text)
    if is_spec and step_name(text) == "header" and _is_css(text):
        is_spec = None
    return compile_spec(text if is_spec else f"css:{text}")._replace(text=text)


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
    return [found for found in _SEPARATORS.get(step_name(spec), _OTHER_SEPARATORS).finditer(spec) if found["separator"]]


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
    if kind.takes == "expression":
        return kind.can_follow and text.startswith(f"{name}:")
    return kind.can_follow and bare is not None and (kind.takes == "language" or not bare["language"])
