"""Completion for bash, zsh and fish: the scripts, and the answers that they ask for."""

import re

import click
from click.shell_completion import BashComplete, CompletionItem, FishComplete, ZshComplete, shell_complete

from scraperctl.client import Client
from scraperd.model.errors import ScraperdError
from scraperd.model.text import printable

_COMPLETERS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
SHELLS = tuple(_COMPLETERS)


def script(program: click.Command, variable: str, shell: str) -> str:
    completer = _COMPLETERS[shell](program, {}, str(program.name), variable)
    return completer.source_template % completer.source_vars()  # source() would look for a bash on this machine


def complete(program: click.Command, variable: str, instruction: str) -> int:
    return shell_complete(program, {}, str(program.name), variable, instruction)


def tasks_starting(typed: str, context: click.Context) -> list[CompletionItem]:
    """Ids, or names once a letter is typed. A name that a shell would need quoted is left out."""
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
