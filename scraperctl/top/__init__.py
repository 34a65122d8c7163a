"""The main loop of `scraperctl top`, a live screen of the daemon's activity with keys to control tasks."""

import contextlib
import time
from collections.abc import Callable

from scraperctl.client import Client
from scraperctl.client.connection import OUTAGE_ERRORS, ReconnectPolicy
from scraperctl.display.tasks import describe_position, describe_status
from scraperctl.display.text import Span
from scraperctl.top.layout import MAX_HOSTS, DaemonState, lay_out
from scraperctl.top.screen import Screen, full_screen
from scraperd.model.errors import ScraperdError

_REFRESH_SECONDS = 1.0
_MESSAGE_SECONDS = 5.0
_STEPS = {"up": -1, "k": -1, "down": 1, "j": 1, "page up": -10, "page down": 10, "home": -(10**9), "end": 10**9}
_MOVES = {"u": "up", "d": "down", "t": "top", "b": "bottom"}


def run_top(client: Client) -> None:
    state = client.patiently(lambda: _read_state(client))  # before full-screen mode, so an error stays visible
    with contextlib.suppress(KeyboardInterrupt, EOFError), full_screen() as screen:
        _Top(client, state).run(screen)


def _read_state(client: Client) -> DaemonState:
    return DaemonState(client.status(), client.list(), client.hosts(MAX_HOSTS), client.fetchers(), client.failures())


class _Top:
    """The state of a running `top`: the daemon's latest state, the selected row and the current message."""

    def __init__(self, client: Client, state: DaemonState) -> None:
        self._client = client
        self._state = state
        self._reconnect = ReconnectPolicy(self._show_message)
        self._disconnected = False
        self._row = 0
        self._message = Span("")
        self._message_until = 0.0
        self._next_refresh = time.monotonic() + _REFRESH_SECONDS

    def run(self, screen: Screen) -> None:
        """Redraws the screen and handles keys until the user quits. The daemon's state is fetched once a second."""
        while True:
            message = self._message if self._disconnected or time.monotonic() < self._message_until else None
            screen.draw(lay_out(self._state, self._row, message, *screen.size()))
            for key in screen.keys(max(0.0, self._next_refresh - time.monotonic())):
                if key == "q":
                    return
                self._handle_key(key)
            if time.monotonic() >= self._next_refresh:
                self._refresh()

    def _refresh(self) -> None:
        """Fetches the daemon's state again. During an outage the last state stays on the screen, for up to a minute."""
        selected = self._selected()
        try:
            self._state = _read_state(self._client)
        except OUTAGE_ERRORS as error:
            self._disconnected = True
            self._reconnect.wait_or_raise(error)
        else:
            self._disconnected = False
            self._reconnect.record_success()
        # The selection stays with its task. If that has left the queue, it goes to the one in its place.
        ids = [task["id"] for task in self._state.tasks]
        self._select(ids.index(selected) if selected is not None and selected in ids else self._row)
        self._next_refresh = time.monotonic() + _REFRESH_SECONDS

    def _handle_key(self, key: str) -> None:
        client, task = self._client, self._selected()
        actions = {"p": client.pause, "r": client.resume, "s": client.stop}
        if key in _STEPS:
            self._select(self._row + _STEPS[key])
        elif task is None or self._disconnected:
            return
        elif key in actions:
            self._run_action(lambda: describe_status(actions[key](task)))
        elif key in _MOVES:
            self._run_action(lambda: describe_position(client.move(task, _MOVES[key])))

    def _run_action(self, action: Callable[[], str]) -> None:
        """Runs the request for a key press, shows its confirmation or its error, and refreshes at once."""
        try:
            self._show_message(action(), "green")
        except ScraperdError as error:
            self._show_message(str(error), "red")
        self._refresh()

    def _selected(self) -> int | None:
        return self._state.tasks[self._row]["id"] if self._state.tasks else None

    def _select(self, row: int) -> None:
        self._row = max(0, min(row, len(self._state.tasks) - 1))

    def _show_message(self, sentence: str, style: str = "yellow") -> None:
        self._message, self._message_until = Span(sentence, style), time.monotonic() + _MESSAGE_SECONDS
