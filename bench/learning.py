"""Measures the CPU time of learning selectors, and of running the learned ones beside some written by hand."""

import argparse
import gzip
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import msgspec

from bench import report
from bench.pages import load_pages
from scraperd.model.limits import LEARNING_SECONDS
from scraperd.model.options import Options, apply_options
from scraperd.model.urls import parse_url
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


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-learning", description=__doc__)
    parser.add_argument("--pages", type=Path, help="a folder of *.html or *.html.gz; by default, pages are generated")
    parser.add_argument("--peers", type=Path, help="a Python that has autoscraper")
    args = parser.parse_args()
    # The example is the page's heading, or else its title.
    pages = [(gzip.decompress(each.gzipped), each.fields["heading"] or each.title) for each in load_pages(args.pages)]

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
        pairs = json.dumps([(html.decode(errors="replace"), value) for html, value in pages])
        script = Path(__file__).with_name("peers") / "autoscraper_script.py"
        printed = subprocess.run(
            [args.peers, script], input=pairs, stdout=subprocess.PIPE, text=True, check=True
        ).stdout
        report.line("autoscraper", report.spread([float(each) for each in printed.split()], "s"))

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
