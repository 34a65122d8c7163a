"""The `check` command, which validates job files."""

import sys

import click

from scraperctl.commands.common import command
from scraperctl.display.terminal import note, print_error
from scraperctl.jobs.check import check_job
from scraperctl.jobs.file import load_job
from scraperd.model.errors import BadInput
from scraperd.model.text import format_count


@command("check", "scraperctl check shop.toml", "scraperctl check /etc/scraperd/jobs/*.toml")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False))
def check(files: tuple[str, ...]) -> None:
    """Validate job files, with no daemon and no request.

    It checks each job's keys, selectors, list and columns. For each faulty file it names the key, and then it
    exits 2.
    """
    faults = 0
    for file in files:
        try:
            check_job(load_job(file))
        except BadInput as error:
            print_error(str(error))
            faults += 1
    if faults:
        click.get_current_context().exit(BadInput.exit_code)
    if sys.stderr.isatty():
        note(f"Found no fault in {format_count(len(files), 'job')}.")
