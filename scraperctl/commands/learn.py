"""The commands that learn selectors, `suggest` and `repair`, and the flags --auto and --example of other commands."""

import json
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click

from scraperctl.client import Client, Row
from scraperctl.client.upload import ListReader
from scraperctl.commands.common import Function, command, get_client, json_option
from scraperctl.commands.exit_codes import NoSelectors
from scraperctl.commands.list_flags import encoding_option, list_reader, sources_argument
from scraperctl.commands.task_flags import options_from_flags, task_flags
from scraperctl.display.terminal import columns, note, print_json, warn
from scraperctl.display.text import Line, Span, TableColumn, clipped, labelled, line, table
from scraperctl.lists import check_sources, is_job_file, is_url
from scraperctl.private import existing_or_private_daemon
from scraperd.model.limits import MAX_PREVIEWED_ITEMS, MAX_SAMPLED_URLS
from scraperd.model.options import merge_options
from scraperd.model.text import format_count, printable
from scraperd.protocol.views import SuggestionView
from scraperd.system.files import read_text

_PREVIEW_WIDTH = 160  # where stderr is no terminal
_PREVIEW_CHARS = 48

Examples = dict[str, list[str]]


def _parse_examples(_context: click.Context, _parameter: click.Parameter, pairs: tuple[str, ...]) -> Examples:
    examples: Examples = {}
    for pair in pairs:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not name or not value:
            raise click.BadParameter(f"expected NAME=VALUE, as in 'price=4.50', and not {pair!r}.")
        examples.setdefault(name, []).append(value)
    return examples


_example_option = click.option(
    "--example",
    "examples",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_parse_examples,
    help="Learn the field that gives this value on the first page. Two values for one name mean rows, or a list for "
    "NAME[]. May be repeated.",
)


def auto_flags(function: Function) -> Function:
    """Adds --auto and --example to a command, which passes its flags to `learn_if_asked`."""
    words = "Learn the selectors from a few of the pages first, as `suggest` does. --example implies it."
    return click.option("--auto", is_flag=True, help=words)(_example_option(function))


def learn_if_asked(
    client: Client, flags: Mapping[str, Any], options: dict[str, Any], read_list: ListReader, urls: Sequence[str] = ()
) -> tuple[dict[str, Any], ListReader]:
    """Carries out --auto. Returns the options with those that were learned, and what to read the list with.

    The samples are from `urls`, and then from the list.
    """
    if not (flags["auto"] or flags["examples"]):
        return options, read_list
    found, rows = _suggestion(client, options, flags["examples"], read_list, urls)
    learned = found["options"]
    pairs = [
        (f"--{key.replace('_', '-')}", "" if value is True else value)
        for key, value in learned.items()
        if key != "fields"
    ]
    pairs += [("--field", f"{name}={spec}") for name, spec in learned.get("fields", {}).items()]
    note("Learned these options. To keep them, or to edit them, use `scraperctl suggest`.")
    for flag, value in pairs:
        note(f"  {flag} {shlex.quote(value)}" if value else f"  {flag}")
    return merge_options(options, learned), lambda _: rows


def _suggestion(
    client: Client, options: Mapping[str, Any], examples: Examples, read_list: ListReader, urls: Sequence[str] = ()
) -> tuple[SuggestionView, Iterator[Row]]:
    """Returns what the daemon learns from the start of the list, and the whole list, which may be read only once."""
    start: list[Row] = []
    rest: list[Iterator[Row]] = []

    def read_start(task_options: dict[str, Any]) -> list[Row]:
        rest.append(iter(read_list(task_options)))
        start.extend(islice(rest[0], MAX_SAMPLED_URLS))
        return [*urls, *start][:MAX_SAMPLED_URLS]

    found = client.suggest(read_start, options, examples=examples)
    if found["failure"]:
        raise NoSelectors(printable(" ".join(["no selectors were learned.", found["failure"], *found["notes"]])))
    for each in found["notes"]:
        warn(each)
    return found, chain(start, *rest)


