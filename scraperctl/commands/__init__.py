"""The commands. Each is loaded only when it is asked for, so that the simple ones start fast."""

import io
import os
import sys
from importlib import import_module

import click

from scraperctl.commands.shared import socket_option
from scraperctl.display.terminal import complain, note
from scraperd import __version__

PROGRAM = "scraperctl"
COMPLETE_VARIABLE = "_SCRAPERCTL_COMPLETE"

# Each command's place as MODULE:NAME, under the heading that help and the manual give it.
SECTIONS = {
    "Starting work": {
        "add": ".adding:add",
        "run": ".running:run",
        "try": ".trying:try_",
        "append": ".adding:append",
        "edit": ".adding:edit",
        "copy": ".adding:copy",
        "retry": ".adding:retry",
    },
    "Steering the queue": {
        "list": ".queue:list_",
        "show": ".queue:show",
        "pause": ".queue:pause",
        "resume": ".queue:resume",
        "stop": ".queue:stop",
        "move": ".queue:move",
        "delete": ".queue:delete",
        "slots": ".queue:slots",
    },
    "Getting results": {
        "wait": ".waiting:wait",
        "watch": ".waiting:watch",
        "results": ".delivering:results",
        "changes": ".delivering:changes",
    },
    "Seeing what goes on": {
        "top": ".seeing:top",
        "status": ".seeing:status",
        "hosts": ".seeing:hosts",
        "fetchers": ".seeing:fetchers",
        "log": ".seeing:log",
        "metrics": ".seeing:metrics",
    },
    "Looking after the daemon": {
        "backup": ".operating:backup",
        "reload": ".operating:reload",
        "shutdown": ".operating:shutdown",
        "install": "scraperctl.install:install",
    },
    "Finding help": {
        "help": "scraperctl.manual.helping:help_",
        "man": "scraperctl.manual.helping:man",
        "completion": "scraperctl.manual.helping:completion",
    },
}
_PLACES = {name: place for section in SECTIONS.values() for name, place in section.items()}


def load(name: str) -> click.Command:
    module, attribute = _PLACES[name].split(":")
    command: click.Command = getattr(import_module(module, __name__), attribute)
    return command


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_PLACES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _PLACES:
            return load(cmd_name)
        if ctx.resilient_parsing or cmd_name.startswith("-"):
            return None
        raise click.NoSuchCommand(cmd_name, possibilities=_PLACES, ctx=ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _PLACES))
        for heading, names in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), load(name).get_short_help_str(200)) for name in names])


@click.group(
    PROGRAM,
    cls=_LazyGroup,
    params=[socket_option(hidden=False)],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="\b\nExamples:\n  scraperctl run urls.txt -o titles.csv\n  scraperctl add urls.txt --name shops"
    "\n  scraperctl help add",
)
@click.version_option(__version__, prog_name=PROGRAM, message="%(prog)s %(version)s")
def scraperctl() -> None:
    """Steer scraperd, the daemon that works through long lists of URLs unattended."""


def run_command(arguments: list[str]) -> int:
    """Unlike click's own `main`, this leaves Ctrl-C and a closed pipe to the caller."""
    _prepare_streams()
    if instruction := os.environ.get(COMPLETE_VARIABLE):
        from scraperctl.completion import complete

        return complete(scraperctl, COMPLETE_VARIABLE, instruction)
    try:
        with scraperctl.make_context(PROGRAM, arguments) as context:
            scraperctl.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        complain(_message(error))
        if isinstance(error, click.UsageError) and error.ctx:
            note(f"See `{error.ctx.command_path} --help`.")
        return error.exit_code
    return 0


def _message(error: click.ClickException) -> str:
    if isinstance(error, click.NoSuchOption) and error.ctx and not error.ctx.parent:
        flags = (flag for name in _PLACES for parameter in load(name).params for flag in parameter.opts)
        if error.option_name in flags:
            return f"{error.option_name} goes after the command."
    return error.format_message()


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a title must not fail on a terminal that lacks its letters
        elif stream is None:  # closed by whoever started us
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
