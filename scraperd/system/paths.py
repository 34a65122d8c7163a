"""The default locations of the control socket and the state folder."""

import os

SYSTEM_SOCKET = "/run/scraperd/scraperd.sock"


def user_sockets() -> list[str]:
    """Returns the places where a user's own daemon may listen, best first.

    There are several, because cron and ssh may not set XDG_RUNTIME_DIR as the user's login session did.
    """
    folders = [os.environ.get("XDG_RUNTIME_DIR"), f"/run/user/{os.getuid()}"]
    runtime = [f"{folder}/scraperd/scraperd.sock" for folder in dict.fromkeys(folders) if folder]
    return [*runtime, f"{_home()}/.local/state/scraperd/scraperd.sock"]


def own_socket() -> str:
    """Returns where a daemon listens by default: a place that a client finds with or without XDG_RUNTIME_DIR."""
    usual = f"/run/user/{os.getuid()}"
    if os.environ.get("XDG_RUNTIME_DIR", usual) == usual and os.access(usual, os.W_OK):
        return f"{usual}/scraperd/scraperd.sock"
    return user_sockets()[-1]


def own_state_dir() -> str:
    return f"{os.environ.get('XDG_STATE_HOME') or _home() + '/.local/state'}/scraperd"


def _home() -> str:
    return os.path.expanduser("~")  # noqa: PTH111 - pathlib would slow the start of every command
