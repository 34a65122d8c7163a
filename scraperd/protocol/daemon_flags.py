"""Declares the flags of the `scraperd` command.

They are here, and not in `main.py`, so that `scraperctl` can generate the daemon's man page without importing the
daemon.
"""

from typing import Any

import click

from scraperd import __version__


@click.command(
    "scraperd",
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Example: scraperd --config /etc/scraperd/scraperd.toml",
)
@click.option("--config", metavar="FILE", help="The config. Default: ~/.config/scraperd/scraperd.toml, if it exists.")
@click.option(
    "--socket",
    metavar="PATH",
    help="The control socket. Default: one that scraperctl finds by itself, whatever $SCRAPERD_SOCKET says.",
)
@click.option("--state-dir", metavar="DIR", help="The state folder. Default: ~/.local/state/scraperd.")
@click.option("--check", is_flag=True, help="Validate the config and exit.")
@click.option(
    "--move-to-postgres",
    is_flag=True,
    help="Copy the state folder's SQLite store, whole, into the empty database that the config names, and exit.",
)
@click.option("--quiet", is_flag=True, help="Log only warnings and errors.")
@click.option("--verbose", is_flag=True, help="Log a line for each URL that fails, too.")
@click.version_option(__version__, message="%(prog)s %(version)s")
def command(**flags: Any) -> dict[str, Any]:
    """Work through queued lists of URLs, in the foreground, logging to stderr.

    Control it with scraperctl. SIGHUP reloads the config; SIGTERM lets requests finish and exits.
    """
    return flags
