"""The formats that tell numbers from text: xlsx, SQLite and Parquet."""

import shutil
import sqlite3
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import BinaryIO

from scraperctl.exports.columns import Rows
from scraperctl.exports.temporary import no_room, temporary_folder


def write_typed(out: BinaryIO, format: str, names: Sequence[str], batches: Iterable[Rows]) -> None:
    """The file is built aside, since its writer must seek and `out` may be a pipe."""
    writer = import_module(f".to_{format}", __name__)  # their libraries are slow to import, and one is optional
    with temporary_folder() as folder:
        built = folder / "export"
        try:
            writer.write(built, names, batches)
        except (OSError, sqlite3.OperationalError) as error:
            raise no_room(error) from None
        with built.open("rb") as file:
            shutil.copyfileobj(file, out)
