"""The help, man and completion commands."""

import shutil
import subprocess
import sys

import click

from scraperctl.commands import COMPLETE_VARIABLE, SECTIONS, scraperctl
from scraperctl.commands.common import command
from scraperctl.completion import SHELLS, completion_script


@command("help", "scraperctl help add")
@click.argument(
    "name",
    metavar="[COMMAND]",
    required=False,
    shell_complete=lambda _c, _p, typed: [name for it in SECTIONS.values() for name in it if name.startswith(typed)],
)
def help_(name: str | None) -> None:
    """Show a command's help, as --help does."""
    context = click.get_current_context().find_root()
    if name and (asked := scraperctl.get_command(context, name)):
        context = click.Context(asked, context, name)
    click.echo(context.get_help())


@command("man", "scraperctl man", "scraperctl man scraperd.toml")
@click.argument("page", type=click.Choice(["scraperctl", "scraperd", "scraperd.toml"]), default="scraperctl")
def man(page: str) -> None:
    """Show a man page, whether or not it is installed.

    In a pipe, it prints the page's roff source.
    """
    from scraperctl.manual import man_pages

    [source] = (text for name, text in man_pages().items() if name.rpartition(".")[0] == page)
    if not sys.stdout.isatty():
        click.echo(source, nl=False)
    elif shutil.which("man"):
        raise click.exceptions.Exit(subprocess.run(["man", "-l", "-"], input=source.encode(), check=False).returncode)
    else:
        raise click.ClickException("the man program is not installed. `scraperctl help COMMAND` has the same text.")


@command(
    "completion",
    'eval "$(scraperctl completion bash)"',
    "scraperctl completion fish > ~/.config/fish/completions/scraperctl.fish",
)
@click.argument("shell", type=click.Choice(SHELLS))
def completion(shell: str) -> None:
    """Print a shell's script to complete commands, flags and tasks."""
    click.echo(completion_script(scraperctl, COMPLETE_VARIABLE, shell), nl=False)
