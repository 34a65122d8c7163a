"""Numbers and times in the words that every command uses for them."""

from collections.abc import Mapping

from scraperd.model.units import show_duration


def tally(counts: Mapping[str, int]) -> str:
    """As in "12 http, 3 dns": the largest first."""
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items(), key=lambda pair: -pair[1]) if count)


def per_second(rate: float | None) -> str:
    return "" if rate is None else f"{rate:,.0f}/s" if rate >= 10 else f"{rate:.1f}/s"


def roughly(seconds: float | None) -> str:
    """A span that counts down, in whole seconds."""
    return "" if seconds is None else show_duration(max(1, round(seconds)))


def local_time(stamp: str | None, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    from datetime import datetime

    return datetime.fromisoformat(stamp).astimezone().strftime(form) if stamp else ""
