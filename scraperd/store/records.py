"""Loads and saves tasks, their options, their event logs and background work, and reads their results.

Results, kept pages and changes are read in batches. A batch may be short, so only an empty one marks the end.
"""

import time
from functools import lru_cache
from typing import Any, Literal

import msgspec

from scraperd.model.errors import BadInput, NoSuchTask, Refused
from scraperd.model.lifecycle import HOLDS_SLOT
from scraperd.model.options import Options
from scraperd.model.result import ResultRow
from scraperd.model.secrets import hide_in_message
from scraperd.model.task import Task
from scraperd.model.text import format_time
from scraperd.model.verdict import judge
from scraperd.store.base import OptionsValidator, Tx, as_json

DAEMON = "scraperd"  # the author of events that no user asked for
GOOD_SUFFIX = "@good"  # after a name, it stands for the last good run of that name
EVENTS_KEPT = 2000  # applies to events from engines; the others stay as long as their task
MAX_EVENT_CHARS = 2000  # a log is read whole, and an event may quote a URL or an option of any size
_SAVED_FIELDS = {
    key: attribute
    for key, attribute in zip(Task.__struct_encode_fields__, Task.__struct_fields__, strict=True)
    if key not in ("options", "unsupported_reason")
}
_OPTION_KEYS = frozenset(Options.__struct_encode_fields__)
_SHORT_OPTIONS_CHARS = 8192

_decode_task = msgspec.json.Decoder(Task).decode

AFTER_THE_LIST = 1 << 62  # changes that have no result in this run are sorted from here on, so they come last


class BackgroundWork(msgspec.Struct, omit_defaults=True):
    """Work that is too long for one transaction, such as appending a large list, and how far it has come.

    It is saved by the transaction that calls for it, and carried out in steps by `background.py`, so it survives a
    crash. A task cannot complete while it has any, apart from a hook. The kinds are:

    - "append" adds a list to the task, and "replace" first removes the task's pending URLs.
    - "chain" adds the URLs that `--from` takes from another task's results.
    - "retry" makes failed URLs pending again.
    - "recall" copies the baseline for `--since`, and "compare" works out the changes from it.
    - "recount" counts the task's results afresh, or only looks for duplicate values, for its verdict.
    - "hook" runs a command that the task names, as with `--on-complete`.
    """

    kind: Literal["append", "replace", "chain", "retry", "recall", "compare", "recount", "hook"]
    task: int
    source: int | None = None  # the task whose URLs or results it reads
    id: int = 0
    after: int = 0  # the last row that it has handled
    phase: int = 0  # "recall", "compare" and "recount" go through several phases
    last_key: str = msgspec.field(default="", name="key")  # the last item that those two have handled
    values_taken: int = msgspec.field(default=0, name="within")  # "chain": from the result that follows `after`
    read_limit: int = msgspec.field(default=1, name="reach")  # "chain": starts small, since each result may be huge
    changed: int = 0  # how many URLs it has added or made pending
    bad: int = 0  # how many of those are not valid URLs
    errors: list[str] = []  # "retry": the kinds of error to retry, or all if empty
    arrival: int = 0  # "retry": results that arrived later than this one are left alone
    skips_results: bool = False  # "recall": the source was a bad run, so only its own baseline is copied
    hook: str = ""  # "hook": its name in the config
    stdin: str = ""  # "hook": the task's JSON


def load(tx: Tx, task_id: int) -> Task | None:
    """Returns the task with this id, whether users can see it or not, or None if there is none."""
    for doc, options in tx.rows("task", id=task_id):
        return _decode(tx, doc, options)
    return None


def load_many(tx: Tx, query: str, **parameters: object) -> list[Task]:
    """Returns the tasks of a packed query whose items are pairs of a task and its options."""
    return [
        _decode(tx, doc, bytes(options).decode())
        for doc, options in tx.items(query, tuple[msgspec.Raw, msgspec.Raw], **parameters)
    ]


