"""How the store answers an engine's request for pending URLs."""

import msgspec

from scraperd.model.entry import new_listed_url
from scraperd.model.options import Options
from scraperd.model.urls import host_key
from scraperd.protocol.engine_messages import PendingUrl, StricterTaskSearch, TaskUrlRequest, UrlRequest
from scraperd.store import frontier, intake
from tests.support.stores import opened

A, B, C = (host_key(f"{name}.test") for name in "abc")


def add(tx, urls):
    task = intake.create_task(tx, "list", Options(), for_queue=True)
    frontier.add_urls(tx, task, [new_listed_url(url) for url in urls])
    return task.id


def test_long_urls_come_a_few_at_a_time_and_none_is_left_out(store, tmp_path):
    with opened(store(), tmp_path) as db:
        task = db.write(add, [f"http://a.test/{n}" + "x" * 30_000 * (n > 2) for n in range(8)])
        batches, taken, is_truncated = [], 0, True
        while is_truncated:
            [supply] = db.read(
                frontier.read_pending, UrlRequest([TaskUrlRequest(task, [(A, taken, 256)], None, 0)], [], 50_000)
            ).task_urls
            urls = msgspec.json.decode(supply.urls, type=list[PendingUrl])
            batches.append([url.n for url in urls])
            taken, is_truncated = urls[-1].ticket, urls[-1].is_truncated
    assert batches == [[1, 2, 3, 4, 5], [6, 7], [8]]


def test_a_search_for_stricter_tasks_finds_only_the_first_on_each_host(store, tmp_path):
    with opened(store(), tmp_path) as db:
        tasks = db.write(lambda tx: [add(tx, ["http://a.test/", *["http://b.test/"] * (n > 44)]) for n in range(50)])
        reply = db.read(frontier.read_pending, UrlRequest([], [StricterTaskSearch(tasks, [A, B, C])], 0))
    assert reply.stricter_tasks == [(tasks[0], A), (tasks[45], B)]
