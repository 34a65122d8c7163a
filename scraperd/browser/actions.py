"""Performs the actions of --do in a page: it waits for each one's element, acts on it, and lets the page settle."""

import re
from collections.abc import Callable
from time import monotonic

from scraperd.browser import input as user
from scraperd.browser.frames import Frame
from scraperd.browser.input import Target
from scraperd.browser.readiness import PageWaiter
from scraperd.model.actions import Action
from scraperd.model.errors import FetchError
from scraperd.model.text import format_duration

_OPTIONAL_WAIT_SECONDS = 1.0  # How long `maybe` waits for its element, in a page that has already settled.
_POLL_SECONDS = 0.15
_PREPARE = {
    "click": "prepareClick",
    "hover": "prepareClick",
    "check": "prepareCheck",
    "fill": "prepareFill",
    "select": "prepareSelect",
    "wait": "prepareWait",
}


def perform(page: PageWaiter, action: Action, on_start: Callable[[], None]) -> bool:
    """Does one action, and returns False if it is optional and was skipped. Raises FetchError if it cannot be done.

    `on_start` is called just before the first event is sent. From then on, the page may navigate at any moment.
    """
    page.renew_time(f"the action '{action.text}'", extra=action.seconds)
    frame, target = page.frames.main, Target(is_done=True)
    if action.selector:
        frame, target = _find(page, action, _PREPARE[action.verb], page.selectors[action.selector], action.value)
    if not target.is_ready:
        return False
    on_start()
    if action.verb == "wait":
        page.tab.sleep(action.seconds)
    else:
        page.begin_round("action")
    if action.verb == "press":
        user.press(page.tab, action.value)
    elif not target.is_done:
        _act_on(page, action, frame, target)
    page.settle(is_quick=action.verb == "hover")
    if action.verb == "check" and frame.call("isChecked") is False:
        raise _failure(action, "a click did not check its box")
    return True


def _find(page: PageWaiter, action: Action, function: str, *arguments: object) -> tuple[Frame, Target]:
    """Waits until the element is ready in the page or in a frame. Only an optional action may find none."""
    timeout = page.options.timeout
    limit = _OPTIONAL_WAIT_SECONDS if action.is_optional else timeout if action.verb == "wait" else timeout / 2
    deadline = monotonic() + limit
    while True:
        problem = None
        for frame in page.frames:
            if (target := user.prepare(frame, function, *arguments)).is_ready:
                return frame, target
            problem = problem or target.problem
        if monotonic() > deadline:
            if action.is_optional:
                return page.frames.main, Target()
            raise _failure(action, f"after {format_duration(limit)}, {problem or 'nothing matches its selector'}")
        page.tab.sleep(_POLL_SECONDS)


def _act_on(page: PageWaiter, action: Action, frame: Frame, target: Target) -> None:
    tab = page.tab
    if action.verb == "hover":
        user.move_mouse(tab, target)
    elif not target.needs_no_click:
        user.click(tab, target)
    if action.verb == "fill" and (problem := type_into_prepared(frame, action.value)):
        raise _failure(action, problem)
    if action.verb == "select" and target.needs_no_click:
        if target.key:
            user.press(tab, target.key)
        frame.call("finishSelect")
    elif action.verb == "select":  # The click has opened a dropdown that a script draws.
        page.settle(is_quick=True)
        _, option = _find(page, action._replace(is_optional=False), "prepareOption", action.value)
        user.click(tab, option)


def type_into_prepared(frame: Frame, value: str) -> str | None:
    """Types over what the prepared control holds. Returns why that cannot be done, or None if it was.

    If the page cancels every key, the text is pasted.
    """
    kind = frame.call("beginTyping", value)
    if kind in ("line", "lines"):
        text = re.sub(r"[\r\n]+", " ", value) if kind == "line" else value
        user.type_text(frame.tab, text)
        if frame.call("hasRefusedKeys", text):
            frame.call("beginTyping", text)
            user.paste(frame.tab, text)
    elif kind == "rejected":
        return "its element does not take a value of that form. A date is written as 2026-03-04, and a number as 1.5"
    elif kind != "set":
        return "its element is read-only"
    return None


def _failure(action: Action, reason: str) -> FetchError:
    return FetchError("action", f"the action '{action.text}' could not be done: {reason}")
