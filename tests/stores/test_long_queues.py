"""A long queue keeps its positions and totals right, and its operations cost no more than in a short one."""

import random
from collections import Counter

from scraperd.model.entry import Entry, new_listed_url, to_stored_json
from scraperd.model.options import Options
from scraperd.model.result import Result
from scraperd.protocol.engine_messages import PendingKey, Record
from scraperd.store import background, frontier, intake, outcomes, queue
from tests.support.stores import opened

URL = new_listed_url("http://a.test/")


def add(tx, count=1):
    for _ in range(count):
        task = intake.create_task(tx, "list", Options(), for_queue=True)
        frontier.add_urls(tx, task, [URL])
        intake.publish(tx, task, "a test")


def complete_one(tx):
    pending_key = PendingKey(queue.snapshot(tx).tasks[0].id, URL.host, 1)
    result = Record(pending_key, to_stored_json(Result(0, 0, 1, title="T")), entry=Entry("http://a.test/"))
    assert outcomes.commit(tx, outcomes.OutcomeBatch(tx.node, [result]))


def test_positions_and_totals_stay_right_in_a_long_queue(store, tmp_path):
    def shuffle(tx, chance):
        for task in chance.sample(range(10, 600), 30):
            queue.move(tx, task, chance.choice(["top", "bottom", "up", "down", chance.randint(1, 600)]), "a test")
        for task in chance.sample(range(10, 600), 20):
            if task % 2:
                queue.delete(tx, task, True, "a test")
            else:
                queue.apply_action(tx, task, "stop", "a test")
        for _ in range(5):
            complete_one(tx)

    with opened(store(), tmp_path) as db:
        db.write(add, 600)
        db.write(shuffle, random.Random(1))
        listed, totals = db.read(queue.list_tasks, "all"), db.read(queue.totals)
        assert db.read(lambda tx: [queue.show(tx, task.id) for task, _ in listed]) == listed
    assert +Counter(totals.tasks) == Counter(task.status for task, _ in listed)
    assert totals.pending == sum(task.pending for task, _ in listed)


def add_and_show(tx):
    add(tx)
    queue.check_name_is_free(tx, "unused")
    queue.show(tx, "list")


def test_no_step_of_a_tasks_life_costs_more_in_a_longer_queue(tmp_path):
    def instructions(tx, work):
        counted = []
        tx.connection.set_progress_handler(lambda: counted.append(1), 1)
        work(tx)
        tx.connection.set_progress_handler(None, 1)
        return len(counted)

    steps = [add_and_show, complete_one, queue.totals, background.needs_clean_up, background.unlisted_tasks]
    with opened(None, tmp_path) as db:
        costs = []
        for extras in (100, 1024):
            db.write(add, extras)
            costs.append([db.write(instructions, work) for work in steps])
    assert all(long < 1.2 * short for short, long in zip(*costs, strict=True)), costs
