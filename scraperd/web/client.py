"""The HTTP client through which all of an engine's requests are sent."""

import os
from time import monotonic
from typing import cast

from scraperd.model.config import Network
from scraperd.model.options import Options
from scraperd.web.http1.adapter import Adapter
from scraperd.web.profile import Profile, SendOptions
from scraperd.web.request import Request, prepared
from scraperd.web.response import Response


class HttpClient:
    """Sends requests, and owns an engine's connection pool and DNS cache.

    A greenlet may be killed at any point inside it without leaking a connection.
    """

    def __init__(self, network: Network) -> None:
        self._adapter = Adapter(network)

    def send(self, request: Request, send_options: SendOptions) -> Response:
        """Sends the request, and returns the response as soon as its headers have arrived. Redirects are not followed.

        Raises FetchError if the request fails, or Requeue if the failure is not the fault of the URL or its host.
        """
        return cast(Response, self._adapter.send(prepared(request), stream=True, send_options=send_options).raw)

    def profile(self, options: Options) -> Profile:
        """Returns the HTTP settings for a task with these options.

        Proxy variables come from the daemon's environment.
        """
        return Profile(options, os.environ)

    def reconfigure(self, network: Network) -> None:
        self._adapter.reconfigure(network)

    def expire_idle(self) -> None:
        """Closes pooled connections that have been idle for too long. The engine calls this periodically."""
        self._adapter.expire_idle(monotonic())

    def close(self) -> None:
        self._adapter.close()
