"""Generates a flag for each task option from its declaration, and turns the flags that a user gave into options."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click
import msgspec

from scraperctl.commands.common import Function, TaskFlag
from scraperd.model.errors import BadInput, suggestion
from scraperd.model.options import OptionGroup, Options, check_options, merge_options
from scraperd.model.settings import Declaration, Trait, declarations
from scraperd.system.files import read_toml, with_files_read

_DECLARED = {key: it for key, it in declarations(Options).items() if Trait.NO_FLAG not in it.setting.traits}
_KEYS = {spelling: key for key, declared in _DECLARED.items() for spelling in (key, declared.flag.removeprefix("--"))}


def describe_default(declared: Declaration) -> str:
    """Returns a setting's default as the help shows it, or "" if there is none to show."""
    plain = type(declared.default) in (int, float, str)
    return declared.setting.default or (str(declared.default) if plain else "")


def options_by_purpose() -> dict[OptionGroup, list[Declaration]]:
    """Groups the options' declarations under the headings of the help and the manual."""
    return {purpose: [it for it in _DECLARED.values() if it.heading == purpose] for purpose in OptionGroup}


def task_flags(function: Function) -> Function:
    """Adds --options and a flag for every task option to a command. The command's function takes them as `**flags`."""
    function = click.option(
        "--options",
        cls=TaskFlag,
        heading=OptionGroup.TASK,
        type=click.Path(readable=False),
        metavar="FILE",
        multiple=True,
        help="A TOML file of task options. Flags override it. May be repeated, and later files override earlier ones.",
    )(function)
    for declared in reversed([it for group in options_by_purpose().values() for it in group]):
        setting, default = declared.setting, describe_default(declared)
        form: dict[str, Any] = {"metavar": setting.metavar} if setting.metavar else {"is_flag": True, "default": None}
        if Trait.IS_FILE in setting.traits:
            form["type"] = click.Path(readable=False)
        if setting.choices:
            form["shell_complete"] = lambda _c, _p, typed, choices=setting.choices: _with_prefix(choices, typed)
        words = setting.help + " May be repeated." * setting.repeatable + (default and f" Default: {default}.")
        names = "/".join(filter(None, [declared.flag, setting.opposite]))
        form |= {"heading": declared.heading, "multiple": setting.repeatable, "help": words}
        function = click.option(names, declared.attribute, cls=TaskFlag, **form)(function)
    return function


def _with_prefix(words: Iterable[str], typed: str) -> list[str]:
    return [word for word in words if word.startswith(typed)]


def _unset_keys(_context: click.Context, _parameter: click.Parameter, names: tuple[str, ...]) -> list[str]:
    """Converts the names given to --unset, which may be spelt as flags or as TOML keys, into option keys."""
    names = tuple(name.removeprefix("--") for name in names)
    for name in names:
        if name not in _KEYS:
            raise click.BadParameter(f"there is no option {name}.{suggestion(name, _KEYS)}")
    return list(dict.fromkeys(_KEYS[name] for name in names))


unset_option = click.option(
    "--unset",
    metavar="OPTION",
    multiple=True,
    callback=_unset_keys,
    shell_complete=lambda _c, _p, typed: _with_prefix((it.flag.removeprefix("--") for it in _DECLARED.values()), typed),
    help="Put a task option back to its built-in default, before the others apply. May be repeated.",
)


def options_from_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the validated task options of a command line, ready to send. Flags override the --options files."""
    typed = {key: flags[it.attribute] for key, it in _DECLARED.items() if flags[it.attribute] not in (None, ())}
    checked = {}
    for key, value in with_files_read(typed, Path()).items():
        try:
            checked[key] = declarations(Options)[key].setting.check(value)
        except ValueError as error:
            raise BadInput(f"bad value for {declarations(Options)[key].flag}: {error}") from None
    from_files = [_read_options(Path(name)) for name in flags["options"]]
    options: dict[str, Any] = msgspec.to_builtins(merge_options(*from_files, checked))
    return options


def _read_options(path: Path) -> dict[str, Any]:
    """Reads and validates an --options file. File names in it are relative to the file's own folder."""
    table = read_toml(path)
    if key := next((key for key in ("urls", "list", "output") if key in table), None):
        raise BadInput(f"{path} has the key {key}, so it is a job. Give it to `run` or `try` in place of a URL.")
    try:
        return check_options(with_files_read(table, path.parent))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
