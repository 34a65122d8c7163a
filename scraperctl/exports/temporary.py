"""Room on the disk for what an export cannot hold in memory."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from scraperd.model.errors import BadInput


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="scraperctl-") as folder:
        yield Path(folder)


@contextmanager
def temporary_database(schema: str) -> Iterator[sqlite3.Connection]:
    """SQLite gives its file no name, so a kill leaves nothing."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.executescript(f"PRAGMA journal_mode = OFF; {schema}")
            yield database
    except sqlite3.OperationalError as error:
        raise no_room(error) from None


def no_room(error: Exception) -> BadInput:
    reason = getattr(error, "strerror", None) or error
    return BadInput(f"cannot write the export's temporary files: {reason}. Set TMPDIR to a folder with room.")
