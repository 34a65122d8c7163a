"""The browser runs as a systemd unit of its own, which is started for each connection."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from tests.packaging.test_units import UNITS, system_calls
from tests.support.browser import app, browser_processes
from tests.support.daemon import BIN, eventually, titles

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(
        not all(map(shutil.which, ["systemd-socket-activate", "strace"])), reason="needs systemd, strace"
    ),
]
AS_ROOT = {"chown", "setgroups", "setreuid", "setregid"}  # the unit's user is no root


def test_pages_are_rendered_through_the_units_socket_with_only_its_allowed_system_calls(unstarted, site, tmp_path):
    path, trace = unstarted.folder / "browser", tmp_path / "trace"
    daemon = unstarted.configure(engines=1).start(env={"SCRAPERD_BROWSER_SOCKET": str(path)})
    assert "scraperd-browser.socket" in daemon.ctl("add", site.url("/"), "--render", code=1).stderr
    tracing = ["strace", "--follow-forks", "--quiet=all", "--string-limit=0", "--output-append-mode", "--output", trace]
    listen = ["systemd-socket-activate", "--listen", path, "--accept", "--inetd", shutil.which("env")]
    with subprocess.Popen([*listen, *tracing, BIN / "scraperd-browser"], start_new_session=True) as systemd:
        try:
            eventually(path.exists)
            assert titles(daemon.fetch(app(site, 2), render=True, timeout=90)) == ["Tea 0", "Tea 1"]
            assert not browser_processes(daemon)
        finally:
            daemon.kill()
            os.kill(systemd.pid, signal.SIGKILL)

    unit, seen = (UNITS / "scraperd-browser@.service").read_text(), trace.read_text()
    calls = set(re.findall(r"^\d+ +([a-z]\w+)\(", seen, re.MULTILINE))
    allowed = system_calls(*re.search(r"SystemCallFilter=(.*)", unit)[1].split())
    assert "chroot" in calls and {call for call in calls - allowed if not call.startswith("syscall_")} <= AS_ROOT
    assert {kind.lower() for kind in re.findall(r"CLONE_NEW(\w+)", seen)} <= {"user", "pid", "net"}
