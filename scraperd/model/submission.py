"""The record of a filled-in HTML form. `page/forms.py` makes it, and `web/request.py` turns it into a request."""

from typing import Literal

import msgspec

Enctype = Literal["application/x-www-form-urlencoded", "multipart/form-data", "text/plain"]


class Submission(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a browser sends for a form, before it is encoded."""

    action: str  # an absolute HTTP URL
    method: Literal["GET", "POST"]
    pairs: list[tuple[str, str]]  # the names and values, in the order in which they are sent
    enctype: Enctype = "application/x-www-form-urlencoded"
    charset: str = "utf-8"
    file_inputs: list[str] = []  # the names of the pairs that stand for a file input with no file chosen
