"""Regenerates the reference pages when run as `python -m scraperctl.manual docs/reference`."""

from pathlib import Path

import click

from scraperctl.manual import references


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, writable=True, path_type=Path))
def main(folder: Path) -> None:
    """Write commands.md, options.md and config.md into FOLDER."""
    for name, text in references().items():
        (folder / name).write_text(text, encoding="utf-8")


main()
