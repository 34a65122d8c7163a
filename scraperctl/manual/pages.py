"""What the manual says: the declarations of commands, options and config keys, and the words around them."""

import inspect
import textwrap
from collections.abc import Iterator

import click
import msgspec

from scraperctl.commands import PROGRAM, SECTIONS, load, scraperctl
from scraperctl.commands.shared import TaskFlag
from scraperctl.commands.task_flags import by_purpose, default_in_words
from scraperctl.manual.blocks import Block, Code, Heading, Term, Terms
from scraperd.model.config import Browser, Ceiling, Config, Network
from scraperd.model.settings import Declared, declarations
from scraperd.protocol import daemon_flags
from scraperd.system.places import SYSTEM_SOCKET

_EXIT_CODES = (
    Term("0", "Done. For `wait` and `run`: the task completed."),
    Term("1", "The daemon refused: there is no such task, its status forbids it, or the disk is full."),
    Term("2", "Wrong usage, a bad value, input that cannot be read or holds no URL, or a file that cannot be written."),
    Term("3", "The daemon cannot be reached."),
    Term("4", "The task completed, but more URLs failed than --max-failed allows, or a field was empty on every page."),
    Term("5", "The task was stopped or deleted before it completed."),
    Term("6", "--max-wait ran out. The task goes on."),
    Term("130", "Ctrl-C. The message says what goes on running."),
    Term("141", "Whatever read the output has closed it, as `head` does. Nothing is said."),
)
_VARIABLES = (
    Term("SCRAPERD_SOCKET", f"The socket. --socket beats it. Default: your own daemon's, else `{SYSTEM_SOCKET}`."),
    Term("NO_COLOR", "If it is set and not empty, nothing is coloured."),
    Term("COLUMNS", "The width for tables on a terminal. Nothing is cut in a pipe."),
    Term("TMPDIR", "Where the private daemon of `run` and `try` keeps its state while it lasts."),
)
_SPEC = (
    "A SPEC is one or more steps with ` >> ` between them, as in `css:.price >> number`. `docs/fields.md` has every "
    "step, and `scraperctl try` shows the value after each."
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
    yield from (Heading("Exit codes"), Terms("code", _EXIT_CODES))
    yield from (Heading("Environment"), Terms("variable", _VARIABLES))


def daemon() -> Iterator[Block]:
    return _command(daemon_flags.command, "scraperd")


def task_options(level: int) -> Iterator[Block]:
    yield (
        "`add`, `run`, `try`, `edit`, `copy` and `retry` take these as flags. By their keys they also stand in the "
        "TOML file of --options, and in the `[defaults]` and `[presets]` of the daemon's config. Flags beat the file, "
        "the file beats a preset, and a preset beats `[defaults]`. Fields and headers are replaced name by name."
    )
    yield _UNITS
    for purpose, group in by_purpose().items():
        yield from (Heading(purpose, level), Terms("flag", [*map(_option, group)], ("key", "default")))
    yield from (Heading("The SPEC of a field", level), _SPEC)
    yield from (Heading("An options file", level), Code(_OPTIONS_FILE, "toml"))


def _option(declared: Declared) -> Term:
    setting = declared.setting
    return Term(
        f"{declared.flag} {setting.metavar or (setting.opposite and '/ ' + setting.opposite)}".strip(),
        setting.help + " May be repeated." * setting.repeatable,
        (f"`{declared.key}`", default_in_words(declared)),
    )


def config() -> Iterator[Block]:
    yield (
        "The daemon needs no config. `scraperd --config FILE` reads one in TOML, and `--check` only validates it. An "
        "unknown key or a wrong value stops the start with exit 2. `scraperctl reload` or SIGHUP applies a change."
    )
    yield _UNITS
    yield from (Heading("Keys"), _keys(Config))
    yield "`[defaults]` and each `[presets.NAME]` hold task options by their keys."
    yield from (
        Heading("Keys of a host"),
        'Each `[hosts."NAME"]` sets a ceiling that no task can go past.',
        _keys(Ceiling),
    )
    yield from (Heading("Keys of the network"), "These stand under `[network]`.", _keys(Network))
    yield from (Heading("Keys of the browser"), "These stand under `[browser]`.", _keys(Browser))
    yield from (Heading("Example"), Code(_CONFIG_FILE, "toml"))


def _keys(struct: type[msgspec.Struct]) -> Terms:
    terms = [
        Term(
            f"[{key}]" if it.setting.metavar == "TABLE" else f"{key} = {it.setting.metavar}",
            it.setting.help,
            (default_in_words(it),),
        )
        for key, it in declarations(struct).items()
    ]
    return Terms("key", terms, ("default",))


def _command(command: click.Command, path: str) -> Iterator[Block]:
    context = click.Context(command, info_name=path)
    yield Code(" ".join([path, *command.collect_usage_pieces(context)]))
    yield from _paragraphs(command.help)
    options = [it for it in command.params if isinstance(it, click.Option) and not it.hidden]
    records = [it.get_help_record(context) for it in options if not isinstance(it, TaskFlag)]
    if terms := [Term(*record) for record in records if record]:
        yield Terms("flag", terms)
    if any(isinstance(option, TaskFlag) for option in options):
        yield "It also takes the task options, and `--options FILE` for a TOML file of them."
    yield from _paragraphs(command.epilog)


def _paragraphs(text: str | None) -> Iterator[Block]:
    """Help as click reads it: a paragraph that starts with \\b keeps its lines."""
    for paragraph in filter(None, inspect.cleandoc(text or "").split("\n\n")):
        if paragraph.startswith("Example: "):
            yield from ("Example:", Code(paragraph.removeprefix("Example: "), "sh"))
        elif "\b" not in paragraph:
            yield " ".join(paragraph.split())
        else:
            lines = [line for line in paragraph.split("\n") if "\b" not in line]
            if lines[0].endswith(":"):
                yield lines.pop(0)
            yield Code(textwrap.dedent("\n".join(lines)), "sh")
