"""Every exception that the project raises on purpose."""

from collections.abc import Iterable
from typing import Literal

ErrorKind = Literal[
    "notitle", "http", "timeout", "connect", "proxy", "protocol", "dns", "tls", "redirect", "too_large",
    "robots", "denied", "bad_url", "host_down", "parse", "not_kept", "missing", "unwanted", "login", "render",
    "internal",
]  # fmt: skip


class ScraperdError(Exception):
    """The base of them all. `kind` names it on the socket, and `exit_code` in a shell."""

    kind = "refused"
    exit_code = 1


class Refused(ScraperdError):
    """The daemon understood the request and will not do it."""


class NoSuchTask(Refused):
    kind = "no_such_task"


class Unavailable(Refused):
    """The store cannot be used just now; the same request may work later."""

    kind = "unavailable"


class BadInput(ScraperdError):
    """Wrong usage, a bad value, or input that cannot be read."""

    kind = "bad_input"
    exit_code = 2


class Unreachable(ScraperdError):
    """The other end of a socket is absent, has gone, or makes no sense."""

    kind = "unreachable"
    exit_code = 3


class FetchError(ScraperdError):
    """An attempt at a URL ended badly. `passing` says that another attempt may go better."""

    def __init__(self, error: ErrorKind, detail: str, *, passing: bool | None = None) -> None:
        super().__init__(detail)
        self.error: ErrorKind = error
        self.detail = detail
        self.passing = error in ("timeout", "connect", "proxy", "protocol") if passing is None else passing

    @property
    def sentence(self) -> str:
        """The detail as a result gives it. A host's name at its start keeps its case."""
        start = self.detail[:1].upper() if self.detail.split(" ")[0].isalpha() else self.detail[:1]
        return f"{start}{self.detail[1:].rstrip('.')}."


class NotTried(ScraperdError):
    """A URL could not be tried, through no fault of its own. It is due again in `after` seconds, at no cost."""

    def __init__(self, reason: str, after: float = 0.0) -> None:
        super().__init__(reason)
        self.after = after


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about a mistyped word; empty if nothing is close."""
    from difflib import get_close_matches  # not needed by a command that goes well

    close = get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