def _decode(tx: Tx, doc: str | msgspec.Raw, options: str) -> Task:
    task = _decode_task(doc)
    task.options, task.unsupported_reason = decode_options(tx, options)
    if task.status == "completed" and task.verdict is None:  # an earlier release stored it
        task.verdict = judge(task)
    return task


def decode_options(tx: Tx, doc: str) -> tuple[Options, str | None]:
    """Returns a task's stored options, and the reason why this node cannot run them, or None if it can."""
    decode = _decode_short_options if len(doc) < _SHORT_OPTIONS_CHARS else _decode_long_options
    return decode(doc, tx.validate_options)


def _decode_options(doc: str, validate: OptionsValidator) -> tuple[Options, str | None]:
    stored = msgspec.json.decode(doc)
    try:
        options = msgspec.convert(stored, Options)
    except msgspec.ValidationError as error:
        return Options(), f"its options cannot be read ({error})"
    if unknown := stored.keys() - _OPTION_KEYS:  # ignoring one would give wrong results
        return options, f"it does not know the option {min(unknown)}"
    try:
        validate(options)
    except BadInput as error:
        return options, str(error).removesuffix(".")
    return options, None


# Every commit loads its tasks, and validation may have a long file to go through, so the answers are cached.
_decode_short_options = lru_cache(maxsize=2048)(_decode_options)  # enough for a task in every slot
_decode_long_options = lru_cache(maxsize=32)(_decode_options)


def check_supported(task: Task, verb: str) -> None:
    """Refuses a command, which `verb` names, on a task that this node cannot run."""
    if task.unsupported_reason:
        raise Refused(
            f"this node cannot {verb} {task.label}: {task.unsupported_reason}. Upgrade it, or ask another node."
        )


def find(tx: Tx, reference: int | str) -> Task:
    """Returns the listed task with this id, the newest one with this name, or for NAME@good the last good one.

    Raises NoSuchTask if there is none.
    """
    if isinstance(reference, str):
        is_id = reference.isascii() and reference.isdigit() and len(reference) < 19
        task_id = int(reference) if is_id else tx.value("newest_named", name=reference.replace("\0", " "))
        if task_id is None and reference.endswith(GOOD_SUFFIX):
            name = reference.removesuffix(GOOD_SUFFIX).replace("\0", " ")
            if task := newest_good(tx, name):
                return task
            raise NoSuchTask(f"no task named {name} has had a good run. `scraperctl history NAME` shows its runs.")
    else:
        task_id = reference
    task = None if task_id is None else load(tx, task_id)
    if task is None or task.stage != "listed":
        raise NoSuchTask(f"there is no task {reference}. `scraperctl list --all` shows those there are.")
    return task


def newest_good(tx: Tx, name: str, before: int = 2**62) -> Task | None:
    """Returns the newest good task of this name whose id is below `before`, or None if there is none."""
    # The index also has the bad tasks of earlier releases, which are judged only as they are loaded.
    while (before := tx.value("newest_good", name=name, before=before)) is not None:
        if (task := load(tx, before)) and task.is_good:
            return task
    return None


def save(tx: Tx, task: Task) -> None:
    """Saves the task without its options, which may be large and seldom change."""
    doc = {key: getattr(task, attribute) for key, attribute in _SAVED_FIELDS.items()}
    columns = {key: doc[key] for key in ("id", "stage", "status", "name", "waits_for", "owner", "expires")}
    backlog = 0 if task.status in HOLDS_SLOT else task.pending
    is_listed = task.stage == "listed"
    columns |= {"is_good": int(is_listed and task.is_good), "job": task.options.name if is_listed else None}
    tx.run("save_task", **columns, extra_slot=int(task.extra_slot), backlog=backlog, doc=as_json(doc))


def save_options(tx: Tx, task: Task) -> None:
    """Saves all of the task's options, so that it keeps its defaults even if a later version changes them."""
    check_supported(task, "change")
    tx.run("save_options", task=task.id, doc=as_json(task.options))
    tx.run("delete_declines", task=task.id)  # each node judges the new options afresh


