"""`make run`: serves the sample site for as long as `scraperctl run` takes to print its titles."""

import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from sample.pages import ARTICLES
from sample.server import serving
from sample.shop import TEAS

PATHS = [*ARTICLES, "/shop/", *(f"/shop/{tea.sku}" for tea in TEAS[:3]), "/old/about.html", "/timer", "/private/"]


def main() -> int:
    signal.signal(signal.SIGINT, lambda *_: None)  # scraperctl gets Ctrl-C too, and answers it
    with serving() as origin, tempfile.TemporaryDirectory() as folder:
        listed = Path(folder, "sample.txt")
        listed.write_text("".join(f"{origin}{path}\n" for path in PATHS))
        print(
            f"Fetching {len(PATHS)} pages of a sample site: one has moved, one is gone, one is off limits.",
            file=sys.stderr,
        )
        scraperctl = Path(sys.executable).with_name("scraperctl")
        return subprocess.call([scraperctl, "run", listed, "--delay=400ms", *(sys.argv[1:] or ["--format=table"])])


if __name__ == "__main__":
    sys.exit(main())
