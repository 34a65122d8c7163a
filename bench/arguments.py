"""The argparse types that the speed, scale and chaos commands share."""

import argparse
from collections.abc import Callable, Collection


def count(text: str) -> int:
    """Parses a positive whole number, such as 5000, 200k or 10M."""
    scale = {"k": 10**3, "m": 10**6}.get(text[-1:].lower())
    value = round(float(text[:-1]) * scale) if scale else int(text)
    if value < 1:
        raise ValueError(text)
    return value


def counts(text: str) -> list[int]:
    """Parses numbers that are separated by commas or spaces, and sorts them."""
    return sorted(map(count, text.replace(",", " ").split()))


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    """Returns an argparse type for a list of names, each of which must be in `known`."""

    def names(text: str) -> list[str]:
        chosen = text.replace(",", " ").split()
        if not chosen or not set(chosen) <= set(known):
            raise argparse.ArgumentTypeError(f"expected some of {', '.join(known)}, not {text!r}")
        return chosen

    return names
