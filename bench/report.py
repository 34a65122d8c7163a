"""Prints measured figures, and whether each meets its target."""

import statistics
from collections.abc import Sequence


class WrongOutput(Exception):
    """Raised when a measured program gave wrong results, which makes its time meaningless."""


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def line(label: str, text: str) -> None:
    print(f"  {label:<44} {text}", flush=True)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values: Sequence[float], unit: str) -> str:
    """Formats the median of the rounds, followed by their range."""
    return f"{number(statistics.median(values)):>7} {unit} ({number(min(values))} to {number(max(values))})"


def figure(label: str, value: float, unit: str, *, least: float | None = None, most: float | None = None) -> None:
    line(label, f"{number(value):>7} {unit}{_verdict(value, least, most)}")


def ratio(
    label: str, ours: Sequence[float], theirs: Sequence[float], *, least: float | None = None, most: float | None = None
) -> None:
    """Prints the ratio of two series of rounds. It is taken round by round, since a machine's speed drifts."""
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    line(label, spread(ratios, "times") + _verdict(statistics.median(ratios), least, most))


def _verdict(value: float, least: float | None, most: float | None) -> str:
    if least is not None:
        return f"   target {number(least)} or more: {'met' if value >= least else 'MISSED'}"
    if most is not None:
        return f"   target {number(most)}{' or less' if most else ''}: {'met' if value <= most else 'MISSED'}"
    return ""
