"""Lets a fetch read from the store, through the supervisor: a kept page, a list's row, a cookie jar or a known page."""

from collections.abc import Callable
from itertools import islice

from gevent.event import AsyncResult

from scraperd.model.errors import Requeue
from scraperd.protocol.engine_messages import Lookup, LookupReply, LookupRequest

MAX_LOOKUPS_PER_REQUEST = 256


class Lookups:
    """Batches the fetchers' lookups. One request is outstanding at a time, and later lookups share the next one."""

    def __init__(self, send: Callable[[LookupRequest], None]) -> None:
        self._send = send
        self._waiting: dict[AsyncResult[bytes | Requeue | None], Lookup] = {}
        self._sent: list[AsyncResult[bytes | Requeue | None]] = []

    def ask(self, lookup: Lookup) -> bytes | None:
        """Blocks until the store answers, and returns None if it has no such thing.

        Raises `Requeue` if the store cannot be read, so that the URL stays pending.
        """
        result: AsyncResult[bytes | Requeue | None] = AsyncResult()
        self._waiting[result] = lookup
        try:
            self._send_next()
            if isinstance(answer := result.get(), Requeue):
                raise answer
            return answer
        finally:
            self._waiting.pop(result, None)

    def deliver(self, reply: LookupReply) -> None:
        """Wakes the fetchers that the reply answers. If large answers filled it, the other lookups are sent again."""
        sent, self._sent = self._sent, []
        unreadable = [Requeue("the store cannot be read", 1.0)] * len(sent)
        for result, answer in zip(sent, reply.answers or unreadable, strict=False):
            self._waiting.pop(result, None)
            result.set(answer)
        self._send_next()

    def _send_next(self) -> None:
        if self._waiting and not self._sent:
            self._sent = list(islice(self._waiting, MAX_LOOKUPS_PER_REQUEST))
            self._send(LookupRequest([self._waiting[result] for result in self._sent]))
