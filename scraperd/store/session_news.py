"""Commits what fetches say of their sessions: new cookies, a session that has ended, a login that is over."""

import time
from collections import defaultdict
from collections.abc import Iterable

import msgspec

from scraperd.model.jars import Cookie, merged, packed, unpacked
from scraperd.model.login import MOST_TRIES, Login, Rebuffs
from scraperd.model.result import MoreOfProgress, Progress, Result, stored
from scraperd.model.task import Task
from scraperd.protocol.engine_messages import Defer, Record, SessionUpdate
from scraperd.store import lifecycle, login_tasks, records
from scraperd.store.base import Tx

_STILL_ASKED = "The login form is accepted, but the task's pages still ask for a login. Check --login-field."


def save_cookies(tx: Tx, task: Task, news: Iterable[SessionUpdate]) -> None:
    """What was set in an earlier session is dropped, since it could take the place of the present one's."""
    by_site: dict[str, list[Cookie]] = defaultdict(list)
    for each in news:
        if not each.form_page and each.number == (task.login.number if task.login else 0):
            for site, cookies in each.cookies.items():
                by_site[site] += unpacked(cookies)
    for site, new in by_site.items():
        old = unpacked(tx.value("jar", task=task.id, site=site) or b"")
        tx.run("save_jar", task=task.id, site=site, cookies=packed(merged(old, new)))


def after_rebuff(tx: Tx, task: Task, outcome: Defer, done: int) -> Record | Defer:
    """What becomes of a URL that was sent to the login page. `done` are the task's good results up to it."""
    assert outcome.session is not None
    assert outcome.progress is not None
    login = task.login
    if login is None or login.state != "good" or outcome.session.number != login.number or task.status == "stopped":
        return outcome
    progress = msgspec.json.decode(outcome.progress, type=Progress)
    more = progress.more = progress.more or MoreOfProgress()
    more.rebuffs = more.rebuffs or Rebuffs()
    remedy = login.remedy(more.rebuffs, done, tx.now)
    if remedy == "fail":
        detail = "The page asks for a login even right after one, so it may be closed to this user."
        result = Result(int(time.time()), 0, progress.attempts + 1, error="login", detail=detail)
        return Record(outcome.place, stored(result), "login")
    if remedy != "requeue":
        login.on("expire")
    if remedy == "stop":
        _stop(tx, task, login, _STILL_ASKED)
    login_tasks.follow(tx, task)
    return msgspec.structs.replace(outcome, progress=stored(progress))


def conclude_login(tx: Tx, maker: Task, record: Record) -> None:
    task = records.load(tx, maker.logs_in_for or 0)
    if task is None or (login := task.login) is None or login.task != maker.id:
        return
    result = msgspec.json.decode(record.result, type=Result)
    login.tries += 1
    if task.stage == "trial":
        login.steps = [*login.steps, *(result.steps or ())]
    login_tasks.end(tx, login)
    if record.session and not record.error:
        _begin_session(tx, task, login, record.session)
    else:
        login.on("abandon")
        login.refusals += 1
        # Values that worked before get a second try, since a site may refuse a login for reasons of its own.
        if not login.number or login.refusals >= MOST_TRIES:
            _stop(tx, task, login, f"The login failed. {result.detail}")
        login_tasks.follow(tx, task)
    records.save(tx, task)


def _begin_session(tx: Tx, task: Task, login: Login, news: SessionUpdate) -> None:
    login.on("succeed")
    login.number += 1
    login.made_at, login.done_before, login.rebuffs, login.refusals = tx.now, task.done, 0, 0
    login.page, login.sites = news.form_page, list(news.cookies)
    for site, cookies in news.cookies.items():
        tx.run("save_jar", task=task.id, site=site, cookies=cookies)
    records.log(tx, task, "login", "logged in" if login.number == 1 else "logged in again, since the session had ended")


def _stop(tx: Tx, task: Task, login: Login, why: str) -> None:
    login.tries, login.refusals = 0, 0
    task.stopped_because = why
    lifecycle.change_status(tx, task, "stop", why=f": {why}")
    lifecycle.fill_slots(tx)
