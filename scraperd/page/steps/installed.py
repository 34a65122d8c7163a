"""Steps that installed packages add, through the entry point group `scraperd.steps`."""

import copy
import json
from typing import Any

from scraperd.model.errors import FetchError
from scraperd.page.steps.step import Scope, Step, to_json
from scraperd.page.structured.json_data import storable

GROUP = "scraperd.steps"


def installed_names() -> set[str]:
    from importlib.metadata import entry_points

    return entry_points(group=GROUP).names


def installed_step(name: str) -> Step:
    from importlib.metadata import entry_points

    entry = entry_points(group=GROUP)[name]
    try:
        function = entry.load()
    except (Exception, SystemExit) as error:
        raise ValueError(f"the installed step {name} ({entry.value}) does not load: {error!r:.200}") from None
    if not callable(function):
        raise ValueError(f"the installed step {name} ({entry.value}) is no function")

    def follow(value: Any, scope: Scope) -> list[Any]:
        given = to_json(value)
        try:
            made = function(copy.deepcopy(given))  # other fields share the value
        except (Exception, SystemExit) as error:
            detail = f"the step {name} ({entry.value}) raised {error!r:.200} on {given!r:.100}"
            raise FetchError("parse", detail) from None
        try:
            return [storable(json.loads(json.dumps(made)))]
        except (TypeError, ValueError, RecursionError):
            raise FetchError("parse", f"the step {name} ({entry.value}) gave {made!r:.100}, which is no JSON") from None

    return Step(follow=follow, takes_lists=True)
