"""The one door through which an engine's requests go."""

import os
from time import monotonic
from typing import cast

from scraperd.model.config import Network
from scraperd.model.options import Options
from scraperd.web.http1.adapter import Adapter
from scraperd.web.profile import Profile
from scraperd.web.request import Request, prepared
from scraperd.web.response import Response
from scraperd.web.terms import Terms


class Web:
    """An engine's connections and look-ups. A greenlet may be killed at any point in it, and leaves nothing behind."""

    def __init__(self, network: Network) -> None:
        self._adapter = Adapter(network)

    def send(self, request: Request, terms: Terms) -> Response:
        """Returns once the response's head is in. Raises FetchError, or NotTried if the URL is not at fault."""
        return cast(Response, self._adapter.send(prepared(request), stream=True, terms=terms).raw)

    def profile(self, options: Options) -> Profile:
        return Profile(options, os.environ)

    def reconfigure(self, network: Network) -> None:
        self._adapter.reconfigure(network)

    def expire_idle(self) -> None:
        self._adapter.expire_idle(monotonic())

    def close(self) -> None:
        self._adapter.close()
