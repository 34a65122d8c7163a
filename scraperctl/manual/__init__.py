"""Generates the man pages and the reference pages in docs/reference/ from the same declarations as the help."""

from scraperctl.manual import pages
from scraperctl.manual.markup import Heading, as_markdown, as_roff


def man_pages() -> dict[str, str]:
    """Returns the roff source of each man page, by file name."""
    options = [Heading("Task options"), *pages.task_options(level=2)]
    return {
        "scraperctl.1": as_roff("scraperctl.1", "steer the scraperd daemon", [*pages.commands(), *options]),
        "scraperd.8": as_roff(
            "scraperd.8", "work through long lists of URLs unattended", [Heading("Usage"), *pages.daemon()]
        ),
        "scraperd.toml.5": as_roff(
            "scraperd.toml.5", "the config of scraperd", [Heading("Description"), *pages.config()]
        ),
    }


def references() -> dict[str, str]:
    """Returns the Markdown of each generated page in docs/reference/, by file name."""
    return {
        "commands.md": as_markdown("Commands", [*pages.commands(), Heading("scraperd"), *pages.daemon()]),
        "options.md": as_markdown("Task options", pages.task_options(level=1)),
        "config.md": as_markdown("The config", pages.config()),
    }
