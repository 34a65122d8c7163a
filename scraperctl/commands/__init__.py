"""The table of all commands, and the code that dispatches to them.

A command's module is imported only when that command runs, so that simple commands start quickly.
"""

import io
import os
import sys
from importlib import import_module

import click

from scraperctl.commands.common import socket_option
from scraperctl.display.terminal import note, print_error
from scraperd import __version__

PROGRAM = "scraperctl"
COMPLETE_VARIABLE = "_SCRAPERCTL_COMPLETE"

# Where each command is defined, as MODULE:NAME, grouped under its heading in the help and the manual.
SECTIONS = {
    "Starting work": {
        "add": ".add:add",
        "run": ".run:run",
        "try": ".try_url:try_",
        "check": ".check:check",
        "append": ".add:append",
        "edit": ".add:edit",
        "copy": ".add:copy",
        "retry": ".add:retry",
    },
    "Finding selectors": {
        "suggest": ".learn:suggest",
        "repair": ".learn:repair",
    },
    "Managing the queue": {
        "list": ".queue:list_",
        "show": ".queue:show",
        "pause": ".queue:pause",
        "resume": ".queue:resume",
        "stop": ".queue:stop",
        "move": ".queue:move",
        "accept": ".queue:accept",
        "delete": ".queue:delete",
        "slots": ".queue:slots",
    },
    "Getting results": {
        "wait": ".wait:wait",
        "watch": ".wait:watch",
        "results": ".results:results",
        "changes": ".results:changes",
        "history": ".runs:history",
    },
    "Monitoring": {
        "jobs": ".runs:jobs",
        "top": ".monitor:top",
        "status": ".monitor:status",
        "hosts": ".monitor:hosts",
        "fetchers": ".monitor:fetchers",
        "log": ".monitor:log",
        "metrics": ".monitor:metrics",
    },
    "Looking after the daemon": {
        "backup": ".daemon:backup",
        "reload": ".daemon:reload",
        "shutdown": ".daemon:shutdown",
        "install": "scraperctl.install:install",
    },
    "Finding help": {
        "help": "scraperctl.manual.help:help_",
        "man": "scraperctl.manual.help:man",
        "completion": "scraperctl.manual.help:completion",
    },
}
_LOCATIONS = {name: location for section in SECTIONS.values() for name, location in section.items()}


def load(name: str) -> click.Command:
    """Imports and returns the command with this name."""
    module, attribute = _LOCATIONS[name].split(":")
    command: click.Command = getattr(import_module(module, __name__), attribute)
    return command


class _LazyGroup(click.Group):
    """A click group that imports its commands on demand, and lists them by section in its help."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_LOCATIONS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _LOCATIONS:
            return load(cmd_name)
        if ctx.resilient_parsing or cmd_name.startswith("-"):
            return None
        raise click.NoSuchCommand(cmd_name, possibilities=_LOCATIONS, ctx=ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _LOCATIONS))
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
    """Control scraperd, the daemon that works through long lists of URLs unattended."""


def run_command(arguments: list[str]) -> int:
    """Runs one command line and returns its exit code.

    Unlike click's own `main`, it lets KeyboardInterrupt and BrokenPipeError reach the caller.
    """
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
        print_error(_error_message(error))
        if isinstance(error, click.UsageError) and error.ctx:
            note(f"See `{error.ctx.command_path} --help`.")
        return error.exit_code
    return 0


def _error_message(error: click.ClickException) -> str:
    """Returns click's message for a usage error, or a clearer one if a command's flag was typed before the command."""
    if isinstance(error, click.NoSuchOption) and error.ctx and not error.ctx.parent:
        flags = (flag for name in _LOCATIONS for parameter in load(name).params for flag in parameter.opts)
        if error.option_name in flags:
            return f"{error.option_name} goes after the command."
    return error.format_message()


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # printing must not fail if the locale cannot encode a title
        elif stream is None:  # the parent process closed it
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
