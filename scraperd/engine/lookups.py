"""Gives a fetch access to the store, through the supervisor: it can look up a record, or store a chunk of a body."""

from collections.abc import Callable
from itertools import islice

from gevent.event import AsyncResult

from scraperd.model.errors import Requeue
from scraperd.protocol.engine_messages import ChunkReply, Lookup, LookupReply, LookupRequest, StoreChunk

MAX_LOOKUPS_PER_REQUEST = 256


class Lookups:
    """Batches the fetchers' lookups. One request is outstanding at a time, and later lookups share the next one."""

    def __init__(self, send: Callable[[LookupRequest | StoreChunk], None]) -> None:
        self._send = send
        self._waiting: dict[AsyncResult[bytes | Requeue | None], Lookup] = {}
        self._sent: list[AsyncResult[bytes | Requeue | None]] = []
        self._storing: dict[int, AsyncResult[bool]] = {}  # by the id of the body whose chunk is being written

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

    def store(self, chunk: StoreChunk) -> None:
        """Blocks until the store has written a chunk of a large body, so that a download never outruns the disk.

        Raises `Requeue` if the chunk was not stored, so that the URL stays pending.
        """
        result: AsyncResult[bool] = AsyncResult()
        self._storing[chunk.body] = result
        try:
            self._send(chunk)
            if not result.get():
                raise Requeue("the store cannot take the body", 1.0)
        finally:
            del self._storing[chunk.body]

    def confirm(self, reply: ChunkReply) -> None:
        """Wakes the fetcher that waits for its chunk to be stored, unless it has been killed meanwhile."""
        if (result := self._storing.get(reply.body)) is not None:
            result.set(reply.is_stored)

    def _send_next(self) -> None:
        if self._waiting and not self._sent:
            self._sent = list(islice(self._waiting, MAX_LOOKUPS_PER_REQUEST))
            self._send(LookupRequest([self._waiting[result] for result in self._sent]))
