"""Formats the table of `scraperctl jobs`."""

from collections.abc import Sequence

from scraperctl.display.tasks import status_label, verdict_label
from scraperctl.display.text import Line, TableColumn, Text, local_time, table
from scraperd.protocol.views import JobView

_COLUMNS = (
    TableColumn("NAME", min_width=8),
    TableColumn("ID", right=True, drop_order=3),
    TableColumn("STATUS"),
    TableColumn("VERDICT"),
    TableColumn("ROWS", right=True),
    TableColumn("BEFORE", right=True, drop_order=1),
    TableColumn("LAST GOOD", drop_order=2),
    TableColumn("PROBLEMS", min_width=8),
)


def needs_attention(job: JobView) -> bool:
    """Returns whether the job's newest run is bad, or has stopped by itself."""
    return job["verdict"] == "bad" or job["stopped_because"] is not None


def job_table(jobs: Sequence[JobView], width: int | None) -> list[Line]:
    return table(_COLUMNS, map(_cells, jobs), width)


def _cells(job: JobView) -> list[Text]:
    return [
        job["name"],
        str(job["id"]),
        status_label(job["status"]),
        verdict_label(job["verdict"]),
        *("" if rows is None else f"{rows:,}" for rows in (job["rows"], job["rows_before"])),
        local_time(job["last_good_at"], "%Y-%m-%d %H:%M") or "never",
        job["stopped_because"] or ", ".join(dict.fromkeys(problem["check"] for problem in job["problems"])),
    ]
