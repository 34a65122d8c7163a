"""The commands that administer the daemon itself: backup, reload and shutdown."""

import os
import stat

import click

from scraperctl.commands.common import command, confirm, get_client, if_interrupted, json_option
from scraperctl.display.terminal import warn
from scraperctl.exports.files import whole_file
from scraperd.model.text import format_size


@command("backup", "scraperctl backup scraperd-monday.db")
@click.argument("file", type=click.Path(readable=False))
@json_option
def backup(file: str, as_json: bool) -> None:
    """Save a consistent copy of the SQLite store, while the daemon works.

    FILE is written whole or not at all. Only you may read it, since it holds the tasks' cookies and passwords.
    """
    os.umask(0o077)
    with if_interrupted(f"{file} is as it was."), whole_file(file) as out:
        if out.isatty():
            raise click.UsageError("A backup is not for a terminal: name a file.")
        if stat.S_ISREG(os.fstat(out.fileno()).st_mode):  # otherwise it would inherit the replaced file's mode
            os.fchmod(out.fileno(), 0o600)
        size = get_client().backup(out)
    confirm({"file": file, "bytes": size}, as_json, f"Saved {format_size(size)} in {file}.")


@command("reload", "scraperctl reload")
@json_option
def reload(as_json: bool) -> None:
    """Have the daemon read its config again, as SIGHUP does.

    If the config is wrong, the old one stays, and the exit code is 1.
    """
    notes = get_client().reload()
    confirm({"notes": notes}, as_json, "The config is reloaded.")
    for sentence in () if as_json else notes:
        warn(sentence)


@command("shutdown", "scraperctl shutdown")
@json_option
def shutdown(as_json: bool) -> None:
    """End the daemon gracefully, as SIGTERM does, and wait for that.

    When it next starts, it continues where it stopped.
    """
    with if_interrupted("The daemon goes on shutting down."):
        pid = get_client().shutdown()
    confirm({"pid": pid}, as_json, f"The daemon (pid {pid}) has exited.")
