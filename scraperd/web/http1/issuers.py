"""Fetches the intermediate certificates that a server leaves out, from where its certificate says they are."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from time import monotonic

from gevent.lock import Semaphore

from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB
from scraperd.model.urls import Url
from scraperd.web.net.deadlines import deadline
from scraperd.web.net.shortage import need_descriptor
from scraperd.web.request import Request
from scraperd.web.response import Response
from scraperd.web.terms import Terms

MAX_FILES = 256
MAX_FILE_BYTES = 64 * KIB
MAX_PLACES = 2  # that are tried for one issuer
MAX_REDIRECTS = 3
TIMEOUT_SHARE = 1 / 3  # of the task's timeout, for one file
KEPT_SECONDS = 86400.0
MISSING_SECONDS = 600.0
FAILURE_SECONDS = 1.0


@dataclass
class _File:
    lock: Semaphore = field(default_factory=Semaphore)
    until: float = 0.0
    certificates: tuple[bytes, ...] = ()
    problem: str = ""
    passing: bool = False


class Issuers:
    """Each file is fetched once, however many hosts and greenlets want it."""

    def __init__(self, send: Callable[[Request, Terms], Response]) -> None:
        self._send = send
        self._file: Callable[[Hashable], _File] = lru_cache(MAX_FILES)(lambda _key: _File())

    def above(self, certificates: Sequence[bytes], terms: Terms) -> tuple[bytes, ...]:
        """What may go on from the chain of the first certificate; nothing if it names no place. Raises FetchError."""
        need_descriptor()
        from scraperd.web.net import chains

        failure = None
        for url in chains.issuer_urls(certificates)[:MAX_PLACES]:
            file = self._file((url, terms.public_only, terms.profile.proxies.identity))
            with file.lock:
                if file.until < monotonic():
                    self._fill(file, url, terms)
            if not file.problem:
                return file.certificates
            place = url.origin + url.target[:200]
            failure = FetchError(
                "tls", f"its issuer could not be had from {place}: {file.problem}", passing=file.passing
            )
        if failure:
            raise failure
        return ()

    def _fill(self, file: _File, url: Url, terms: Terms) -> None:
        from scraperd.web.net import chains

        seconds = terms.profile.timeout * TIMEOUT_SHARE
        try:
            with deadline(seconds, lambda: FetchError("timeout", f"it took over {seconds:.3g} s")):
                data = self._download(url, terms)
        except FetchError as error:
            file.problem, file.passing = error.detail, error.passing
            file.until = monotonic() + (FAILURE_SECONDS if error.passing else MISSING_SECONDS)
        else:
            file.certificates, file.problem = chains.intermediates_in(data), ""
            file.until = monotonic() + (KEPT_SECONDS if file.certificates else MISSING_SECONDS)

    def _download(self, url: Url, terms: Terms) -> bytes:
        """With none of the task's headers or cookies, which are for the site."""
        for _ in range(MAX_REDIRECTS + 1):
            headers = {"Host": url.authority.encode(), "User-Agent": terms.profile.user_agent.encode()}
            with self._send(Request(url, headers=headers), terms) as response:
                if response.status == 200:
                    return b"".join(response.body(MAX_FILE_BYTES))
                if not (following := response.location(url)):
                    passing = response.status >= 500 or response.status == 429
                    raise FetchError("http", f"status {response.status}", passing=passing)
                url, terms = following, terms._replace(public_only=terms.public_only or response.peer.public)
        raise FetchError("redirect", "too many redirects")
