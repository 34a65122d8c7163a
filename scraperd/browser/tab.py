"""One browser tab: it loads a page, intercepts the page's requests, and exchanges cookies with the engine."""

import json
from collections.abc import Iterable
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple

import gevent
import msgspec
from gevent.event import AsyncResult, Event

from scraperd.browser.cdp import CdpConnection, CommandFailed, Params
from scraperd.browser.traffic import (
    Fulfilment,
    InterceptedRequest,
    RequestHandler,
    RequestRules,
    Traffic,
    fulfill_params,
    parse_paused_request,
    without_cache_buster,
)
from scraperd.model.cookies import Cookie
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_FRAMES, MAX_PAGE_REQUESTS
from scraperd.model.login import WebStorage

_SCRIPT_FILES = ("changes", "requests", "styles", "snapshot", "elements", "scrolling", "login")
_SCRIPT_PARTS = [files("scraperd.browser").joinpath(f"scripts/{name}.js").read_text("utf-8") for name in _SCRIPT_FILES]
_PUBLISH = 'Object.defineProperty(window, "__scraperd", { value: Object.freeze(api) })'
PAGE_SCRIPT = f"(() => {{ {''.join(_SCRIPT_PARTS)} {_PUBLISH} }})()"
# Puts a login's storage back before a page's scripts run. What the page has stored since then is kept.
_RESTORE_STORAGE = """if (window === top) {
  const { local = {}, session = {} } = (%s)[location.origin] ?? {};
  for (const [key, value] of Object.entries(local)) localStorage.getItem(key) ?? localStorage.setItem(key, value);
  for (const [key, value] of Object.entries(session)) sessionStorage.getItem(key) ?? sessionStorage.setItem(key, value);
}"""
_BLANK = "about:blank"
_UNLESS_UNLOADED = f'if (window !== top || location.href !== "{_BLANK}")'  # Between pages, a tab needs no scripts.
_STORAGE = "local_storage,indexeddb,file_systems,cache_storage"
SCREEN_WIDTH, SCREEN_HEIGHT = 1280, 800
# A page is laid out for the screen, but painted at a tenth of its size. No one sees it, and that saves 4% of CPU time.
PAINT_SCALE = 0.1
_SCREEN = {"width": SCREEN_WIDTH, "height": SCREEN_HEIGHT, "screenWidth": SCREEN_WIDTH, "screenHeight": SCREEN_HEIGHT}
_CANVAS = {"width": round(SCREEN_WIDTH * PAINT_SCALE), "height": round(SCREEN_HEIGHT * PAINT_SCALE)}


class Persona(NamedTuple):
    """What a tab tells a page's scripts about its user."""

    user_agent: str
    languages: str = ""  # Language tags, separated by commas.
    storage: WebStorage | None = None  # What the task's login has left in the browser.


class PageFrozen(FetchError):
    """The page did not answer a command in time, because one of its scripts does not end."""

    def __init__(self) -> None:
        super().__init__("timeout", "a script kept the page from answering")


class TabCrashed(Exception):
    """The tab's process has ended, by a crash or because the launcher killed it for using too much memory."""


class PageNavigated(Exception):
    """The page tried to navigate to another URL. The browser was stopped, so that the engine can fetch that URL."""

    def __init__(self, intercepted: InterceptedRequest) -> None:
        self.intercepted = intercepted


