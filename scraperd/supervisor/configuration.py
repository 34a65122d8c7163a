"""Reads the config file, and works out a task's options under it."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from scraperd.browser.program import find_program
from scraperd.model.config import Browser, Config
from scraperd.model.errors import BadInput, Refused, suggestion
from scraperd.model.options import Options, apply_options, check_options
from scraperd.model.settings import checked, declarations
from scraperd.page.recipe import compile_recipe
from scraperd.protocol.messages import Change
from scraperd.system.files import read_toml, with_files_read

NEED_A_RESTART = ("socket", "state_dir", "store")
MOST_DEFAULT_ENGINES = 8


class ConfigFile:
    def __init__(self, named: str | None) -> None:
        self._named = named
        self.path: Path | None = None
        self.config = self.read()

    def read(self) -> Config:
        """What the file says now. Raises BadInput, naming the file and the key."""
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
        return self.config.engines or min(len(os.sched_getaffinity(0)), MOST_DEFAULT_ENGINES)


def _checked_config(values: dict[str, Any], folder: Path) -> Config:
    def with_files(table: Any) -> Any:
        return with_files_read(table, folder) if isinstance(table, dict) else table

    values["defaults"] = with_files(values.get("defaults", {}))
    if isinstance(presets := values.get("presets"), dict):
        values["presets"] = {name: with_files(table) for name, table in presets.items()}
    config = Config(**checked(Config, values, "key"))
    for key, table in [("defaults", config.defaults), *((f"presets.{n}", t) for n, t in config.presets.items())]:
        try:
            # A table may hold half of a pair, such as `each`, that the command line completes.
            given = {declarations(Options)[name].attribute: value for name, value in table.items()}
            if "each" in given and not given.get("fields"):
                given["fields"] = {"any": "css:*"}
            options = Options(**given)
            _check_hook(options, Options(), config)
            compile_recipe(options)
            _preset(config, table)
        except BadInput as error:
            raise BadInput(f"{key}: {error}") from None
    return config


def new_options(config: Config, given: Mapping[str, Any]) -> Options:
    """Flags beat a preset, and that beats [defaults]."""
    flags = check_options(given)
    options = apply_options(Options(), config.defaults, _preset(config, config.defaults | flags), flags)
    _check_usable(options, Options(), config)
    if options.needs_browser:
        _check_that_it_starts(config.browser)
    return options


def reviser(config: Config, change: Change) -> Callable[[Options], Options]:
    """What `edit`, `retry` or `copy` makes of a task's options."""
    return partial(_revised_options, config, given=change.options, unset=change.unset)


def _revised_options(config: Config, old: Options, given: Mapping[str, Any], unset: Iterable[str]) -> Options:
    flags = check_options(given)
    options = apply_options(old, _preset(config, flags), flags, unset=unset)
    _check_usable(options, old, config)
    return options


def _preset(config: Config, flags: Mapping[str, Any]) -> Mapping[str, Any]:
    if (name := flags.get("preset")) is None:
        return {}
    if name not in config.presets:
        raise BadInput(f"the daemon's config has no preset {name}.{suggestion(name, config.presets)}")
    return config.presets[name]


def _check_usable(options: Options, old: Options, config: Config) -> None:
    _check_hook(options, old, config)
    compile_recipe(options)
    if options.needs_browser:
        find_program(config.browser)


def _check_hook(options: Options, old: Options, config: Config) -> None:
    hook = options.on_complete
    if hook not in (None, old.on_complete, *config.hooks):
        raise BadInput(
            f"the daemon's config has no hook {hook}; only commands under [hooks] can run."
            + suggestion(str(hook), config.hooks)
        )


def check_doable(browser: Browser, options: Options) -> None:
    """Raises BadInput if this node cannot do what the options ask, as when another one has stored them."""
    compile_recipe(options)
    if options.needs_browser:
        try:
            find_program(browser)
        except Refused as error:
            raise BadInput(str(error)) from None


@lru_cache(maxsize=1)
def _check_that_it_starts(browser: Browser) -> None:
    """Raises Refused, where each URL would else fail in turn."""
    from scraperd.browser.chromium import Chromium

    Chromium(browser).close()
