"""Reads TOML files of settings, and the files that options name, such as cookies and passwords."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_OPTION_FILE_BYTES
from scraperd.model.options import declared_with, keys_by_flag_name
from scraperd.model.settings import Trait
from scraperd.model.text import format_size, has_invalid_bytes, text_keeping_bytes
from scraperd.system.secrets import SecretReader, with_each_level


def read_toml(path: Path) -> dict[str, Any]:
    """Reads a TOML file. Raises BadInput with the cause if it is invalid, or if a value in it is not Unicode."""
    text = read_text(path, keep_bytes=True)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}{_stray_character(text, str(error))}") from None
    if has_invalid_bytes(json.dumps(table, ensure_ascii=False, default=str)):  # in a comment they do no harm
        raise BadInput(f"{path} is not in UTF-8, so some of its letters cannot be read. Save it as UTF-8.")
    return table


def _stray_character(text: str, message: str) -> str:
    """Returns a hint to append to a TOML syntax error, if the character at that position is not ASCII.

    Word processors and web pages put in such characters as curly quotes. For any other error, it returns "".
    """
    if found := re.search(r"line (\d+), column (\d+)", message):
        char = text.split("\n")[int(found[1]) - 1][int(found[2]) - 1 :][:1]
        if not char.isascii() and (name := unicodedata.name(char, "")):
            return f". The character there is a {name.lower()}; TOML needs plain spaces and straight quotes."
    return ""


def with_files_read(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Returns the options with each path and each reference to a secret replaced by its content.

    Relative paths start at `folder`.
    """
    reader = SecretReader(folder)
    read = reader.options(
        with_each_level(dict(options), partial(with_files_read, folder=folder)), without=Trait.READS_AT_FILES
    )
    for key in (declared.key for declared in declared_with(Trait.IS_FILE)):
        if isinstance(name := read.get(key), str | Path):
            path = folder / Path(name).expanduser()
            read[key] = {"name": path.name, "text": read_text(path, keep_bytes=True)}
    with_at_files = {declared.key for declared in declared_with(Trait.READS_AT_FILES)}
    for key in [key for key in read if keys_by_flag_name().get(key, key) in with_at_files]:
        if isinstance(given := read[key], Mapping):
            read[key] = {name: _at_file(value, folder, reader) for name, value in given.items()}
        elif isinstance(given, str | list | tuple):
            pairs = (str(pair).partition("=") for pair in ([given] if isinstance(given, str) else given))
            read[key] = [f"{name}{sign}{_at_file(value, folder, reader)}" for name, sign, value in pairs]
    return reader.with_secrets(read)


def _at_file(value: object, folder: Path, reader: SecretReader) -> object:
    """Resolves a value of the form @FILE to that file's text, less its last line break. @@ stands for a literal @."""
    if not isinstance(value, str):
        return value
    if not value.startswith("@") or value.startswith("@@"):
        return reader.text(value.removeprefix("@"))
    path = folder / Path(value[1:]).expanduser()
    if not path.exists():  # the message must not show what may be a password
        raise BadInput("a login field's value starts with @, and names no file. Write @@ for a value's own @.")
    return read_text(path).removesuffix("\n").removesuffix("\r")


def read_text(path: Path, keep_bytes: bool = False) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_OPTION_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_OPTION_FILE_BYTES:
        raise BadInput(f"{path} is over the limit of {format_size(MAX_OPTION_FILE_BYTES)}")
    encoding = json.detect_encoding(data)  # any form of Unicode, with or without its mark
    return text_keeping_bytes(data) if keep_bytes and encoding.startswith("utf-8") else data.decode(encoding, "replace")