@command(
    "suggest",
    "scraperctl suggest https://shop.example/teas > teas.toml",
    "scraperctl suggest products.txt --example 'price=4.50' --example 'origin=Assam' > shop.toml",
    "scraperctl suggest https://shop.example/teas --example name=Assam --example name=Ceylon",
)
@sources_argument(required=True)
@_example_option
@encoding_option
@json_option
@task_flags
def suggest(sources: tuple[str, ...], examples: Examples, encoding: str | None, as_json: bool, **flags: Any) -> None:
    """Learn selectors from a few of the pages, and print a job file that uses them.

    It finds a listing's rows, columns and next page by itself, or the fields that give the values of --example. The
    first rows go to stderr. The job has the options that you give too. If nothing is found, it says why and exits 4.
    """
    from scraperctl.jobs.writing import job_text, options_to_write

    if job := next(filter(is_job_file, sources), None):
        raise click.UsageError(f"{job} is a job. To correct its selectors, use `scraperctl repair {job}`.")
    check_sources(sources)
    options = options_from_flags(flags)
    with existing_or_private_daemon(get_client(), one_engine=True) as (client, _):
        found, rows = _suggestion(client, options, examples, list_reader(sources, encoding=encoding))
    if as_json:
        print_json(found)
        return
    origin: dict[str, Any]
    if all(not is_url(source) and source != "-" and Path(source).is_file() for source in sources):
        paths = [str(Path(source).absolute()) for source in sources]  # the job may be saved in another folder
        origin = {"list": paths if paths[1:] else paths[0], **({"encoding": encoding} if encoding else {})}
    else:
        origin = {"urls": [row if isinstance(row, str) else row[0] for row in rows]}
    print(job_text(origin, merge_options(options_to_write(options, flags), found["options"])), end="")
    _preview(found)


@command("repair", "scraperctl repair shop > shop.toml", "scraperctl repair shop.toml > repaired.toml")
@click.argument("task", metavar="TASK|JOB", type=click.Path(readable=False))
@json_option
def repair(task: str, as_json: bool) -> None:
    """Print a job with its selectors corrected, after a site's redesign.

    It looks for the values of the last good run on today's pages, and changes only the selectors that have to change.
    Given a job file, it prints that file with its comments and outputs. It changes nothing by itself. If a selector
    cannot be corrected, it prints the job all the same, and exits 4.
    """
    from scraperctl.jobs.file import load_job
    from scraperctl.jobs.writing import corrected_job_text, task_job_text

    job = load_job(task) if is_job_file(task) else None
    found = get_client().repair(job.options["name"] if job else task, with_urls=not job)
    if found["failure"]:
        raise NoSelectors(printable(" ".join(["nothing was repaired.", found["failure"], *found["notes"]])))
    if as_json:
        print_json(found)
    else:
        print(corrected_job_text(read_text(Path(task)), found["options"]) if job else task_job_text(found), end="")
        for each in found["notes"]:
            note(each)
        if not (found["options"] or found["broken"]):
            note(f"The selectors fit today's pages, as compared with task {found['good_run']}. Nothing has to change.")
        _preview(found)
    if broken := found["broken"]:
        raise NoSelectors(
            f"no selector was found for {', '.join(broken)}: the last good run's values are not on today's pages. "
            "`scraperctl suggest URL --example NAME=VALUE` learns one from a value that is there."
        )


def _preview(found: SuggestionView) -> None:
    """Shows the first rows on stderr: as a table, or one value on each line if the table would be too wide."""
    rows, width = found["rows"], columns(sys.stderr) or _PREVIEW_WIDTH
    if not rows:
        return

    def cell(value: object) -> Line:
        text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return clipped(line(" ".join(text.split())), _PREVIEW_CHARS)

    names = list(rows[0])
    if len(rows) == 1 or len(names) * 14 > width:
        shown = [
            each for row in rows[:2] for each in [*labelled((name, cell(row[name]) or " ") for name in row), line()]
        ][:-1]
    else:
        headers = [TableColumn(name, min_width=12) for name in names]
        shown = table(headers, ([cell(row.get(name)) for name in names] for row in rows), width)
    note()
    for each in shown:
        note(each)
    count = format_count(found["row_count"], "row") + " or more" * (found["row_count"] >= MAX_PREVIEWED_ITEMS)
    note(Span(f"The preview is from {count}.", "dim"))
