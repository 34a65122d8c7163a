"""Tests of `top`, progress lines and completion in a real pseudo-terminal."""

import re
import shutil

import psutil
import pytest

from scraperctl.commands import COMPLETE_VARIABLE, scraperctl
from scraperctl.completion import completion_script
from tests.cli.terminal import Terminal
from tests.support.daemon import BIN, ENV, eventually
from tests.support.site import reply, silence

DOWN = "\x1b[B"
COLOUR = re.compile(rb"\x1b\[[0-9;]*m")


def stuck(daemon, site, name, host=1):
    return daemon.add([site.url("/page/one", host), site.route("/never", silence, host)], name=name, timeout=300)


def test_top_shows_the_daemon_and_its_keys_steer_the_selected_task(daemon, site):
    busy = site.route("/busy", reply(status=429, headers={"Retry-After": "600"}), 2)
    first = daemon.add([site.route("/never", silence), site.url("/gone"), busy], name="first", timeout=300, retries=1)
    second = stuck(daemon, site, "お茶", 3)
    with Terminal.of(daemon, "top") as top:
        for words in [(">", "first", "work", "33%"), ("run 1",), ("Engines", "CPU", "MB"), ("127.0.2.2", "429")]:
            top.shows(*words)
        top.shows("http", "/gone")
        top.type("p")
        top.shows("first", "paused", "%")
        top.type(DOWN + "p")
        top.shows("waitSlot", str(second), "pause")
        top.type("ts")
        top.shows(">", "お茶", "stopped")
        assert [task["id"] for task in daemon.client.list()] == [second, first]
        top.type("jr")
        top.shows(">", "first", "work")
        assert not top.echoes()
        top.type("q")
        assert top.finish() == 0 and top.echoes() and top.raw.endswith(b"\x1b[?25h\x1b[?1049l")


def test_top_follows_a_resize_and_survives_a_restart(daemon, site):
    stuck(daemon, site, "a-name-that-is-far-too-long-for-a-narrow-terminal")
    with Terminal.of(daemon, "top", env={"NO_COLOR": "1"}) as top:
        eventually(lambda: "q quit" in top.lines()[23])
        top.resize(140, 40)
        eventually(lambda: "q quit" in top.lines()[39] and "narrow-terminal" in top.text())
        top.resize(40, 12)
        eventually(lambda: "q quit" in top.lines()[11] and "…" in top.shows(">", "work"))
        top.resize(80, 24)
        daemon.kill()
        top.shows("away")
        stuck(daemon.start(), site, "later", 2)
        top.shows("later", "waitSlot")
        top.type("\x03")
        assert top.finish() == 0 and top.echoes() and not COLOUR.search(top.raw)


def test_top_restores_the_terminal_when_it_is_suspended_or_terminated(shared_daemon):
    with Terminal(["bash", "--norc", "-i"], env={"HISTFILE": ""}) as shell:
        shell.type(f"{BIN}/scraperctl --socket {shared_daemon.socket} top\n")
        shell.shows("q quit")
        [top] = psutil.Process(shell.process.pid).children()
        shell.type("\x1a")
        eventually(lambda: top.status() == psutil.STATUS_STOPPED and shell.lines() and b"\x1b[?1049l" in shell.raw)
        shell.type("fg; echo exit=$?\n")
        eventually(lambda: shell.lines() and shell.raw.count(b"\x1b[?1049h") == 2)
        top.terminate()
        shell.shows("exit=143")
        assert shell.raw.count(b"\x1b[?1049l") == 2


def test_wait_draws_progress_and_ctrl_c_says_that_the_task_continues(shared_daemon, site):
    task = stuck(shared_daemon, site, "drawn")
    with Terminal.of(shared_daemon, "wait", task, width=120) as terminal:
        terminal.shows("█", "50%", "1/2")
        terminal.type("\x03")
        assert terminal.finish() == 130 and not terminal.screen.cursor.hidden
        terminal.shows("interrupted", "goes on", f"scraperctl stop {task}")
    assert shared_daemon.status_of(task) == "work"


def test_add_draws_progress_while_it_reads(shared_daemon, site):
    feed = f"seq -f {site.url('/%g')} 30000; sleep 0.5; seq -f {site.url('/more/%g')} 30000; read -r _"
    command = f"({feed}) | {BIN}/scraperctl --socket {shared_daemon.socket} add - --stopped"
    with Terminal(["sh", "-c", command]) as terminal:
        terminal.shows("Reading the list")
        terminal.type("\x04")
        assert terminal.finish() == 0
        assert "took 60,000 URLs" in terminal.text() and "Reading" not in terminal.text()


def test_run_prints_a_table_on_a_terminal(shared_daemon, site):
    with Terminal.of(shared_daemon, "run", site.url("/page/Tea", 2), "--delay", "0") as terminal:
        assert terminal.finish() == 0
        terminal.shows("url", "title")
        terminal.shows("completed: 1 done")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_list_fits_a_narrow_terminal_and_respects_no_color(shared_daemon, site, no_color):
    shared_daemon.add(
        site.pages(1), stopped=True, name=f"お茶の店 with a name far too long for this terminal{no_color}"
    )
    with Terminal.of(shared_daemon, "list", width=44, env={"NO_COLOR": no_color}) as terminal:
        assert terminal.finish() == 0
        assert len(list(filter(None, terminal.lines()))) == len(shared_daemon.client.list()) + 1
        assert bool(COLOUR.search(terminal.raw)) != bool(no_color)


SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source {}"),
    "zsh": (["zsh", "-f", "-i"], "autoload compinit; compinit -u -D; source {}"),
    "fish": (["fish", "--no-config", "--private", "-i"], "source {}"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_and_task_ids(shared_daemon, site, tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    task = shared_daemon.add(site.pages(1), stopped=True, name=f"{shell}-nightly")
    other = shared_daemon.add(site.pages(1), stopped=True)
    (tmp_path / "script").write_text(completion_script(scraperctl, COMPLETE_VARIABLE, shell))
    command, setup = SHELLS[shell]
    env = {"PATH": f"{BIN}:{ENV['PATH']}", "SCRAPERD_SOCKET": str(shared_daemon.socket), "HOME": str(tmp_path)}
    with Terminal(command, env=env, cwd=tmp_path, width=120, height=50) as terminal:
        terminal.type(setup.format(tmp_path / "script") + "; expr 4200 + 42\n")
        terminal.shows("4242")
        terminal.type(f"scraperctl edi\t{shell}-n\t--per\t")
        terminal.shows(f"scraperctl edit {shell}-nightly --per-host")
        terminal.type("\x15clear; expr 4300 + 43\nscraperctl show \t\t")
        eventually(lambda: {str(task), str(other)} <= set(terminal.text().partition("scraperctl show")[2].split()))
