"""Tests that the systemd units are valid and well sandboxed, and that the sandbox lets the daemon work."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from scraperd.system.paths import SYSTEM_SOCKET
from tests.support.daemon import ENV

UNITS = Path(__file__).parents[2] / "systemd"
SERVICE = (UNITS / "scraperd.service").read_text()

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")


def analyze(*args, env=None):
    done = subprocess.run(["systemd-analyze", *args], capture_output=True, text=True, env=ENV | (env or {}))
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def system_calls(*names):
    """Returns the system calls that these names and @groups stand for."""
    calls = {name for name in names if not name.startswith("@")}
    if groups := set(names) - calls:
        calls |= system_calls(*re.findall(r"^ +([@\w-]+)$", analyze("syscall-filter", *groups), re.MULTILINE))
    return calls


def test_systemd_finds_no_fault_in_the_system_units():
    assert analyze("verify", *UNITS.glob("*.service"), *UNITS.glob("*.socket"), *UNITS.glob("*.timer")) == ""


def test_systemd_finds_no_fault_in_the_user_units(tmp_path):
    assert analyze("--user", "verify", *UNITS.glob("user/*"), env={"XDG_RUNTIME_DIR": str(tmp_path)}) == ""


@pytest.mark.parametrize("name", ["scraperd.service", "scraperd-job@.service", "scraperd-browser@.service"])
def test_a_service_is_well_confined(name):
    score = re.search(r"exposure level for \S+ ([\d.]+)", analyze("security", "--offline=true", UNITS / name))
    assert float(score[1]) <= (2.5 if "browser" in name else 2.0)


def test_the_units_use_the_socket_that_clients_look_for():
    paths = {path for unit in UNITS.glob("scraperd*") for path in re.findall(r"/run/\S+", unit.read_text())}
    assert paths == {SYSTEM_SOCKET, "/run/scraperd-browser.sock", str(Path(SYSTEM_SOCKET).parent)}


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_sandbox_allows_all_that_a_working_daemon_asks_of_the_kernel(unstarted, site, tmp_path):
    trace = tmp_path / "trace"
    daemon = unstarted.configure('[hooks]\nnote = ["cat"]')
    daemon.start(prefix=["strace", "--follow-forks", "--quiet=all", "--string-limit=0", "--output", trace])
    by_name = site.url("/page/named").replace("127.0.2.1", "localhost")
    results = daemon.fetch([*site.pages(3), by_name], fields={"heading": "css:title"}, on_complete="note")
    assert results[0]["fields"] == {"heading": "1-0"}
    for command in ["status"], ["metrics"], ["backup", tmp_path / "copy"], ["reload"], ["delete", 1], ["shutdown"]:
        daemon.ctl(*command)
    daemon.process.wait(60)

    allowed, denied = (system_calls(*line.split()) for line in re.findall(r"SystemCallFilter=~?(.*)", SERVICE))
    calls = set(re.findall(r"^\d+ +(\w+)\(", trace.read_text(), re.MULTILINE))
    assert "fsync" in calls or "fdatasync" in calls
    assert calls - (allowed - denied) <= {"fchown"}  # which SQLite calls only as root
    families = set(re.findall(r"socket(?:pair)?\((AF_\w+)", trace.read_text()))
    assert families <= set(re.search(r"RestrictAddressFamilies=(.*)", SERVICE)[1].split())
