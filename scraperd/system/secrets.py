"""Reads the values of {env:NAME} and {file:PATH}, and puts them in their places.

Only options and job files pass through here. A list's rows and a page's text never do, so they cannot ask for a secret.
"""

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_SECRET_CHARS
from scraperd.model.options import declared_with, keys_by_flag_name
from scraperd.model.secrets import REFERENCE
from scraperd.model.settings import Declaration, Trait
from scraperd.model.text import BRACE_STAND_INS, printable

_REFERENCE_OR_ESCAPE = re.compile(rf"\{{(?P<escaped>{REFERENCE})\}}|{REFERENCE}")


def has_reference(value: object) -> bool:
    """Returns whether a text, or any text within a table or a list, may refer to a secret."""
    return re.search(r"\{(?:env|file):", repr(value)) is not None


class SecretReader:
    """Replaces references with their values, and collects those in `secrets` for the task option of that name.

    Each method raises BadInput for a variable or a file that is missing or empty.
    """

    def __init__(self, folder: Path) -> None:
        """Creates a reader that resolves the relative paths of {file:PATH} against `folder`."""
        self._folder = folder
        self.secrets: dict[str, str] = {}

    def text(self, text: str) -> str:
        return self._expand(text, lambda value, before, after: value)

    def url(self, url: str) -> str:
        """Expands a URL. Each value is escaped as its place needs, unless it is the URL's start, host or port."""
        return self._expand(url, _escaped_for_url)

    def template(self, text: str) -> str:
        """Expands a text that may also hold {} and {COLUMN}. A secret's own braces must not be taken for those."""
        return self._expand(text, lambda value, before, after: value.translate(BRACE_STAND_INS))

    def json(self, body: str) -> str:
        """Expands the strings in a JSON text, so that a value with quotes or backslashes cannot break it."""
        if re.fullmatch(REFERENCE, body.strip()):
            return self.text(body)
        try:
            return json.dumps(_with_texts(json.loads(body), self.template), ensure_ascii=False)
        except (ValueError, RecursionError):
            return body  # the option's check says what is wrong with it

    def options(self, given: Mapping[str, Any], *, without: Trait = Trait.NONE) -> dict[str, Any]:
        """Expands the options that may hold secrets, apart from those with the trait `without`."""
        read, declared = dict(given), {each.key: each for each in declared_with(Trait.TAKES_SECRETS)}
        for key, value in given.items():
            option = declared.get(keys_by_flag_name().get(key, key))
            if option and not without & option.setting.traits and has_reference(value):
                read[key] = _with_texts(value, self._method_for(option, value))
        return read

    def with_secrets(self, options: dict[str, Any]) -> dict[str, Any]:
        """Adds the option `secrets`. It also tells `with_secrets_read` not to expand these options a second time."""
        if self.secrets or has_reference(options):
            known = options.get("secrets", {})
            return options | {"secrets": known | self.secrets if isinstance(known, dict) else known}
        return options

    def _method_for(self, option: Declaration, value: object) -> Callable[[str], str]:
        if option.setting.metavar == "JSON" and isinstance(value, str):
            return self.json
        if Trait.HAS_PLACEHOLDERS in option.setting.traits:
            return self.template
        return self.url if option.setting.metavar == "URL" else self.text

    def _expand(self, text: str, placed: Callable[[str, str, str], str]) -> str:
        """Replaces each {env:NAME} and {file:PATH} in the text with its value, and records the value as a secret.

        `placed` escapes the value. It is called with the value, the text before the reference, and the text after it.
        """

        def expanded(found: re.Match[str]) -> str:
            if found["escaped"]:
                return found["escaped"]
            value = self._read(found[0], found[4], found[5].strip())
            self.secrets[value] = found[0]
            before, after = (re.sub(REFERENCE, "x", part) for part in (text[: found.start()], text[found.end() :]))
            return placed(value, before, after)

        return _REFERENCE_OR_ESCAPE.sub(expanded, text)

    def _read(self, reference: str, kind: str, name: str) -> str:
        if kind == "env":
            if (value := os.environ.get(name)) is None:
                raise BadInput(printable(f"{reference} needs the environment variable {name}, which is not set"))
        else:
            try:
                with (self._folder / os.path.expanduser(name)).open(encoding="utf-8-sig", newline="") as file:  # noqa: PTH111
                    value = file.read(MAX_SECRET_CHARS + 3).removesuffix("\n").removesuffix("\r")
            except OSError as error:
                raise BadInput(printable(f"cannot read the file of {reference}: {error.strerror}")) from None
            except ValueError:
                raise BadInput(printable(f"the file of {reference} is no text in UTF-8")) from None
        if not value.strip():
            raise BadInput(printable(f"{reference} is empty"))
        if len(value) > MAX_SECRET_CHARS or re.search("[\x00\ud800-\udfff]", value):
            raise BadInput(printable(f"{reference} must be text in UTF-8, of up to {MAX_SECRET_CHARS:,} characters"))
        return value


def with_secrets_read(options: Mapping[str, Any]) -> dict[str, Any]:
    """Expands the references in options that a Python program gives. Relative paths start in the current folder."""
    if "secrets" in options:
        return dict(options)
    reader = SecretReader(Path())
    return reader.with_secrets(with_each_level(reader.options(options), reader.options))


def with_each_level(options: dict[str, Any], change: Callable[[Mapping[str, Any]], dict[str, Any]]) -> dict[str, Any]:
    """Returns unchecked options with `change` applied to the table of each level."""
    if isinstance(levels := options.get("level"), Mapping | list | tuple):
        tables = [levels] if isinstance(levels, Mapping) else levels
        return options | {"level": [change(level) if isinstance(level, Mapping) else level for level in tables]}
    return options


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_texts(member, change) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_with_texts(member, change) for member in value]
    return change(value) if isinstance(value, str) else value


def _escaped_for_url(value: str, before: str, after: str) -> str:
    """Escapes a value for the part of a URL that it stands in, between the texts `before` and `after`."""
    rest = before.partition("://")[2] if "://" in before else before
    if "?" in rest or "#" in rest:
        return quote(value, safe="")
    if "/" in rest:
        return quote(value, safe="/:@")
    is_login = "@" in re.split("[/?#]", after, maxsplit=1)[0]
    return quote(value, safe=":") if is_login else value
