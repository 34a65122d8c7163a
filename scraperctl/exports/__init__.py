"""Exports a task's results, changes or links in bounded memory, a batch at a time.

The flags or a TOML table build an `ExportRequest` (`request`). `plan_export` checks it, and chooses a format and a
destination (`plan`). `write_export` then reads the task from the daemon (`write`), flattens it into rows (`columns`),
and hands those to the format's writer (`formats`).
"""
