"""Reads the named queries and the numbered migrations from the .sql files.

A query starts at `-- name: NAME`. If it has several statements, the last one gives its rows. Every query must run on
SQLite 3.34, which lacks RETURNING, `->>`, MATERIALIZED, RIGHT JOIN and STRICT.

A thread that returns to Python for each row must compete with gevent's hub for the GIL each time. So these headers let
one statement handle many rows:

- `-- batch: COLUMN TYPE, …`: the table `batch` holds the rows of the parameter `batch`, a JSON array of arrays.
- `-- packed`: the column `item` is JSON text, and all of its values are returned as one, joined by commas.
- `-- sizes`: the column `size` has the size in bytes of each of the next `:limit` rows. The query returns the number of
  the row that fills a batch, if one does, and reads no row after it. See `Tx.limit_by_size`.
"""

import re
from pathlib import Path
from typing import Literal

from scraperd.model.limits import BATCH_BYTES
from scraperd.system.log import logger

Dialect = Literal["sqlite", "postgres"]
_FOLDER = Path(__file__).with_name("sql")
# The running sum is the expensive part, so the LIMIT skips it unless some row is larger than its share of a batch.
_ROW_THAT_FILLS_BATCH = """
SELECT taken FROM (
    SELECT count(*) OVER so_far AS taken, sum(size) OVER so_far AS used FROM ({sizes}) AS sizes
    WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
) AS running WHERE used >= {room}
LIMIT CASE WHEN EXISTS (SELECT 1 FROM ({sizes}) AS sizes WHERE size > {room} / :limit) THEN 1 ELSE 0 END
"""


def load_queries(dialect: Dialect, *names: str) -> dict[str, str]:
    """Reads the queries of the named files, and returns them by name, translated for the dialect's driver."""
    text = "\n".join((_FOLDER / f"{name}.sql").read_text(encoding="utf-8") for name in names)
    _, *parts = re.split(r"(?m)^-- name: (\w+)\n", text)
    return {name: _expand(body, dialect) for name, body in zip(parts[::2], parts[1::2], strict=True)}


def load_migrations(dialect: Dialect) -> list[str]:
    """Reads the migration scripts from disk, in order. A store's format is the number of them that it has run.

    Call this only while the daemon starts. Later, a newer package may have been installed over this one, and its
    scripts would describe a format that the running code does not know.
    """
    scripts = sorted((_FOLDER / "migrations" / dialect).iterdir(), key=lambda script: script.name)
    return [script.read_text(encoding="utf-8") for script in scripts]


def log_migrations(store: str, old_format: int, new_format: int) -> None:
    """Logs the migrations that have just been committed. Those that create an empty store share one line."""
    if old_format == 0:
        logger.info("created the store %s, with format %d", store, new_format)
        return
    for number in range(old_format, new_format):
        logger.info("migrated the store %s from format %d to format %d", store, number, number + 1)


def _expand(body: str, dialect: Dialect) -> str:
    """Applies a query's headers, and rewrites the functions and placeholders that differ between the dialects."""
    sql = re.sub(r"(?m)^--.*\n?", "", body).strip().removesuffix(";")
    if header := re.search(r"(?m)^-- batch: (.*)", body):
        sql = sql.replace("FROM batch", f"FROM ({_batch_table(header[1], dialect)}) AS batch")
    if re.search(r"(?m)^-- packed$", body):
        sql = f"SELECT group_concat(item) FROM ({sql}) AS packed"
    if re.search(r"(?m)^-- sizes$", body):
        sql = _ROW_THAT_FILLS_BATCH.format(sizes=sql, room=BATCH_BYTES)
    if dialect == "sqlite":
        sql = re.sub(r"octet_length\((\w+)\)", r"length(CAST(\1 AS BLOB))", sql)
    else:
        sql = re.sub(r"group_concat\((\w+)\)", r"string_agg(\1, ',')", sql)
        sql = re.sub(r"(?<![:\w]):(\w+)", r"%(\1)s", sql)
    return sql


def _batch_table(header: str, dialect: Dialect) -> str:
    """Returns a SELECT that turns the JSON parameter `batch` into a table with the header's columns."""
    columns = list(enumerate(column.split() for column in header.split(",")))
    if dialect == "sqlite":
        cells = ", ".join(f"json_extract(value, '$[{index}]') AS {name}" for index, (name, _) in columns)
        return f"SELECT {cells} FROM json_each(:batch)"
    cells = ", ".join(f"(value ->> {index})::{kind} AS {name}" for index, (name, kind) in columns)
    return f"SELECT {cells} FROM jsonb_array_elements(CAST(:batch AS jsonb))"
