"""A small site on loopback, for `make run` and the manual. `python -m sample` serves it."""
