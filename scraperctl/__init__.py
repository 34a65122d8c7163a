"""The `scraperctl` command, which controls the daemon, and the Python client that the command is built on."""

from typing import TYPE_CHECKING

from scraperd.model.errors import BadInput, NoSuchTask, Refused, ScraperdError, Unavailable, Unreachable

if TYPE_CHECKING:
    from scraperctl.client import Client, Row
    from scraperctl.jobs.check import check_job
    from scraperctl.jobs.file import Job, load_job
    from scraperctl.jobs.run import run_job
else:
    _MODULES = {
        "Client": "client", "Row": "client",
        "Job": "jobs.file", "load_job": "jobs.file", "check_job": "jobs.check", "run_job": "jobs.run",
    }  # fmt: skip

    def __getattr__(name: str) -> object:
        """Imports a name on first use, so that the command can handle Ctrl-C before anything slow is imported."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


__all__ = [
    "BadInput", "Client", "Job", "NoSuchTask", "Refused", "Row", "ScraperdError", "Unavailable", "Unreachable",
    "check_job", "load_job", "run_job",
]  # fmt: skip
