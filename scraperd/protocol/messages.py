"""The requests that a client may send, as the daemon decodes and validates them.

Each request names an operation, or "op". docs/reference/protocol.md describes them for users, and `views.py` has
the replies.
"""

from typing import Annotated, Any, Literal

import msgspec

from scraperd.model.config import MAX_SLOTS
from scraperd.model.errors import ErrorKind
from scraperd.model.limits import MAX_EXAMPLES

TaskRef = Annotated[int, msgspec.Meta(ge=0, le=2**62)] | Annotated[str, msgspec.Meta(max_length=1000)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_ExampleValues = Annotated[list[str], msgspec.Meta(max_length=MAX_EXAMPLES)]
ResultFilter = Literal["ok", "failed"] | None


class ClientRequest(
    msgspec.Struct, tag_field="op", tag=lambda name: name.removesuffix("Request").lower(), kw_only=True
):
    """The base of all requests. A subclass's name gives its `op` on the wire, so `AddRequest` is the op "add"."""


class TaskRequest(ClientRequest):
    """The base of the requests that concern one task, which is given by its id or its name."""

    task: TaskRef


class OptionChangeRequest(TaskRequest):
    """The base of the requests that may set some of a task's options, and reset those in `unset` to their defaults."""

    options: dict[str, Any] = {}
    unset: list[str] = []


class AddRequest(ClientRequest):
    """Creates a task. The client then sends a list in `ListPart` frames, unless the URLs come from another task."""

    options: dict[str, Any] = {}
    default_name: str | None = None
    stopped: bool = False
    now: bool = False
    recover: bool = False  # take over or replace an unfinished run of the same name; the client must hold that name
    owes_changes: bool = False  # with `recover`: the client will write the changes, and then send `delivered`


class HoldRequest(ClientRequest):
    """Reserves a job's name for as long as the connection stays open, so that no other client runs that job."""

    name: Annotated[str, msgspec.Meta(max_length=200, pattern="^[^\x00]+$")]
    token: Annotated[str, msgspec.Meta(pattern=r"^\w{1,64}$")]  # the same whenever this client asks again


class UndeliveredRequest(TaskRequest):
    """Lists the earlier good runs of a task's name whose changes have reached no output."""


class DeliveredRequest(ClientRequest):
    """Reports that the changes of these tasks have been written to their outputs.

    With `receipt`, it reports that they are about to be written. The daemon does not interpret the receipt, and only
    stores it for the client of the next run.
    """

    tasks: Annotated[list[Count], msgspec.Meta(max_length=100_000)]
    receipt: Annotated[str, msgspec.Meta(max_length=32_000, pattern="^[ -~]+$")] | None = None


class AppendRequest(TaskRequest):
    """Adds URLs to an unfinished task. The client then sends them in `ListPart` frames."""


class EditRequest(OptionChangeRequest):
    """Changes an unfinished task's options. With `urls`, the client also sends a list that replaces the task's."""

    urls: bool = False


class CopyRequest(OptionChangeRequest):
    """Creates a task with the URLs and options of an existing one."""

    stopped: bool = False


class RetryRequest(OptionChangeRequest):
    """Makes a task's failed URLs pending again: all of them, or only those with one of the given kinds of error."""

    errors: list[ErrorKind] = []


class ListRequest(ClientRequest):
    """Lists the tasks in the queue, the completed ones, or both."""

    which: Literal["queue", "completed", "all"] = "queue"


class ShowRequest(TaskRequest):
    """Asks for one task's status, counts and options."""


class PauseRequest(TaskRequest):
    """Pauses a task, which keeps its slot."""


class ResumeRequest(TaskRequest):
    """Lets a paused or stopped task go on."""


class StopRequest(TaskRequest):
    """Stops a task, which gives up its slot."""


class MoveRequest(TaskRequest):
    """Moves a task to another position in the queue."""

    to: Literal["up", "down", "top", "bottom"] | Annotated[int, msgspec.Meta(ge=1)]


class DeleteRequest(TaskRequest):
    """Deletes a task with its results."""

    force: bool = False


class WaitRequest(TaskRequest):
    """Waits until a task has completed or stopped, for at most `seconds`.

    With `max_failed`, the verdict in the reply uses that limit instead of the task's own. The stored verdict does not
    change.
    """

    seconds: Annotated[float, msgspec.Meta(ge=0)] = 60.0
    max_failed: int | str | None = None


class AcceptRequest(TaskRequest):
    """Makes a bad run good."""


class ResultsRequest(TaskRequest):
    """Streams a task's results. With `follow`, new results keep coming until the task ends."""

    only: ResultFilter = None
    follow: bool = False
    after: Count = 0
    links: bool = False
    all_levels: bool = False  # for a job, also the good pages of the earlier levels


class ChangesRequest(TaskRequest):
    """Streams what has changed since the task's baseline. `after` and `round` resume a broken stream."""

    after: Count = 0
    round: Count | None = None
    undelivered: bool = False  # leaves out what was delivered before the run was retried or accepted


class JobsRequest(ClientRequest):
    """Asks for the newest task of each job, and of each name that was given with --name."""


class HistoryRequest(TaskRequest):
    """Streams the runs that have this task's name, or with `key` the values of one item in them."""

    key: Annotated[str, msgspec.Meta(min_length=1)] | None = None
    after: Count = 0


class PagesRequest(TaskRequest):
    """Streams the responses that a task has kept."""

    only: ResultFilter = None
    after: Count = 0
    only_starts: bool = False  # a body of over 1 MiB is cut short, and the op "body" gives the rest


class BodyRequest(TaskRequest):
    """Streams the rest of a large kept body, in chunks. The first `after` chunks are skipped."""

    n: Count
    after: Count = 0


class LogRequest(TaskRequest):
    """Asks for the events in a task's log that come after the event with the id `after`."""

    after: Count = 0


class TryRequest(ClientRequest):
    """Fetches one URL with the given options, and reports each step, without adding a task to the queue."""

    url: str
    options: dict[str, Any] = {}
    columns: str | None = None  # the other columns of the URL's row in a list, as JSON


class SuggestRequest(ClientRequest):
    """Learns selectors from a few pages of a list, which the client then sends as it does for `add`."""

    options: dict[str, Any] = {}
    examples: Annotated[dict[str, _ExampleValues], msgspec.Meta(max_length=MAX_EXAMPLES)] = {}


class RepairRequest(TaskRequest):
    """Learns corrections to a task's selectors from its last good run. It does not change the task."""

    with_urls: bool = False


class FetchersRequest(ClientRequest):
    """Lists this node's fetchers and their states."""


class HostsRequest(ClientRequest):
    """Lists the hosts that this node is working on, with their limits."""

    limit: Count | None = None


class FailuresRequest(ClientRequest):
    """Lists the URLs that failed most recently on this node."""


class StatusRequest(ClientRequest):
    """Asks for the state of the daemon, its engines and the other nodes."""


class SlotsRequest(ClientRequest):
    """Asks for the number of slots, after setting it if `to` is given."""

    to: Annotated[int, msgspec.Meta(ge=0, le=MAX_SLOTS)] | Literal["default"] | None = None


class MetricsRequest(ClientRequest):
    """Asks for the metrics in Prometheus's text format."""


class BackupRequest(ClientRequest):
    """Streams a consistent copy of the SQLite store."""


class ReloadRequest(ClientRequest):
    """Makes the daemon read its config file again."""


class ShutdownRequest(ClientRequest):
    """Makes the daemon stop as it does on SIGTERM."""


class ListPart(msgspec.Struct):
    """One frame of a list that a client uploads. A row is a URL or a value, alone or with its other columns as JSON."""

    rows: list[str | tuple[str, str]] = []
    end: bool = False
