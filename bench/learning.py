"""Measures the CPU time of learning selectors, of running the learned ones, and of the steps that need none."""

import argparse
import gzip
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import msgspec

from bench import report
from bench.pages import load_pages
from scraperd.model.limits import LEARNING_SECONDS
from scraperd.model.options import STANDARD_FIELDS, Options, apply_options
from scraperd.model.urls import parse_url
from scraperd.page.document import Document, html_document
from scraperd.page.infer.article import Article
from scraperd.page.infer.metadata import PageMetadata
from scraperd.page.infer.next_page import find_next_page
from scraperd.page.infer.product import Product
from scraperd.page.learner import learn
from scraperd.page.reader import open_reader
from scraperd.page.recipe import compile_recipe
from scraperd.protocol.learning import LearningRequest, SamplePage

URL = "https://shop.example/teas"
HEADERS = [("Content-Type", "text/html; charset=utf-8")]
BY_HAND = {
    "each": ".product",
    "next": "css:a.next",
    "fields": {"title": "css:h3", "price": "css:.price >> number", "link": "css:a >> url", "image": "css:img >> url"},
}


def shop_page(products: int) -> bytes:
    menu = "".join(f"<li><a href=/c/{n}>Department {n}</a>" for n in range(200))
    cards = "".join(
        f"<li class=product><a href=/t/{n}><img src=/{n}.jpg><h3>Tea number {n}</h3></a><p class=price>€{n % 90}.50</p>"
        for n in range(products)
    )
    return f"<!doctype html><nav><ul>{menu}</ul></nav><ul>{cards}</ul><a class=next href=?page=2>Next</a>".encode()


def request_for(html: bytes, example: str | None = None) -> LearningRequest:
    return LearningRequest([SamplePage(URL, HEADERS, html)], Options(), {"v": [example]} if example else {})


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def process_seconds(request: LearningRequest) -> float:
    """Returns the CPU time of the whole process that a daemon starts for the request, with its imports."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "scraperd.page.learner", str(os.getpid())]
    subprocess.run(command, input=msgspec.msgpack.encode(request), stdout=subprocess.DEVNULL, check=True)
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def extraction_seconds(options: dict[str, object], html: bytes) -> float:
    recipe, url = compile_recipe(apply_options(Options(), options)), parse_url(URL)
    assert url

    def read_pages() -> None:
        for _ in range(100):
            reader = open_reader(recipe, url, HEADERS, links=False)
            reader.feed(html)
            if not reader.finish().items:
                raise report.WrongOutput(f"{options} gave no items")

    return cpu_seconds(read_pages)


def read_fields(subject: Callable[[PageMetadata], object], names: Sequence[str], document: Document) -> list[object]:
    assert document.html
    found = subject(PageMetadata(document, document.html.node))
    return [getattr(found, name) for name in names]


def page_milliseconds(step: Callable[[Document], object], html: bytes) -> tuple[float, float]:
    """Returns the CPU time of parsing the page, and that of the step after it, each as the least of three rounds."""
    url = parse_url(URL)
    assert url
    documents = [html_document(url, HEADERS, html) for _ in range(3)]
    parsing = min(cpu_seconds(partial(getattr, each, "html")) for each in documents)
    return 1000 * parsing, 1000 * min(cpu_seconds(partial(step, each)) for each in documents)


def peer_times(python: Path, script: str, pages: object, *arguments: str) -> list[float]:
    """Runs a script of `bench/peers` with the pages as JSON on its stdin, and returns the times that it prints."""
    command = [str(python), str(Path(__file__).with_name("peers") / script), *arguments]
    printed = subprocess.run(command, input=json.dumps(pages), stdout=subprocess.PIPE, text=True, check=True).stdout
    return [float(each) for each in printed.split()]


def measure_steps(pages: list[bytes], peers: Path | None) -> None:
    """Measures what each step adds to a page that is parsed anyway, and its whole time beside that of a peer."""
    steps: list[tuple[str, Callable[[Document], object], int, str | None]] = [
        ("next_page", find_next_page, 2, "autopager"),
        ("article: without text", partial(read_fields, Article, ("title", "author", "date")), 5, "trafilatura"),
        ("product:price", partial(read_fields, Product, ("price",)), 5, None),
        ("product: with all fields", partial(read_fields, Product, STANDARD_FIELDS["product"]), 5, None),
    ]
    for label, step, most, peer in steps:
        report.heading(f"{label}, for one page")
        times = [page_milliseconds(step, html) for html in pages]
        report.figure("added to the parse, median", median(added for _, added in times), "ms", most=most)
        report.line("scraperd, with the parse", report.spread([sum(each) for each in times], "ms"))
        if peers and peer:
            texts = [html.decode(errors="replace") for html in pages]
            theirs = peer_times(peers, "page_steps_script.py", texts, peer)
            report.line(f"{peer}, with the parse", report.spread(theirs, "ms"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-learning", description=__doc__)
    parser.add_argument("--pages", type=Path, help="a folder of *.html or *.html.gz; by default, pages are generated")
    parser.add_argument("--peers", type=Path, help="a Python that has autoscraper, autopager and trafilatura")
    parser.add_argument("--only-steps", action="store_true", help="measure only next_page, article: and product:")
    args = parser.parse_args()
    # The example is the page's heading, or else its title.
    pages = [(gzip.decompress(each.gzipped), each.fields["heading"] or each.title) for each in load_pages(args.pages)]
    measure_steps([html for html, _ in pages], args.peers)
    if args.only_steps:
        return

    report.heading("The learning process, with its start, for one page")
    seconds = [process_seconds(request_for(html)) for html, _ in pages]
    report.figure("suggest, median", median(seconds), "s", most=1)
    report.line("suggest, range", report.spread(seconds, "s"))
    huge = request_for(shop_page(80_000))
    report.figure("suggest, 80,000 rows in 9 MB", process_seconds(huge), "s", most=2 * LEARNING_SECONDS)

    report.heading("Learning one field from one example, with the parse and without the start")
    seconds = [cpu_seconds(partial(learn, request_for(*each))) for each in pages]
    report.line("scraperd", report.spread(seconds, "s"))
    if args.peers:
        pairs = [(html.decode(errors="replace"), value) for html, value in pages]
        report.line("autoscraper", report.spread(peer_times(args.peers, "autoscraper_script.py", pairs), "s"))

    report.heading("Extraction from a listing of 48 rows")
    html = shop_page(48)
    learned = learn(request_for(html)).options
    for label, options in (
        ("with --next auto", learned),
        ("with the same --next", learned | {"next": BY_HAND["next"]}),
    ):
        rounds = [(extraction_seconds(options, html), extraction_seconds(dict(BY_HAND), html)) for _ in range(3)]
        report.ratio(f"learned / by hand, {label}", [ours for ours, _ in rounds], [theirs for _, theirs in rounds])


if __name__ == "__main__":
    main()
