"""The hosts that an engine has in memory: those with work or permits out, and the last few that had."""

from collections import OrderedDict
from collections.abc import Iterator

from scraperd.engine.hosts.host import Host, Regime
from scraperd.engine.outbox import Outbox
from scraperd.model.urls import shard_of
from scraperd.protocol.engine_messages import Plan

MAX_IDLE_HOSTS = 1024


class HostRegister:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._regime = Regime()
        self._active: dict[int, Host] = {}
        self._idle: OrderedDict[int, Host] = OrderedDict()

    def __iter__(self) -> Iterator[Host]:
        """The hosts that have work, or permits out."""
        return iter(list(self._active.values()))

    @property
    def shards(self) -> list[int]:
        return sorted(self._regime.shards)

    def resting_idle(self) -> list[Host]:
        return [host for host in self._idle.values() if host.is_resting]

    def owns(self, key: int) -> bool:
        return shard_of(key) in self._regime.shards

    def active(self, key: int) -> Host | None:
        return self._active.get(key)

    def enter(self, key: int, task: int) -> Host:
        """The host, which stays active until the task leaves it."""
        host = self._active.get(key) or self._idle.pop(key, None) or Host(key, self._regime, self._outbox, self._retire)
        self._active[key] = host
        host.tasks.add(task)
        return host

    def _retire(self, host: Host) -> None:
        if self._active.get(host.key) is host:
            self._idle[host.key] = self._active.pop(host.key)
            if len(self._idle) > MAX_IDLE_HOSTS:
                self._idle.popitem(last=False)

    def forgive_all(self) -> None:
        for host in (*self._active.values(), *self._idle.values()):
            host.forgive()

    def apply(self, plan: Plan) -> bool:
        """Returns whether any host's limits may have changed."""
        regime = self._regime
        regime.host_down_after = plan.host_down_after
        if (regime.shards, regime.ceilings) == (plan.shards, plan.ceilings):
            return False
        has_new_ceilings = plan.ceilings != regime.ceilings
        regime.shards, regime.ceilings = plan.shards, plan.ceilings
        for host in (*self._active.values(), *self._idle.values()):
            if not self.owns(host.key):
                host.is_recalled = False  # another owner will know better by the time that it is back
            if has_new_ceilings:
                host.take_name(host.name)
        for host in self:
            host.refresh()
        return True
