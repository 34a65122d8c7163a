"""The command that steers scraperd, and the Python client that it uses."""

from scraperctl.client import Client, Row
from scraperd.model.errors import BadInput, NoSuchTask, Refused, ScraperdError, Unavailable, Unreachable

__all__ = ["BadInput", "Client", "NoSuchTask", "Refused", "Row", "ScraperdError", "Unavailable", "Unreachable"]
