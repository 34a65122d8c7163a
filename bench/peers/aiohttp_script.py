"""A hand-written script that is built only for speed. Usage: aiohttp_script.py LIST OUTPUT

It reads no robots.txt, and keeps nothing that would outlast a crash.
"""

import asyncio
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import aiohttp
import uvloop
from selectolax.lexbor import LexborHTMLParser


async def work(session: aiohttp.ClientSession, urls: Iterator[str], output: TextIO) -> None:
    for url in urls:
        async with session.get(url) as response:
            title = LexborHTMLParser(await response.read()).css_first("title")
        print(json.dumps({"url": url, "title": title.text() if title else None}), file=output)


async def main(listed: Path, written: Path) -> None:
    urls = iter(listed.read_text().split())
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=100, limit_per_host=2)) as session:
        with written.open("w") as output:
            await asyncio.gather(*(work(session, urls, output) for _ in range(100)))


uvloop.run(main(*map(Path, sys.argv[1:])))
