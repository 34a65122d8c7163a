"""Copies a SQLite store, whole, into an empty PostgreSQL database."""

import sqlite3
from contextlib import closing

from psycopg.sql import SQL, Identifier

from scraperd.model.errors import Refused
from scraperd.store.postgres import PostgresStore
from scraperd.store.sqlite import SqliteStore, sqlite_errors


def move_to_postgres(source: SqliteStore, target: PostgresStore) -> dict[str, int]:
    """One transaction, so a failure leaves the database empty. Returns the rows copied, by table."""
    counts = {}
    with target.errors(), sqlite_errors(source.path), closing(sqlite3.connect(source.path)) as old:
        tables = [name for (name,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        with target.connect() as new, new.transaction():
            [(last_id,)] = new.execute("SELECT last_id FROM queue FOR UPDATE").fetchall()
            if last_id:
                raise Refused(f"the database {target.description} has been used for tasks already. Name an empty one.")
            if new.execute("SELECT 1 FROM nodes WHERE expires > date_part('epoch', now())").fetchall():
                raise Refused(f"a daemon is using the database {target.description}. Stop it first.")
            for table in tables:
                new.execute(SQL("DELETE FROM {}").format(Identifier(table)))
                if table == "nodes":  # the old daemon is no member of the cluster
                    continue
                cursor = new.cursor()
                with cursor.copy(SQL("COPY {} FROM STDIN").format(Identifier(table))) as copy:
                    for row in old.execute(f'SELECT * FROM "{table}"'):
                        copy.write_row(row)
                counts[table] = cursor.rowcount
    return counts
