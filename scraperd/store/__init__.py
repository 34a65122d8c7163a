"""The queue on disk. Each function that takes a `Tx` is one transaction, on SQLite or on PostgreSQL."""
