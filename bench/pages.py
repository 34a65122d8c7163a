"""The pages that are served, and the values that a contestant should find in each."""

import gzip
import json
import random
import re
import string
from pathlib import Path
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

# A selector, and the attribute to take in place of the text. A name with [] takes all values, and so the whole page.
FIELDS = {"heading": ("h1", None), "summary": ("meta[name=description]", "content"), "images[]": ("img", "src")}


class BenchPage(NamedTuple):
    """A page that the servers send, with the title, fields and text that should be extracted from it."""

    gzipped: bytes
    title: str
    fields: dict[str, str | None]
    letters: str = ""  # all of its text, without white space


def load_pages(folder: Path | None) -> list[BenchPage]:
    """Loads a folder's *.html and *.html.gz files, which must be UTF-8, or generates pages if there is no folder.

    The expected titles come from the folder's titles.json, if it has one.
    """
    if folder is None:
        pages = [_page(html) for html in _generated()]
    else:
        known = json.loads(path.read_bytes()) if (path := folder / "titles.json").exists() else {}
        files = sorted([*folder.glob("*.html"), *folder.glob("*.html.gz")])
        pages = [_page(file.read_bytes(), known.get(file.name)) for file in files]
    if not (usable := [page for page in pages if page]):
        raise SystemExit(f"{folder} holds no *.html or *.html.gz with a title")
    size = sum(len(gzip.decompress(page.gzipped)) for page in usable) / len(usable)
    print(f"{len(usable)} of {len(pages)} {'pages' if folder else 'generated pages'}, mean {size / 1000:.0f} kB")
    return usable


def collapsed(value: str | list[str] | None) -> str | None:
    """Normalises a value for comparison, since contestants differ in white space and in what they give for no value.

    A list becomes one text.
    """
    return " ".join((" ".join(value) if isinstance(value, list) else value or "").split()) or None


def _page(data: bytes, title: str | None = None) -> BenchPage | None:
    """Parses a page. Returns None if it has no title, or a refresh that could lead a contestant off this machine."""
    gzipped = data if data.startswith(b"\x1f\x8b") else gzip.compress(data, 6)
    tree = LexborHTMLParser(gzip.decompress(gzipped).decode("utf-8", "replace"))
    for meta in tree.css("meta[http-equiv=refresh i]:not(noscript *)"):
        if re.match(r"\s*0*[0-5]?(\.\d*)?\s*[;, ]\s*\S", meta.attributes.get("content") or ""):
            return None
    title = collapsed(title or _values(tree, "title:not(svg *, math *)", None)[:1])
    for unseen in tree.css("script, style, svg title"):
        unseen.decompose()
    fields = {
        name.removesuffix("[]"): collapsed(_values(tree, *spec)[: None if name.endswith("[]") else 1])
        for name, spec in FIELDS.items()
    }
    return BenchPage(gzipped, title, fields, "".join(tree.text().split())) if title else None


def _values(tree: LexborHTMLParser, selector: str, attribute: str | None) -> list[str]:
    nodes = tree.css(f"{selector}[{attribute}]" if attribute else selector)
    return [node.attrs.sget(attribute) if attribute else node.text() for node in nodes]


def _generated() -> list[bytes]:
    """Generates pages like news articles: about 170 kB that gzip to a fifth, with many scripts in the head."""
    chance = random.Random(1)
    vocabulary = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(1500)]
    words = chance.choices(vocabulary, [1 / rank for rank in range(1, 1501)], k=200_000)

    def text(count: int, separator: str = " ") -> str:
        start = chance.randrange(len(words) - count)
        return separator.join(words[start : start + count])

    def script() -> str:
        return f'<script>window.{text(1)} = {{"id": "{text(100, "_")}", "on": true}};</script>\n'

    def block() -> str:
        link = f'<a class="link link-{text(1)}" href="/news/{text(4, "-")}">{text(4)}</a>'
        link += f'<img src="/images/{text(3, "-")}.jpg">' * (chance.random() < 0.1)
        return f'<div class="card card-{text(1)}">\n  <div class="card-body"><p>{text(20)}</p>{link}</div>\n</div>\n'

    def page(size: float) -> str:
        early, late = int(chance.expovariate(0.3)), int(50 * size)
        return (
            f'<!doctype html><html><head><meta charset="utf-8">{"".join(script() for _ in range(early))}'
            f'<title>{text(9)} – Daily</title><meta name="description" content="{text(25)}">'
            '<meta property="og:type" content="article">'
            f"{''.join(script() for _ in range(late))}</head><body><h1>{text(8)}</h1>"
            f"{''.join(block() for _ in range(int(440 * size)))}"
            f'<footer><a href="/{text(2, "/")}">Terms</a></footer></body></html>'
        )

    return [page(chance.lognormvariate(-0.2, 0.6)).encode() for _ in range(100)]
