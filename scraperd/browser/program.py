"""Which Chromium is run, and how."""

import shutil

from scraperd.model.config import Browser
from scraperd.model.errors import Refused

_NAMES = ("chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser", "google-chrome")

# Only these stop what never comes to be intercepted: WebSocket, WebTransport, WebRTC, prefetching and its own calls.
_NO_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--no-proxy-server",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
_UNWANTED_FEATURES = (
    # Each of these makes a new process or frame for a tab's next page.
    "BackForwardCache",
    "ProactivelySwapBrowsingInstance",
    "RenderDocument",
    "SpareRendererForSitePerProcess",
    "IsolateSandboxedIframes",
    "OriginKeyedProcessesByDefault",
    # These would use the network, or change what is asked of it.
    "HttpsUpgrades",
    "MediaRouter",
    "WebRtcHideLocalIpsWithMdns",
)
_FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    *_NO_NETWORK,
    f"--disable-features={','.join(_UNWANTED_FEATURES)}",
    # In a process of its own it could end unnoticed, and take the pages' cookies and open requests with it.
    "--enable-features=NetworkServiceInProcess2",
    "--disable-site-isolation-trials",  # a tab's frames stay in its process, whose requests are known to be its own
    "--block-new-web-contents",
    "--deny-permission-prompts",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-breakpad",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-gpu",
    "--mute-audio",
    "--no-first-run",
)


def find_program(settings: Browser) -> str:
    """Raises Refused if there is none."""
    if found := next(filter(None, map(shutil.which, [settings.program] if settings.program else _NAMES)), None):
        return found
    lack = f"there is no program {settings.program}" if settings.program else "none is on the daemon's PATH"
    raise Refused(
        f"rendering needs Chromium, and {lack}. Install the package chromium-headless-shell, "
        "or name another Chromium as `program` under [browser] in the config"
    )


def command(program: str, profile: str, *, sandbox: bool) -> list[str]:
    return [program, *_FLAGS, *([] if sandbox else ["--no-sandbox"]), f"--user-data-dir={profile}"]
