"""Takes work off the tasks that this node cannot do, and lets them in line again once it has gone."""

from scraperd.model.task import Task
from scraperd.store import lifecycle, queue, records
from scraperd.store.base import Tx
from scraperd.store.stored_options import decode_options


def is_due(tx: Tx) -> bool:
    objections = (decode_options(doc, tx.vet).objection for (doc,) in tx.rows("working_options"))
    return any(objections) or bool(tx.rows("lapsed_declines"))


def review(tx: Tx) -> None:
    tx.run("forget_lapsed_declines")
    for task in _beyond_this_node(tx):
        if task.stage == "trial":
            tx.news.lines.append(f"a `try` was ended, since this node cannot do it: {task.objection}")
            queue.discard(tx, task)
        else:
            lifecycle.decline(tx, task)
    lifecycle.fill_slots(tx)


def reconsider(tx: Tx) -> None:
    """This node may have been given what it lacked."""
    tx.run("forget_own_declines", node=tx.node or 0)
    review(tx)


def _beyond_this_node(tx: Tx) -> list[Task]:
    """Another node started these. They could never complete, since some of their hosts may be this node's."""
    return [task for task in records.load_many(tx, "slot_holders") if task.objection and task.status == "work"]
