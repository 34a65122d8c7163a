"""Sends a list to the daemon with its progress shown, and says what became of it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import click

from scraperctl.client import Row
from scraperctl.client.upload import Rows
from scraperctl.commands.shared import Function, if_interrupted
from scraperctl.display.lines import line
from scraperctl.display.progress import progress
from scraperctl.display.tasks import title
from scraperctl.display.terminal import note, warn
from scraperctl.lists import check_sources, default_name, read_sources
from scraperd.model.units import counted, show_duration
from scraperd.protocol.views import Intake

SLOW_SECONDS = 600  # a list that must take longer than this is worth a warning
_ROWS_PER_DRAW = 1000

now_option = click.option("--now", is_flag=True, help="Start at once, in an extra slot of its own.")
encoding_option = click.option("--encoding", metavar="NAME", help="The list's charset, if it is not to be detected.")


def sources_argument(*, required: bool) -> Callable[[Function], Function]:
    return click.argument("sources", metavar="SOURCE...", nargs=-1, required=required, type=click.Path(readable=False))


def check_new_list(sources: Sequence[str], options: Mapping[str, Any]) -> None:
    if sources and "from" in options:
        raise click.UsageError("--from takes the place of a SOURCE: give one or the other.")
    if not sources and "from" not in options:
        raise click.UsageError("Name a SOURCE: a file, a URL, or - for stdin.")
    check_sources(sources)


def name_for(sources: Sequence[str]) -> str | None:
    return default_name(sources) if sources else None


def send_list(
    sources: Sequence[str],
    request: Callable[[Rows], Intake],
    *,
    column: str | None = None,
    encoding: str | None = None,
    check: Callable[[dict[str, Any]], None] = lambda _: None,
) -> Intake:
    """Makes the request with the rows of these sources, read as the task's options say. `check` may refuse those."""
    whole = False

    def rows(options: dict[str, Any]) -> Iterator[Row]:
        nonlocal whole
        check(options)
        keywords, count = bool(options.get("url_template")), 0
        if sources:
            found = read_sources(
                sources,
                column=column or options.get("column"),
                keywords=keywords,
                note=note,
                encoding=encoding,
                of_sitemaps=bool(options.get("sitemap")),
            )
            for count, row in enumerate(found, 1):
                if not count % _ROWS_PER_DRAW:
                    draw(line(f"Reading the list: {counted(count, 'URL')}"))
                yield row
        whole = True
        draw(line(f"Storing {counted(count, 'URL')}"))

    def outcome() -> str:
        return "The daemon has the whole list and may take it: see `scraperctl list`." if whole else "Nothing changed."

    with if_interrupted(outcome), progress(after=0.3) as draw:
        return request(rows)


def tell_intake(intake: Intake) -> None:
    task = intake["task"]
    if task["waits_for"]:
        note(f"Task {title(task)} takes its URLs from task {task['waits_for']}, once that has completed.")
        return
    bad = f"{intake['bad']:,} bad" + " (each gets a bad_url result)" * bool(intake["bad"])
    note(f"Task {title(task)}: took {counted(intake['taken'], 'URL')}, merged {intake['merged']:,}, found {bad}.")
    for warning in intake.get("warnings", ()):
        warn(warning)
    warn_if_slow(intake)


def warn_if_slow(intake: Intake) -> None:
    slowest, options = intake["slowest"], intake["task"]["options"]
    if not slowest or slowest["seconds"] < SLOW_SECONDS:
        return
    if slowest["ceiling"]:
        remedy = "The [hosts] table of the daemon's config sets that pace, and no option goes past it."
    else:
        remedy = (
            f"If the site can take more, lower --delay (now {show_duration(options['delay'])}) "
            f"or raise --per-host (now {options['per_host']})."
        )
        if slowest["seconds"] > math.ceil(slowest["urls"] / options["per_host"]) * options["delay"]:
            remedy += " Neither goes past this host's entry under [hosts] in the daemon's config."
    urls = counted(slowest["urls"], "URL")
    warn(f"{urls} on {slowest['host']} will take about {_in_words(slowest['seconds'])}. {remedy}")


def _in_words(seconds: float) -> str:
    unit, name = (86400, "day") if seconds >= 3 * 86400 else (3600, "hour") if seconds >= 7200 else (60, "minute")
    return counted(round(seconds / unit), name)
