"""A plain Scrapy spider. Usage: scrapy_spider.py titles|fields|main [RESOLVER] LIST OUTPUT

It is spared work that scraperd does: as by Scrapy's defaults, it verifies no certificate and reads no robots.txt.
With a resolver's ADDRESS:PORT, it is set up for a broad list, and obeys robots.txt.
"""

import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import scrapy
from scrapy.crawler import CrawlerProcess

work, *resolver, listed, output = sys.argv[1:]
urls = Path(listed).read_text().split()
hosts = {urlsplit(url).hostname or "" for url in urls}
if work == "main":
    import trafilatura


def ask_resolver(name: str) -> str:
    """Stands in for the C library's look-up, which cannot be given a port. Scrapy calls it in its own threads."""
    address, port = resolver[0].split(":")
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.settimeout(5)
        sock.sendto(b"\0\0\1\0\0\1\0\0\0\0\0\0%b\0\0\1\0\1" % labels, (address, int(port)))
        return socket.inet_ntoa(sock.recv(512)[-4:])


class Pages(scrapy.Spider):
    """Fetches each listed page, and takes its title, and its fields or main text if those were asked for."""

    name = "pages"
    start_urls = urls
    # Each request is matched against all of these, so a broad list gets only the domain that its hosts are in.
    allowed_domains = tuple({host.partition(".")[2] for host in hosts} if resolver else hosts)

    def parse(self, response: Any) -> Iterator[dict[str, Any]]:
        item = {"url": response.url, "title": response.css("title::text").get()}
        if work == "fields":
            item["fields"] = {
                "heading": response.css("h1")[:1].xpath("string()").get(),
                "summary": response.css("meta[name=description]::attr(content)").get(),
                "images": response.css("img::attr(src)").getall(),
            }
        elif work == "main":  # with scraperd's settings, which are quicker than the defaults
            item["fields"] = {"main": trafilatura.extract(response.text, fast=True, include_comments=False)}
        yield item


if resolver:
    socket.gethostbyname = ask_resolver

process = CrawlerProcess(
    {
        "CONCURRENT_REQUESTS": 100,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 2,
        "DOWNLOAD_DELAY": 0,
        "ROBOTSTXT_OBEY": bool(resolver),
        "METAREFRESH_MAXDELAY": 5,
        "LOG_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "FEEDS": {output: {"format": "jsonlines", "overwrite": True}},
    }
)
process.crawl(Pages)
process.start()
