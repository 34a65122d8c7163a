"""Builds the responses of a JSON API that pages with a cursor, behind a login form whose sessions expire."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

SHELVES = 4  # each is a chain of pages
PER_PAGE = 5
ACCOUNT = {"user": "ann", "password": "tea"}
LOGIN, FORM_TARGET, API = "/archive/login", "/archive/enter", "/archive/items"

_FORM = f"""<form method=post action={FORM_TARGET}><input type=hidden name=token value=t0k>
<input name=user><input type=password name=password></form>"""


class PagedApi:
    """The API's state: how many more pages each session may fetch. The server in `slow.py` does the I/O."""

    def __init__(self, pages: int, session_pages: int) -> None:
        """`pages` is the length of each chain of pages, and a session expires after `session_pages` requests."""
        self._pages, self._session_pages = pages, session_pages
        self._left: list[int] = []  # by session

    @property
    def items(self) -> list[str]:
        return [item for shelf in range(SHELVES) for page in range(self._pages) for item in _items(shelf, page)]

    def answer(self, target: str, head: str, body: str) -> bytes:
        url = urlsplit(target)
        if url.path == LOGIN:
            return _response("200 OK", "Content-Type: text/html", _FORM)
        if url.path == FORM_TARGET:
            return self._enter(dict(parse_qsl(body)))
        cookie = re.search(r"\r\nCookie: session=(\d+)", head)
        if cookie is None or not self._left[int(cookie[1])]:
            return _response("302 Found", f"Location: {LOGIN}")
        self._left[int(cookie[1])] -= 1
        query = dict(parse_qsl(url.query))
        page = int(query.get("cursor", 0))
        rows = [{"id": item} for item in _items(int(query["shelf"]), page)]
        data = {"rows": rows, "cursor": page + 1 if page + 1 < self._pages else None}
        return _response("200 OK", "Content-Type: application/json", json.dumps(data))

    def _enter(self, form: dict[str, str]) -> bytes:
        """Answers the login form.

        It sends no redirect, since a client may follow one at once. So every request must wait for the host's delay.
        """
        if form != ACCOUNT | {"token": "t0k"}:
            return _response("403 Forbidden", "Content-Type: text/html", _FORM)
        self._left.append(self._session_pages)
        return _response("200 OK", f"Set-Cookie: session={len(self._left) - 1}", "<a href=/archive/logout>Log out</a>")


def _items(shelf: int, page: int) -> list[str]:
    return [f"{shelf}/{page}/{n}" for n in range(PER_PAGE)]


def _response(status: str, header: str, body: str = "") -> bytes:
    return f"HTTP/1.1 {status}\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
