"""What a client may ask, as the daemon validates it. docs/protocol.md describes each op."""

from typing import Annotated, Any, Literal

import msgspec

from scraperd.model.config import MAX_SLOTS
from scraperd.model.errors import ErrorKind

TaskRef = Annotated[int, msgspec.Meta(ge=0, le=2**62)] | Annotated[str, msgspec.Meta(max_length=1000)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Only = Literal["ok", "failed"] | None


class Request(msgspec.Struct, tag_field="op", tag=str.lower, kw_only=True):
    pass


class About(Request):
    task: TaskRef


class Change(About):
    options: dict[str, Any] = {}
    unset: list[str] = []


class Add(Request):
    options: dict[str, Any] = {}
    default_name: str | None = None
    stopped: bool = False
    now: bool = False


class Append(About): ...


class Edit(Change):
    urls: bool = False


class Copy(Change):
    stopped: bool = False


class Retry(Change):
    errors: list[ErrorKind] = []


class List(Request):
    which: Literal["queue", "completed", "all"] = "queue"


class Show(About): ...


class Pause(About): ...


class Resume(About): ...


class Stop(About): ...


class Move(About):
    to: Literal["up", "down", "top", "bottom"] | Annotated[int, msgspec.Meta(ge=1)]


class Delete(About):
    force: bool = False


class Wait(About):
    seconds: Annotated[float, msgspec.Meta(ge=0)] = 60.0


class Results(About):
    only: Only = None
    follow: bool = False
    after: Count = 0
    links: bool = False


class Changes(About):
    after: Count = 0
    round: Count | None = None


class Pages(About):
    only: Only = None
    after: Count = 0


class Log(About):
    after: Count = 0


class Try(Request):
    url: str
    options: dict[str, Any] = {}


class Fetchers(Request): ...


class Hosts(Request):
    limit: Count | None = None


class Failures(Request): ...


class Status(Request): ...


class Slots(Request):
    to: Annotated[int, msgspec.Meta(ge=0, le=MAX_SLOTS)] | Literal["default"] | None = None


class Metrics(Request): ...


class Backup(Request): ...


class Reload(Request): ...


class Shutdown(Request): ...


class ListPart(msgspec.Struct):
    """A frame of a list that is being sent."""

    rows: list[str | tuple[str, str]] = []
    end: bool = False
