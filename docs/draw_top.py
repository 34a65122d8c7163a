"""Makes docs/top.svg from a real run of `top` against hosts on loopback: `python -m docs.draw_top`."""

import contextlib
import itertools
from html import escape
from pathlib import Path

from tests.cli.terminal import Terminal
from tests.support.daemon import Daemon, eventually
from tests.support.site import Site, reply, silence

WIDTH, HEIGHT = 96, 24
CELL, LINE, MARGIN = 8.4, 19, 16
BARS = {"█": 1, "░": 0.15}  # drawn as shapes with this opacity, since fonts differ most in these
COLOURS = {
    "default": "#d8dee9",
    "red": "#f47c7c",
    "green": "#8fd19e",
    "brown": "#ebcb8b",
    "blue": "#81a8e8",
    "cyan": "#88d0d8",
}


def queue_work(daemon, site):
    shops = [url for host in range(1, 41) for url in site.pages(20 + 400 // (host + 3), host, ms=100 + 9 * host)]
    gone = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
    faults = [site.route("/sencha", gone, 50), site.route("/basket", silence, 51), site.route("/", reply("<p>"), 52)]
    for host, status, seconds in ((60, 429, 120), (61, 503, 600)):
        site.route("*", reply(status=status, headers={"Retry-After": seconds}), host)
        faults += site.pages(1, host)
    daemon.fetch(site.pages(1, 70))
    daemon.add(shops + faults, name="shops.csv", delay=0.5, retries=1, timeout=2)
    news = daemon.add([url for host in range(71, 76) for url in site.pages(60, host)], name="news-sitemap", delay=0.3)
    daemon.add(site.pages(5200, 80), name="link-check")
    daemon.add(site.pages(860, 81), name="old-catalogue.xlsx", stopped=True)
    eventually(lambda: daemon.client.show(news)["done"] > 190)
    daemon.client.pause(news)


def shapes(screen):
    def look(cell):
        return cell.fg, cell.bold, BARS.get(cell.data), cell.data == " "

    for row in range(screen.lines):
        x, y = MARGIN, MARGIN + row * LINE
        for (colour, bold, bar, blank), cells in itertools.groupby((screen.buffer[row][n] for n in range(WIDTH)), look):
            text = "".join(cell.data for cell in cells)
            width, fill = len(text) * CELL, COLOURS[colour]
            if bar:
                yield f'<rect x="{x:.1f}" y="{y + 4}" width="{width:.1f}" height="11" fill="{fill}" opacity="{bar}"/>'
            elif not blank:
                weight = ' font-weight="bold"' * bold
                yield f'<text x="{x:.1f}" y="{y + 14}" fill="{fill}"{weight}>{escape(text)}</text>'
            x += width


def as_svg(screen):
    size = f'width="{WIDTH * CELL + 2 * MARGIN:.0f}" height="{HEIGHT * LINE + 2 * MARGIN}"'
    font = 'font-family="DejaVu Sans Mono, Menlo, Liberation Mono, monospace" font-size="14"'
    start = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', "<title>scraperctl top</title>"]
    return "\n".join([*start, f'<rect {size} rx="8" fill="#1c2028"/>', *shapes(screen), "</svg>\n"])


def main():
    with contextlib.closing(Site()) as site, contextlib.closing(Daemon()) as daemon:
        queue_work(daemon.configure("max_active_tasks = 2").start(), site)
        with Terminal.of(daemon, "top", width=WIDTH, height=HEIGHT) as top:
            top.shows("timeout")
            Path(__file__).with_name("top.svg").write_text(as_svg(top.screen), encoding="utf-8")


if __name__ == "__main__":
    main()
