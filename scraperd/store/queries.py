"""Reads the named queries and the numbered migrations from the .sql files.

A query starts at `-- name: NAME`. If it has several statements, the last gives its rows. All must run on SQLite 3.34,
which lacks RETURNING, `->>`, MATERIALIZED, RIGHT JOIN and STRICT. Two more headers let one statement do the work of
many, which matters because a thread that returns to Python for each row must fight the hub for the GIL each time:

`-- batch: COLUMN TYPE, …`  The table `batch` holds the rows of the parameter `batch`, a JSON array of arrays.
`-- packed`                 The column `item` is JSON text, and all of its values come back joined by commas.
"""

import re
from importlib.resources import files
from typing import Literal

Dialect = Literal["sqlite", "postgres"]
_FOLDER = files("scraperd.store") / "sql"


def load_queries(dialect: Dialect, *names: str) -> dict[str, str]:
    """The queries of these files, by name, ready for the dialect's driver."""
    text = "\n".join((_FOLDER / f"{name}.sql").read_text(encoding="utf-8") for name in names)
    _, *parts = re.split(r"(?m)^-- name: (\w+)\n", text)
    return {name: _expand(body, dialect) for name, body in zip(parts[::2], parts[1::2], strict=True)}


def load_migrations(dialect: Dialect) -> list[str]:
    """The scripts in order. A store's version is the number of them that it has run."""
    scripts = sorted((_FOLDER / "migrations" / dialect).iterdir(), key=lambda script: script.name)
    return [script.read_text(encoding="utf-8") for script in scripts]


def _expand(body: str, dialect: Dialect) -> str:
    sql = re.sub(r"(?m)^--.*\n?", "", body).strip().removesuffix(";")
    if header := re.search(r"(?m)^-- batch: (.*)", body):
        sql = sql.replace("FROM batch", f"FROM ({_batch_table(header[1], dialect)}) AS batch")
    if re.search(r"(?m)^-- packed$", body):
        sql = f"SELECT group_concat(item) FROM ({sql}) AS packed"
    if dialect == "postgres":
        sql = re.sub(r"group_concat\((\w+)\)", r"string_agg(\1, ',')", sql)
        sql = re.sub(r"(?<![:\w]):(\w+)", r"%(\1)s", sql)
    return sql


def _batch_table(header: str, dialect: Dialect) -> str:
    columns = list(enumerate(column.split() for column in header.split(",")))
    if dialect == "sqlite":
        cells = ", ".join(f"json_extract(value, '$[{index}]') AS {name}" for index, (name, _) in columns)
        return f"SELECT {cells} FROM json_each(:batch)"
    cells = ", ".join(f"(value ->> {index})::{kind} AS {name}" for index, (name, kind) in columns)
    return f"SELECT {cells} FROM jsonb_array_elements(CAST(:batch AS jsonb))"
