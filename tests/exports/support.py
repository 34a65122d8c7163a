"""Plans exports as the commands do, and captures what they write."""

import io
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from scraperctl.exports.destination import Destination
from scraperctl.exports.plan import plan_export
from scraperctl.exports.request import parse_request
from scraperctl.exports.write import write_results


def plan(format=None, *, path=None, terminal=False, **keys):
    keys |= {"format": format, "to": path and str(path)}
    request = parse_request({key: value for key, value in keys.items() if value is not None})
    return plan_export(request, stdout_is_terminal=terminal)


@dataclass(frozen=True)
class _Captured(Destination):
    out: Any = None

    def open_raw(self):
        return nullcontext(self.out)


def captured(export, out=None):
    """Returns the same export redirected into memory, and the stream that it writes to."""
    out = out or io.BytesIO()
    return replace(export, destination=_Captured(**vars(export.destination), out=out)), out


def write_items(export, items, *, fields=None, failed=()):
    """Exports one page for each item. The items are kept whole unless there are `fields`.

    `failed` has the list's own columns for further pages, which failed.
    """
    pages = [{"n": n, "ok": True, "url": f"U{n}", "items": [item]} for n, item in enumerate(items)]
    pages += [{"n": 0, "ok": False, "url": row.get("url"), "error": "http", "input": row} for row in failed]
    keys = [] if fields else list({key: None for item in items for key in item})
    task = {"status": "completed", "options": {"each": "li", "fields": fields}, "input_columns": [], "total": 1}
    write_results(export, task | {"item_columns": keys}, [[page] for page in pages])
