"""Asks the store, through the supervisor, for what a fetch needs beside its row."""

from collections.abc import Callable
from itertools import islice

from gevent.event import AsyncResult

from scraperd.model.errors import NotTried
from scraperd.protocol.engine_messages import Lookup, LookupReply, LookupRequest

MAX_QUESTIONS = 256


class Lookups:
    """One message is out at a time, and the questions that come meanwhile share the next."""

    def __init__(self, send: Callable[[LookupRequest], None]) -> None:
        self._send = send
        self._waiting: dict[AsyncResult[bytes | NotTried | None], Lookup] = {}
        self._asked: list[AsyncResult[bytes | NotTried | None]] = []

    def ask(self, question: Lookup) -> bytes | None:
        """None if the store has no such thing."""
        reply: AsyncResult[bytes | NotTried | None] = AsyncResult()
        self._waiting[reply] = question
        try:
            self._send_next()
            if isinstance(answer := reply.get(), NotTried):
                raise answer
            return answer
        finally:
            self._waiting.pop(reply, None)

    def deliver(self, found: LookupReply) -> None:
        """Large answers fill a message, and the questions that are left are asked again."""
        asked, self._asked = self._asked, []
        unreadable = [NotTried("the store cannot be read", 1.0)] * len(asked)
        for reply, answer in zip(asked, found.answers or unreadable, strict=False):
            self._waiting.pop(reply, None)
            reply.set(answer)
        self._send_next()

    def _send_next(self) -> None:
        if self._waiting and not self._asked:
            self._asked = list(islice(self._waiting, MAX_QUESTIONS))
            self._send(LookupRequest([self._waiting[reply] for reply in self._asked]))
