"""These helpers feed a body to a page reader in chunks, as an engine does."""

from scraperd.model.options import Options
from scraperd.model.urls import parse_url
from scraperd.page.reader import open_reader
from scraperd.page.recipe import compile_recipe

URL = parse_url("http://shop.test/dir/page")
HTML = "text/html; charset=utf-8"


def reader(content_type=HTML, headers=(), follow=False, **options):
    sent = [("Content-Type", content_type)] if content_type else []
    return open_reader(compile_recipe(Options(**options)), URL, [*sent, *headers], links=follow)


def pieces(body, size):
    body = body.encode() if isinstance(body, str) else body
    return [body[start : start + size] for start in range(0, len(body), size)]


def read_pieces(reading, body):
    for piece in body:
        if reading.feed(piece):
            break
    return reading.finish()


def read(body, content_type=HTML, size=16384, **options):
    return read_pieces(reader(content_type, **options), pieces(body, size))
