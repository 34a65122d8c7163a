"""Pausing, copying or editing a task, and crashing the daemon, while the task's login is in progress."""

import threading

import pytest

from tests.support.daemon import eventually, titles
from tests.support.members import Members

pytestmark = pytest.mark.both_stores

PATHS = [f"/m/{n}" for n in range(4)]


@pytest.fixture
def held(site):
    """A members' site that does not answer its form until `release` is set."""
    members = Members(site)
    members.release, members.arrived = threading.Event(), threading.Event()

    def enter(request):
        members.arrived.set()
        members.release.wait(30)
        return members.answer(request)

    site.route("/enter", enter)
    yield members
    members.release.set()


def logging_in(daemon, site, members):
    task = daemon.add(map(site.url, PATHS), **members.options)
    eventually(members.arrived.is_set)
    return task


@pytest.mark.parametrize("command", ["pause", "stop"])
def test_a_task_that_is_paused_or_stopped_during_its_login_logs_in_when_it_is_resumed(
    shared_daemon, site, held, command
):
    task = logging_in(shared_daemon, site, held)
    shared_daemon.ctl(command, task)
    held.release.set()
    shared_daemon.client.resume(task)
    assert titles(shared_daemon.finish(task)) == PATHS and held.tries <= 2


def test_a_copy_has_a_login_of_its_own_and_outlives_its_original(shared_daemon, site, held):
    task = logging_in(shared_daemon, site, held)
    copy = shared_daemon.client.copy(task)["task"]["id"]
    shared_daemon.ctl("delete", "--force", task)
    held.release.set()
    assert titles(shared_daemon.finish(copy)) == PATHS and held.tries <= 2


def test_a_new_list_waits_for_the_login_that_is_under_way(shared_daemon, site, held, tmp_path):
    task = logging_in(shared_daemon, site, held)
    (tmp_path / "list").write_text(site.url("/m/new"))
    shared_daemon.ctl("edit", task, "--urls", tmp_path / "list")
    held.release.set()
    assert titles(shared_daemon.finish(task)) == ["/m/new"] and held.tries == 1


def test_an_edit_that_leaves_the_account_alone_does_not_send_the_password_again(shared_daemon, site, held):
    task = logging_in(shared_daemon, site, held)
    for timeout in (20, 21, 22):
        shared_daemon.client.edit(task, {"timeout": timeout})
    held.release.set()
    assert titles(shared_daemon.finish(task)) == PATHS and held.tries == 1


@pytest.mark.parametrize("interruption", ["stop", "crash"])
def test_a_password_that_was_never_answered_is_sent_twice_at_most(unstarted, site, held, interruption):
    daemon = unstarted.start()
    task = daemon.add(map(site.url, PATHS), **held.options)
    for count in (1, 2):
        eventually(lambda count=count: len(site.requests(target="/enter")) == count)
        if interruption == "stop":
            daemon.client.stop(task)
            daemon.client.resume(task)
        else:
            daemon.terminate() if daemon.store else daemon.kill()
            daemon.start()
    eventually(lambda: daemon.status_of(task) == "stopped")
    assert "could lock the account" in daemon.client.show(task)["stopped_because"]
    assert len(site.requests(target="/enter")) == 2


def test_a_login_goes_on_after_a_crash(unstarted, site, held):
    daemon = unstarted.start()
    task = logging_in(daemon, site, held)
    daemon.terminate() if daemon.store else daemon.kill()  # A killed PostgreSQL node would wait for its old lease.
    held.release.set()
    daemon.start()
    assert titles(daemon.finish(task)) == PATHS and held.tries == 2
