"""Shares each task's threads among the engines, by demand."""

from collections.abc import Mapping, Sequence
from operator import lt

from scraperd.protocol.engine_messages import ThreadGrant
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
    """Shares out these tasks' threads. One goes to an engine only after another has been seen to let go of it."""
    grants: dict[EngineProcess, dict[int, int]] = {}
    for engine in engines:
        shares = engine.shares
        if engine.report and engine.report.grant == shares.serial:
            grants[engine] = {}
            shares.may_run |= {task: max(shares.granted.get(task, 0), shares.running(task)) for task in threads}
            shares.unsettled.difference_update(threads)
        else:
            shares.unsettled.update(threads)
    for task, total in threads.items() if grants else ():
        demands = [engine.shares.demand(task) for engine in engines]
        held = [engine.shares.granted.get(task, 0) for engine in engines]
        if sum(held) == total and all(map(lt, demands, held)):
            continue  # each has more than it needs
        fair = fair_shares(total, demands, int(now / TURN_SECONDS))
        spare = total - sum(engine.shares.may_run.get(task, 0) for engine in engines)
        for engine, share in zip(engines, fair, strict=True):
            if engine in grants:
                may_run = engine.shares.may_run
                granted = min(share, may_run[task] + max(spare, 0))
                spare -= max(0, granted - may_run[task])
                may_run[task] = max(may_run[task], granted)
                if granted != engine.shares.granted.get(task):
                    grants[engine][task] = granted
    for engine, changes in grants.items():
        if changes:
            engine.shares.serial += 1
            engine.shares.granted |= changes
            engine.shares.unsettled.update(changes)
            engine.send(ThreadGrant(engine.shares.serial, changes))
