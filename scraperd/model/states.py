"""A life cycle: a state that changes only as its table says."""

from collections.abc import Mapping
from typing import Generic, TypeVar

State = TypeVar("State", bound=str)
Event = TypeVar("Event", bound=str)


class Lifecycle(Generic[State, Event]):
    """The table has a row for each state, which gives the state that follows each event that may come in it."""

    __slots__ = ("_table", "state")

    def __init__(self, table: Mapping[State, Mapping[Event, State]], first: State) -> None:
        self._table = table
        self.state = first

    def on(self, event: Event) -> State:
        """An event that the table lacks is a fault of ours."""
        if (following := self._table[self.state].get(event)) is None:
            raise AssertionError(f"{event} cannot happen in the state {self.state}")
        self.state = following
        return following
