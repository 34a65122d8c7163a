"""Tab completion for bash, zsh and fish: generates each shell's script, and answers that script's queries."""

import re

import click
from click.shell_completion import BashComplete, CompletionItem, FishComplete, ZshComplete, shell_complete

from scraperctl.client import Client
from scraperd.model.errors import ScraperdError
from scraperd.model.text import printable

_COMPLETERS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
SHELLS = tuple(_COMPLETERS)


def completion_script(program: click.Command, variable: str, shell: str) -> str:
    """Returns the script that a shell loads to get completion. The script calls `program` with `variable` set."""
    completer = _COMPLETERS[shell](program, {}, str(program.name), variable)
    return completer.source_template % completer.source_vars()  # source() would look for a bash on this machine


def complete(program: click.Command, variable: str, instruction: str) -> int:
    """Prints the completions that a shell's script asked for, and returns the exit code."""
    return shell_complete(program, {}, str(program.name), variable, instruction)


def complete_task(typed: str, context: click.Context) -> list[CompletionItem]:
    """Returns the task ids that start with the typed text, or the task names if that text is not a number.

    Names that would need shell quoting are left out. If the daemon cannot be reached, there are no completions.
    """
    try:
        tasks = Client(context.meta.get("socket"), timeout=2).list("all")
    except ScraperdError:
        return []
    items: dict[str, CompletionItem] = {}
    for task in tasks:
        by_name = typed and not typed.isdigit()
        word, other = (task["name"], task["id"]) if by_name else (str(task["id"]), task["name"])
        if word.startswith(typed) and re.fullmatch(r"[\w.-]+", word):
            items.setdefault(word, CompletionItem(word, help=printable(f"{other}, {task['status']}")))
    return list(items.values())
