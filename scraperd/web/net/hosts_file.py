"""Looks names up in /etc/hosts. c-ares would too, but it takes lines that share any name for one host."""

from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

PATH = Path("/etc/hosts")


def addresses(name: str) -> list[str]:
    """Those of the lines that hold the name, in their order."""
    try:
        status = PATH.stat()
        table = _table(PATH, (status.st_ino, status.st_mtime_ns, status.st_size))
    except (FileNotFoundError, PermissionError):
        return []
    return [address for written in table.get(name.rstrip("."), ()) if (address := _address(written))]


@lru_cache(1)
def _table(path: Path, _version: object) -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for line in path.read_text("utf-8-sig", "replace").lower().splitlines():
        words = line.partition("#")[0].split()
        for name in words[1:]:
            table.setdefault(name.rstrip("."), []).append(words[0])
    return table


def _address(written: str) -> str | None:
    try:
        return None if "%" in written else str(ip_address(written))
    except ValueError:
        return None
