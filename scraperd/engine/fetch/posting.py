"""The stage that makes a POST of a listed URL's request, and the row whose values go into it."""

import msgspec

from scraperd.engine.fetch.attempt import Attempt, Hop
from scraperd.engine.lookups import Lookups
from scraperd.model.bodies import Body, places_in
from scraperd.model.options import Options
from scraperd.protocol.link import Question, RowInput
from scraperd.web.request import form_post, json_post


def make_post(lookups: Lookups, attempt: Attempt, hop: Hop) -> None:
    """For the first hop alone: a redirect says for itself how it goes on."""
    if not attempt.progress.chain and (body := body_for(lookups, attempt)):
        request = hop.request._replace(headers=_headers(attempt.options, body))
        hop.request = (form_post if body.is_form else json_post)(request, body.data)


def _headers(options: Options, body: Body) -> dict[str, bytes]:
    """The task's own Content-Type stands. Whoever sends JSON wants JSON back, unless the task says otherwise."""
    given = {name.lower(): (name, value.encode()) for name, value in options.headers.items()}
    headers = dict([given["content-type"]]) if "content-type" in given else {}
    return headers if body.is_form or "accept" in given else headers | {"Accept": b"application/json, */*;q=0.8"}


def body_for(lookups: Lookups, attempt: Attempt) -> Body | None:
    """What the attempt's URL is sent; None if it is fetched with GET."""
    body, more = attempt.brief.body, attempt.entry.more
    paging = more.paging if more else None
    if body is None or not (paging.posts if paging else attempt.entry.trail is None):
        return None
    cells = {"": more.value} if more and more.value is not None else {}
    if places_in(body) - {""}:
        row = input_of(lookups, attempt)
        cells |= dict.fromkeys(row.columns, "") | msgspec.json.decode(row.cells or "{}")
    body = body.filled(cells)
    if paging and paging.value is not None and attempt.options.next_param:
        return body.with_value(attempt.options.next_param, paging.value)
    return body


def input_of(lookups: Lookups, attempt: Attempt) -> RowInput:
    if attempt.input is None:
        with attempt.budget:
            answer = lookups.ask(Question("input", attempt.place.task, attempt.n))
        attempt.input = msgspec.msgpack.decode(answer, type=RowInput) if answer else RowInput(None, [])
    return attempt.input
