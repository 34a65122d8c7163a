"""The exceptions that cross the project's layers, and the kinds of error that a result can have."""

from collections.abc import Iterable
from typing import Literal

ErrorKind = Literal[
    "notitle", "http", "timeout", "connect", "proxy", "protocol", "dns", "tls", "redirect", "too_large",
    "robots", "denied", "bad_url", "host_down", "parse", "not_kept", "missing", "unwanted", "login", "render",
    "action", "internal",
]  # fmt: skip


class ScraperdError(Exception):
    """The base class of the project's errors. `kind` names an error on the socket, and `exit_code` in a shell."""

    kind = "refused"
    exit_code = 1


class Refused(ScraperdError):
    """The daemon understood the request and will not do it."""


class NoSuchTask(Refused):
    """No task has the given id or name."""

    kind = "no_such_task"


class Unavailable(Refused):
    """The store cannot be used just now; the same request may work later."""

    kind = "unavailable"


class BadInput(ScraperdError):
    """The user gave a wrong command, a bad value, or input that cannot be read."""

    kind = "bad_input"
    exit_code = 2


class Unreachable(ScraperdError):
    """The other end of a socket is absent, has closed it, or sent something that cannot be understood."""

    kind = "unreachable"
    exit_code = 3


class FetchError(ScraperdError):
    """An attempt at a URL failed. `retryable` says that the error is transient, so another attempt may succeed."""

    def __init__(self, error: ErrorKind, detail: str, *, retryable: bool | None = None) -> None:
        super().__init__(detail)
        self.error: ErrorKind = error
        self.detail = detail
        self.retryable = error in ("timeout", "connect", "proxy", "protocol") if retryable is None else retryable

    @property
    def sentence(self) -> str:
        """The detail as a whole sentence, as a result shows it. A host name at its start keeps its case."""
        start = self.detail[:1].upper() if self.detail.split(" ")[0].isalpha() else self.detail[:1]
        return f"{start}{self.detail[1:].rstrip('.')}."


class Requeue(ScraperdError):
    """A URL could not be tried, through no fault of its own.

    It stays pending, is due again in `after` seconds, and does not use up an attempt.
    """

    def __init__(self, reason: str, after: float = 0.0) -> None:
        super().__init__(reason)
        self.after = after


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns a "Did you mean" sentence to append to a message about a mistyped word, or nothing if none is close."""
    from difflib import get_close_matches  # imported late, since only error messages need it

    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]}?" if close else ""
