"""Tasks that a newer node stored, with options or keys that this one does not know."""

import contextlib
import json
import sqlite3
from typing import Annotated

import pytest

from scraperd.model.errors import BadInput, Refused
from scraperd.model.options import Options
from scraperd.model.settings import Setting, text
from scraperd.store.stored_options import KNOWN_TO_ALL, decode_options, encode_options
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


def make_newer(daemon, task):
    store_options(daemon, task, options := options_of(daemon, task) | {"from_the_future": "hunter2"})
    return options


def objections(daemon, task):
    return [event["text"] for event in daemon.client.log(task) if "cannot work on it" in event["text"]]


def test_a_task_with_an_unknown_option_waits_whole_while_others_go_on(queue, site):
    client = queue.client
    client.slots(0)
    task, other = queue.add(site.pages(3, 1), keep_pages=True), queue.add(site.pages(2, 2))
    stored = make_newer(queue, task)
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
        with pytest.raises(Refused, match=r"does not know the option from_the_future\. Upgrade"):
            refused()
    [objection] = objections(queue, task)
    assert "from_the_future" in objection and "Upgrade" in objection
    shown = client.move(task, "top")
    assert (shown["status"], shown["pending"]) == ("waitSlot", 3)
    assert "from_the_future" in shown["options"] and "hunter2" not in str(shown) + queue.log()
    assert client.stop(task)["status"] == "stopped"
    assert options_of(queue, task) == stored and not site.requests(1)


def test_a_task_that_turns_newer_in_mid_fetch_gets_no_result_and_goes_on_under_a_node_that_knows_it(daemon, site):
    def edit_meanwhile(request):
        site.route("/", titled("Second time"))
        make_newer(daemon, 1)
        return titled("By the old options")

    task = daemon.add([site.route("/", edit_meanwhile)])
    eventually(lambda: objections(daemon, task))
    assert titles(daemon.fetch(site.pages(1, 2))) == ["2-0"]
    assert (daemon.status_of(task), list(daemon.client.results(task))) == ("waitSlot", [])
    daemon.terminate()
    store_options(daemon, task, {key: value for key, value in options_of(daemon, task).items() if key in KNOWN_TO_ALL})
    assert titles(daemon.start().finish(task)) == ["Second time"]


def test_a_try_that_a_node_cannot_do_ends_and_does_not_hang(queue, site):
    def edit_meanwhile(request):
        make_newer(queue, sql(queue, "SELECT id FROM tasks WHERE stage = 'trial'"))
        return titled("By the old options")

    queue.ctl("try", site.route("/", edit_meanwhile), "--delay", 0, code=1)
    assert "a `try` was ended" in queue.log()


def test_a_chore_is_left_to_a_node_that_understands_it(queue, site):
    source = queue.add(site.pages(2), stopped=True)
    chained = queue.client.add([], {"from": f"{source}:url"})["task"]["id"]
    make_newer(queue, chained)
    sql(queue, """INSERT INTO chores VALUES (-1, -1, 'newer', NULL, NULL, '{"kind": "newer", "task": -1}')""")
    queue.client.resume(source)
    queue.finish(source)
    later = queue.client.add([], {"from": f"{source}:url", "delay": 0})["task"]["id"]
    assert len(queue.finish(later)) == 2 and queue.client.show(chained)["total"] == 0
    assert sql(queue, "SELECT count(*) FROM chores") == 2


def test_a_newer_nodes_keys_in_a_task_outlast_this_nodes_work_on_it(queue, site):
    task = queue.add(site.pages(2), stopped=True)
    sql(queue, f"""UPDATE tasks SET doc = '{{"newer":{{"a":[1]}},' || substr(doc, 2) WHERE id = {task}""")
    queue.client.resume(task)
    assert len(queue.finish(task)) == 2
    assert json.loads(sql(queue, f"SELECT doc FROM tasks WHERE id = {task}"))["newer"] == {"a": [1]}


def accept(options):
    pass


@pytest.mark.parametrize(
    "stored",
    [
        {"parser": "newer"},
        {"delay": [1, 5]},
        {"per_host": 10**9},
        {"proxy": "newer://127.0.0.1:1"},
        {"cookies": {"name": "jar", "text": "", "newer": True}},
    ],
)
def test_an_unknown_value_is_objected_to_and_the_other_options_are_read(stored):
    options, _, objection = decode_options(json.dumps({"retries": 7} | stored), accept)
    assert (options.retries, objection) == (7, f"it does not know the value of {next(iter(stored))}")


def test_a_node_can_object_to_options_that_it_knows():
    def lacking(options):
        raise BadInput("it has no browser.")

    assert decode_options(encode_options(Options()), lacking).objection == "it has no browser"


def test_a_newer_option_fences_only_the_tasks_that_use_it():
    class Newer(Options, frozen=True, kw_only=True):
        from_the_future: Annotated[str, Setting(text, "TEXT", "")] = "as ever"

    assert decode_options(encode_options(Newer(threads=3)), accept) == (Options(threads=3), (), None)
    assert decode_options(encode_options(Newer(from_the_future="used")), accept).unread == ("from_the_future",)


def test_a_task_keeps_the_defaults_that_it_was_added_with():
    stored = json.loads(encode_options(Options()))
    assert stored.keys() == KNOWN_TO_ALL and stored["user_agent"] == Options().user_agent
