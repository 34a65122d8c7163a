"""A real scraperd process, driven through the Python client or the scraperctl command."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
ENV = {key: value for key, value in os.environ.items() if not key.lower().endswith(("_proxy", "scraperd_socket"))}

# scraperctl with its usual sockets moved into a folder, so that no test can meet a daemon of this machine.
ISOLATED_MAIN = """
import sys
from scraperd.system import paths
folder = sys.argv.pop(1)
paths.user_sockets, paths.SYSTEM_SOCKET = lambda: [f"{folder}/user.sock"], f"{folder}/system.sock"
from scraperctl.main import main
main()
"""


def eventually(condition, seconds=30):
    """Polls until the condition returns something true, and returns that. Fails the test after `seconds`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not true within {seconds} s"
        time.sleep(0.03)
    return value


def has_ended(pid):
    return all(p.pid != pid or p.info["status"] == "zombie" for p in psutil.process_iter(["status"]))


def titles(results):
    """Returns each result's title, or for a failure its error after a "!"."""
    return [result["title"] if result["ok"] else f"!{result['error']}" for result in results]


class Daemon:
    """A scraperd with a temporary folder of its own. `store` is a PostgreSQL URL, or None for SQLite."""

    def __init__(self, store=None):
        self.folder = Path(tempfile.mkdtemp(prefix="sd-"))  # pytest's folders are too long for a socket's path
        self.socket, self.state = self.folder / "socket", self.folder / "state"
        self.config = self.folder / "scraperd.toml"
        self.command = [BIN / "scraperd", "--config", self.config, "--socket", self.socket, "--state-dir", self.state]
        self.store = store
        self.process = None
        self.configure()

    @property
    def client(self):
        from scraperctl import Client

        return Client(str(self.socket))

    def configure(self, text="", engines=2):
        """Writes the config file, with `text` as extra TOML. A running daemon must be reloaded afterwards."""
        store = f'store = "{self.store}"\n' if self.store else ""
        self.config.write_text(f"engines = {engines}\n{store}{text}")
        return self

    def start(self, env=None, prefix=()):
        """Starts the daemon, and waits until it answers. `prefix` is a command to run it under."""
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [*prefix, *self.command], stdout=log, stderr=log, env=ENV | (env or {}), start_new_session=True
            )
        eventually(self._answers)
        return self

    def _answers(self):
        from scraperd.model.errors import ScraperdError

        assert self.process.poll() is None, self.log()
        with contextlib.suppress(ScraperdError):
            return self.client.status()

    def terminate(self):
        """Shuts the daemon down with SIGTERM, and returns its exit code."""
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        """Kills the supervisor and its engines at once, as a crash would."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def close(self):
        self.kill()
        print(self.log())
        shutil.rmtree(self.folder)

    def log(self):
        path = self.folder / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def ctl(self, *args, stdin="", code=0):
        """Runs scraperctl and returns the finished process. `code=None` accepts any exit code."""
        command = [BIN / "scraperctl", "--socket", self.socket, *map(str, args)]
        done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", env=ENV, timeout=120)
        assert "Traceback" not in done.stderr, done.stderr
        assert code in (None, done.returncode), f"exit {done.returncode}: {done.stderr}"
        return done

    def add(self, urls, *, stopped=False, now=False, **options):
        """Queues a task, with no delay and no retries unless they are given, and returns its id."""
        return self.client.add(urls, {"delay": 0, "retries": 0} | options, stopped=stopped, now=now)["task"]["id"]

    def status_of(self, task):
        return self.client.show(task)["status"]

    def finish(self, task, seconds=90):
        """Waits until the task has completed, and returns its results."""
        eventually(lambda: self.status_of(task) == "completed", seconds)
        return list(self.client.results(task))

    def fetch(self, urls, **options):
        """Adds a task, waits until it has completed, and returns its results."""
        return self.finish(self.add(urls, **options))
