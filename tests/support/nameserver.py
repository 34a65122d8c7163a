"""A DNS server on loopback that answers from a table, and logs every query."""

import contextlib
import socket
import struct
import threading
from collections import Counter
from ipaddress import ip_address

SILENT, FAILING = "silent", "failing"
_TYPES = {4: 1, 6: 28}


class NameServer:
    """A running DNS server, whose `address` can be put in `[network] resolvers`.

    `names` maps a name, or "*.domain", to a list of addresses, SILENT or FAILING. Other names do not exist. `delays`
    maps a name to the seconds that its answer takes. `failures` maps a name and an IP version to how many more of its
    queries get SERVFAIL.
    """

    def __init__(self, names=None):
        self.names = dict(names or {})
        self.delays = {}
        self.failures = Counter()
        self.log = []
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self._socket.bind(("127.0.3.53", 0))
        self._socket.settimeout(0.05)
        self._open = True
        self.address = "{}:{}".format(*self._socket.getsockname())
        threading.Thread(target=self._serve, daemon=True).start()

    def lookups(self, name):
        """Returns how often the name's IPv4 addresses were asked for. A query that was sent again counts once."""
        return len({identity for asked, kind, identity in self.log if (asked, kind) == (name, _TYPES[4])})

    def close(self):
        self._open = False

    def _serve(self):
        while self._open:
            with contextlib.suppress(OSError):
                self._answer(*self._socket.recvfrom(2048))
        self._socket.close()

    def _answer(self, query, client):
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode().lower())
            at += 1 + length
        name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3])
        self.log.append((name, kind, query[:2]))
        entry = self.names.get(name, self.names.get(".".join(["*", *labels[1:]])))
        if entry == SILENT:
            return
        if self.failures[asked := (name, 4 if kind == _TYPES[4] else 6)]:
            self.failures[asked] -= 1
            entry = FAILING
        code = 3 if entry is None else 2 if entry == FAILING else 0
        found = [ip.packed for ip in map(ip_address, [] if code else entry) if _TYPES[ip.version] == kind]
        records = b"".join(struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(data)) + data for data in found)
        answer = query[:2] + struct.pack("!5H", 0x8180 | code, 1, len(found), 0, 0) + query[12 : at + 5] + records
        if name in self.delays:
            timer = threading.Timer(self.delays[name], self._send, (answer, client))
            timer.daemon = True
            timer.start()
        else:
            self._send(answer, client)

    def _send(self, answer, client):
        with contextlib.suppress(OSError):
            self._socket.sendto(answer, client)
