"""The content of the manual: blocks generated from the declared commands, options and config keys, and prose."""

import inspect
import textwrap
from collections.abc import Iterator

import click
import msgspec

from scraperctl.commands import PROGRAM, SECTIONS, load, scraperctl
from scraperctl.commands.common import TaskFlag
from scraperctl.commands.task_flags import describe_default, options_by_purpose
from scraperctl.manual.markup import Block, CodeBlock, Definition, DefinitionList, Heading
from scraperd.model.config import Browser, Ceiling, Config, Network
from scraperd.model.settings import Declaration, declarations
from scraperd.protocol import daemon_flags
from scraperd.system.paths import SYSTEM_SOCKET

_EXIT_CODES = (
    Definition("0", "Done. For `wait` and `run`: the task completed, and the run is good."),
    Definition("1", "The daemon refused: there is no such task, its status forbids it, or the disk is full."),
    Definition(
        "2", "Wrong usage, a bad value, input that cannot be read or holds no URL, or a file that cannot be written."
    ),
    Definition("3", "The daemon cannot be reached."),
    Definition(
        "4",
        "The task completed, but the run is bad, as when too many URLs failed or a listing was cut short. "
        "Also: no selectors could be learned.",
    ),
    Definition("5", "The task was stopped or deleted before it completed."),
    Definition("6", "--max-wait ran out. The task continues."),
    Definition("130", "Ctrl-C. The message says what is still running."),
    Definition("141", "The program that read the output has closed it, as `head` does. No message is printed."),
)
_VARIABLES = (
    Definition(
        "SCRAPERD_SOCKET", f"The socket. --socket overrides it. Default: your own daemon's, else `{SYSTEM_SOCKET}`."
    ),
    Definition("NO_COLOR", "If it is set and not empty, nothing is coloured."),
    Definition("COLUMNS", "The width for tables on a terminal. Nothing is cut in a pipe."),
    Definition("TMPDIR", "Where the private daemon of `run` and `try` keeps its state while it lasts."),
)
_SPEC = (
    "A SPEC is one or more steps separated by ` >> `, as in `css:.price >> number`. "
    "`docs/reference/fields.md` has every step, and `scraperctl try` shows the value after each."
)
_UNITS = (
    "A DURATION is seconds, or has units: `500ms`, `90s`, `1h30m`, `7d`. "
    "A SIZE is bytes, or has a unit: `500kB`, `5MB`, `10MiB`."
)
_OPTIONS_FILE = """\
delay = "500ms"
per_host = 4
exclude = ["/cart", "/print"]
cookies = "cookies.txt"   # beside this file
login = "https://shop.example/login"

[login_fields]
user = "ann"
password = "@password.txt"   # likewise

[fields]
price = "css:.price"
"images[]" = "css:img::url(src)"

[headers]
Accept-Language = "de\""""
_CONFIG_FILE = """\
max_active_tasks = 2

[defaults]
delay = "5s"

[presets.shop]
fields = { price = "css:.price" }

[hosts."*.example.com"]
per_host = 1

[hooks]
note = ["logger", "--tag", "scraperd-completed"]"""


def commands() -> Iterator[Block]:
    """Yields the reference of all commands, the exit codes and the environment variables."""
    yield Heading("Usage")
    yield from _command(scraperctl, PROGRAM)
    yield (
        "An ID is a task's id or its name; a name means the newest task that has it. A SOURCE is a file, `-` for "
        "stdin, or a URL that starts with `http://` or `https://`. Data goes to stdout and everything else to stderr. "
        "Progress is drawn only on a terminal. Text shows local times, and JSON has them in UTC. With --json, a "
        "command that takes several IDs prints an array. New keys may appear in any JSON."
    )
    yield _UNITS
    for heading, names in SECTIONS.items():
        yield Heading(heading)
        for name in names:
            yield Heading(name, 2)
            yield from _command(load(name), f"{PROGRAM} {name}")
    yield from (Heading("Exit codes"), DefinitionList("code", _EXIT_CODES))
    yield from (Heading("Environment"), DefinitionList("variable", _VARIABLES))


