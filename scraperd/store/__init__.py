"""The store keeps the queue, each task's URLs and their results, in SQLite or in PostgreSQL.

A function that takes a `Tx` runs inside one transaction, and works on both databases. The supervisor passes it to
`Store.read` or `Store.write`. Its SQL is in `sql/`, under the name that it gives to the `Tx`.
"""
