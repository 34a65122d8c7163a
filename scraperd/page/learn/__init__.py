"""This package learns ordinary task options from a few sample pages. It uses no language model, and does no I/O.

Start at `suggest.py` and `repair.py`, which the process of `page/learner.py` calls.

- `outline` copies a page into plain objects, `selectors` writes candidates for an element, and `trials` runs them.
- `rows` finds a listing, `page_kinds` checks that it is one, and `listing` writes the selector for its rows.
- `alignment` matches the elements of different rows. `columns`, `common_columns` and `lines` make columns of them, and
  `naming` names those.
- `places` finds a known value on a page, and `examples` chooses among the specs that read it from there.
- `data` does the same work for JSON and XML.
"""
