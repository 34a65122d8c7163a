"""Reads and validates the daemon's config file, and combines its defaults and presets with a task's own options."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from scraperd.model.config import Browser, Config
from scraperd.model.errors import BadInput, Refused, suggestion
from scraperd.model.options import Options, apply_options, check_each_level, check_options, merge_options, options_with
from scraperd.model.settings import Trait, check_settings
from scraperd.page.recipe import compile_part, compile_recipe
from scraperd.protocol.messages import OptionChangeRequest
from scraperd.system.files import read_toml, with_files_read

KEYS_NEEDING_RESTART = ("socket", "state_dir", "store")
MAX_DEFAULT_ENGINES = 8


class ConfigFile:
    """Holds the config that is in force, and knows which file it came from.

    A reload replaces `config`, so other parts keep this object and read `config` each time that they need it.
    """

    def __init__(self, named: str | None) -> None:
        self._named = named
        self.path: Path | None = None
        self.config = self.read()

    def read(self) -> Config:
        """Reads and returns the file's present contents, without applying them.

        Raises BadInput, naming the file and the key.
        """
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "scraperd" / "scraperd.toml"
        self.path = Path(self._named) if self._named else usual if os.access(usual, os.F_OK) else None
        if self.path is None:
            return Config()
        values = read_toml(self.path)
        try:
            return _checked_config(values, self.path.parent)
        except BadInput as error:
            raise BadInput(f"{self.path}: {error}") from None

    @property
    def engines(self) -> int:
        """The number of engines to run. Unless the config sets it, there is one for each usable core, up to a limit."""
        return self.config.engines or min(len(os.sched_getaffinity(0)), MAX_DEFAULT_ENGINES)


def _checked_config(values: dict[str, Any], folder: Path) -> Config:
    """Builds a `Config` from parsed TOML, and checks its defaults and presets.

    Files that they name are relative to `folder`.
    """

    def with_files(table: Any) -> Any:
        return with_files_read(table, folder) if isinstance(table, dict) else table

    values["defaults"] = with_files(values.get("defaults", {}))
    if isinstance(presets := values.get("presets"), dict):
        values["presets"] = {name: with_files(table) for name, table in presets.items()}
    config = Config(**check_settings(Config, values, "key"))
    for key, table in [("defaults", config.defaults), *((f"presets.{n}", t) for n, t in config.presets.items())]:
        try:
            _check_hook(compile_part(table).options, Options(), config)
            _preset(config, table)
        except BadInput as error:
            raise BadInput(f"{key}: {error}") from None
    return config


def new_options(config: Config, given: Mapping[str, Any]) -> Options:
    """Returns a new task's validated options. The given ones override the preset, which overrides `[defaults]`."""
    flags = _checked_flags(config, given)
    options = apply_options(Options(), config.defaults, _preset(config, config.defaults | flags), flags)
    _check_usable(options, Options(), config)
    if options.needs_browser:
        _check_browser_starts(config.browser)
    return options


def options_editor(config: Config, change: OptionChangeRequest) -> Callable[[Options], Options]:
    """Returns a function that applies the option changes of an `edit`, `retry` or `copy` request to a task's options.

    The store calls it inside the transaction, so that two edits at once cannot undo each other.
    """
    return partial(_edited_options, config, given=change.options, unset=change.unset)


def _edited_options(config: Config, old: Options, given: Mapping[str, Any], unset: Iterable[str]) -> Options:
    flags = _checked_flags(config, given)
    options = apply_options(old, _preset(config, flags), flags, unset=unset)
    _check_usable(options, old, config)
    return options


def _checked_flags(config: Config, given: Mapping[str, Any]) -> dict[str, Any]:
    """Checks a client's options. If a level of a job names a preset, the preset supplies that level's defaults."""
    flags = check_options(given)
    if any("preset" in level for level in flags.get("level", ())):
        flags = check_options(flags | {"level": [merge_options(_preset(config, it), it) for it in flags["level"]]})
    return flags


def _preset(config: Config, flags: Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns the options of the preset that `flags` names, which are empty if it names none."""
    if (name := flags.get("preset")) is None:
        return {}
    if name not in config.presets:
        raise BadInput(f"the daemon's config has no preset {name}.{suggestion(name, config.presets)}")
    return config.presets[name]


def _check_usable(options: Options, old: Options, config: Config) -> None:
    """Raises if the options name an unknown hook, have an invalid selector, or need a browser that is not installed.

    A hook that the task already had in `old` is accepted, even if this node's config lacks it.
    """
    _check_hook(options, old, config)
    check_each_level(options, compile_recipe)
    if options.needs_browser:
        _check_browser_installed(config.browser)


def _check_hook(options: Options, old: Options, config: Config) -> None:
    for attribute, hook in options_with(Trait.NAMES_HOOK, options).items():
        if hook not in (None, getattr(old, attribute), *config.hooks):
            raise BadInput(
                f"the daemon's config has no hook {hook}; only commands under [hooks] can run."
                + suggestion(hook, config.hooks)
            )


def check_supported(browser: Browser, options: Options) -> None:
    """Raises BadInput if this node cannot run a stored task, because it lacks a browser or an extraction step."""
    check_each_level(options, compile_recipe)
    if options.needs_browser:
        try:
            _check_browser_installed(browser)
        except Refused as error:
            raise BadInput(str(error)) from None


def _check_browser_installed(browser: Browser) -> None:
    from scraperd.browser.launcher import find_program

    find_program(browser)


@lru_cache(maxsize=1)
def _check_browser_starts(browser: Browser) -> None:
    """Starts and closes the browser, once for each config.

    If the browser is broken, the task is thus refused at once, and does not fail URL by URL.
    """
    from scraperd.browser.pool import Chromium

    Chromium(browser).close()
