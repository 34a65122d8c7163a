"""Builds the POST request of a task that sends a form or a JSON body, filled in from the user's list."""

import msgspec

from scraperd.engine.fetch.context import Attempt, Hop
from scraperd.model.bodies import BodyTemplate, placeholders_in
from scraperd.model.options import Options
from scraperd.web.request import form_post, json_post


def add_body(attempt: Attempt, hop: Hop) -> None:
    """Turns the first hop's request into a POST. On later hops, the redirect decides the method and the body."""
    if not attempt.progress.chain and (body := request_body(attempt)):
        request = hop.request._replace(headers=_body_headers(attempt.options, body))
        hop.request = (form_post if body.is_form else json_post)(request, body.data)


def _body_headers(options: Options, body: BodyTemplate) -> dict[str, bytes]:
    """Returns the headers that go with a body. A JSON body asks for JSON back.

    A Content-Type or Accept header that the user gave takes precedence.
    """
    given = {name.lower(): (name, value.encode()) for name, value in options.headers.items()}
    headers = dict([given["content-type"]]) if "content-type" in given else {}
    return headers if body.is_form or "accept" in given else headers | {"Accept": b"application/json, */*;q=0.8"}


def request_body(attempt: Attempt) -> BodyTemplate | None:
    """Returns the body for this URL, with the list's values and the paging cursor filled in.

    It returns None for a URL that is fetched with GET, as every link that a crawl finds is.
    """
    body, extras = attempt.compiled.body, attempt.entry.extras
    paging = extras.paging if extras else None
    if body is None or not (paging.posts if paging else attempt.entry.provenance is None):
        return None
    # The empty name is that of the placeholder {}, which stands for the value that the list had in place of a URL.
    cells = {"": extras.value} if extras and extras.value is not None else {}
    if placeholders_in(body) - {""}:
        row = attempt.input_row()
        cells |= dict.fromkeys(row.columns, "") | msgspec.json.decode(row.cells or "{}")
    body = body.filled(cells)
    if paging and paging.value is not None and attempt.options.next_param:
        return body.with_value(attempt.options.next_param, paging.value)
    return body
