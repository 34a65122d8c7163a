"""Serves a shop of any size with three levels: a home page, paged categories, and a page for each product."""

import asyncio
import contextlib
import gzip
import multiprocessing
import re
import socket
from collections.abc import Iterator, Sequence
from typing import cast

from bench.servers.site import in_background
from bench.urls import addresses

JOB_LEVELS = """
[[level]]
each = "nav a"
follow = "css::scope"
fields = { category = "css::scope" }

[[level]]
each = ".product"
next = "css:a[rel=next]"
follow = "css:a"
fields = { sku = "css:a", price = "css:.price >> number" }

[[level]]
fields = { stock = "css:.stock >> number" }
"""
_CHANGING_SHARE = 7  # each day, the price of one product in so many goes up


class Catalog:
    """The shop's products. Their prices follow from `day`, which the benchmark may raise while the server runs."""

    def __init__(self, categories: int, pages: int, per_page: int, product_pages: Sequence[bytes]) -> None:
        """`product_pages` are HTML pages, which the products take in turn. Each gets a stock count at its end."""
        self._stocked = [gzip.compress(page + b"<p class=stock>%d left" % n, 1) for n, page in enumerate(product_pages)]
        self._categories, self._pages, self._per_page = categories, pages, per_page
        self.products = categories * pages * per_page
        self.day = multiprocessing.RawValue("i", 0)

    def row(self, sku: int) -> dict[str, str]:
        """Returns what a job with JOB_LEVELS should find for a product today, as CSV has it."""
        price = 10 + (self.day.value + sku % _CHANGING_SHARE) // _CHANGING_SHARE
        category = f"c{sku // (self._pages * self._per_page)}"
        return {"category": category, "sku": str(sku), "price": str(price), "stock": str(sku % len(self._stocked))}

    def gzipped_page(self, target: str) -> bytes | None:
        if found := re.fullmatch(r"/p/(\d+)", target):
            return self._stocked[int(found[1]) % len(self._stocked)]
        return None if (page := self._overview(target)) is None else gzip.compress(page.encode(), 1)

    def _overview(self, target: str) -> str | None:
        if target == "/":
            return "<nav>" + "".join(f'<a href="/c/{n}/0">c{n}</a>' for n in range(self._categories)) + "</nav>"
        if not (found := re.fullmatch(r"/c/(\d+)/(\d+)", target)):
            return None
        category, page = int(found[1]), int(found[2])
        first = (category * self._pages + page) * self._per_page
        cards = "".join(
            f'<li class=product><a href="/p/{sku}">{sku}</a> <b class=price>€{self.row(sku)["price"]}</b>'
            for sku in range(first, first + self._per_page)
        )
        return cards + f'<a rel=next href="/c/{category}/{page + 1}">Next</a>' * (page + 1 < self._pages)


@contextlib.contextmanager
def serving(catalog: Catalog) -> Iterator[str]:
    """Starts the server on a host that no other benchmark's server has, and yields its origin."""

    async def serve() -> None:
        server = await asyncio.get_running_loop().create_server(lambda: _Connection(catalog), sock=listener)
        await server.serve_forever()

    listener = socket.create_server((addresses(500)[-1], 0), backlog=1024)
    with listener, in_background(lambda: asyncio.run(serve())):
        yield "http://{}:{}".format(*listener.getsockname())


class _Connection(asyncio.Protocol):
    """One client's connection. It takes only requests with no body."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._received = catalog, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if self._received.endswith(b"\r\n\r\n"):
            page, self._received = self._catalog.gzipped_page(self._received.split(b" ", 2)[1].decode()), b""
            status, body = "404 Not Found" if page is None else "200 OK", page or gzip.compress(b"")
            content = "Content-Type: text/html; charset=utf-8\r\nContent-Encoding: gzip"
            head = f"HTTP/1.1 {status}\r\n{content}\r\nContent-Length: {len(body)}\r\n\r\n"
            self._transport.write(head.encode() + body)
