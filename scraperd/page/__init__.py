"""This package extracts data from a response's bytes: its charset, title, fields, links and forms. It does no I/O.

Start at `reader.py`, which the engine feeds with each body, and at `recipe.py`, which compiles a task's options.
"""
