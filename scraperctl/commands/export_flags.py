"""Generates the export flags from the declarations of `ExportRequest`, and turns the given flags into an export."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import click

from scraperctl.commands.common import Function
from scraperctl.exports.plan import Export, check_destination, plan_export
from scraperctl.exports.request import ExportRequest
from scraperd.model.errors import BadInput
from scraperd.model.settings import declarations

_DECLARED = declarations(ExportRequest)

follow_option = click.option("--follow", is_flag=True, help="Print results as they arrive, until the task ends.")


def export_flags(*groups: str) -> Callable[[Function], Function]:
    """Adds the export flags of these groups to a command. The command's function takes them as `**flags`."""

    def add_flags(function: Function) -> Function:
        for declared in reversed([it for it in _DECLARED.values() if it.heading in groups]):
            setting = declared.setting
            form: dict[str, Any] = {"metavar": setting.metavar} if setting.metavar else {"is_flag": True}
            if setting.metavar in ("FILE", "DIR"):
                form["type"] = click.Path(readable=False)
            if setting.choices:
                form["shell_complete"] = lambda _c, _p, typed, choices=setting.choices: [
                    choice for choice in choices if choice.startswith(typed)
                ]
            if declared.key == "format":
                function = click.option("--json", "as_json", is_flag=True, help="The same as --format json.")(function)
            names = ["-o", declared.flag] if declared.key == "to" else [declared.flag]
            words = setting.help + " May be repeated." * setting.repeatable
            function = click.option(*names, declared.key, multiple=setting.repeatable, help=words, **form)(function)
        return function

    return add_flags


def request_from_flags(flags: Mapping[str, Any]) -> ExportRequest:
    """Returns the request that a command line makes. Raises BadInput for a flag with a bad value."""
    if flags["as_json"]:
        if flags["format"] not in (None, "json"):
            raise click.UsageError("--json and --format exclude each other.")
        flags = {**flags, "format": "json"}
    values = {}
    for key, declared in _DECLARED.items():
        if flags.get(key) not in (None, ()):
            try:
                values[key] = declared.setting.check(flags[key])
            except ValueError as error:
                raise BadInput(f"bad value for {declared.flag}: {error}") from None
    return ExportRequest(**values)


def export_from_flags(flags: Mapping[str, Any]) -> Export:
    """Returns the export that a command line asks for, after checking that its destination can be written."""
    export = plan_export(request_from_flags(flags), stdout_is_terminal=sys.stdout.isatty())
    check_destination(export)
    return export
