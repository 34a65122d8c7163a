"""A small state machine, and the tables that say how a task's status and stage may change."""

from collections.abc import Mapping
from typing import Generic, Literal, TypeVar, get_args

State = TypeVar("State", bound=str)
Event = TypeVar("Event", bound=str)


class Lifecycle(Generic[State, Event]):
    """A state that changes only as a table allows. The table maps each state to its events and their next states."""

    __slots__ = ("_table", "state")

    def __init__(self, table: Mapping[State, Mapping[Event, State]], first: State) -> None:
        self._table = table
        self.state = first

    def on(self, event: Event) -> State:
        """Applies an event and returns the new state. An event that the table does not allow is a bug in the caller."""
        if (following := self._table[self.state].get(event)) is None:
            raise AssertionError(f"{event} cannot happen in the state {self.state}")
        self.state = following
        return following


Status = Literal["waitSlot", "work", "paused", "stopped", "completed"]
Action = Literal["pause", "resume", "stop"]
StatusEvent = Literal[
    Action,
    "start",  # it gets a slot
    "finish",  # every URL has a result, and no more are on their way
    "retry",  # its failed URLs become pending again
    "orphan",  # the task that it waits for is deleted
    "decline",  # a node cannot work on it
]

HOLDS_SLOT: frozenset[Status] = frozenset({"work", "paused"})

# The status that follows each event. An event that a row lacks cannot happen in that status.
STATUSES: dict[Status, dict[StatusEvent, Status]] = {
    "waitSlot":  {                   "resume": "waitSlot", "stop": "stopped", "finish": "completed",
                  "start": "work", "orphan": "stopped"},
    "work":      {"pause": "paused", "resume": "work",     "stop": "stopped", "finish": "completed",
                  "decline": "waitSlot"},
    "paused":    {"pause": "paused", "resume": "work",     "stop": "stopped", "finish": "completed"},
    "stopped":   {                   "resume": "waitSlot", "stop": "stopped", "finish": "completed",
                  "orphan": "stopped"},
    "completed": {"retry": "waitSlot"},
}  # fmt: skip

# The part of that table which users' commands reach. None means that the command is refused.
TRANSITIONS = {status: {action: row.get(action) for action in get_args(Action)} for status, row in STATUSES.items()}

# Users see only listed tasks. A building task is being filled with URLs, a trial serves `scraperctl try`, a login task
# performs another task's login, and a task that is gone is waiting to be purged.
TaskStage = Literal["building", "listed", "trial", "login", "gone"]
TaskStageEvent = Literal["publish", "try", "log_in", "discard"]

STAGES: dict[TaskStage, dict[TaskStageEvent, TaskStage]] = {
    "building": {"discard": "gone", "publish": "listed", "try": "trial", "log_in": "login"},
    "listed":   {"discard": "gone"},
    "trial":    {"discard": "gone"},
    "login":    {"discard": "gone"},
    "gone":     {},
}  # fmt: skip