def daemon() -> Iterator[Block]:
    """Yields the reference of the `scraperd` command."""
    return _command(daemon_flags.command, "scraperd")


def task_options(level: int) -> Iterator[Block]:
    """Yields the reference of the task options, with headings at the given level."""
    yield (
        "`add`, `run`, `try`, `edit`, `copy` and `retry` take these as flags. You can also write them by their "
        "keys in the TOML file of --options, in a job, and in the `[defaults]` and `[presets]` of the daemon's "
        "config. Flags override the file, the file overrides a preset, and a preset overrides `[defaults]`. "
        "Fields and headers are overridden one name at a time."
    )
    yield _UNITS
    for purpose, group in options_by_purpose().items():
        yield from (Heading(purpose, level), DefinitionList("flag", [*map(_option, group)], ("key", "default")))
    yield from (Heading("The SPEC of a field", level), _SPEC)
    yield from (Heading("An options file", level), CodeBlock(_OPTIONS_FILE, "toml"))


def _option(declared: Declaration) -> Definition:
    setting = declared.setting
    return Definition(
        f"{declared.flag} {setting.metavar or (setting.opposite and '/ ' + setting.opposite)}".strip(),
        setting.help + " May be repeated." * setting.repeatable,
        (f"`{declared.key}`", describe_default(declared)),
    )


def config() -> Iterator[Block]:
    """Yields the reference of the config file."""
    yield (
        "The daemon needs no config. `scraperd --config FILE` reads one in TOML, and `--check` only validates it. An "
        "unknown key or a wrong value stops the start with exit 2. `scraperctl reload` or SIGHUP applies a change."
    )
    yield _UNITS
    yield from (Heading("Keys"), _keys(Config))
    yield "`[defaults]` and each `[presets.NAME]` hold task options by their keys."
    yield from (
        Heading("Keys of a host"),
        'Each `[hosts."NAME"]` sets politeness limits that no task can exceed.',
        _keys(Ceiling),
    )
    yield from (Heading("Keys of the network"), "These go under `[network]`.", _keys(Network))
    yield from (Heading("Keys of the browser"), "These go under `[browser]`.", _keys(Browser))
    yield from (Heading("Example"), CodeBlock(_CONFIG_FILE, "toml"))


def _keys(struct: type[msgspec.Struct]) -> DefinitionList:
    terms = [
        Definition(
            f"[{key}]" if it.setting.metavar == "TABLE" else f"{key} = {it.setting.metavar}",
            it.setting.help,
            (describe_default(it),),
        )
        for key, it in declarations(struct).items()
    ]
    return DefinitionList("key", terms, ("default",))


def _command(command: click.Command, path: str) -> Iterator[Block]:
    """Yields one command's usage, description, flags and examples."""
    context = click.Context(command, info_name=path)
    yield CodeBlock(" ".join([path, *command.collect_usage_pieces(context)]))
    yield from _paragraphs(command.help)
    options = [it for it in command.params if isinstance(it, click.Option) and not it.hidden]
    records = [it.get_help_record(context) for it in options if not isinstance(it, TaskFlag)]
    if terms := [Definition(*record) for record in records if record]:
        yield DefinitionList("flag", terms)
    if any(isinstance(option, TaskFlag) for option in options):
        yield "It also takes the task options, and `--options FILE` for a TOML file of them."
    yield from _paragraphs(command.epilog)


def _paragraphs(text: str | None) -> Iterator[Block]:
    """Splits a click help text into blocks. As in click, a paragraph marked with a backspace keeps its lines."""
    for paragraph in filter(None, inspect.cleandoc(text or "").split("\n\n")):
        if paragraph.startswith("Example: "):
            yield from ("Example:", CodeBlock(paragraph.removeprefix("Example: "), "sh"))
        elif "\b" not in paragraph:
            yield " ".join(paragraph.split())
        else:
            lines = [line for line in paragraph.split("\n") if "\b" not in line]
            if lines[0].endswith(":"):
                yield lines.pop(0)
            yield CodeBlock(textwrap.dedent("\n".join(lines)), "sh")
