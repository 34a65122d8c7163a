"""A spec, compiled: its steps, and the values that they give one after the other."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from scraperd.model.errors import suggestion
from scraperd.page.steps.catalog import KINDS, written
from scraperd.page.steps.installed import installed_names, installed_step
from scraperd.page.steps.splitting import joints, name_of, split_spec
from scraperd.page.steps.step import Need, Scope, Step
from scraperd.page.structured.schema_org import members


class Spec(NamedTuple):
    text: str
    parts: tuple[str, ...]  # each step as it is written
    steps: tuple[Step, ...]
    needs: frozenset[Need]

    @property
    def gives_elements(self) -> bool:
        """As far as its writing shows."""
        return name_of(self.parts[-1]) in ("css", "drop") and not re.search(r"::(attr|url)\(", self.parts[-1])

    def values(self, scope: Scope, steps: int | None = None) -> Iterator[Any]:
        """After all its steps, or the first few. Each is worked out when it is asked for."""
        return (value for value in self._with_nulls(scope, steps) if value is not None)

    def first(self, scope: Scope) -> Any:
        if len(self.steps) == 1 and (quick := self.steps[0].first):
            return quick(scope)
        for value in self._with_nulls(scope, None):
            if value is not None:
                return value
        return None

    def members(self, scope: Scope) -> Iterator[Any]:
        """The values, with each list's members in its place."""
        for value in self._with_nulls(scope, None):
            if isinstance(value, list):
                yield from value
            elif value is not None:
                yield value

    def _with_nulls(self, scope: Scope, steps: int | None) -> Iterable[Any]:
        values = self.steps[0].start(scope)
        for step in self.steps[1:steps]:
            values = _followed(step, values, scope)
        return values


def _followed(step: Step, values: Iterable[Any], scope: Scope) -> Iterator[Any]:
    for value in values:
        for each in [value] if step.takes_lists and value is not None else members(value):
            yield from step.follow(each, scope)


def compile_spec(text: str) -> Spec:
    """Raises ValueError, saying which step is wrong."""
    parts = split_spec(text)
    first = KINDS.get(name := name_of(parts[0]))
    is_well_written = first and (
        parts[0].lstrip().startswith(f"{name}:") if first.takes == "expression" else parts[0].split()[0] == name
    )
    if not (first and first.needs and is_well_written):
        starts = [written(name) for name, kind in KINDS.items() if kind.needs]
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
    """For an option that takes both. `header:not(.x)` and `main` are CSS."""
    is_spec = re.match(r"\s*(?:css|xpath|json|jsonld|schema|re):|\s*header:[\w-]+(?:\s>>\s|\s*$)", text)
    if is_spec and name_of(text) == "header" and _is_css(text):
        is_spec = None
    return compile_spec(text if is_spec else f"css:{text}")._replace(text=text)


def _is_css(text: str) -> bool:
    try:
        KINDS["css"].make(text)
    except ValueError:
        return False
    return True


def _compile_step(part: str, *, is_first: bool, is_alone: bool) -> Step:
    name, expression = name_of(part), part.partition(":")[2]
    if name not in KINDS:
        return installed_step(name)
    stray = stray_step(part)
    # A pattern may hold any text. One that starts a spec is taken at its word; a later one, unless it seems a slip.
    if stray is not None and (name != "re" or (not is_first and is_a_slip(stray))):
        raise ValueError(_no_such_step(stray))
    try:
        if KINDS[name].takes == "nothing" and part.strip() != name:
            raise ValueError(f"only >> and another step can follow {name}")
        if KINDS[name].takes == "expression" and not expression.strip():
            raise ValueError(f"an expression must follow {name}:")
        return KINDS[name].make(expression)
    except ValueError as error:
        hint = ". Between steps, >> needs a space on each side and a step after it" if ">>" in part else ""
        raise ValueError(f"{error}{hint}" if is_alone else f"in the step {part.strip()!r}, {error}{hint}") from None


def stray_step(part: str) -> str | None:
    """What stands after a ` >> ` that did not end the step."""
    found = joints(part)
    return part[found[0].end() : found[1].start() if found[1:] else None].strip() if found else None


def is_a_slip(stray: str) -> bool:
    return bool(re.match(r"[a-z]+(?::|$)", stray) and suggestion(name_of(stray), KINDS))


def _no_such_step(stray: str) -> str:
    name = name_of(stray)
    known = [written(each) for each, kind in KINDS.items() if kind.follows] + sorted(installed_names() - set(KINDS))
    if name in KINDS and not KINDS[name].follows:
        return f"{written(name)} can only be the first step. Those that can follow are {', '.join(known)}"
    return f"{stray!r} is no step.{suggestion(name, known)} Those that can follow are {', '.join(known)}"
