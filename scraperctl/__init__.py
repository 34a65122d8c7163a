"""The `scraperctl` command, which controls the daemon, and the Python client that the command is built on."""

from typing import TYPE_CHECKING

from scraperd.model.errors import BadInput, NoSuchTask, Refused, ScraperdError, Unavailable, Unreachable

if TYPE_CHECKING:
    from scraperctl.client import Client, Row
else:

    def __getattr__(name: str) -> object:
        """Imports the client on first use, so that the command can handle Ctrl-C before anything slow is imported."""
        if name not in ("Client", "Row"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from scraperctl import client

        return getattr(client, name)


__all__ = ["BadInput", "Client", "NoSuchTask", "Refused", "Row", "ScraperdError", "Unavailable", "Unreachable"]
