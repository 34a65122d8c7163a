"""Hooks: the programs that the daemon runs when a task completes."""

import json

import pytest

from scraperd.model.errors import BadInput
from tests.support.daemon import eventually, has_ended

pytestmark = pytest.mark.both_stores


def with_hook(daemon, script, more=""):
    return daemon.configure(f"{more}\n[hooks]\ntell = {json.dumps(['sh', '-c', script])}", engines=1).start()


def hook_events(daemon, task):
    return [event["text"] for event in daemon.client.log(task) if event["kind"] == "hook"]


def test_a_hook_gets_the_completed_task_and_runs_once(unstarted, site, tmp_path):
    daemon = with_hook(unstarted, f"cat >> {tmp_path}/heard; exit 3")
    with pytest.raises(BadInput, match="no hook true"):
        daemon.add(site.pages(1), on_complete="true")
    task = daemon.add(site.pages(2), on_complete="tell")
    assert eventually(lambda: hook_events(daemon, task)) == ["hook tell failed with exit code 3"]
    heard = json.loads((tmp_path / "heard").read_text())
    assert (heard["id"], heard["status"], heard["done"]) == (task, "completed", 2)


def test_a_hook_that_runs_too_long_is_killed_with_its_children(unstarted, site, tmp_path):
    daemon = with_hook(unstarted, f"sleep 600 & echo $! > {tmp_path}/child; wait", 'hook_timeout = "2s"')
    task = daemon.add(site.pages(1), on_complete="tell")
    assert eventually(lambda: hook_events(daemon, task)) == ["hook tell was killed after 2s (hook_timeout)"]
    eventually(lambda: has_ended(int((tmp_path / "child").read_text())))


def test_a_hooks_children_end_with_a_daemon_that_is_killed(unstarted, site, tmp_path):
    daemon = with_hook(unstarted, f"exec timeout 1h sh -c 'sleep 600 & echo $! > {tmp_path}/child; wait'")
    daemon.add(site.pages(1), on_complete="tell")
    child = int(eventually(lambda: (tmp_path / "child").exists() and (tmp_path / "child").read_text()))
    daemon.kill()
    eventually(lambda: has_ended(child))


def test_a_hook_that_cannot_start_is_reported(unstarted, site):
    daemon = unstarted.configure('[hooks]\ntell = ["/no/such/program"]').start()
    task = daemon.add(site.pages(1), on_complete="tell")
    assert "could not start: /no/such/program" in eventually(lambda: hook_events(daemon, task))[0]


def test_a_hook_that_a_crash_interrupted_runs_again_before_its_task_expires(unstarted, site, tmp_path):
    daemon = with_hook(unstarted, f"echo >> {tmp_path}/runs; exec sleep 600")
    task = daemon.add(site.pages(1), on_complete="tell", keep=0)
    eventually(lambda: (tmp_path / "runs").exists() and (tmp_path / "runs").read_text())
    daemon.kill()
    daemon.start()
    eventually(lambda: (tmp_path / "runs").read_text() == "\n\n", seconds=60)
    assert daemon.status_of(task) == "completed"
