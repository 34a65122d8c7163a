"""What is asked of a server, as a value."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from scraperd.model.urls import Url


class Request(NamedTuple):
    url: Url
    method: str = "GET"
    headers: Mapping[str, bytes] = MappingProxyType({})
    body: bytes | None = None
