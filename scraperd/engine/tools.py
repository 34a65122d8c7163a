"""What all of an engine's fetches share."""

from collections.abc import Callable
from dataclasses import dataclass

from scraperd.engine.outbox import Outbox
from scraperd.engine.parser import Parser
from scraperd.engine.robots.cache import RobotsCache
from scraperd.engine.schedule.lane import Lane
from scraperd.web.client import Web


@dataclass(slots=True)
class Tools:
    web: Web
    parser: Parser
    robots: RobotsCache
    outbox: Outbox
    may_request: Callable[[Lane], bool]  # the gate: the task works, and the shard is still ours
