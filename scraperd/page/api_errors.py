"""This module finds the error that an API reports in a JSON object, which often comes with status 200."""

import json
import re
from typing import Any

_NO_ERROR = re.compile(r"(?:0*|200|ok|false|none|null|success\w*|no[ _]?errors?)\.?", re.IGNORECASE)
_MEMBER_NAME = re.compile(r'\s*[{,]\s*"((?:[^"\\]|\\.)*+)"\s*:\s*')


def reported_error(data: dict[str, Any]) -> Any:
    """Returns the value that describes the object's error, or None if the object is not marked as an error."""
    message = message_in(data)
    if error := next(filter(_is_error, (data.get("errors"), data.get("error"))), None):
        return message if isinstance(error, int) and message else error
    if data.get("success") is False or data.get("ok") is False or str(data.get("status")).lower() in ("error", "fail"):
        return message or data
    return None


def message_in(data: dict[str, Any]) -> Any:
    return data.get("message") or data.get("detail") or data.get("msg")


def _is_error(value: Any) -> bool:
    """Says whether the value of an `error` key is one. Many APIs always send the key, with "0" or {"code": 0}."""
    members = value.values() if isinstance(value, dict) else [value]
    return any(each and not _NO_ERROR.fullmatch(str(each)) for each in members)


def leading_members(start: bytes) -> dict[str, Any]:
    """Returns the members of a JSON object, of which only the start may be known. A value that was cut is "…"."""
    text, decoder, at = start.decode("utf-8-sig", "replace"), json.JSONDecoder(), 0
    members: dict[str, Any] = {}
    while name := _MEMBER_NAME.match(text, at):
        try:
            members[name[1]], at = decoder.raw_decode(text, name.end())
        except (ValueError, RecursionError):
            return members | {name[1]: "…"}
    return members
