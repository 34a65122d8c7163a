"""Builds the POST request of a task that sends a form or a JSON body, filled in from the user's list."""

from typing import Any

import msgspec

from scraperd.engine.fetch.context import Attempt, Hop
from scraperd.model.bodies import BodyTemplate
from scraperd.model.secrets import hide_in_column
from scraperd.web.request import Request, form_post, json_post

# Rails takes a list that ends in */* for a browser's, and answers with HTML.
_ACCEPT_JSON = b"application/json, application/*;q=0.9, text/*;q=0.8"


def ask_for_json(attempt: Attempt, hop: Hop) -> None:
    """Asks for JSON on every hop, since many APIs otherwise answer with HTML.

    A JSON body alone says nothing about the pages that its answer links to.
    """
    if attempt.options.submit and has_body(attempt) and not attempt.progress_extras.is_submitted:
        return  # This hop asks for the page with the form.
    if attempt.options.takes_json_items or attempt.entry.is_start or attempt.paging.before:
        hop.request = hop.request._replace(headers={**hop.request.headers, "Accept": _ACCEPT_JSON})


def add_body(attempt: Attempt, hop: Hop) -> None:
    """Turns the first hop's request into a POST. On later hops, the redirect decides the method and the body."""
    if not attempt.progress.chain:
        hop.request = with_body(attempt, hop.request)


def with_body(attempt: Attempt, request: Request) -> Request:
    """Returns the request as a POST, if this URL has a body. A Content-Type that the user gave takes precedence."""
    if attempt.options.submit or (body := request_body(attempt)) is None:  # The values of --submit go in its form.
        return request
    given = attempt.options.headers.items()
    request = request._replace(
        headers={name: value.encode() for name, value in given if name.lower() == "content-type"}
    )
    return (form_post if body.is_form else json_post)(request, body.data)


def has_body(attempt: Attempt) -> bool:
    """Returns whether the task's body, or its --submit, applies to this URL. It never applies to a link."""
    extras = attempt.entry.extras
    return extras.paging.posts if extras and extras.paging else attempt.entry.is_start


def request_body(attempt: Attempt) -> BodyTemplate | None:
    """Returns the body for this URL, if it has one, with the list's values and the paging cursor filled in."""
    body = attempt.compiled.body
    if body is None or not has_body(attempt):
        return None
    body = body.filled(list_values(attempt))
    value = (attempt.end_check or attempt.paging).value
    if value is not None and attempt.options.next_param:
        return body.with_value(attempt.options.next_param, value)
    return body


def list_values(attempt: Attempt) -> dict[str, Any]:
    """Returns the values from this URL's row of the user's list, by the names of the placeholders that take them."""
    extras = attempt.entry.extras
    # The empty name is that of the placeholder {}, which stands for the value that the list had in place of a URL.
    cells = {"": extras.value} if extras and extras.value is not None else {}
    if attempt.options.placeholders - {""}:
        row = attempt.input_row()
        cells |= dict.fromkeys(row.columns, "") | msgspec.json.decode(row.cells or "{}") | attempt.entry.carried
        if "" in cells:  # The column that shows the list's value has its secrets hidden.
            shown = hide_in_column(attempt.options.secrets, cells[""])
            cells |= {name: cells[""] for name, cell in cells.items() if cell == shown}
    return cells
