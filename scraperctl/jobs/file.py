"""Reads a job file, and refuses a mistake in it with the file's name and the key."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from scraperctl.exports.plan import implied_options
from scraperctl.exports.request import ExportRequest
from scraperctl.jobs.outputs import Output, parse_outputs
from scraperctl.lists import check_sources, is_url, source_size
from scraperd.model.errors import BadInput, suggestion
from scraperd.model.option_checks import tables
from scraperd.model.options import Options, check_options, keys_by_flag_name, merge_options
from scraperd.model.settings import Setting, Trait, check_settings, declarations, duration, switch, text, texts
from scraperd.model.text import printable
from scraperd.system.files import read_toml, with_files_read
from scraperd.system.secrets import SecretReader, with_secrets_read

_YEAR = 365 * 86400
_SMALL_LIST_BYTES = 4096  # about a hundred URLs


def _urls(value: object) -> tuple[str, ...]:
    """Checks `urls`. Numbers are allowed, because with `url_template` the list may hold ids."""
    given = value if isinstance(value, list) else [value]
    if not given:
        raise ValueError("it is empty")
    return texts([str(entry) if type(entry) is int else entry for entry in given])


def _outputs(value: object) -> tuple[dict[str, Any], ...]:
    """Checks `output`. A plain text is short for a table with only `to`."""
    given = value if isinstance(value, list) else [value]
    return tables([{"to": entry} if isinstance(entry, str) else entry for entry in given])


class JobSettings(msgspec.Struct, frozen=True, kw_only=True):
    """The keys of a job file that are no task options, because the client acts on them."""

    urls: Annotated[tuple[str, ...], Setting(_urls, "[URL, ...]", "The URLs to start from.")] = ()
    list: Annotated[tuple[str, ...], Setting(texts, "FILE", "A file of URLs, or several.")] = ()
    encoding: Annotated[str | None, Setting(text, "NAME", "The list's charset.")] = None
    max_wait: Annotated[float | None, Setting(duration(0, _YEAR), "DURATION", "How long `run` waits.")] = None
    now: Annotated[bool, Setting(switch, "", "Start at once, in an extra slot.")] = False
    output: Annotated[tuple[dict[str, Any], ...], Setting(_outputs, "TABLE", "Where the rows go.")] = ()


@dataclass(frozen=True, kw_only=True)
class Job:
    """Everything that one run needs: the task's URLs and options, how long to wait for it, and what to write."""

    options: dict[str, Any]  # checked, and ready to send to the daemon
    path: Path | None = None  # None for a run that only a command line describes
    urls: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()  # the files of the list, as `read_sources` takes them
    has_default_list: bool = False  # the file names no URLs, so its list is NAME.list
    encoding: str | None = None
    max_wait: float | None = None
    now: bool = False
    outputs: tuple[Output, ...] = ()
    writes_changes_beside: bool = False  # as with --changes-beside
    owes_changes: bool = False  # the file has an output of changes, even if flags have put another in its place

    def is_small(self) -> bool:
        """Returns whether the job is known to be small: it has a short list, follows no links and needs no browser."""
        finds_urls = (key for key, it in declarations(Options).items() if Trait.FINDS_URLS in it.setting.traits)
        if any(self.options.get(key) for key in (*finds_urls, "render", "render_if_needed")):
            return False
        return sum(map(len, self.urls)) + sum(map(source_size, self.sources)) <= _SMALL_LIST_BYTES

    def task_options(self) -> dict[str, Any]:
        """Returns the options for the task, with those that follow from the job's key and outputs."""
        options = dict(self.options)
        for output in self.outputs:
            options |= implied_options(output.request, options)
        if self.path and (
            options.get("key") or self.owes_changes or any(output.request.changes for output in self.outputs)
        ):
            options.setdefault("since", options["name"])
        elif self.path:
            options.setdefault("compare_runs", True)
        return options


def load_job(path: str | os.PathLike[str], options: Mapping[str, Any] | None = None) -> Job:
    """Reads a job file, and the files that its options name. `options` are task options that override the file's.

    Raises BadInput, naming the file and the key. Selectors and columns are checked by `check_job`, or by a run.
    """
    path = Path(path)
    table, overrides = read_toml(path), check_options(with_secrets_read(options or {}))
    with errors_naming(path):
        _refuse_unknown_keys(table)
        own = {key: table.pop(key) for key in declarations(JobSettings) if key in table}
        settings = JobSettings(**check_settings(JobSettings, own, "key"))
        merged = merge_options(check_options(with_files_read(table, path.parent)), overrides)
        merged.setdefault("name", _default_name(path))
        origins = {"urls": settings.urls, "list": settings.list, "from": merged.get("from")}
        if len(given := [key for key, value in origins.items() if value]) > 1:
            raise BadInput(f"{given[0]} and {given[1]} both say where the URLs come from. Keep one of them.")
        lists = settings.list if given else (f"{path.stem}.list",)
        reader = SecretReader(path.parent)
        urls = tuple(map(reader.text if merged.get("url_template") else reader.url, settings.urls))
        merged = reader.with_secrets(merged)
        outputs = parse_outputs(settings.output, path.parent)
        return Job(
            options=msgspec.to_builtins(merged),
            path=path,
            urls=urls,
            sources=tuple(_beside(path, name) for name in lists),
            has_default_list=not given,
            encoding=settings.encoding,
            max_wait=settings.max_wait,
            now=settings.now,
            outputs=outputs,
            owes_changes=any(output.request.changes for output in outputs),
        )


def check_list_exists(job: Job) -> None:
    """Raises BadInput if a file of the job's list cannot be read."""
    try:
        check_sources(job.sources)
    except BadInput as error:
        if job.has_default_list:
            raise BadInput(f"it has neither urls nor list, and its default list fails: {error}") from None
        raise BadInput(f"list: {error}" if job.path else str(error)) from None


@contextmanager
def errors_naming(path: Path | None) -> Iterator[None]:
    """Puts a job file's name before the message of a BadInput in the block, and writes its flags as the file's keys."""
    try:
        yield
    except BadInput as error:
        if path is None:
            raise
        raise BadInput(printable(f"{path}: {re.sub(r'(?<![^ (])--([a-z-]*[a-z])', _as_key, str(error))}")) from None


def _as_key(flag: re.Match[str]) -> str:
    key = flag[1].replace("-", "_")
    key = keys_by_flag_name().get(key, key)
    is_key = any(key in declarations(settings) for settings in (Options, JobSettings, ExportRequest))
    return f"`{key}`" if is_key else flag[0]


def _refuse_unknown_keys(table: Mapping[str, Any]) -> None:
    known = [*declarations(JobSettings), *(key for key in declarations(Options) if key != "secrets")]
    for key in table:
        if key not in known and key not in keys_by_flag_name():
            if key in declarations(ExportRequest):
                raise BadInput(f"{key} is a key of an output, so it belongs under a line [[output]].")
            if key == "follow":
                raise BadInput("follow leads from one level to the next, so it belongs under a line [[level]].")
            raise BadInput(f"unknown key {key}.{suggestion(key, known)}")


def _default_name(path: Path) -> str:
    """Returns the file's name without .toml. The extension stays where only digits would be left, as in an id."""
    return printable(path.name if path.stem.strip().isdigit() else path.stem)[:200].strip()


def _beside(job_file: Path, source: str) -> str:
    """Returns a source of the list with its path made relative to the job file. Stdin and URLs stay as they are."""
    return source if source == "-" or is_url(source) else str(job_file.parent / Path(source).expanduser())
