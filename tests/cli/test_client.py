"""Tests of the Python client: uploads, errors, reconnecting, and finding the socket."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from scraperctl import BadInput, Client, NoSuchTask, Refused, Unreachable
from tests.support.daemon import eventually, titles
from tests.support.site import dead_url, sequence, silence, titled

FAST = {"delay": 0, "retries": 0}


def test_the_client_adds_a_list_and_reads_its_results(shared_daemon, site):
    client = shared_daemon.client
    intake = client.add([site.url("/page/a"), (site.url("/page/b"), {"sku": 2**70}), "\ud800"], FAST)
    assert (intake["taken"], intake["bad"]) == (3, 1)
    assert client.wait(intake["task"]["id"])["status"] == "completed"
    results = list(client.results(intake["task"]["id"]))
    assert titles(results) == ["a", "b", "!bad_url"]
    assert (results[1]["input"], results[2]["url"]) == ({"sku": 2**70}, "\ufffd")


def test_a_function_for_the_rows_gets_the_options_that_the_task_will_have(shared_daemon, site):
    intake = shared_daemon.client.add(lambda options: site.pages(options["per_host"]), stopped=True)
    assert intake["taken"] == 2


def test_long_rows_are_sent_in_frames_that_the_daemon_accepts(shared_daemon, site):
    rows = [(url, {"notes": "é" * 300_000}) for url in site.pages(30)]
    assert shared_daemon.client.add(rows, stopped=True)["taken"] == 30


def test_a_list_that_fails_half_way_leaves_no_task(shared_daemon, site):
    def rows():
        yield from site.pages(2500)
        raise OSError("the list broke")

    with pytest.raises(OSError, match="the list broke"):
        shared_daemon.client.add(rows(), {"name": "half"})
    with pytest.raises(NoSuchTask):
        shared_daemon.client.show("half")


def test_each_kind_of_failure_raises_its_own_exception(shared_daemon, site, tmp_path):
    client, stopped = shared_daemon.client, shared_daemon.add(site.pages(1), stopped=True)
    for error, call in [
        (Refused, lambda: client.pause(stopped)),
        (NoSuchTask, lambda: client.wait("nobody")),
        (BadInput, lambda: client.add([site.url("/")], {"threads": 0})),
        (BadInput, lambda: client.add(site.url("/"))),
        (BadInput, lambda: client.show(2**70)),
        (Unreachable, lambda: Client(tmp_path / "none").wait(1)),
        (Unreachable, lambda: Client("x" * 200).list()),
    ]:
        with pytest.raises(error):
            call()


def test_threads_may_share_a_client(shared_daemon, site):
    client, urls = shared_daemon.client, site.pages(1)
    names = [f"thread-{n}" for n in range(16)]
    with ThreadPoolExecutor(8) as pool:
        added = pool.map(lambda name: client.add(urls, {"name": name}, stopped=True), names)
    assert [intake["task"]["name"] for intake in added] == names


def test_wait_with_a_time_limit_returns_the_task_as_it_is(shared_daemon, site):
    task = shared_daemon.add([site.route("/never", silence, 2)], timeout=300)
    assert shared_daemon.client.wait(task, 0.2)["pending"] == 1


def test_following_across_a_crash_loses_and_doubles_nothing(daemon, site):
    client = daemon.client
    task = daemon.add(
        [*site.pages(5), site.route("/last", sequence(silence, titled("last")), 2)], name="job", timeout=300
    )
    following = client.results("job", follow=True)
    seen = [next(following) for _ in range(5)]
    eventually(lambda: site.requests(2))
    client.edit(task, {"name": "renamed"})
    daemon.kill()
    with ThreadPoolExecutor() as pool:
        rest, ended = pool.submit(list, following), pool.submit(client.wait, task)
        daemon.start()
    assert sorted(result["n"] for result in seen + rest.result()) == [1, 2, 3, 4, 5, 6]
    assert ended.result()["status"] == "completed"


def test_patient_streams_of_changes_and_pages_resume_after_a_crash(daemon, site):
    urls = [site.route(f"/{n}", titled(f"{n} {'x' * 60_000}")) for n in range(150)]
    task = daemon.add(urls, name="wide", since="wide", keep_pages=True)
    daemon.client.wait(task)
    changes, pages = daemon.client.change_batches(task, patient=True), daemon.client.pages(task, patient=True)
    first_changes, first_page = next(changes), next(pages)
    daemon.kill()
    daemon.start()
    assert sorted(row["url"] for batch in [first_changes, *changes] for row in batch) == sorted(urls)
    assert [page["url"] for page in [first_page, *pages]] == urls


def test_an_export_across_a_crash_is_whole_if_patient_and_else_an_error(daemon):
    task = daemon.add([dead_url(), *(f"no URL {n} {'x' * 200}" for n in range(7999))])
    daemon.client.wait(task)
    patient, hasty = daemon.client.result_batches(task, patient=True), daemon.client.result_batches(task)
    first, _ = next(patient), next(hasty)
    daemon.kill()
    with pytest.raises(Unreachable):
        list(hasty)
    daemon.start()
    assert [result["n"] for batch in [first, *patient] for result in batch] == list(range(1, 8001))


def test_the_user_socket_is_tried_before_the_system_socket_and_a_stale_one_is_skipped(machine, shared_daemon):
    missing = machine.ctl("status")
    assert missing.returncode == 3 and all(word in missing.stderr for word in ("user.sock", "system.sock", "Start"))
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(machine.folder / "user.sock"))
    (machine.folder / "system.sock").symlink_to(shared_daemon.socket)
    assert "system.sock" in machine.ctl("status").stdout
    (machine.folder / "user.sock").unlink()
    (machine.folder / "user.sock").symlink_to(shared_daemon.socket)
    assert "user.sock" in machine.ctl("status").stdout
    named = {"SCRAPERD_SOCKET": str(machine.folder / "named")}
    assert machine.ctl("status", env=named).returncode == 3
    assert machine.ctl("status", "--socket", shared_daemon.socket, env=named).returncode == 0


def test_whoever_may_not_use_the_socket_is_told_which_group_to_join(unstarted):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(unstarted.socket))
        listener.listen()
        unstarted.socket.chmod(0)
        group, user = unstarted.socket.group(), os.geteuid()
        os.seteuid(user or 65534)  # no permission stops root
        try:
            with pytest.raises(Unreachable, match=f"usermod -aG {group} "):
                unstarted.client.list()
        finally:
            os.seteuid(user)


def test_a_read_only_request_times_out_if_the_daemon_is_frozen(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    with pytest.raises(Unreachable, match="does not answer"):
        Client(daemon.socket, timeout=0.2).list()
