"""What the timer unit adds to a job: a list, an output and a name for a file that holds only task options."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from scraperctl.exports.request import ExportRequest
from scraperctl.jobs.file import Job, load_job
from scraperctl.jobs.outputs import Output


class Timer(NamedTuple):
    """The values that the timer unit passes with `run --timer`.

    A job's .env file may change the list and the output.
    """

    name: str  # the instance name of the systemd unit
    list: str
    output: str


def load_timer_job(path: str, options: Mapping[str, Any], timer: Timer) -> Job:
    """Reads a job for the timer unit, and fills in what the file leaves out.

    The system service cannot write beside the job's file. Relative outputs then go to the folder of the unit's output.
    """
    job, unit_name = load_job(path, options), f"job-{timer.name}"
    if job.has_default_list:
        job = dataclasses.replace(job, sources=(timer.list,))
    if job.has_default_list or job.options.get("since") == unit_name:
        job = dataclasses.replace(job, options=job.options | {"name": unit_name})
    if not job.outputs:
        request = ExportRequest(to=timer.output, data_only=not job.has_default_list)
        return dataclasses.replace(job, outputs=(Output(request),), writes_changes_beside=True)
    if os.access(Path(path).parent, os.W_OK):
        return job
    folder = Path(timer.output).parent
    return dataclasses.replace(job, outputs=tuple(output._replace(written_under=folder) for output in job.outputs))
