"""The argument and the flag that name a list of URLs, for the commands that take one."""

from collections.abc import Callable, Sequence

import click

from scraperctl.client.upload import ListReader
from scraperctl.commands.common import Function
from scraperctl.display.terminal import note
from scraperctl.lists import read_for_task

encoding_option = click.option("--encoding", metavar="NAME", help="The list's charset, if it is not to be detected.")


def sources_argument(*, required: bool) -> Callable[[Function], Function]:
    return click.argument("sources", metavar="SOURCE...", nargs=-1, required=required, type=click.Path(readable=False))


def list_reader(sources: Sequence[str], *, column: str | None = None, encoding: str | None = None) -> ListReader:
    """Returns a function that reads the sources as a task's options say, and notes on stderr what it had to guess."""
    return lambda options: read_for_task(sources, options, column=column, encoding=encoding, note=note)
