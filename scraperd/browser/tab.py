"""A tab with a context of its own. It shows one page after another, and each of its requests comes back here."""

import json
from collections.abc import Iterable
from functools import partial
from importlib.resources import files
from typing import Any

from gevent.event import AsyncResult, Event

from scraperd.browser.devtools import CommandFailed, DevTools, Params
from scraperd.browser.traffic import NOT_LOADED, Answer, Asked, Network, Traffic, asked_in, fulfilment
from scraperd.model.errors import FetchError
from scraperd.model.jars import Cookie
from scraperd.model.limits import MAX_PAGE_REQUESTS

_WATCHER = files("scraperd.browser").joinpath("watcher.js").read_text("utf-8")
_BLANK = "about:blank"
_STORAGE = "local_storage,indexeddb,file_systems,cache_storage"
# A page is laid out for the screen, but painted at a tenth of its size. No one sees it, and that saves 4% of CPU time.
_SCREEN = {"width": 1280, "height": 800, "screenWidth": 1280, "screenHeight": 800, "deviceScaleFactor": 1}
_CANVAS = {"width": 128, "height": 80}


class TabCrashed(Exception):
    pass


class PageLeft(Exception):
    """A script has sent its page elsewhere. The browser was kept from going there."""

    def __init__(self, asked: Asked) -> None:
        self.asked = asked


