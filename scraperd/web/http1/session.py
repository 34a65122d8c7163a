"""Lets a plain requests.Session use the adapter, by translating the session's arguments, our errors and our responses.

The engine does not use this module.
"""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from http.client import HTTPMessage
from pathlib import Path
from typing import Any, cast

import requests
import urllib3
from requests import exceptions
from requests.cookies import extract_cookies_to_jar
from requests.utils import get_encoding_from_headers, select_proxy

from scraperd.model.errors import FetchError, Requeue
from scraperd.model.option_checks import FileText
from scraperd.model.options import Options
from scraperd.model.proxies import proxy_url
from scraperd.web.decoding import DecodingError
from scraperd.web.pool import ConnectTimeout
from scraperd.web.profile import Profile, SendOptions
from scraperd.web.response import Response

_NO_LIMIT = 2**63
_ERRORS: dict[str, type[exceptions.RequestException]] = {
    "bad_url": exceptions.InvalidURL,
    "proxy": exceptions.ProxyError,
    "timeout": exceptions.ReadTimeout,
    "tls": exceptions.SSLError,
}


def send_options_from_arguments(
    request: requests.PreparedRequest, timeout: Any, verify: bool | str, cert: Any, proxies: Mapping[str, str] | None
) -> SendOptions:
    """Builds SendOptions from the arguments that a Session passes to `Adapter.send`."""
    if cert:
        raise exceptions.SSLError("this adapter sends no client certificate", request=request)
    connect, read = timeout if isinstance(timeout, tuple) else (timeout, timeout)
    profile = _profile(verify, select_proxy(request.url or "", dict(proxies or {})))
    return SendOptions(profile, False, lambda: None, connect, read)


@lru_cache(8)
def _profile(verify: bool | str, proxy: str | None) -> Profile:
    try:
        proxy = proxy_url(proxy) if proxy else None
    except ValueError as error:
        raise exceptions.InvalidProxyURL(str(error)) from None
    ca_file = None if isinstance(verify, bool) else FileText(verify, Path(verify).read_text("utf-8"))
    # The environment is left out, because the Session has already applied its proxy variables.
    return Profile(Options(proxy=proxy, ca_file=ca_file, insecure=not verify), {})


@contextmanager
def as_requests_errors(request: requests.PreparedRequest) -> Iterator[None]:
    """Re-raises our errors from within the block as the matching exceptions of requests."""
    try:
        yield
    except ConnectTimeout as error:
        raise exceptions.ConnectTimeout(error.detail, request=request) from error
    except FetchError as error:
        raise _ERRORS.get(error.error, exceptions.ConnectionError)(error.detail, request=request) from error
    except Requeue as error:
        raise exceptions.ConnectionError(str(error), request=request) from error


def complete_response(reply: requests.Response) -> requests.Response:
    """Fills in what a Session needs of a response and the engine does not.

    That is the headers, the charset, the cookies, and the body as a file.
    """
    response = cast(Response, reply.raw)
    file: Any = _BodyFile(response)
    # A Session takes cookies only from the `original_response` of urllib3's class.
    reply.raw = urllib3.HTTPResponse(file, status=response.status, preload_content=False, original_response=file)
    reply.headers.update({name: ", ".join(response.values(name.lower())) for name, _ in response.headers})
    reply.encoding = get_encoding_from_headers(reply.headers)
    extract_cookies_to_jar(reply.cookies, reply.request, reply.raw)  # type: ignore[no-untyped-call]
    return reply


class _BodyFile(io.RawIOBase):
    """A response's decoded body as a file. Its `msg` holds the Set-Cookie headers, as that of http.client does."""

    def __init__(self, response: Response) -> None:
        self._response = response
        self._pieces = response.body(_NO_LIMIT)
        self._unread = memoryview(b"")
        self.msg = HTTPMessage()
        for line in response.values("set-cookie"):
            self.msg["Set-Cookie"] = line

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._unread = self._unread or memoryview(self._next_piece())
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    def isclosed(self) -> bool:
        return self.closed

    def close(self) -> None:
        self._response.close()
        super().close()

    def _next_piece(self) -> bytes:
        """Returns the body's next piece. Failures are raised as urllib3's errors, which requests turns into its own."""
        try:
            return next(self._pieces, b"")
        except DecodingError as error:
            raise urllib3.exceptions.DecodeError(error.detail) from error
        except FetchError as error:
            if error.error == "timeout":
                raise TimeoutError(error.detail) from error
            raise urllib3.exceptions.ProtocolError(error.detail) from error
