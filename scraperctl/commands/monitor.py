"""The commands that show what the daemon is doing: top, status, hosts, fetchers, log and metrics."""

import sys

import click

from scraperctl.commands.common import command, get_client, json_option, report, task_argument
from scraperctl.display.status import event_table, fetcher_table, host_table, status_details
from scraperctl.display.terminal import print_json, supports_ansi
from scraperd.model.errors import BadInput, Refused


@command("top", "scraperctl top")
def top() -> None:
    """Show the queue, hosts, fetchers and engines on a live screen.

    The arrow keys, or j and k, select a task. Then p pauses it, r resumes it and s stops it; u and d move it up and
    down, and t and b to the top and the bottom. q quits. A daemon that is away for up to a minute is waited for.
    """
    from scraperctl.top import run_top

    if not (supports_ansi(sys.stdout) and sys.stdin.isatty()):
        raise BadInput("top needs a terminal. In a script, use `list`, `status` or `watch`.")
    run_top(get_client(timeout=5.0))


@command("status", "scraperctl status")
@json_option
def status(as_json: bool) -> None:
    """Show the daemon's state, slots, engines and nodes.

    Exits 1 while work is halted or an engine is in a crash loop, and says why.
    """
    client = get_client()
    view = client.status()
    report(view, as_json, lambda _: status_details(view, client.socket_path))
    if view["halted"]:
        raise Refused(f"work is halted: {view['halted']}")


@command("hosts", "scraperctl hosts")
@json_option
def hosts(as_json: bool) -> None:
    """Show active hosts: permits, pending URLs and cool-downs."""
    views = get_client().hosts()
    report(views, as_json, lambda width: host_table(views, width), if_empty="No host is active.")


@command("fetchers", "scraperctl fetchers")
@json_option
def fetchers(as_json: bool) -> None:
    """Show this daemon's fetchers and their states.

    A fetcher is in lock while it is next in line for a host, in run during its request, in wait while it holds the
    permit through the delay, and otherwise idle.
    """
    views = get_client().fetchers()
    report(views, as_json, lambda width: fetcher_table(views, width), if_empty="There are no fetchers: no task works.")


@command("log", "scraperctl log 7")
@task_argument()
@json_option
def log(task: str, as_json: bool) -> None:
    """Show a task's events, with times and who asked.

    These are changes of status, edits, killed fetchers, cool-downs, logins and hooks.
    """
    events = get_client().log(task)
    report(events, as_json, lambda _: event_table(events), if_empty="The task has no events.")


@command("metrics", "scraperctl metrics | grep results")
@json_option
def metrics(as_json: bool) -> None:
    """Print the daemon's metrics for Prometheus."""
    text = get_client().metrics()
    if as_json:
        from prometheus_client.parser import text_string_to_metric_families

        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        print_json([{"name": sample.name, "labels": sample.labels, "value": sample.value} for sample in samples])
    else:
        click.echo(text, nl=False)
