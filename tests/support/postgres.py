"""A throwaway PostgreSQL server on loopback, which can be crashed."""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import psutil

ROLE = "scraperd"


def _programs() -> Path | None:
    """Finds the folder of the server's programs. Debian keeps them off the PATH, in a folder for each major version."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


def available() -> bool:
    return _programs() is not None


class Postgres:
    """A PostgreSQL server in a temporary folder, which keeps its data and its port until `close`.

    Each keyword is a server setting, such as `fsync="off"`. With `standby_of`, it is a replica of that server.
    """

    def __init__(self, standby_of: "Postgres | None" = None, **settings: object) -> None:
        if (programs := _programs()) is None:
            raise FileNotFoundError("PostgreSQL's initdb was not found; on Debian, install the package postgresql")
        self._programs = programs
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        self._names = (f"queue{n}" for n in itertools.count(1))
        self.process: subprocess.Popen[bytes] | None = None
        self.folder = Path(tempfile.mkdtemp(prefix="pg-"))
        if self._user:
            shutil.chown(self.folder, self._user)
        # Bound but never listening, so that no other program is given the port while the server is down.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port: int = self._reservation.getsockname()[1]
        self._address = ["-h", "127.0.0.1", "-p", str(self.port)]
        self._settings = [f"--{name}={value}" for name, value in settings.items()]
        if standby_of:
            self._run("pg_basebackup", *standby_of._address, "-U", ROLE, "-D", "data", "-R", "-c", "fast", "--no-sync")
        else:
            self._run("initdb", "-D", "data", "-U", ROLE, "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")

    def start(self) -> Self:
        """Starts the server and waits until it accepts connections, which after a crash is after its recovery."""
        command = [f"{self._programs}/postgres", "-D", "data", "-k", "", *self._address, *self._settings]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, user=self._user, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while self._run("pg_isready", *self._address, "-U", ROLE, "-d", "postgres", check=False):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{(self.folder / 'log').read_text()}")
            time.sleep(0.05)
        return self

    def new_database(self) -> str:
        """Creates an empty database and returns its URL."""
        name = next(self._names)
        self._run("createdb", *self._address, "-U", ROLE, name)
        return f"postgresql://{ROLE}@127.0.0.1:{self.port}/{name}"

    def dump(self, url: str) -> str:
        """Returns a database as plain SQL that any client can run, without comments or psql's own commands."""
        self._run("pg_dump", "--inserts", "--no-owner", "--file=dump.sql", url)
        lines = (self.folder / "dump.sql").read_text().splitlines(keepends=True)
        return "".join(line for line in lines if not line.startswith(("--", "\\", "\n")))

    def crash(self) -> None:
        """Ends every server process with no checkpoint, so that the next start has to replay the log."""
        if self.process and self.process.poll() is None:
            self._run("pg_ctl", "stop", "-D", "data", "--mode=immediate", "--no-wait")
            self.process.wait()

    def promote(self) -> None:
        self._run("pg_ctl", "promote", "-D", "data")

    def processes(self) -> Iterator[psutil.Process]:
        if self.process:
            with contextlib.suppress(psutil.NoSuchProcess):
                yield (postmaster := psutil.Process(self.process.pid))
                yield from postmaster.children()

    def close(self) -> None:
        self.crash()
        self._reservation.close()
        shutil.rmtree(self.folder)

    def _run(self, program: str, *args: str, check: bool = True) -> int:
        command = [f"{self._programs}/{program}", *args]
        done = subprocess.run(command, cwd=self.folder, user=self._user, capture_output=True, text=True)
        if check and done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr}")
        return done.returncode
