"""Tests of the private daemon that `run` and `try` start when no other is running."""

import json
import os
import socket

import psutil

from scraperd.supervisor.config import MAX_DEFAULT_ENGINES
from tests.cli.terminal import Terminal
from tests.support.daemon import eventually, titles
from tests.support.site import silence

FAST = ("--delay", "0", "--retries", "0")


def test_run_ignores_a_stale_socket_uses_a_private_daemon_and_leaves_nothing(machine, site):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(machine.folder / "user.sock"))
    done = machine.ctl("run", *site.pages(2), *FAST)
    assert (done.returncode, titles(map(json.loads, done.stdout.splitlines()))) == (0, ["1-0", "1-1"])
    assert "private" in done.stderr and not list(machine.temp.iterdir())


def test_try_needs_no_daemon_even_with_a_long_temp_folder(machine, site):
    (deep := machine.temp / ("long" * 30)).mkdir()
    done = machine.ctl("try", site.url("/page/Tea"), *FAST, "--json", env={"TMPDIR": str(deep)})
    assert json.loads(done.stdout)["result"]["title"] == "Tea"


def test_a_hook_is_refused_with_the_advice_to_start_a_daemon(machine, site):
    done = machine.ctl("run", site.url("/page/1"), "--on-failure", "mail")
    assert done.returncode == 2 and "scraperd --config FILE" in done.stderr and not site.log


def test_a_named_socket_is_never_replaced_by_a_private_daemon(machine, site):
    done = machine.ctl("--socket", machine.folder / "none", "run", site.url("/page/1"))
    assert done.returncode == 3 and not site.log


def test_a_private_daemon_that_cannot_start_says_why(machine, site):
    (machine.folder / "gevent.py").write_text("raise ImportError('gevent is broken')")
    done = machine.ctl("try", site.url("/page/1"), env={"PYTHONPATH": str(machine.folder)})
    assert done.returncode == 3 and "gevent is broken" in done.stderr and not list(machine.temp.iterdir())


def test_a_mistake_in_the_command_leaves_nothing_of_the_daemon_that_was_starting(machine, site):
    done = machine.ctl("run", site.url("/page/1"), "--delay", "soon")
    assert done.returncode == 2 and "private" not in done.stderr and not list(machine.temp.iterdir())


def test_a_crawl_gets_an_engine_for_each_core_and_a_short_list_one(machine, site):
    for flags, expected in (((), 1), (("--depth", "1"), min(len(os.sched_getaffinity(0)), MAX_DEFAULT_ENGINES))):
        with stuck_run(machine, site, *flags) as terminal:
            terminal.shows("1/2")
            family = psutil.Process(terminal.process.pid).children(recursive=True)
            assert sum("scraperd.engine" in process.cmdline() for process in family) == expected
        eventually(lambda: not list(machine.temp.iterdir()))


def stuck_run(machine, site, *args):
    urls = [site.url("/page/one"), site.route("/never", silence)]
    return Terminal([*machine.command, "run", *urls, *FAST, "--timeout", "300", *args], env=machine.env, width=200)


def test_nothing_is_left_even_after_sigkill(machine, site):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    with stuck_run(machine, site) as terminal:
        eventually(site.requests)
        family = psutil.Process(terminal.process.pid).children(recursive=True)
        assert len(family) >= 3
        terminal.process.kill()
        eventually(lambda: not any(map(running, family)) and not list(machine.temp.iterdir()))


def test_ctrl_c_keeps_what_the_private_daemon_had_got(machine, site, tmp_path):
    with stuck_run(machine, site, "-o", tmp_path / "out.jsonl") as terminal:
        terminal.shows("1/2")
        terminal.type("\x03")
        assert terminal.finish() == 130
        terminal.shows("interrupted", "out.jsonl.partial")
    assert [path.name for path in tmp_path.iterdir()] == ["out.jsonl.partial"]
    assert json.loads((tmp_path / "out.jsonl.partial").read_text())["title"] == "one"
    assert not list(machine.temp.iterdir())


def test_rows_that_cannot_be_written_as_asked_do_not_end_with_the_private_daemon(machine, site, tmp_path):
    done = machine.ctl("run", site.url("/page/Tea"), *FAST, "--type", "title=number", "-o", tmp_path / "x.csv")
    assert done.returncode == 2 and '"Tea", which is not a number' in done.stderr and "x.csv.partial" in done.stderr
    assert "Tea" in (tmp_path / "x.csv.partial").read_text() and not (tmp_path / "x.csv").exists()
