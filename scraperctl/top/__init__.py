"""`scraperctl top`: a live screen of what the daemon is doing, with keys that steer the selected task."""

import contextlib
import time
from collections.abc import Callable

from scraperctl.client import Client
from scraperctl.client.patience import AWAY, Patience
from scraperctl.display.lines import Span
from scraperctl.display.tasks import position, state
from scraperctl.top.layout import MOST_HOSTS, Picture, lay_out
from scraperctl.top.screen import Screen, taken_over
from scraperd.model.errors import ScraperdError

_REFRESH_SECONDS = 1.0
_MESSAGE_SECONDS = 5.0
_STEPS = {"up": -1, "k": -1, "down": 1, "j": 1, "page up": -10, "page down": 10, "home": -(10**9), "end": 10**9}
_MOVES = {"u": "up", "d": "down", "t": "top", "b": "bottom"}


def run_top(client: Client) -> None:
    picture = client.patiently(lambda: _look(client))  # before the screen is taken, so that a failure can be read
    with contextlib.suppress(KeyboardInterrupt, EOFError), taken_over() as screen:
        _Top(client, picture).run(screen)


def _look(client: Client) -> Picture:
    return Picture(client.status(), client.list(), client.hosts(MOST_HOSTS), client.fetchers(), client.failures())


class _Top:
    def __init__(self, client: Client, picture: Picture) -> None:
        self._client = client
        self._picture = picture
        self._patience = Patience(self._say)
        self._away = False
        self._row = 0
        self._message = Span("")
        self._message_until = 0.0
        self._due = time.monotonic() + _REFRESH_SECONDS

    def run(self, screen: Screen) -> None:
        while True:
            message = self._message if self._away or time.monotonic() < self._message_until else None
            screen.draw(lay_out(self._picture, self._row, message, *screen.size()))
            for key in screen.keys(max(0.0, self._due - time.monotonic())):
                if key == "q":
                    return
                self._press(key)
            if time.monotonic() >= self._due:
                self._refresh()

    def _refresh(self) -> None:
        selected = self._selected()
        try:
            self._picture = _look(self._client)
        except AWAY as error:
            self._away = True
            self._patience.bear(error)
        else:
            self._away = False
            self._patience.heard()
        # The selection stays with its task. If that has left the queue, it goes to the one in its place.
        ids = [task["id"] for task in self._picture.tasks]
        self._select(ids.index(selected) if selected is not None and selected in ids else self._row)
        self._due = time.monotonic() + _REFRESH_SECONDS

    def _press(self, key: str) -> None:
        client, task = self._client, self._selected()
        actions = {"p": client.pause, "r": client.resume, "s": client.stop}
        if key in _STEPS:
            self._select(self._row + _STEPS[key])
        elif task is None or self._away:
            return
        elif key in actions:
            self._act(lambda: state(actions[key](task)))
        elif key in _MOVES:
            self._act(lambda: position(client.move(task, _MOVES[key])))

    def _act(self, action: Callable[[], str]) -> None:
        try:
            self._say(action(), "green")
        except ScraperdError as error:
            self._say(str(error), "red")
        self._refresh()

    def _selected(self) -> int | None:
        return self._picture.tasks[self._row]["id"] if self._picture.tasks else None

    def _select(self, row: int) -> None:
        self._row = max(0, min(row, len(self._picture.tasks) - 1))

    def _say(self, sentence: str, style: str = "yellow") -> None:
        self._message, self._message_until = Span(sentence, style), time.monotonic() + _MESSAGE_SECONDS
