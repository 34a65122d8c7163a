"""On what terms a request may be made."""

from collections.abc import Callable
from typing import NamedTuple

from scraperd.web.profile import Profile


class Terms(NamedTuple):
    profile: Profile  # its task's proxies and trust
    public_only: bool
    gate: Callable[[], None]  # is called just before each write of the request, and may raise NotTried
    connect_timeout: float | None = None  # bounds connecting and the handshake
    read_timeout: float | None = None  # bounds each silence; the engine sets none, since it bounds the whole fetch
    fetch_issuers: bool = True  # whether a gap in the server's chain of certificates is mended
