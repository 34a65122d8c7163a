"""The command that steers scraperd, and the Python client that it uses."""

from typing import TYPE_CHECKING

from scraperd.model.errors import BadInput, NoSuchTask, Refused, ScraperdError, Unavailable, Unreachable

if TYPE_CHECKING:
    from scraperctl.client import Client, Row
else:

    def __getattr__(name: str) -> object:
        """Loads the client on first use, so that the command handles Ctrl-C before anything slow is imported."""
        if name not in ("Client", "Row"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from scraperctl import client

        return getattr(client, name)


__all__ = ["BadInput", "Client", "NoSuchTask", "Refused", "Row", "ScraperdError", "Unavailable", "Unreachable"]
