"""Calls the page's scripts in each of its frames, and joins the frames' snapshots into one document.

Frames are joined here and not in the browser, so that no page gets to read a frame of another origin.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

from scraperd.browser.cdp import CommandFailed
from scraperd.browser.tab import PAGE_SCRIPT, Tab
from scraperd.model.errors import FetchError

_FRAME_MARK = re.compile(r"<!--scraperd-frame (\d+)-->")
_CALL_IN_FRAME = "function (name, args) { return __scraperd[name](...args) }"
_NOTE_OWNER = "function (number) { __scraperd.noteFrameOwner(this, number) }"


class DomSnapshot(NamedTuple):
    """The page's URL and its DOM as HTML, at one moment."""

    url: str
    html: bytes  # In UTF-8.
    heading: str = ""  # The text of its first heading.
    responses: tuple[tuple[str, bytes], ...] = ()  # The URL and body of each response that the task wants.


@dataclass(frozen=True, slots=True)
class Frame:
    """The document of the page itself, or of one of its frames."""

    tab: Tab
    number: int = 0
    parent: "Frame | None" = None
    document: str = ""  # The browser's handle on a frame's document.

    def call(self, function: str, *arguments: object) -> Any:
        """Calls a function of the page's scripts. A frame may vanish at any time, and then the result is None."""
        if self.parent is None:
            return self.tab.call_script(function, *arguments)
        with suppress(CommandFailed):
            return _call_on(self.tab, self.document, _CALL_IN_FRAME, function, arguments)
        return None


class Frames:
    """The frames of the page in a tab. A page with no frames costs no command."""

    def __init__(self, tab: Tab) -> None:
        self.main = Frame(tab)
        self._tab, self._numbers = tab, count(1)
        self._known: dict[tuple[str, int], Frame] = {}  # By a frame's id and its count of documents.

    def __iter__(self) -> Iterator[Frame]:
        """Yields the page's own document, and then each frame's. A frame comes after the one that holds it."""
        yield self.main
        found = {self._tab.main_frame: self.main}
        for frame_id, (parent_id, documents) in list(self._tab.child_frames.items()):
            if (frame_id, documents) not in self._known and parent_id in found:
                with suppress(CommandFailed, KeyError):
                    self._known[frame_id, documents] = self._attach(frame_id, found[parent_id])
            if frame := self._known.get((frame_id, documents)):
                found[frame_id] = frame
                yield frame

    def call_all(self, function: str, *arguments: object) -> list[Any]:
        """Calls a function in the page and in each frame, and returns the results that are not None."""
        return [result for frame in self if (result := frame.call(function, *arguments)) is not None]

    def snapshot(self, max_chars: int) -> DomSnapshot:
        """Returns the page with each frame's content in the frame's place. Raises FetchError if that is too long."""
        contents: dict[Frame | None, dict[int, str]] = {}  # By the frame that they belong in.
        chars_left = max_chars
        for frame in reversed(list(self)):
            inner = contents.pop(frame, {})
            if (read := frame.call("snapshot", chars_left, list(inner))) is None:
                continue
            if read["html"] is None:
                raise FetchError("too_large", f"the rendered page is longer than the limit of {max_chars:,} characters")
            chars_left -= len(read["html"])
            if (html := _with_frames(read["html"], inner)).strip():
                contents.setdefault(frame.parent, {})[frame.number] = html
        return DomSnapshot(read["url"], html.encode(), read["heading"])

    def _attach(self, frame_id: str, parent: Frame) -> Frame:
        """Gets a handle on a frame's document, and tells the parent which of its elements holds the frame."""
        tab, number = self._tab, next(self._numbers)
        owner = tab.try_call("DOM.getFrameOwner", frameId=frame_id)["backendNodeId"]
        document = tab.try_call("DOM.describeNode", backendNodeId=owner)["node"]["contentDocument"]["backendNodeId"]
        owner_handle, handle = (
            tab.try_call("DOM.resolveNode", backendNodeId=node)["object"]["objectId"] for node in (owner, document)
        )
        _call_on(tab, owner_handle, _NOTE_OWNER, number)
        if not _call_on(tab, handle, "function () { return '__scraperd' in window }"):  # Its sandbox forbids scripts.
            _call_on(tab, handle, f"function () {{ {PAGE_SCRIPT} }}")
        return Frame(tab, number, parent, handle)


def _with_frames(html: str, contents: dict[int, str]) -> str:
    """Puts each frame's content in place of its mark, and only once, since a page could write more marks."""
    return _FRAME_MARK.sub(lambda mark: contents.pop(int(mark[1][:9]), ""), html) if contents else html


def _call_on(tab: Tab, handle: str, function: str, *arguments: object) -> Any:
    """Runs a function in the document that an object belongs to. Returns None if the function throws."""
    reply = tab.try_call(
        "Runtime.callFunctionOn",
        objectId=handle,
        functionDeclaration=function,
        arguments=[{"value": each} for each in arguments],
        returnByValue=True,
    )
    return None if "exceptionDetails" in reply else reply["result"].get("value")
