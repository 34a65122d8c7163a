"""A plain Scrapy spider. Usage: scrapy_spider.py titles|fields LIST OUTPUT

It is spared work that scraperd does: as by Scrapy's defaults, it reads no robots.txt and verifies no certificate.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import scrapy
from scrapy.crawler import CrawlerProcess

work, listed, output = sys.argv[1:]
urls = Path(listed).read_text().split()


class Pages(scrapy.Spider):
    name = "pages"
    start_urls = urls
    allowed_domains = tuple({urlsplit(url).hostname for url in urls})

    def parse(self, response: Any) -> Iterator[dict[str, Any]]:
        item = {"url": response.url, "title": response.css("title::text").get()}
        if work == "fields":
            item["fields"] = {
                "heading": response.css("h1")[:1].xpath("string()").get(),
                "summary": response.css("meta[name=description]::attr(content)").get(),
                "legal": response.css("footer a::attr(href)").get(),
            }
        yield item


process = CrawlerProcess(
    {
        "CONCURRENT_REQUESTS": 100,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 2,
        "DOWNLOAD_DELAY": 0,
        "METAREFRESH_MAXDELAY": 5,
        "LOG_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "FEEDS": {output: {"format": "jsonlines", "overwrite": True}},
    }
)
process.crawl(Pages)
process.start()
