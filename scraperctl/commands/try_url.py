"""The `try` command, which fetches one URL and explains what a task would get from it."""

from itertools import chain
from typing import Any

import click

from scraperctl.client import Row
from scraperctl.commands.common import command, get_client, json_option, report
from scraperctl.commands.learn import auto_flags, learn_if_asked
from scraperctl.commands.task_flags import options_from_flags, task_flags
from scraperctl.display.try_report import try_report
from scraperctl.jobs.file import Job, check_list_exists, errors_naming, load_job
from scraperctl.lists import is_job_file, read_for_task
from scraperctl.private import existing_or_private_daemon
from scraperd.model.errors import BadInput


@command(
    "try",
    "scraperctl try https://example.com/ --field 'heading=css:h1'",
    "scraperctl try https://example.com/shop --options shop.toml --json",
    "scraperctl try shop.toml",
)
@click.argument("url", metavar="URL|JOB", type=click.Path(readable=False))
@json_option
@auto_flags
@task_flags
def try_(url: str, as_json: bool, **flags: Any) -> None:
    """Fetch one URL now, and explain each step.

    Shows what robots.txt allows, each hop, the charset, the fields, and the links that would be followed. It needs no
    slot, and where no daemon is named or found it uses a private one. A page that fails is explained like any other,
    with exit 0. For a job file, it takes the job's first URL, and then the first link of each level.
    """
    options, path = options_from_flags(flags), None
    row: Row = url.strip()
    if is_job_file(url):
        job = load_job(url, options)
        options, path = job.options, job.path
        with errors_naming(path):
            row = _first_row(job)
    with existing_or_private_daemon(get_client(), one_engine=True) as (client, _private), errors_naming(path):
        options, _ = learn_if_asked(client, flags, options, lambda _: [row])
        trial = client.try_url(row, options)
    report(trial, as_json, lambda _: try_report(trial))


def _first_row(job: Job) -> Row:
    check_list_exists(job)
    for row in chain(job.urls, read_for_task(job.sources, job.options, encoding=job.encoding)):
        return row
    raise BadInput("the job has no URL of its own to try.")
