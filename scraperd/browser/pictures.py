"""Takes the pictures of a whole page, for --screenshot and --pdf."""

from base64 import b64decode
from contextlib import suppress
from typing import NamedTuple

from scraperd.browser.cdp import CommandFailed
from scraperd.browser.readiness import PageWaiter
from scraperd.browser.tab import SCREEN_HEIGHT, SCREEN_WIDTH
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_PICTURE_BYTES, MAX_SCREENSHOT_HEIGHT, MIB

_PIXELS_PER_INCH = 96
_A4_WIDTH, _A4_HEIGHT = 8.27, 11.69  # In inches.


class Pictures(NamedTuple):
    """A page's PNG and PDF, as far as the task asks for them."""

    screenshot: bytes | None = None
    pdf: bytes | None = None
    warning: str | None = None


def take_pictures(page: PageWaiter) -> Pictures:
    """Loads the lazy images, and takes the screenshot and the PDF. Call it after the page's values have been read."""
    options = page.options
    page.tab.blocked_navigations = None
    page.renew_time("its picture")
    page.begin_round("scroll")
    if options.takes_lists:
        page.frames.call_all("restoreGrids")
    if not options.scroll:
        _scroll_through(page)
    page.frames.call_all("scrollToStart")
    page.frames.call_all("loadImages")
    page.settle(is_quick=True)
    page.renew_time("its picture")
    height = max(page.frames.main.call("loadImages"), SCREEN_HEIGHT)
    is_cut = options.screenshot and height > MAX_SCREENSHOT_HEIGHT
    return Pictures(
        _screenshot(page, min(height, MAX_SCREENSHOT_HEIGHT)) if options.screenshot else None,
        _pdf(page) if options.pdf else None,
        f"The screenshot has the first {MAX_SCREENSHOT_HEIGHT:,} of {height:,} pixels; --pdf has all."
        if is_cut
        else None,
    )


def _scroll_through(page: PageWaiter) -> None:
    """Brings each part of the page into view once, for the scripts that load an image only then."""
    page.frames.main.call("beginPass", True)
    for _ in range(2 * MAX_SCREENSHOT_HEIGHT // SCREEN_HEIGHT):
        page.renew_time("its images")
        if not (page.frames.main.call("scrollOneView") and page.settle(is_quick=True)):
            return


def _screenshot(page: PageWaiter, height: int) -> bytes:
    clip = {"x": 0, "y": 0, "width": SCREEN_WIDTH, "height": height, "scale": 1}
    return _picture(page, "screenshot", "Page.captureScreenshot", clip=clip, captureBeyondViewport=True)


def _pdf(page: PageWaiter) -> bytes:
    """Prints the page on A4 as it looks on the screen, since a style sheet for print may leave most of it out."""
    page.tab.call("Emulation.setEmulatedMedia", media="screen")
    margins = dict.fromkeys(("marginTop", "marginBottom", "marginLeft", "marginRight"), 0)
    scale = _A4_WIDTH * _PIXELS_PER_INCH / SCREEN_WIDTH
    paper = {"paperWidth": _A4_WIDTH, "paperHeight": _A4_HEIGHT, "scale": scale, **margins}
    return _picture(page, "PDF", "Page.printToPDF", printBackground=True, **paper)


def _picture(page: PageWaiter, name: str, method: str, /, **params: object) -> bytes:
    with suppress(CommandFailed):
        if len(data := b64decode(page.tab.call(method, **params)["data"])) > MAX_PICTURE_BYTES:
            raise FetchError("too_large", f"the page's {name} is larger than {MAX_PICTURE_BYTES // MIB} MiB")
        return data
    raise FetchError("render", f"the browser could not make the page's {name}", retryable=True)
