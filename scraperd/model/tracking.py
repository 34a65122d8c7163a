"""Where a task with --since stands in comparing itself with the one before."""

from typing import Literal

import msgspec

from scraperd.model.states import Lifecycle

TrackingState = Literal["recalling", "ready", "comparing"]
TrackingEvent = Literal["recalled", "compare", "compared"]
KINDS = ("new", "changed", "gone")

TRANSITIONS: dict[TrackingState, dict[TrackingEvent, TrackingState]] = {
    "recalling": {"recalled": "ready"},  # it copies what the task before it knows, and fetches nothing meanwhile
    "ready":     {"compare": "comparing"},
    "comparing": {"compared": "ready"},
}  # fmt: skip


class Counts(msgspec.Struct, omit_defaults=True):
    rows: dict[str, int] = {}  # by kind
    duplicates: int = 0
    some_duplicates: list[str] = []

    def add(self, kind: str) -> None:
        self.rows[kind] = self.rows.get(kind, 0) + 1


class Tracking(msgspec.Struct, omit_defaults=True):
    source: int | None = None
    state: TrackingState = "ready"
    names: list[str] | None = None  # the fields that both tasks have, by which an item with no key is known
    known: int = 0  # pages that it has recalled
    has_partial_list: bool = False  # its URLs came from a task that may have missed some
    # Each comparison starts afresh, so that it is right whatever has been retried or appended.
    round: int = 0
    basis: tuple[int, int, bool] | None = None  # its last arrival and its total then, and whether it had all results
    counts: Counts = msgspec.field(default_factory=Counts)
    counting: Counts = msgspec.field(default_factory=Counts)  # of the comparison that is under way
    announced: dict[str, int] = {}  # to the metrics

    def on(self, event: TrackingEvent) -> None:
        self.state = Lifecycle(TRANSITIONS, self.state).on(event)
