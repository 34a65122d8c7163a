"""Validates a job as far as that is possible with no daemon and no request."""

from collections import deque

from scraperctl.jobs.file import Job, errors_naming
from scraperctl.jobs.run import Run
from scraperctl.lists import read_for_task
from scraperd.model.options import (
    Options,
    apply_options,
    check_each_level,
    check_list_columns,
    check_options,
    shown_options,
)
from scraperd.page.recipe import compile_part, compile_recipe
from scraperd.protocol.views import is_set_anywhere


def check_job(job: Job) -> None:
    """Raises BadInput, naming the file and the key, for a job that a daemon would refuse or could not export.

    It compiles the selectors with the daemon's own code, and reads the whole list. What a preset adds is known only to
    the daemon, so for a job with a preset it checks each option alone.
    """
    run = Run(job)
    with errors_naming(job.path):
        given = check_options(run.options)
        if is_set_anywhere(given, "preset"):
            compile_part(given)
            return
        options = apply_options(Options(), given)
        check_each_level(options, compile_recipe)
        shown, files = shown_options(options), [source for source in job.sources if source != "-"]
        deque(run.checked_rows(shown, read_for_task(files, shown, encoding=job.encoding)), maxlen=0)
        if run.input_columns is not None:
            check_list_columns(options, run.input_columns)
