"""A scrapy-playwright spider with four tabs. Usage: playwright_spider.py BROWSER LIST OUTPUT

It is spared work that scraperd does: it is told what to wait for, reads no robots.txt, and runs with no sandbox.
"""

import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy_playwright.page import PageMethod

browser, listed, output = sys.argv[1:]
urls = Path(listed).read_text().split()
exceptions = "".join(f", EXCLUDE {host}" for host in {urlsplit(url).hostname for url in urls})


class RenderedPages(scrapy.Spider):
    """Renders each listed page, and takes its heading."""

    name = "pages"

    async def start(self) -> AsyncIterator[Any]:
        for url in urls:
            waits = [PageMethod("wait_for_selector", "h1")]
            yield scrapy.Request(url, meta={"playwright": True, "playwright_page_methods": waits})

    def parse(self, response: Any) -> Iterator[dict[str, Any]]:
        yield {"url": response.url, "fields": {"head": response.css("h1::text").get()}}


process = CrawlerProcess(
    {
        "DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"},
        "PLAYWRIGHT_LAUNCH_OPTIONS": {
            "executable_path": browser,
            "args": [f"--host-resolver-rules=MAP * ~NOTFOUND{exceptions}"],
        },
        "PLAYWRIGHT_MAX_PAGES_PER_CONTEXT": 4,
        "CONCURRENT_REQUESTS": 4,
        "DOWNLOAD_DELAY": 0,
        "LOG_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "FEEDS": {output: {"format": "jsonlines", "overwrite": True}},
    }
)
process.crawl(RenderedPages)
process.start()
