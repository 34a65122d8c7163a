"""A login is the one pending row of an unlisted task, for which its own task waits. So only one runs at a time."""

import msgspec

from scraperd.model.joiner import joiner
from scraperd.model.login import Login
from scraperd.model.options import Options
from scraperd.model.result import Entry, Trail
from scraperd.model.task import Task
from scraperd.model.urls import parse_listed
from scraperd.store import joining, records
from scraperd.store.base import Tx

PATIENT_RETRIES = 14  # some ten minutes, for a login page that has worked before

# The options that say how a site is reached. Those about its pages are nothing to a login.
_INHERITED = (
    "per_host", "delay", "timeout", "retries", "no_robots", "max_size", "headers", "user_agent", "cookies", "proxy",
    "proxies", "ca_file", "insecure", "login", "login_fields",
)  # fmt: skip


def follow(tx: Tx, task: Task, *, edited_from: Options | None = None) -> None:
    """Has a login run for just as long as the task works and needs one. The task must be saved afterwards."""
    needs_login = task.options.logs_in and task.stage in ("listed", "trial")
    login = task.login = task.login or (Login() if needs_login else None)
    if login is None:
        return
    is_wanted = needs_login and task.status == "work"
    if login.state == "running" and (edited_from or not is_wanted):
        login.on("abandon")
        end(tx, login)
    elif login.state == "good" and edited_from and _account(edited_from) != _account(task.options):
        login.on("expire")
    elif login.state == "good" and task.status == "completed":
        login.on("expire")  # so `retry` logs in, for what failed since a session ended in a way that went unnoticed
    if login.state == "due" and is_wanted:
        _start(tx, task, login)


def end(tx: Tx, login: Login) -> None:
    if login.task and (maker := records.load(tx, login.task)):
        maker.change_stage("discard")
        records.save(tx, maker)
    login.task = None
    tx.news.queue = tx.news.chores = True


def _account(options: Options) -> object:
    return options.login, options.login_fields


def _start(tx: Tx, task: Task, login: Login) -> None:
    options = Options(**{key: getattr(task.options, key) for key in _INHERITED})
    if login.number:
        options = msgspec.structs.replace(options, retries=max(options.retries, PATIENT_RETRIES))
    maker = Task(id=-tx.value("next_serial"), name=task.name, options=options, logs_in_for=task.id, total=1, last_n=1)
    maker.change_stage("log_in")
    maker.change_status("start")
    url = parse_listed(options.login or "")
    assert url is not None
    row = joiner(Entry(url.href, trail=Trail(0, "", "login", url.href, ())), url)
    tx.run("add_urls", task=maker.id, batch=[[1, row.entry, None]])
    joining.make_pending(tx, maker, [(row.host, 1, login.take_turn(tx.now), None)], {})
    records.save(tx, maker)
    records.save_options(tx, maker)
    login.on("start")
    login.task = maker.id
    tx.news.queue = True
