"""Sends real mouse and key events to a tab, through the Input domain of the DevTools protocol."""

from typing import NamedTuple

from scraperd.browser.frames import Frame
from scraperd.browser.tab import PAINT_SCALE, SCREEN_HEIGHT, SCREEN_WIDTH, Tab
from scraperd.model.actions import KEY_CODES

_MAX_KEYSTROKES = 200  # Only the end of a longer text is typed key by key.
_KEY_TEXTS = {"Enter": "\r", "Space": " "}


class Target(NamedTuple):
    """The state of the element that an action is aimed at, as elements.js reports it. All is empty if none matches."""

    x: float | None = None  # A point in the window at which the mouse hits it.
    y: float | None = None
    problem: str | None = None  # Why it cannot be used as it is.
    is_done: bool = False  # It is already as the action wants it.
    needs_no_click: bool = False
    key: str | None = None  # The key that completes the action.

    @property
    def is_ready(self) -> bool:
        return self.x is not None or self.is_done or self.needs_no_click


def prepare(frame: Frame, function: str, *arguments: object) -> Target:
    """Calls a function of elements.js, and converts the point that it gives from the frame's to the window's."""
    found = frame.call(function, *arguments) or {}
    while frame.parent and "x" in found:
        found, frame = frame.parent.call("pointInFrame", frame.number, found) or {}, frame.parent
    return Target(**found)


def move_mouse(tab: Tab, target: Target) -> None:
    _mouse(tab, "mouseMoved", target)


def click(tab: Tab, target: Target) -> None:
    move_mouse(tab, target)
    _mouse(tab, "mousePressed", target, button="left", buttons=1, clickCount=1)
    _mouse(tab, "mouseReleased", target, button="left", clickCount=1)


def turn_wheel(tab: Tab) -> None:
    """Turns the mouse wheel a little in the middle of the window, for a page that waits for that and not a scroll."""
    _mouse(tab, "mouseWheel", Target(SCREEN_WIDTH / 2, SCREEN_HEIGHT / 2), deltaX=0, deltaY=100)


def press(tab: Tab, key: str) -> None:
    """Presses and releases a key, which is one character or a name in KEY_CODES."""
    text = _KEY_TEXTS.get(key) or (key if len(key) == 1 else "")
    is_plain = len(key) == 1 and key.isascii() and key.isalnum()
    code = (f"Digit{key}" if key.isdigit() else f"Key{key.upper()}") if is_plain else key if key in KEY_CODES else ""
    number = ord(key.upper()) if is_plain else KEY_CODES.get(key, 0)
    event = {"key": " " if key == "Space" else key, "code": code, "windowsVirtualKeyCode": number}
    tab.call("Input.dispatchKeyEvent", type="keyDown" if text else "rawKeyDown", text=text, **event)
    tab.call("Input.dispatchKeyEvent", type="keyUp", **event)


def type_text(tab: Tab, text: str) -> None:
    """Types over the selected text. A tab or a line break in it is inserted, and never acts as a key."""
    if not text:
        press(tab, "Delete")
    if start := text[:-_MAX_KEYSTROKES]:
        paste(tab, start)
    for character in text[-_MAX_KEYSTROKES:]:
        if character.isprintable():
            press(tab, "Space" if character == " " else character)
        else:
            paste(tab, character)


def paste(tab: Tab, text: str) -> None:
    tab.call("Input.insertText", text=text)


def _mouse(tab: Tab, kind: str, target: Target, **more: object) -> None:
    assert target.x is not None
    assert target.y is not None
    tab.call("Input.dispatchMouseEvent", type=kind, x=target.x * PAINT_SCALE, y=target.y * PAINT_SCALE, **more)
