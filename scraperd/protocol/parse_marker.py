"""Memory in which an engine notes the page that it parses, for the supervisor to read if it dies there."""

import mmap
import os
import struct

from scraperd.protocol.engine_messages import PendingKey
from scraperd.system.memory_file import create_memory_file

_LAYOUT = struct.Struct("qqq?")  # the flag comes last, so that a half-written note is no note


class ParseMarker:
    def __init__(self, fd: int | None = None) -> None:
        """Maps the memory behind `fd`, or makes some."""
        if fd is None:
            fd = create_memory_file("parse-note")
            os.ftruncate(fd, _LAYOUT.size)
        self.fd = fd
        self._memory = mmap.mmap(fd, _LAYOUT.size)

    def write(self, place: PendingKey) -> None:
        _LAYOUT.pack_into(self._memory, 0, place.task, place.host, place.ticket, True)

    def clear(self) -> None:
        self._memory[-1] = 0

    def take(self) -> PendingKey | None:
        *place, noted = _LAYOUT.unpack(self._memory)
        self.clear()
        return PendingKey(*place) if noted else None

    def close(self) -> None:
        self._memory.close()
        os.close(self.fd)
