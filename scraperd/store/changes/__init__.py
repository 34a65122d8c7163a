"""Change detection, for tasks with `--since`.

Before such a task fetches anything, it copies the pages and items of an earlier task, its baseline. When its results
are in, it compares them with that copy, and stores a row for each thing that is new, changed or gone.
"""
