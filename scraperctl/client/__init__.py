"""The Python client: a method for each op of the socket protocol."""

from scraperctl.client.ops import Client
from scraperctl.client.upload import Row

__all__ = ["Client", "Row"]
