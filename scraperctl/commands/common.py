"""Helpers that all commands use to declare themselves, take common arguments, get a client and print a reply."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from scraperctl.client import Client
from scraperctl.display.terminal import columns, note, print_json, print_lines
from scraperctl.display.text import Line

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Function = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class TaskFlag(click.Option):
    """A flag that sets a task option.

    The help lists these flags under their headings, after the command's own flags. The manual lists them only once.
    """

    def __init__(self, *args: Any, heading: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.heading = heading


class _GroupedHelpCommand(click.Command):
    """A click command whose help groups the task flags under their headings."""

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
    """Returns a decorator that declares a command. Its docstring and `examples` become its help and manual entry."""

    def declare(function: Function) -> click.Command:
        epilog = "\n  ".join([f"\b\nExample{'s' * (len(examples) > 1)}:", *examples])
        declared = click.command(name, cls=_GroupedHelpCommand, epilog=epilog)(function)
        declared.params.append(socket_option(hidden=True))  # --socket may come before or after the command
        return declared

    return declare


def socket_option(*, hidden: bool) -> click.Option:
    """Returns the --socket option, which stores its value in the click context for `get_client`."""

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


def get_client(timeout: float = 60.0) -> Client:
    """Returns a client for the socket that --socket named, or for the default socket. It does not connect yet."""
    return Client(click.get_current_context().meta.get("socket"), timeout=timeout, tell=note)


def task_argument(*, many: bool = False, metavar: str = "ID") -> Callable[[Function], Function]:
    """Returns a decorator that adds the ID argument, or with `many` the ID... argument, with tab completion."""
    if many:
        return click.argument("tasks", metavar=f"{metavar}...", nargs=-1, required=True, shell_complete=_complete_task)
    return click.argument("task", metavar=metavar, shell_complete=_complete_task)


def _complete_task(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    from scraperctl.completion import complete_task

    return complete_task(typed, context)


def parsed_by(parse: Callable[[str], object]) -> Callable[[click.Context, click.Parameter, str | None], object]:
    """Wraps `parse` as a click callback. A ValueError from `parse` becomes a usage error with the same message."""

    def callback(_context: click.Context, _parameter: click.Parameter, text: str | None) -> object:
        try:
            return None if text is None else parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def report(value: object, as_json: bool, lines: Callable[[int | None], list[Line]], *, if_empty: str = "") -> None:
    """Prints a reply as JSON, or as the text that `lines` lays out for the terminal's width.

    If the reply is empty and JSON was not requested, `if_empty` is printed on stderr instead.
    """
    if as_json:
        print_json(value)
    elif value:
        print_lines(lines(columns(sys.stdout)))
    else:
        note(if_empty)


def confirm(value: object, as_json: bool, sentence: str) -> None:
    """Confirms what a command did, by printing `value` as JSON on stdout or `sentence` on stderr."""
    if as_json:
        print_json(value)
    else:
        note(sentence)


@contextlib.contextmanager
def if_interrupted(sentence: str | Callable[[], str]) -> Iterator[None]:
    """Adds a sentence to the message that is printed if Ctrl-C interrupts the block, to say what keeps running."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(sentence if isinstance(sentence, str) else sentence())
        raise
