"""Downloads an origin's robots.txt (RFC 9309), under the permit of the fetch that needs it."""

from functools import partial
from time import monotonic
from typing import Protocol

from scraperd.engine.parser import Parsing
from scraperd.engine.robots.cache import Robots
from scraperd.engine.robots.rules import Rules
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_ROBOTS_BYTES
from scraperd.model.urls import Url, host_name
from scraperd.web.cookies import Jar
from scraperd.web.request import Request
from scraperd.web.response import Response

MAX_REDIRECTS = 5
_NO_RULES = Rules(b"")


class Sender(Protocol):
    def send(self, request: Request, jar: Jar, public_only: bool) -> Response: ...
    def let_go(self, response: Response) -> None: ...


def download(visit: Sender, parse: Parsing, page: Url, public: bool) -> tuple[Robots, str]:
    """The rules for the page's origin, and what is wrong if the server failed to give them."""
    url, jar = page._replace(href=f"{page.origin}/robots.txt", target="/robots.txt"), Jar()
    status, rules, problem = None, _NO_RULES, ""
    for _ in range(MAX_REDIRECTS + 1):
        try:
            with visit.send(Request(url), jar, public) as response:
                status, public = response.status, public or response.peer.public
                target = response.location(url)
                if 200 <= status < 300:
                    rules = parse(partial(Rules, _read(response)))
                elif status >= 500 or status == 429:
                    problem = f"answered {status}"
                visit.let_go(response)
        except FetchError as error:
            if error.error in ("bad_url", "denied") and status:
                break  # it leads nowhere that we may go, which is as if there were none
            if host_name(url) == host_name(page):
                raise
            problem, target = f"leads to a host that fails ({error.detail})", None
        if target is None:
            break
        url = target
    return Robots(rules, status, public, monotonic()), problem


def _read(response: Response) -> bytes:
    pieces = []
    try:
        for piece in response.body(MAX_ROBOTS_BYTES):
            pieces.append(piece)
    except FetchError as error:
        if error.error != "too_large":  # the standard says to use the start of a long one
            raise
    return b"".join(pieces)
