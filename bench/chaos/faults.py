"""Plans the faults of a chaos run from a seed, and injects them."""

import random
import signal
import time
from typing import Literal, NamedTuple

import psutil

from bench.node import BenchDaemon, send
from tests.support.browser import browser_processes
from tests.support.postgres import Postgres

PAST_THE_HEARTBEAT = 7.0  # seconds of silence after which an engine has been replaced
PAST_THE_LEASE = 32.0  # and after which a node's shards have been taken


class Fault(NamedTuple):
    """One planned kill or freeze: when it happens, to which process, and for how long."""

    after: int  # URLs that the servers have seen
    action: Literal["kill", "freeze"]
    victim: str  # supervisor, engine, engines, all, browser or database
    seconds: float  # how long the victim stays frozen or down
    pick: int  # decides which node, of those that are free of faults, and which engine


def plan(seed: int, count: int, urls: int, nodes: int) -> list[Fault]:
    """Returns the faults for a seed. They are timed by the run's progress, so all of them hit it on any machine."""
    chance = random.Random(seed)
    faults = []
    for after in sorted(chance.randrange(1, int(0.8 * urls) + 2) for _ in range(count)):
        pick = chance.randrange(2**16)
        victim = chance.choice(["supervisor", "engine", "engine", "engines", "all", "browser"])
        if nodes > 1 and chance.random() < 0.08:
            faults.append(Fault(after, "kill", "database", chance.uniform(0, 2), pick))
        elif chance.random() < 0.6:
            faults.append(Fault(after, "kill", victim, 0, pick))
        else:
            long = PAST_THE_LEASE if nodes > 1 and victim in ("supervisor", "all") else PAST_THE_HEARTBEAT
            seconds = long if chance.random() < 0.1 else chance.uniform(0.05, 1)
            faults.append(Fault(after, "freeze", victim, seconds, pick))
    return faults


def crash_database(database: Postgres, fault: Fault) -> None:
    database.crash()
    time.sleep(fault.seconds)
    database.start()


def _part_of_a_browser(node: BenchDaemon, fault: Fault) -> list[psutil.Process]:
    """Returns all of the node's browser processes, or one of them. It waits up to 10 s for a browser to be running."""
    deadline = time.monotonic() + 10
    while not (found := browser_processes(node)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return list(found if fault.pick % 2 else random.Random(fault.pick).sample(found, min(len(found), 1)))


def inject(node: BenchDaemon, fault: Fault) -> float | None:
    """Injects the fault, and returns once it is over. For a freeze, it returns the time when the processes resumed."""
    deadline = time.monotonic() + 60
    while len(processes := node.processes()) < 2:
        if not processes or time.monotonic() > deadline:
            raise RuntimeError(f"a daemon ended by itself, or has no engine:\n{node.log()[-3000:]}")
        time.sleep(0.02)
    supervisor, *engines = processes
    one_engine = random.Random(fault.pick).choice(engines)
    if fault.victim == "browser":
        victims = _part_of_a_browser(node, fault)
    else:
        victims = {"supervisor": [supervisor], "engine": [one_engine], "engines": engines, "all": processes}[
            fault.victim
        ]
    if fault.action == "freeze":
        send(signal.SIGSTOP, victims)
        time.sleep(fault.seconds)
        thawed = time.time()
        send(signal.SIGCONT, victims)
        return thawed
    send(signal.SIGKILL, victims)
    if supervisor in victims:
        supervisor.wait()
        node.start()
    return None