def position(tx: Tx, task: Task) -> int | None:
    """Returns the task's position in the queue, counted from 1, or None if it is not in the queue."""
    return tx.value("position", id=task.id) or None


def log(
    tx: Tx, task: Task, kind: str, text: str, who: str = DAEMON, fetcher: str | None = None, *, is_warning: bool = False
) -> None:
    """Adds an event to a listed task's log. The caller must save the task afterwards.

    Status changes, edits, verdicts and hooks also go to the daemon's log, and are never trimmed from the task's.
    """
    if task.stage != "listed":
        return
    task.last_event, text = task.last_event + 1, hide_in_message(task.options.secrets, text)
    if len(text) > MAX_EVENT_CHARS:
        text = f"{text[: MAX_EVENT_CHARS - 1]}…"
    event = {"id": task.last_event, "at": format_time(int(time.time())), "kind": kind, "who": who, "text": text}
    if fetcher:
        event["fetcher"] = fetcher
    lasting = kind in ("status", "edit", "verdict", "hook")
    tx.run("add_event", task=task.id, id=task.last_event, lasting=int(lasting), doc=as_json(event))
    if lasting:
        lines = tx.notification.warnings if is_warning else tx.notification.log_lines
        lines.append(f"{task.label}: {text}" + ("" if who == DAEMON else f", by {who}"))
    if task.last_event % 100 == 0:
        tx.run("trim_events", task=task.id, id=task.last_event - EVENTS_KEPT)


def events(tx: Tx, reference: int | str, after: int) -> list[dict[str, Any]]:
    """Returns the events in the task's log whose ids are greater than `after`."""
    return tx.items("events", dict[str, Any], task=find(tx, reference).id, after=after)


def save_work(tx: Tx, work: BackgroundWork, owner: int | None) -> BackgroundWork:
    """Saves background work, and gives it an id if it is new. Any node may claim new work that has no `owner`."""
    if not work.id:
        work.id = tx.value("next_serial")
        tx.notification.work_changed = True
    columns = {"id": work.id, "task": work.task, "kind": work.kind, "source": work.source}
    tx.run("save_work", **columns, owner=owner, doc=as_json(work))
    return work


def results_in_order(tx: Tx, task: int, after: int, limit: int) -> list[ResultRow]:
    """Returns the next results in the order of their URLs, starting after the URL with the number `after`."""
    limit = tx.limit_by_size("result_sizes_in_order", limit, task=task, after=after)
    return tx.items("results_in_order", ResultRow, task=task, after=after, limit=limit)


def results_by_arrival(tx: Tx, task: int, after: int, limit: int) -> list[ResultRow]:
    """Returns the next results in the order in which they were committed, starting after the arrival `after`."""
    limit = tx.limit_by_size("result_sizes_by_arrival", limit, task=task, after=after)
    return tx.items("results_by_arrival", ResultRow, task=task, after=after, limit=limit)


def next_kept_page(tx: Tx, task: int, n: int) -> tuple[int, bytes] | None:
    """Returns the number and the data of the first kept page whose number is `n` or greater."""
    for found, page in tx.rows("kept_page", task=task, n=n):
        return found, bytes(page)
    return None


def read_changes(tx: Tx, task: Task, after: int, limit: int) -> list[tuple[int, msgspec.Raw]]:
    """Returns the next rows of the task's changes, each as its sort key and its JSON."""
    limit = tx.limit_by_size("change_sizes", limit, task=task.id, after=after)
    before = end_of_changes(task)
    return tx.items("changes", tuple[int, msgspec.Raw], task=task.id, after=after, before=before, limit=limit)


def end_of_changes(task: Task) -> int:
    """Returns the sort key below which the task's changes are reported. A bad run withholds those after the list."""
    return AFTER_THE_LIST if task.withheld_changes else 2**63 - 1
