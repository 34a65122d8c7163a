"""The hosts that have answered a task, and what it says about the network when they cannot be reached."""

from collections.abc import Iterable, Sequence

from scraperd.protocol.engine_messages import Canary, ProbeResult

WITNESSES = 8
REMEMBER_GAP = 30.0


class Witnesses:
    def __init__(self, stored: Iterable[Canary]) -> None:
        self._by_name = {witness.name: witness for witness in stored}
        self._remember_at = 0.0

    @property
    def in_turn(self) -> list[Canary]:
        return list(self._by_name.values())

    def add(self, answered: Sequence[Canary], now: float) -> bool:
        """Returns whether it is time to store them, for a start in the middle of an outage."""
        is_new = len(self._by_name) < WITNESSES and any(new.name not in self._by_name for new in answered)
        for witness in answered:
            self._by_name.pop(witness.name, None)
            self._by_name[witness.name] = witness
        while len(self._by_name) > WITNESSES:
            del self._by_name[next(iter(self._by_name))]
        if is_new or (answered and now > self._remember_at):
            self._remember_at = now + REMEMBER_GAP
            return True
        return False

    def move_to_back(self, witness: Canary) -> None:
        self._by_name[witness.name] = self._by_name.pop(witness.name, witness)

    def forget(self) -> None:
        self._by_name.clear()


def is_outage(reached: ProbeResult, witnesses: list[Canary]) -> bool:
    """One site that has gone away, under however many names, is not the network."""
    if reached == "no_name":
        return sum(witness.looked_up for witness in witnesses) > 1
    through_proxy = any(not witness.looked_up and witness.address != witness.name.strip("[]") for witness in witnesses)
    if reached == "no":
        return len({witness.address for witness in witnesses}) > 1 or (through_proxy and len(witnesses) > 1)
    return reached == "no_route"
