"""The entry point of the `scraperd` command. It reads the flags and the config, and then runs the daemon.

Imports take most of the time that a start takes. So the first engine is started before the supervisor's own modules are
imported, and the two processes load their code side by side.
"""

import sys
from pathlib import Path
from typing import Any, NoReturn

import click

from scraperd.model.errors import ScraperdError
from scraperd.protocol.daemon_flags import command
from scraperd.supervisor.fleet.spawn import spawn_first_engine
from scraperd.system import log
from scraperd.system.paths import own_socket, own_state_dir
from scraperd.system.process import loading_code, raise_descriptor_limit


def main() -> None:
    """Runs the command and exits with its code. If the daemon cannot start, clients that wait for it are told why."""
    try:
        flags = command.main(standalone_mode=False)
        sys.exit(_run(flags) if isinstance(flags, dict) else flags)
    except click.ClickException as error:
        error.show()
        _give_up(error.format_message(), error.exit_code)
    except ScraperdError as error:
        log.logger.error("%s", error)
        _give_up(str(error), error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)


def _run(flags: dict[str, Any]) -> int:
    """Checks the config, moves the store to PostgreSQL, or serves, as the flags ask. Returns the exit code."""
    raise_descriptor_limit()
    first_engine = None if flags["check"] or flags["move_to_postgres"] else spawn_first_engine()
    with loading_code():
        from scraperd.store import sqlite
        from scraperd.supervisor import startup
        from scraperd.supervisor.config import ConfigFile
        from scraperd.supervisor.daemon import Daemon

    log.set_up(quiet=flags["quiet"], verbose=flags["verbose"])
    sqlite.check_library()
    file = ConfigFile(flags["config"])
    startup.check_store(file)
    if flags["check"]:
        log.logger.info("%s is valid", file.path or "the default config")
        return 0
    state_dir = Path(flags["state_dir"] or file.config.state_dir or own_state_dir()).expanduser().absolute()
    startup.lock_state_dir(state_dir)
    if flags["move_to_postgres"]:
        startup.move_store(file.config, state_dir)
        return 0
    sys.setswitchinterval(0.001)  # the store's threads need the GIL briefly but often
    store = startup.open_store(file.config, state_dir)
    socket = Path(flags["socket"] or file.config.socket or own_socket()).expanduser()
    with startup.listening(socket) as listener:
        return Daemon(file, store, state_dir, listener, first_engine).run()


def _give_up(reason: str, exit_code: int) -> NoReturn:
    from scraperd.supervisor.startup import reject_waiting_clients

    reject_waiting_clients(reason)
    sys.exit(exit_code)
