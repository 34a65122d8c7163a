"""A node declines a task that it cannot run. These tests get such a task by storing a step that no node has."""

import contextlib
import json
import sqlite3

import pytest

from scraperd.model.errors import BadInput, Refused
from scraperd.model.options import Options
from scraperd.model.settings import declarations
from tests.support.daemon import eventually, titles
from tests.support.site import titled


def sql(daemon, statement):
    if daemon.store:
        import psycopg

        db = psycopg.connect(daemon.store, autocommit=True)
    else:
        db = sqlite3.connect(daemon.state / "scraperd.db", isolation_level=None, timeout=30)
    with contextlib.closing(db):
        cursor = db.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def options_of(daemon, task):
    return json.loads(sql(daemon, f"SELECT doc FROM task_options WHERE task = {task}"))


def store_options(daemon, task, options):
    sql(daemon, f"UPDATE task_options SET doc = '{json.dumps(options)}' WHERE task = {task}")


def add_unknown_step(daemon, task):
    store_options(daemon, task, options := options_of(daemon, task) | {"fields": {"a": "css:a::nosuchstep"}})
    return options


def decline_events(daemon, task):
    return [event["text"] for event in daemon.client.log(task) if "cannot work on it" in event["text"]]


def test_a_task_with_an_unknown_step_waits_unchanged_while_others_go_on(queue, site):
    client = queue.client
    client.slots(0)
    task, other = queue.add(site.pages(3, 1), keep_pages=True), queue.add(site.pages(2, 2))
    stored = add_unknown_step(queue, task)
    client.slots(1)
    assert titles(queue.finish(other)) == ["2-0", "2-1"]
    for refused in (
        lambda: client.edit(task, {"threads": 3}),
        lambda: client.append(task, site.pages(4, 1)),
        lambda: client.copy(task),
        lambda: client.copy(task, {"offline": True}),
        lambda: client.retry(task),
        lambda: client.resume(task),
        lambda: client.add([], {"from": f"{task}:url"}),
    ):
        with pytest.raises((Refused, BadInput), match="nosuchstep"):
            refused()
    [event] = decline_events(queue, task)
    assert "nosuchstep" in event and "Upgrade" in event
    shown = client.move(task, "top")
    assert (shown["status"], shown["pending"]) == ("waitSlot", 3)
    assert "nosuchstep" in shown["declined"]
    assert client.stop(task)["status"] == "stopped"
    assert options_of(queue, task) == stored and not site.requests(1)


def test_a_task_that_becomes_unsupported_during_a_fetch_gets_no_result_until_a_node_can_run_it(daemon, site):
    def edit_meanwhile(request):
        site.route("/", titled("Second time"))
        add_unknown_step(daemon, 1)
        return titled("By the old options")

    task = daemon.add([site.route("/", edit_meanwhile)])
    eventually(lambda: decline_events(daemon, task))
    assert titles(daemon.fetch(site.pages(1, 2))) == ["2-0"]
    assert (daemon.status_of(task), list(daemon.client.results(task))) == ("waitSlot", [])
    daemon.terminate()
    store_options(daemon, task, options_of(daemon, task) | {"fields": {}})
    assert titles(daemon.start().finish(task)) == ["Second time"]


def test_a_try_that_a_node_cannot_do_ends_and_does_not_hang(queue, site):
    def edit_meanwhile(request):
        add_unknown_step(queue, sql(queue, "SELECT id FROM tasks WHERE stage = 'trial'"))
        return titled("By the old options")

    queue.ctl("try", site.route("/", edit_meanwhile), "--delay", 0, code=1)
    assert "a `try` was ended" in queue.log()


def test_background_work_is_left_to_a_node_that_can_run_its_task(queue, site):
    source = queue.add(site.pages(2), stopped=True)
    chained = queue.client.add([], {"from": f"{source}:url"})["task"]["id"]
    add_unknown_step(queue, chained)
    queue.client.resume(source)
    queue.finish(source)
    later = queue.client.add([], {"from": f"{source}:url", "delay": 0})["task"]["id"]
    assert len(queue.finish(later)) == 2 and queue.client.show(chained)["total"] == 0
    assert sql(queue, "SELECT count(*) FROM chores") == 1


@pytest.mark.parametrize(
    ("stored", "reason"),
    [({"no_such": "hunter2"}, "does not know the option no_such"), ({"delay": [1, 5]}, "options cannot be read")],
)
def test_a_task_is_not_run_with_options_that_cannot_be_read(queue, site, stored, reason):
    queue.client.slots(0)
    task = queue.add(site.pages(1))
    store_options(queue, task, options_of(queue, task) | stored)
    queue.client.slots(1)
    assert reason in queue.client.show(task)["declined"] and not site.requests()


def test_a_task_keeps_the_defaults_that_it_was_added_with(queue, site):
    stored = options_of(queue, queue.add(site.pages(1), stopped=True))
    assert stored.keys() == declarations(Options).keys() and stored["user_agent"] == Options().user_agent
