"""The `try` command, which fetches one URL and explains what a task would get from it."""

from typing import Any

import click

from scraperctl.commands.common import command, get_client, json_option, report
from scraperctl.commands.task_flags import options_from_flags, task_flags
from scraperctl.display.try_report import try_report
from scraperctl.private import existing_or_private_daemon


@command(
    "try",
    "scraperctl try https://example.com/ --field 'heading=css:h1'",
    "scraperctl try https://example.com/shop --options shop.toml --json",
)
@click.argument("url")
@json_option
@task_flags
def try_(url: str, as_json: bool, **flags: Any) -> None:
    """Fetch one URL now, and explain each step.

    Shows robots.txt's verdict, each hop, the charset, the fields, and the links that would be followed. It needs no
    slot, and where no daemon is named or found it uses a private one. A page that fails is explained like any other,
    with exit 0.
    """
    options = options_from_flags(flags)
    with existing_or_private_daemon(get_client(), config="engines = 1") as (client, _):
        trial = client.try_url(url.strip(), options)
    report(trial, as_json, lambda _: try_report(trial))
