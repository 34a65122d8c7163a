"""Reads TOML files of settings, and the files that options name, into what messages carry."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_OPTION_FILE_BYTES
from scraperd.model.options import FILE_OPTIONS
from scraperd.model.text import text_keeping_bytes
from scraperd.model.units import show_size


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None


def with_files_read(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The options with each path replaced by the file's name and text. Relative paths start at `folder`."""
    read = dict(options)
    for key in FILE_OPTIONS:
        if isinstance(name := read.get(key), str | Path):
            path = folder / Path(name).expanduser()
            read[key] = {"name": path.name, "text": _read_text(path, keep_bytes=True)}
    return read


def _read_text(path: Path, keep_bytes: bool = False) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_OPTION_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_OPTION_FILE_BYTES:
        raise BadInput(f"{path} is over the limit of {show_size(MAX_OPTION_FILE_BYTES)}")
    encoding = json.detect_encoding(data)  # any form of Unicode, with or without its mark
    return text_keeping_bytes(data) if keep_bytes and encoding.startswith("utf-8") else data.decode(encoding, "replace")
