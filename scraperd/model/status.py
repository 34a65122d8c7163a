"""A task's five statuses, and what each command does to each of them."""

from typing import Literal

Status = Literal["waitSlot", "work", "paused", "stopped", "completed"]
Action = Literal["pause", "resume", "stop"]

HOLDS_SLOT: frozenset[Status] = frozenset({"work", "paused"})

# The status that follows each action. None: the action is refused.
TRANSITIONS: dict[Status, dict[Action, Status | None]] = {
    "waitSlot":  {"pause": None,     "resume": "waitSlot", "stop": "stopped"},
    "work":      {"pause": "paused", "resume": "work",     "stop": "stopped"},
    "paused":    {"pause": "paused", "resume": "work",     "stop": "stopped"},
    "stopped":   {"pause": None,     "resume": "waitSlot", "stop": "stopped"},
    "completed": {"pause": None,     "resume": None,       "stop": None},
}  # fmt: skip
