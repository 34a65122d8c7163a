"""A small site on loopback, for `make run` and the recipes. `python -m sample` serves it."""
