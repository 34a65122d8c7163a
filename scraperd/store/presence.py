"""Notices that the SQLite files which are open are no longer those that the next start would open."""

from pathlib import Path

_Identity = tuple[int, int] | None


class Presence:
    def __init__(self, path: Path) -> None:
        """The store must be open, so that its log exists."""
        self._identities = {file: _identity(file) for file in (path, path.with_name(f"{path.name}-wal"))}
        self._path = path

    def complaint(self) -> str | None:
        for file, identity in self._identities.items():
            if _identity(file) != identity:
                return (
                    f"the store's file {file} was deleted, moved or replaced, so nothing more can be saved. The daemon "
                    "still has it open: before you stop it, save everything with `scraperctl backup FILE`. Then stop "
                    f"it, put FILE at {self._path}, and start it again"
                )
        return None


def _identity(file: Path) -> _Identity:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
