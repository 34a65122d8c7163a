"""The parts that a page of the manual is made of, whatever its format. Text marks code with backticks."""

from collections.abc import Sequence
from typing import NamedTuple


class Heading(NamedTuple):
    text: str
    level: int = 1


class Code(NamedTuple):
    text: str
    language: str = ""


class Term(NamedTuple):
    name: str
    meaning: str
    facts: tuple[str, ...] = ()  # one for each of the list's further columns; empty where there is none


class Terms(NamedTuple):
    title: str
    terms: Sequence[Term]
    facts: tuple[str, ...] = ()  # the titles of further columns


Block = str | Heading | Code | Terms  # text alone is a paragraph
