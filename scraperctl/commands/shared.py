"""What the commands have in common: how one is declared, its client, its task argument and its report."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from scraperctl.client import Client
from scraperctl.display.lines import Line
from scraperctl.display.terminal import columns, note, print_json, print_lines

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Function = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class TaskFlag(click.Option):
    """Help lists these under their headings, after a command's own flags, and the manual lists them once."""

    def __init__(self, *args: Any, heading: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.heading = heading


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                heading = parameter.heading if isinstance(parameter, TaskFlag) else "Options"
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=24)


def command(name: str, *examples: str) -> Callable[[Function], click.Command]:
    """Declares a command. Its docstring and examples make both its help and its part of the manual."""

    def declare(function: Function) -> click.Command:
        epilog = "\n  ".join([f"\b\nExample{'s' * (len(examples) > 1)}:", *examples])
        declared = click.command(name, cls=_Command, epilog=epilog)(function)
        declared.params.append(socket_option(hidden=True))  # people type it on either side of the command
        return declared

    return declare


def socket_option(*, hidden: bool) -> click.Option:
    def remember(context: click.Context, _: click.Parameter, path: str | None) -> None:
        if path == "":  # an unset variable in a script must not lead to some other daemon
            raise click.BadParameter("it is empty.")
        if path:
            context.meta["socket"] = path

    return click.Option(
        ["--socket"],
        type=click.Path(readable=False),
        metavar="PATH",
        callback=remember,
        expose_value=False,
        hidden=hidden,
        help="The daemon's socket. Without it: $SCRAPERD_SOCKET, else your own daemon's, else the system's.",
    )


def connected(timeout: float = 60.0) -> Client:
    return Client(click.get_current_context().meta.get("socket"), timeout=timeout, tell=note)


def task_argument(*, many: bool = False) -> Callable[[Function], Function]:
    if many:
        return click.argument("tasks", metavar="ID...", nargs=-1, required=True, shell_complete=_complete_task)
    return click.argument("task", metavar="ID", shell_complete=_complete_task)


def _complete_task(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    from scraperctl.completion import tasks_starting

    return tasks_starting(typed, context)


def parsed_by(parse: Callable[[str], object]) -> Callable[[click.Context, click.Parameter, str | None], object]:
    """A parameter's callback, from a function that raises ValueError with the reason."""

    def callback(_context: click.Context, _parameter: click.Parameter, text: str | None) -> object:
        try:
            return None if text is None else parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def report(value: object, as_json: bool, lines: Callable[[int | None], list[Line]], *, if_empty: str = "") -> None:
    """Prints an answer as JSON, or as the lines that suit the terminal's width."""
    if as_json:
        print_json(value)
    elif value:
        print_lines(lines(columns(sys.stdout)))
    else:
        note(if_empty)


def confirm(value: object, as_json: bool, sentence: str) -> None:
    """Says what a command did."""
    if as_json:
        print_json(value)
    else:
        note(sentence)


@contextlib.contextmanager
def if_interrupted(sentence: str | Callable[[], str]) -> Iterator[None]:
    """Gives Ctrl-C its message: what goes on running, and what does not."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(sentence if isinstance(sentence, str) else sentence())
        raise