class Tab:
    traffic: Traffic  # of the page that it shows, or showed last

    def __init__(self, devtools: DevTools) -> None:
        self.devtools = devtools
        self.pages = 0
        self.stays_for: set[str] | None = set()  # where its page is not let go to; None: nowhere at all
        self.was_held_back = False
        self._context = devtools.call("Target.createBrowserContext", disposeOnDetach=True)["browserContextId"]
        self._session = self._frame = ""
        self._document: Answer | None = None  # until the browser has asked for it
        self._is_shown, self._is_blank = Event(), Event()
        self._trouble: AsyncResult[None] = AsyncResult()
        self._origins: set[str] = set()
        self._origin = ""  # of the page
        self._strangers: set[str] = set()  # its frames of other origins, and the frames within them
        self._frames: set[str] = set()  # all of the page's frames that the browser has reported so far
        self._chains: dict[str, tuple[str, ...]] = {}  # by request id, the URLs of a request and of its redirects

    def open(self, user_agent: str) -> None:
        call, context = self.devtools.call, {"browserContextId": self._context}
        self.devtools.tell("Browser.setDownloadBehavior", behavior="deny", **context)
        self._frame = call("Target.createTarget", url=_BLANK, **_CANVAS, **context)["targetId"]
        self._session = call("Target.attachToTarget", targetId=self._frame, flatten=True)["sessionId"]
        self.devtools.listeners[self._session] = self._hear
        self._tell("Page.enable")
        self._tell("Inspector.enable")
        self._tell("Emulation.setUserAgentOverride", userAgent=user_agent)
        self._tell("Emulation.setDeviceMetricsOverride", **_SCREEN, mobile=False, scale=0.1, dontSetVisibleSize=True)
        self._tell("Page.addScriptToEvaluateOnNewDocument", source=_WATCHER)
        self._call("Fetch.enable")

    def close(self) -> None:
        self.devtools.listeners.pop(self._session, None)
        self.devtools.call("Target.disposeBrowserContext", browserContextId=self._context)

    # One page

    def connect(self, network: Network) -> Traffic:
        """For the next page."""
        self.traffic = Traffic(network, self._interrupt)
        return self.traffic

    def show(self, url: str, document: Answer) -> None:
        """Until `leave`, any wait may raise what has become of the page: PageLeft, TabCrashed or BrowserLost."""
        self.pages += 1
        self._chains = {}
        self._document, self._trouble, self.was_held_back = document, AsyncResult(), False
        if failure := self._call("Page.navigate", url=url, transitionType="link").get("errorText"):
            raise FetchError("render", f"the browser does not show this page ({failure})")
        self.devtools.wait(self._is_shown, self._trouble)

    def ask(self, function: str, *arguments: object) -> Any:
        """Calls a function of watcher.js."""
        expression = f"__scraperd.{function}(...{json.dumps(arguments)})"
        reply = self._call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        if fault := reply.get("exceptionDetails"):
            words = str(fault.get("exception", {}).get("description") or fault.get("text")).partition("\n")[0]
            raise FetchError("render", f"the browser could not read the page: {words[:300]}")
        return reply["result"].get("value")

    def pause(self, seconds: float) -> None:
        self.devtools.wait(None, self._trouble, seconds)

    def leave(self, *, forget: bool) -> None:
        """Ends the page's scripts. With `forget`, the next page finds nothing that any before it has stored."""
        self._trouble = AsyncResult()
        if forget and self._is_shown.is_set():
            self._tell("Runtime.evaluate", expression="__scraperd.forget()")
        self._is_shown.clear()
        self._is_blank.clear()
        self._call("Page.navigate", url=_BLANK, transitionType="link")
        self.devtools.wait(self._is_blank, self._trouble)  # the page may yet spin as it goes
        while forget and self._origins:
            self._call("Storage.clearDataForOrigin", origin=self._origins.pop(), storageTypes=_STORAGE)
        self.devtools.call("Storage.clearCookies", browserContextId=self._context)

    # Its cookies

    def set_cookies(self, cookies: Iterable[Cookie]) -> None:
        for cookie in cookies:  # one by one, since the browser refuses a whole list for one that it does not like
            self.devtools.tell("Storage.setCookies", cookies=[_as_param(cookie)], browserContextId=self._context)

    def cookies(self) -> list[Cookie]:
        return [*map(_as_cookie, self.devtools.call("Storage.getCookies", browserContextId=self._context)["cookies"])]

    # The protocol

    def _tell(self, method: str, /, **params: Any) -> None:
        self.devtools.tell(method, self._session, **params)

    def _call(self, method: str, /, **params: Any) -> Params:
        try:
            return self.devtools.call(method, self._session, self._trouble, **params)
        except CommandFailed:
            self.pause(0.5)  # the event that explains it may come just after
            raise

    def _interrupt(self, cause: Exception) -> None:
        if not self._trouble.ready():
            self._trouble.set_exception(cause)

    def _hear(self, event: str, params: Params) -> None:
        match event:
            case "Fetch.requestPaused":
                self._hear_request(params)
            case "Page.frameAttached":
                self._frames.add(params["frameId"])
                if params["parentFrameId"] in self._strangers:
                    self._strangers.add(params["frameId"])
            case "Page.frameNavigated":
                self._hear_of_document(params["frame"])
            case "Page.javascriptDialogOpening":
                self._tell("Page.handleJavaScriptDialog", accept=True)
            case "Inspector.targetCrashed" | "Inspector.detached":
                self._interrupt(TabCrashed())

    def _hear_of_document(self, frame: Params) -> None:
        if frame["securityOrigin"].startswith("http"):
            self._origins.add(frame["securityOrigin"])
        if frame["id"] != self._frame:
            if frame["securityOrigin"] != self._origin and not frame["url"].startswith("about:"):
                self._strangers.add(frame["id"])
            return
        self._origin, self._strangers = frame["securityOrigin"], set()
        self._frames = {self._frame}
        if self._is_shown.is_set():
            self._interrupt(FetchError("bad_url", "a script sends the page to what is no http or https URL"))
        else:
            (self._is_blank if frame["url"] == _BLANK else self._is_shown).set()

    def _hear_request(self, event: Params) -> None:
        asked, reply = asked_in(event), partial(self._reply, event["requestId"])
        is_the_page = asked.kind == "Document" and event["frameId"] == self._frame
        if is_the_page and self._document:
            reply(self._document)
            self._document = None
        elif not self._is_shown.is_set() and (self._document or not self.pages):
            reply(None)  # the last words of the page before
        elif not is_the_page:
            self.traffic.take(self._with_source(asked, event), reply)
        else:
            reply(None)
            if "Upgrade-Insecure-Requests" not in asked.headers:
                return  # which every navigation has, so this is a link with the attribute `download`
            if self.stays_for is None or asked.url in self.stays_for:
                self.was_held_back = True
            else:
                url = asked.url + event["request"].get("urlFragment", "")
                self._interrupt(PageLeft(asked._replace(url=url, is_a_strangers=self._may_be_a_strangers(asked))))

    def _with_source(self, asked: Asked, event: Params) -> Asked:
        """Adds to a subrequest whether a frame of another origin made it, and which redirects led to it."""
        frame = event["frameId"]
        is_a_strangers = frame in self._strangers or (frame not in self._frames and self._may_be_a_strangers(asked))
        if asked.kind == "Document" and (is_a_strangers or not asked.url.startswith(f"{self._origin}/")):
            self._strangers.add(frame)  # its first requests may arrive before the report of its new document
        earlier = self._chains.pop(event.get("redirectedRequestId", ""), ())
        if len(self._chains) < 2 * MAX_PAGE_REQUESTS and asked.kind not in NOT_LOADED:
            self._chains[event["requestId"]] = (*earlier, asked.url[:500])
        return asked._replace(is_a_strangers=is_a_strangers, redirected_from=earlier)

    def _may_be_a_strangers(self, asked: Asked) -> bool:
        """Judges a request whose source the browser does not name, such as a navigation of the whole page.

        A frame of another origin can hide its Referer but cannot forge it. So if the page has such frames, only a
        Referer of the page's origin shows that the request is the page's own.
        """
        return bool(self._strangers) and not asked.headers.get("Referer", "").startswith(f"{self._origin}/")

    def _reply(self, request: str, answer: Answer | None) -> None:
        if answer:
            self._tell("Fetch.fulfillRequest", requestId=request, **fulfilment(answer))
        else:  # any other reason would put an error page in a document's place
            self._tell("Fetch.failRequest", requestId=request, errorReason="Aborted")


def _as_param(cookie: Cookie) -> Params:
    name, value = (part.decode(errors="replace") for part in (cookie.name, cookie.value))
    where = {"domain": f".{cookie.domain}"} if cookie.subdomains else {"domain": cookie.domain}
    end = {} if cookie.expires is None else {"expires": cookie.expires}
    flags = {"secure": cookie.secure, "httpOnly": cookie.http_only}
    same_site = {"sameSite": cookie.same_site} if cookie.same_site else {}
    return {"name": name, "value": value, "path": cookie.path, **where, **end, **flags, **same_site}


def _as_cookie(given: Params) -> Cookie:
    name, value = (given[part].encode(errors="replace") for part in ("name", "value"))
    domain, end = given["domain"], None if given["session"] else given["expires"]
    return Cookie(
        name, domain.removeprefix("."), given["path"], value, domain[0] == ".", given["secure"], end, 0.0,
        given["httpOnly"], given.get("sameSite"),
    )  # fmt: skip
