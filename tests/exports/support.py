"""Plans exports as the commands do, and captures what they write."""

import io
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from scraperctl.exports.destination import Destination
from scraperctl.exports.request import parse_request, plan_export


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
