"""The sample site's requests and responses, and the layout that its pages share."""

import json
from typing import NamedTuple


class SampleRequest(NamedTuple):
    """The parts of a request that a page depends on. `body` is None for a GET, and header names are in lower case."""

    query: dict[str, str]
    body: dict[str, object] | None
    headers: dict[str, str]
    cookies: dict[str, str]


class SampleResponse(NamedTuple):
    """A response of the sample site."""

    status: int
    body: str = ""
    content_type: str = "text/html"
    location: str | None = None
    cookie: str | None = None


def page(title: str, description: str, body: str) -> SampleResponse:
    return SampleResponse(
        200,
        f'<!doctype html>\n<html lang="en">\n<title>{title}</title>\n'
        f'<meta name="description" content="{description}">\n'
        '<nav><a href="/">Home</a> <a href="/shop/">Shop</a> <a href="/about">About</a></nav>\n'
        f"<main>\n<h1>{title}</h1>\n<p>{description}</p>\n{body}\n</main>\n</html>\n",
    )


def json_response(value: object, status: int = 200) -> SampleResponse:
    return SampleResponse(status, json.dumps(value), "application/json")


def not_found() -> SampleResponse:
    return page("Not found", "There is no such page.", "")._replace(status=404)
