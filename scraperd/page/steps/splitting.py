"""Where a spec parts into its steps."""

import re

from scraperd.page.steps.catalog import KINDS
from scraperd.page.steps.installed import installed_names

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|\\."""
_JOINT = r"(?P<joint>\s>>\s+)"
_JOINTS = {
    "re": re.compile(_JOINT),  # a quote means nothing in a pattern
    "xpath": re.compile(rf"""{_JOINT}|"[^"]*"|'[^']*'"""),  # and a backslash nothing in XPath
}
_OTHER_JOINTS = re.compile(f"{_JOINT}|{_QUOTED}")
_BARE = re.compile(r"(?P<name>[\w.-]+)(?P<language>:[\w-]+)?\s*(?:\Z|\s>>(?:\s|\Z))")
_NAME = re.compile(r"\s*([\w.-]*)")


def split_spec(spec: str) -> list[str]:
    """Only at a ` >> ` that stands outside quotes, and before a step that can follow another."""
    steps = []
    while joint := next((each for each in joints(spec) if _starts_with_step(spec[each.end() :])), None):
        steps.append(spec[: joint.start()])
        spec = spec[joint.end() :]
    return [*steps, spec]


def joints(spec: str) -> list[re.Match[str]]:
    """Each ` >> ` that could end the spec's first step."""
    return [found for found in _JOINTS.get(name_of(spec), _OTHER_JOINTS).finditer(spec) if found["joint"]]


def name_of(step: str) -> str:
    found = _NAME.match(step)
    assert found
    return found[1]


def _starts_with_step(text: str) -> bool:
    name, bare = name_of(text), _BARE.match(text)
    if not (kind := KINDS.get(name)):
        return bool(bare and not bare["language"]) and name in installed_names()
    if kind.takes == "expression":
        return kind.follows and text.startswith(f"{name}:")
    return kind.follows and bare is not None and (kind.takes == "language" or not bare["language"])
