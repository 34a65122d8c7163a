"""Lets the supervisor find out which page an engine was parsing when the engine crashed or froze."""

import mmap
import os
import struct

from scraperd.protocol.engine_messages import PendingKey
from scraperd.system.memory_file import create_memory_file

_LAYOUT = struct.Struct("qqq?")  # the flag is written last, so that a half-written key is ignored


class ParseMarker:
    """A few bytes of memory that an engine shares with the supervisor.

    The engine writes a page's key before it parses the page, and clears it afterwards. If the engine dies in between,
    the supervisor reads the key and counts the crash against that page, so that one page cannot kill engines for ever.
    """

    def __init__(self, fd: int | None = None) -> None:
        """Maps the memory file `fd`, or a new one. Either process may be the first to give the file its size."""
        self.fd = create_memory_file("parse-marker") if fd is None else fd
        os.ftruncate(self.fd, _LAYOUT.size)
        self._memory = mmap.mmap(self.fd, _LAYOUT.size)

    def write(self, pending_key: PendingKey) -> None:
        _LAYOUT.pack_into(self._memory, 0, pending_key.task, pending_key.host, pending_key.ticket, True)

    def clear(self) -> None:
        self._memory[-1] = 0

    def take(self) -> PendingKey | None:
        """Returns the key of the page that was being parsed, or None if there was none, and clears the marker."""
        *pending_key, noted = _LAYOUT.unpack(self._memory)
        self.clear()
        return PendingKey(*pending_key) if noted else None

    def close(self) -> None:
        self._memory.close()
        os.close(self.fd)
