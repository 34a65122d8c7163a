"""Reads a page of the manual as files to save and commands to run, and follows it as a reader would.

- "Save this as `NAME`:" before a block writes that file.
- In a `console` block, a line that starts with "$ " is a command, and the lines below it are its stdout and stderr.
- A command must exit 0, unless the next one is `echo $?`.
- In what a page shows, "…" stands for any text within a line, and a line of only "…" for any number of lines.
"""

import contextlib
import re
import shlex
import subprocess
import sys
import tempfile
from typing import NamedTuple

from sample.server import ADDRESS, USUAL_PORT
from tests.support.daemon import BIN, ENV, ISOLATED_MAIN

SHOWN_ORIGIN = f"http://{ADDRESS}:{USUAL_PORT}"
SHOWN_DATABASE = "postgresql://localhost/shop"
_BLOCK = re.compile(r"(?:[Ss]ave this as `(?P<file>[\w.]+)`:\n\n)?^```(?P<kind>\w+)\n(?P<text>.*?)^```$", re.S | re.M)
_COMMAND = re.compile(r"^\$ (?P<line>(?:.*\\\n)*.*)\n(?P<shown>(?:(?!\$ ).*\n)*)", re.M)
# What differs from run to run: times, dates, and the ids that a shared daemon gives.
_VARYING = re.compile(r"\b[\d.]+ ?m?s(?=\))|\d{4}-\d\d-\d\d([T ][\d:.]+(Z|\+00:00)?)?|(?<=[Tt]ask )\d+")


class File(NamedTuple):
    name: str
    text: str


class Command(NamedTuple):
    line: str
    shown: str


def steps_of(page):
    steps = []
    for block in _BLOCK.finditer(page):
        if block["file"]:
            steps.append(File(block["file"], block["text"]))
        elif block["kind"] == "console":
            assert block["text"].startswith("$ "), block["text"]
            steps += [Command(*found) for found in _COMMAND.findall(block["text"])]
        else:
            assert not re.search("^scraper(d|ctl) ", block["text"], re.M), "Commands belong in a console block."
    return steps


def matches(shown, printed):
    """Says whether a page shows what was printed. Runs of spaces count as one, since a port's width moves columns."""

    def lines(text):
        return [" ".join(_VARYING.sub("#", line).split()) for line in text.splitlines()]

    pattern = "".join(
        r"(.*\n)*?" if line == "…" else re.escape(line).replace("…", ".*") + "\n" for line in lines(shown)
    )
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in lines(printed))) is not None


class Terminal:
    """Runs a page's commands in one folder, with the test's site, daemon and database in place of the page's.

    If `socket` is None, scraperctl finds no daemon, as on a new reader's machine.
    """

    def __init__(self, folder, socket, origin, database=SHOWN_DATABASE):
        self.folder = folder
        self.exit_code = 0
        self._real = {SHOWN_ORIGIN: origin, SHOWN_DATABASE: database}
        self._env = ENV | {"PATH": f"{BIN}:{ENV['PATH']}", "site": origin}
        self._setup = ""
        if socket:
            self._env["SCRAPERD_SOCKET"] = str(socket)
        else:
            self._setup = f'scraperctl() {{ {shlex.join([sys.executable, "-c", ISOLATED_MAIN, str(folder)])} "$@"; }}; '
        self._cleanup = contextlib.ExitStack()

    def save(self, file):
        (self.folder / file.name).write_text(self._as_real(file.text))

    def run(self, line):
        """Runs a command, and returns its output with the page's addresses in it."""
        if line == "echo $?":
            printed, self.exit_code = f"{self.exit_code}\n", 0
            return printed
        if line.startswith("scraperd "):
            self._start_daemon(line)
            return ""
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", self._setup + self._as_real(line)],
            cwd=self.folder,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=120,
        )
        self.exit_code, printed = done.returncode, done.stdout.replace(f"{self.folder}/", "")
        for shown, real in self._real.items():
            printed = printed.replace(real, shown)
        port = self._real[SHOWN_ORIGIN].rpartition(":")[2]
        return printed.replace(f"{ADDRESS}_{port}", f"{ADDRESS}_{USUAL_PORT}")

    def close(self):
        self._cleanup.close()

    def _start_daemon(self, line):
        """Starts the page's own daemon, with a socket and a store that cannot be those of the developer's daemon."""
        own = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sd-"))
        self._env["SCRAPERD_SOCKET"] = f"{own}/socket"
        command = f"exec {line.removesuffix('&')} --socket {own}/socket --state-dir {own}/state"
        daemon = self._cleanup.enter_context(subprocess.Popen(["bash", "-c", command], cwd=self.folder, env=self._env))
        self._cleanup.callback(daemon.terminate)

    def _as_real(self, text):
        for shown, real in self._real.items():
            text = text.replace(shown, real)
        return text
