"""Starts a task's logins, and commits their outcomes and the cookies of its session.

A login runs as an unlisted task with a single URL, while the task that needs it fetches nothing. So only one login runs
at a time, however many engines and nodes work on that task.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable

import msgspec

from scraperd.model.cookies import Cookie, merge_cookies, pack_cookies, unpack_cookies
from scraperd.model.entry import Entry, Progress, ProgressExtras, Provenance, new_url, to_stored_json
from scraperd.model.login import MAX_FAILED_LOGINS, Login
from scraperd.model.options import Options, options_with
from scraperd.model.result import Result
from scraperd.model.settings import Trait
from scraperd.model.task import Task
from scraperd.model.urls import parse_listed
from scraperd.protocol.engine_messages import Defer, Record, SessionUpdate
from scraperd.store import frontier, records
from scraperd.store.base import Tx

RELOGIN_RETRIES = 14  # a login that has worked before is retried this often, which takes some ten minutes

_STILL_ASKED = "The login form is accepted, but the task's pages still ask for a login. Check --login-field."
_MAY_BE_CLOSED = "The page asks for a login even right after one, so it may be closed to this user."
_MAY_BE_WRONG = "The page asks for a login even after two, so the password is wrong or the page is closed to this user."

StopTask = Callable[[Tx, Task, str], None]  # `lifecycle.stop`, which is passed in because that module imports this one


def update_login(tx: Tx, task: Task, *, edited_from: Options | None = None) -> None:
    """Starts or cancels the task's login, so that one runs only while the task works and has no valid session.

    Call it after a change to the task's status, options or session, and save the task afterwards. `edited_from` has the
    old options after an edit.
    """
    needs_login = task.options.logs_in and task.stage in ("listed", "trial")
    login = task.login = task.login or (Login() if needs_login else None)
    if login is None:
        return
    is_wanted = needs_login and task.status == "work"
    is_other_account = edited_from is not None and _account(edited_from) != _account(task.options)
    is_other_login = is_other_account or (edited_from and edited_from.login_token != task.options.login_token)
    if is_other_account or task.status == "completed":
        login.forget_refusals()
    if is_other_login:
        login.is_new_account, login.token, login.storage = True, None, None
    if login.state == "running" and (is_other_login or not is_wanted):
        login.on("abandon")
        _end_login_task(tx, login)
    elif login.state == "running" and edited_from and (login_task := records.load(tx, login.task or 0)):
        login_task.options = _login_options(task, login)  # The login goes on, so the password is not sent again.
        records.save_options(tx, login_task)
    elif login.state == "good" and is_other_login:
        login.on("expire")
    elif login.state == "good" and task.status == "completed":
        login.on("expire")  # `retry` must log in again, since URLs may have failed because the session had ended
    if login.state == "due" and is_wanted:
        _start_login_task(tx, task, login)


def _end_login_task(tx: Tx, login: Login) -> None:
    """Discards the unlisted task that performs the login."""
    if login.task and (login_task := records.load(tx, login.task)):
        login_task.change_stage("discard")
        records.save(tx, login_task)
    login.task = None
    tx.notification.queue_changed = tx.notification.work_changed = True


def _account(options: Options) -> object:
    return options.login, options.login_fields


def _login_options(task: Task, login: Login) -> Options:
    options = Options(**options_with(Trait.FOR_LOGIN, task.options), render=task.options.needs_browser)
    return (
        msgspec.structs.replace(options, retries=max(options.retries, RELOGIN_RETRIES)) if login.has_worked else options
    )


def _start_login_task(tx: Tx, task: Task, login: Login) -> None:
    """Creates the unlisted task that performs the login, with the login page as its one pending URL."""
    options = _login_options(task, login)
    login_task = Task(
        id=-tx.value("next_serial"), name=task.name, options=options, logs_in_for=task.id, total=1, last_n=1
    )
    login_task.change_stage("log_in")
    login_task.change_status("start")
    url = parse_listed(options.login or "")
    assert url is not None
    row = new_url(Entry(url.href, provenance=Provenance(0, "", "login", url.href, ())), url)
    tx.run("add_urls", task=login_task.id, batch=[[1, row.entry, None]])
    progress = Progress(extras=ProgressExtras(forms_sent=login.refusals, has_logged_in=login.has_worked))
    frontier.make_pending(tx, login_task, [(row.host, 1, login.schedule_next(tx.now), to_stored_json(progress))], {})
    records.save(tx, login_task)
    records.save_options(tx, login_task)
    login.on("start")
    login.task = login_task.id
    tx.notification.queue_changed = True


def save_session(tx: Tx, task: Task, updates: Iterable[SessionUpdate]) -> None:
    """Merges the cookies that fetches received into the task's stored jars, and notes proof that its login worked.

    Updates from an earlier session are dropped, since their cookies could overwrite those of the current one.
    """
    by_site: dict[str, list[Cookie]] = defaultdict(list)
    for each in updates:
        if not each.form_page and each.number == (task.login.number if task.login else 0):
            for site, cookies in each.cookies.items():
                by_site[site] += unpack_cookies(cookies)
            if each.is_confirmed and task.login and task.login.state == "good" and task.login.refusals:
                task.login.forget_refusals()
                tx.notification.queue_changed = True
    for site, new in by_site.items():
        old = unpack_cookies(tx.value("jar", task=task.id, site=site) or b"")
        tx.run("save_jar", task=task.id, site=site, cookies=pack_cookies(merge_cookies(old, new)))


def handle_auth_failure(tx: Tx, task: Task, n: int, outcome: Defer, done: int, stop: StopTask) -> Record | Defer | None:
    """Handles a URL that was sent to the login page. Returns a `Defer` to requeue it, or a `Record` to fail it.

    It may also start a new login or stop the task. It returns None if it has requeued the URL itself. `done` is the
    number of the task's good results, including those in this batch.
    """
    assert outcome.session is not None
    assert outcome.progress is not None
    login = task.login
    if login is None or login.state != "good" or outcome.session.number != login.number or task.status == "stopped":
        return outcome
    progress = msgspec.json.decode(outcome.progress, type=Progress)
    assert progress.extras is not None and progress.extras.auth_failures is not None
    action = login.next_action(progress.extras.auth_failures, done, tx.now)
    if action == "fail":
        detail = _MAY_BE_WRONG if login.refusals >= MAX_FAILED_LOGINS else _MAY_BE_CLOSED
        result = Result(int(time.time()), 0, progress.attempts + 1, error="login", detail=detail)
        return Record(outcome.pending_key, to_stored_json(result), "login")
    if action != "requeue":
        login.on("expire")
    if action == "stop":
        _give_up(tx, task, login, _STILL_ASKED, stop)
    update_login(tx, task)
    if action == "log_in" and login.refusals:
        # The URL keeps its place at the front. If it opens in the next session, that proves that the password is right.
        frontier.put_back(tx, task, outcome.host, outcome.pending_key.ticket, n, to_stored_json(progress))
        return None
    return msgspec.structs.replace(outcome, progress=to_stored_json(progress))


def count_password(tx: Tx, login_task: Task, outcome: Defer) -> None:
    """Copies the number of times that a running login has sent the password to the task that it logs in for.

    The count then survives even if the login is abandoned.
    """
    extras = msgspec.json.decode(outcome.progress, type=Progress).extras if outcome.progress else None
    task = records.load(tx, login_task.logs_in_for or 0)
    if extras and task and task.login and task.login.task == login_task.id:
        task.login.refusals = extras.forms_sent
        records.save(tx, task)


def finish_login(tx: Tx, login_task: Task, record: Record, stop: StopTask) -> None:
    """Commits a login's result: it begins a session, or else tries again or stops the task that needs it."""
    task = records.load(tx, login_task.logs_in_for or 0)
    if task is None or (login := task.login) is None or login.task != login_task.id:
        return
    result = msgspec.json.decode(record.result, type=Result)
    login.tries += 1
    if task.stage == "trial":
        login.steps = [*login.steps, *(result.steps or ())]
    _end_login_task(tx, login)
    if record.session and not record.error:
        _begin_session(tx, task, login, record.session)
    else:
        login.on("abandon")
        login.failures += 1
        is_refused = record.session and result.status and result.status < 500 and result.status != 429
        if is_refused and task.done > login.done_before:  # The site shows refusals, so it accepted earlier logins.
            login.refusals, login.unconfirmed = login.refusals - login.unconfirmed, 0
        # Values that worked before get a second try, since a site may refuse a login for reasons of its own.
        if not login.has_worked or max(login.failures, login.refusals) >= MAX_FAILED_LOGINS:
            _give_up(tx, task, login, f"The login failed. {result.detail}", stop)
        update_login(tx, task)
    records.save(tx, task)


def _begin_session(tx: Tx, task: Task, login: Login, update: SessionUpdate) -> None:
    """Stores the cookies or the token of a successful login, which lets the task fetch again."""
    login.on("succeed")
    login.number += 1
    login.made_at, login.done_before, login.auth_failures = tx.now, task.done, 0
    login.failures, login.unconfirmed, login.is_new_account = 0, login.refusals, False
    if update.is_confirmed:
        login.forget_refusals()
    login.page, login.sites, login.forms, login.token = (
        update.form_page,
        list(update.cookies),
        update.forms,
        update.token,
    )
    login.storage = update.storage
    for site, cookies in update.cookies.items():
        tx.run("save_jar", task=task.id, site=site, cookies=cookies)
    records.log(tx, task, "login", "logged in" if login.number == 1 else "logged in again, since the session had ended")


def _give_up(tx: Tx, task: Task, login: Login, why: str, stop: StopTask) -> None:
    """Stops a task whose login has failed, and resets its counts of logins so that `resume` starts afresh."""
    login.tries = 0
    login.forget_refusals()
    stop(tx, task, why)
