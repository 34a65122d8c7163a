"""A DNS server that gives every name the address of one of the loopback hosts."""

import contextlib
import socket
import struct
import zlib
from collections.abc import Iterator

from bench.servers.site import in_background
from bench.urls import addresses

_HEADER_BYTES = 12
_TYPE_A = b"\0\1"


@contextlib.contextmanager
def resolver() -> Iterator[str]:
    """Starts the DNS server, and yields its "ADDRESS:PORT"."""
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        listener.bind(("127.0.0.1", 0))
        with in_background(lambda: _serve(listener)):
            yield f"127.0.0.1:{listener.getsockname()[1]}"


def _serve(listener: socket.socket) -> None:
    hosts = [socket.inet_aton(address) for address in addresses()]
    while True:
        query, client = listener.recvfrom(2048)
        question = query[_HEADER_BYTES : query.index(b"\0", _HEADER_BYTES) + 5]  # the name, its type and its class
        records = []
        if question[-4:-2] == _TYPE_A:
            name_above = 0xC000 | _HEADER_BYTES
            address = hosts[zlib.crc32(question.lower()) % len(hosts)]
            records.append(struct.pack("!HHHIH4s", name_above, 1, 1, 300, 4, address))
        header = query[:2] + struct.pack("!5H", 0x8180, 1, len(records), 0, 0)
        listener.sendto(b"".join([header, question, *records]), client)