class Tab:
    """A tab in a browser context of its own, so it shares no cookies or storage with other tabs.

    It loads one page after another. The browser has no network, so every request arrives here as a CDP event. The main
    document is answered with the body that the engine has fetched, a navigation raises PageNavigated, and all other
    requests go to `traffic`.
    """

    traffic: Traffic  # The requests of the current or the last page.

    def __init__(self, cdp: CdpConnection) -> None:
        self.cdp = cdp
        self.pages = 0
        # A navigation to one of these URLs is ignored, and does not raise PageNavigated. None blocks every URL.
        self.blocked_navigations: set[str] | None = set()
        self.navigation_was_blocked = False
        self.ignores_reloads = False  # The page stays if it asks for its own URL again.
        self.ignored_reload: InterceptedRequest | None = None
        self.reply_seconds: float | None = None  # If it is set, a command that takes longer raises PageFrozen.
        self.child_frames: dict[str, tuple[str, int]] = {}  # By id: the parent's id, and a count of its documents.
        self._context = cdp.call("Target.createBrowserContext", disposeOnDetach=True)["browserContextId"]
        self._session = self.main_frame = ""
        self._document: Fulfilment | None = None  # The main document, until the browser has asked for it.
        self._has_page, self._is_blank = Event(), Event()
        self._interruption: AsyncResult[None] = AsyncResult()
        self._origins: set[str] = set()  # The origins whose storage may need clearing.
        self._origin = ""  # The origin of the main frame.
        self._cross_origin_frames: set[str] = set()  # The frames within such frames count too.
        self._frames: dict[str, str] = {}  # The origin of each frame that the browser has reported so far.
        self._url = ""  # The page's URL as it was loaded, without its fragment.
        self._chains: dict[str, tuple[str, ...]] = {}  # By request id, the URL and those that redirected to it.

    def open(self, persona: Persona) -> None:
        """Creates the tab in the browser, installs our scripts, and turns on the interception of requests."""
        call, context = self.cdp.call, {"browserContextId": self._context}
        self.cdp.send("Browser.setDownloadBehavior", behavior="deny", **context)
        self.main_frame = call("Target.createTarget", url=_BLANK, **_CANVAS, **context)["targetId"]
        self._session = call("Target.attachToTarget", targetId=self.main_frame, flatten=True)["sessionId"]
        self.cdp.listeners[self._session] = self._on_event
        self._send("Page.enable")
        self._send("Inspector.enable")
        self._send("Emulation.setUserAgentOverride", userAgent=persona.user_agent, acceptLanguage=persona.languages)
        if persona.languages:
            self._send("Emulation.setLocaleOverride", locale=persona.languages.partition(",")[0])
        painting = {"deviceScaleFactor": 1, "scale": PAINT_SCALE, "dontSetVisibleSize": True}
        self._send("Emulation.setDeviceMetricsOverride", **_SCREEN, **painting, mobile=False)
        self._send("Page.addScriptToEvaluateOnNewDocument", source=f"{_UNLESS_UNLOADED} {PAGE_SCRIPT}")
        if persona.storage:
            self._send("Page.addScriptToEvaluateOnNewDocument", source=_RESTORE_STORAGE % json.dumps(persona.storage))
        self.call("Fetch.enable")

    def close(self) -> None:
        self.cdp.listeners.pop(self._session, None)
        self.cdp.call("Target.disposeBrowserContext", browserContextId=self._context)

    # Loading a page

    def intercept_with(self, handler: RequestHandler, page_url: str, rules: RequestRules) -> Traffic:
        """Sends the next page's requests to `handler`, and returns the object that will track them."""
        self.traffic = Traffic(page_url, handler, self._interrupt, rules)
        return self.traffic

    def load(self, url: str, document: Fulfilment) -> None:
        """Shows `document` as the page at `url`, and returns once the browser has started on it.

        From then until `unload`, any method that waits may raise PageNavigated, TabCrashed or BrowserLost.
        """
        self.pages += 1
        self._chains, self._url, self.ignored_reload = {}, url.partition("#")[0], None
        self._document, self._interruption, self.navigation_was_blocked = document, AsyncResult(), False
        if failure := self.call("Page.navigate", url=url, transitionType="link").get("errorText"):
            raise FetchError("render", f"the browser does not show this page ({failure})")
        self.cdp.wait(self._has_page, self._interruption)

    def call_script(self, function: str, *arguments: object) -> Any:
        """Calls a function of our scripts in the page, and returns its result."""
        expression = f"__scraperd.{function}(...{json.dumps(arguments)})"
        reply = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        if error := reply.get("exceptionDetails"):
            message = str(error.get("exception", {}).get("description") or error.get("text")).partition("\n")[0]
            raise FetchError("render", f"the browser could not read the page: {message[:300]}")
        return reply["result"].get("value")

    def sleep(self, seconds: float) -> None:
        """Waits, but raises at once if the page navigates, the tab crashes or the browser is lost."""
        self.cdp.wait(None, self._interruption, seconds)

    def unload(self, *, clear_storage: bool) -> None:
        """Ends the page's scripts and clears the cookies. With `clear_storage`, all that pages have stored goes too."""
        self._interruption, self.reply_seconds = AsyncResult(), None
        if clear_storage and self._has_page.is_set():
            self._send("Runtime.evaluate", expression="__scraperd.clearStorage()")
        self._has_page.clear()
        self._is_blank.clear()
        self.call("Page.navigate", url=_BLANK, transitionType="link")
        self.cdp.wait(self._is_blank, self._interruption)  # The page may still hang while it unloads.
        while clear_storage and self._origins:
            self.call("Storage.clearDataForOrigin", origin=self._origins.pop(), storageTypes=_STORAGE)
        self.cdp.call("Storage.clearCookies", browserContextId=self._context)

    # Cookies and storage

    def set_cookies(self, cookies: Iterable[Cookie]) -> None:
        for cookie in cookies:  # One at a time, since the browser rejects a whole list if one cookie is invalid.
            self.cdp.send("Storage.setCookies", cookies=[_to_cdp_cookie(cookie)], browserContextId=self._context)

    def storage(self) -> WebStorage:
        """Returns what the page has stored. It works after PageNavigated too, since the page was made to stay."""
        self._interruption, self.blocked_navigations = AsyncResult(), None
        return msgspec.convert(self.call_script("readStorage"), WebStorage)

    def cookies(self) -> list[Cookie]:
        return [*map(_from_cdp_cookie, self.cdp.call("Storage.getCookies", browserContextId=self._context)["cookies"])]

    # Commands and events

    def _send(self, method: str, /, **params: Any) -> None:
        self.cdp.send(method, self._session, **params)

    def call(self, method: str, /, **params: Any) -> Params:
        """Sends a command to the page and returns its reply."""
        try:
            return self.try_call(method, **params)
        except CommandFailed:
            self.sleep(0.5)  # The event that explains the failure, such as a crash, may come just after.
            raise

    def try_call(self, method: str, /, **params: Any) -> Params:
        """Sends a command that may well fail, such as one about a frame, and raises CommandFailed at once if so."""
        with gevent.Timeout(self.reply_seconds, PageFrozen):
            return self.cdp.call(method, self._session, self._interruption, **params)

    def _interrupt(self, cause: Exception) -> None:
        """Makes every wait on this page raise `cause`. Only the first cause counts."""
        if not self._interruption.ready():
            self._interruption.set_exception(cause)

    def _on_event(self, event: str, params: Params) -> None:
        match event:
            case "Fetch.requestPaused":
                self._on_request(params)
            case "Page.frameAttached":
                self._on_frame_attached(params["frameId"], params["parentFrameId"])
            case "Page.frameDetached":
                self.child_frames.pop(params["frameId"], None)
            case "Page.frameNavigated":
                self._on_frame_navigated(params["frame"])
            case "Page.javascriptDialogOpening":
                self._send("Page.handleJavaScriptDialog", accept=True)
            case "Inspector.targetCrashed" | "Inspector.detached":
                self._interrupt(TabCrashed())

    def _on_frame_attached(self, frame: str, parent: str) -> None:
        self._frames[frame] = self._frames.get(parent, "")
        if len(self.child_frames) < MAX_FRAMES:
            self.child_frames[frame] = parent, 0
        if parent in self._cross_origin_frames:
            self._cross_origin_frames.add(frame)

    def _on_frame_navigated(self, frame: Params) -> None:
        """Notes the origin of a frame's new document. For the main frame, it ends the wait in `load` or `unload`."""
        if frame["securityOrigin"].startswith("http"):
            self._origins.add(frame["securityOrigin"])
        if frame["id"] != self.main_frame:
            if frame["securityOrigin"] != self._origin and not frame["url"].startswith("about:"):
                self._cross_origin_frames.add(frame["id"])
            if not frame["url"].startswith("about:"):
                self._frames[frame["id"]] = frame["securityOrigin"]
            if known := self.child_frames.get(frame["id"]):
                self.child_frames[frame["id"]] = known[0], known[1] + 1
            return
        self._origin, self._cross_origin_frames = frame["securityOrigin"], set()
        self._frames, self.child_frames = {self.main_frame: self._origin}, {}
        if self._has_page.is_set():
            self._interrupt(FetchError("bad_url", "a script sends the page to what is no http or https URL"))
        else:
            (self._is_blank if frame["url"] == _BLANK else self._has_page).set()

    def _on_request(self, event: Params) -> None:
        """Decides what happens to a request that the browser has paused."""
        intercepted, reply = parse_paused_request(event), partial(self._reply, event["requestId"])
        is_main_document = intercepted.kind == "Document" and event["frameId"] == self.main_frame
        if is_main_document and self._document:
            reply(self._document)
            self._document = None
        elif not self._has_page.is_set() and (self._document or not self.pages):
            reply(None)  # This is a late request of the previous page.
        elif not is_main_document:
            self.traffic.handle(self._with_source(intercepted, event), reply)
        else:
            reply(None)
            if "Upgrade-Insecure-Requests" not in intercepted.headers:
                return  # Every navigation has that header, so this is a link with the attribute `download`.
            self._on_navigation(intercepted, event["request"].get("urlFragment", ""))

    def _on_navigation(self, intercepted: InterceptedRequest, fragment: str) -> None:
        """Raises PageNavigated in whoever waits for the page, unless the page is to stay."""
        is_reload = intercepted.method == "GET" and is_same_page(intercepted.url, self._url)
        is_cross_origin = self._may_be_cross_origin(intercepted)
        navigation = intercepted._replace(url=intercepted.url + fragment, is_cross_origin=is_cross_origin)
        if is_reload and (self.ignores_reloads or self.blocked_navigations is None):
            self.ignored_reload = navigation
        elif self.blocked_navigations is None or intercepted.url in self.blocked_navigations:
            self.navigation_was_blocked = True
        else:
            self._interrupt(PageNavigated(navigation))

    def _with_source(self, intercepted: InterceptedRequest, event: Params) -> InterceptedRequest:
        """Adds to a subrequest whether a frame of another origin made it, and which redirects led to it."""
        frame = event["frameId"]
        is_cross_origin = frame in self._cross_origin_frames or (
            frame not in self._frames and self._may_be_cross_origin(intercepted)
        )
        if intercepted.kind == "Document" and (is_cross_origin or not intercepted.url.startswith(f"{self._origin}/")):
            self._cross_origin_frames.add(frame)  # Its first requests may arrive before `frameNavigated` does.
        earlier = self._chains.pop(event.get("redirectedRequestId", ""), ())
        if len(self._chains) < 4 * MAX_PAGE_REQUESTS and self.traffic.loads(intercepted.kind):
            self._chains[event["requestId"]] = (*earlier, intercepted.url[:500])
        origin = self._frames.get(frame, "" if is_cross_origin else self._origin)
        return intercepted._replace(is_cross_origin=is_cross_origin, redirected_from=earlier, origin=origin)

    def _may_be_cross_origin(self, intercepted: InterceptedRequest) -> bool:
        """Judges a request whose source the browser does not name, such as a navigation of the whole page.

        A frame of another origin can hide its Referer but cannot forge it. So if the page has such frames, only a
        Referer of the page's origin shows that the request is the page's own.
        """
        referer = intercepted.headers.get("Referer", "")
        return bool(self._cross_origin_frames) and not referer.startswith(f"{self._origin}/")

    def _reply(self, request: str, response: Fulfilment | None) -> None:
        """Gives the browser the response to a paused request, or fails the request if there is none."""
        if response:
            self._send("Fetch.fulfillRequest", requestId=request, **fulfill_params(response))
        else:  # With any other reason, the browser would replace a document with an error page.
            self._send("Fetch.failRequest", requestId=request, errorReason="Aborted")


def is_same_page(url: str, other: str) -> bool:
    """Returns whether two URLs differ at most in their fragments, and in a timestamp that defeats caches."""
    return without_cache_buster(url.partition("#")[0]) == without_cache_buster(other.partition("#")[0])


def _to_cdp_cookie(cookie: Cookie) -> Params:
    name, value = (part.decode(errors="replace") for part in (cookie.name, cookie.value))
    where = {"domain": f".{cookie.domain}"} if cookie.subdomains else {"domain": cookie.domain}
    end = {} if cookie.expires is None else {"expires": cookie.expires}
    flags = {"secure": cookie.secure, "httpOnly": cookie.http_only}
    same_site = {"sameSite": cookie.same_site} if cookie.same_site else {}
    return {"name": name, "value": value, "path": cookie.path, **where, **end, **flags, **same_site}


def _from_cdp_cookie(given: Params) -> Cookie:
    name, value = (given[part].encode(errors="replace") for part in ("name", "value"))
    domain, end = given["domain"], None if given["session"] else given["expires"]
    return Cookie(
        name, domain.removeprefix("."), given["path"], value, domain[0] == ".", given["secure"], end, 0.0,
        given["httpOnly"], given.get("sameSite"),
    )  # fmt: skip
