"""Shares each task's threads among the engines, by demand."""

from collections.abc import Mapping, Sequence

from scraperd.protocol.link import Grant
from scraperd.supervisor.fleet.engine_process import EngineProcess

TURN_SECONDS = 0.5  # threads that do not divide evenly go round at this pace


def fair_shares(threads: int, demands: Sequence[int], turn: int) -> list[int]:
    """The modest get what they ask for, the others share the rest evenly, and what is left over is spread too."""
    size = len(demands)
    shares, left = [0] * size, threads
    order = [(index + turn) % size for index in range(size)]
    while left and (wanting := [index for index in order if shares[index] < demands[index]]):
        each = max(1, left // len(wanting))
        for index in wanting:
            more = min(each, demands[index] - shares[index], left)
            shares[index] += more
            left -= more
    return [share + left // size + (index < left % size) for index, share in enumerate(shares)]


def regrant(engines: Sequence[EngineProcess], threads: Mapping[int, int], now: float) -> None:
    """A thread goes to one engine only after another has been seen to let go of it."""
    free_to_change = [engine for engine in engines if engine.report and engine.report.grant == engine.grant.serial]
    for engine in free_to_change:
        engine.may_run = {task: max(engine.grant.threads.get(task, 0), _load(engine, task)[0]) for task in threads}
    grants: dict[EngineProcess, dict[int, int]] = {engine: {} for engine in free_to_change}
    for task, total in threads.items() if free_to_change else ():
        shares = fair_shares(total, [sum(_load(engine, task)) for engine in engines], int(now / TURN_SECONDS))
        spare = total - sum(engine.may_run.get(task, 0) for engine in engines)
        for engine, share in zip(engines, shares, strict=True):
            if engine in grants:
                grants[engine][task] = granted = min(share, engine.may_run[task] + max(spare, 0))
                spare -= max(0, granted - engine.may_run[task])
                engine.may_run[task] = max(engine.may_run[task], granted)
    for engine, by_task in grants.items():
        if by_task != engine.grant.threads:
            engine.grant = Grant(engine.grant.serial + 1, by_task)
            engine.send(engine.grant)


def _load(engine: EngineProcess, task: int) -> tuple[int, int]:
    load = engine.report.loads.get(task) if engine.report else None
    return (load.running, load.waiting) if load else (0, 0)
