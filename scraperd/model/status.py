"""A task's statuses and stages, and the tables by which alone they change."""

from typing import Literal, get_args

Status = Literal["waitSlot", "work", "paused", "stopped", "completed"]
Action = Literal["pause", "resume", "stop"]
Event = Literal[
    Action,
    "start",  # it gets a slot
    "finish",  # every URL has a result, and no more are on their way
    "retry",  # its failed URLs become pending again
    "orphan",  # the task that it waits for is deleted
    "decline",  # a node cannot work on it
]

HOLDS_SLOT: frozenset[Status] = frozenset({"work", "paused"})

# The status that follows each event. An event that a row lacks cannot happen in that status.
STATUSES: dict[Status, dict[Event, Status]] = {
    "waitSlot":  {                   "resume": "waitSlot", "stop": "stopped", "finish": "completed",
                  "start": "work", "orphan": "stopped"},
    "work":      {"pause": "paused", "resume": "work",     "stop": "stopped", "finish": "completed",
                  "decline": "waitSlot"},
    "paused":    {"pause": "paused", "resume": "work",     "stop": "stopped", "finish": "completed"},
    "stopped":   {                   "resume": "waitSlot", "stop": "stopped", "finish": "completed",
                  "orphan": "stopped"},
    "completed": {"retry": "waitSlot"},
}  # fmt: skip

# The columns of that table which users command. None: the command is refused.
TRANSITIONS = {status: {action: row.get(action) for action in get_args(Action)} for status, row in STATUSES.items()}

# Users see only listed tasks. A building one is being filled, a trial stands for `try`, a gone one is being purged.
# A login makes another task's login.
Stage = Literal["building", "listed", "trial", "login", "gone"]
StageEvent = Literal["publish", "try", "log_in", "discard"]

STAGES: dict[Stage, dict[StageEvent, Stage]] = {
    "building": {"discard": "gone", "publish": "listed", "try": "trial", "log_in": "login"},
    "listed":   {"discard": "gone"},
    "trial":    {"discard": "gone"},
    "login":    {"discard": "gone"},
    "gone":     {},
}  # fmt: skip
