"""The request record, and functions that build redirects and form, multipart and JSON posts from it."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import webencodings
from requests import PreparedRequest
from requests.structures import CaseInsensitiveDict
from urllib3 import encode_multipart_formdata

from scraperd.model.entry import Initiator
from scraperd.model.urls import Url, shares_origin

_NOT_FOR_FORMS = ("utf-16le", "utf-16be", "replacement")


class Request(NamedTuple):
    """An immutable HTTP request. The task's headers and cookies are added later, by `Profile.apply_headers`."""

    url: Url
    method: str = "GET"
    headers: Mapping[str, bytes] = MappingProxyType({})
    body: bytes | None = None
    initiator: Initiator | None = None  # None if the task itself asks for the URL, as a user does by typing it


def started_by(page: Url, seed: Url) -> Initiator:
    """Returns the initiator of a navigation that `page` starts. `seed` is the listed URL."""
    return Initiator(page.scheme, page.host, shares_origin(page, seed))


def redirected(request: Request, target: Url, seed: Url) -> Request:
    """Returns the GET that follows a redirect. A page's navigation loses the credentials once it has left `seed`."""
    initiator = request.initiator
    if initiator and not shares_origin(request.url, seed):
        initiator = Initiator(initiator.scheme, initiator.host, may_use_credentials=False)
    return Request(target, initiator=initiator)


def prepared(request: Request) -> PreparedRequest:
    """Converts a request to the PreparedRequest that a transport adapter of requests takes."""
    result = PreparedRequest()
    result.method, result.body = request.method, request.body
    result.url = request.url.href  # already encoded as a browser does it; prepare_url would encode it again
    headers: CaseInsensitiveDict[Any] = CaseInsensitiveDict()
    for name, value in request.headers.items():
        headers[name] = value
    result.headers = headers
    return result


def form_post(request: Request, pairs: Iterable[tuple[str, str]], charset: str = "utf-8") -> Request:
    """Returns the request as a POST of a URL-encoded form.

    `charset` is that of the form's page. As in a browser, a character that it cannot encode is sent as `&#N;`.
    """
    return _post(request, "application/x-www-form-urlencoded", _body(data=_encoded(pairs, charset)) or b"")


def multipart_post(request: Request, pairs: Iterable[tuple[str, str]], charset: str = "utf-8") -> Request:
    """Returns the request as a POST of a multipart form, with its text encoded as `form_post` does."""
    fields = [(name.decode(errors="replace"), value) for name, value in _encoded(pairs, charset)]
    body, content_type = encode_multipart_formdata(fields)
    return _post(request, content_type, body)


def _encoded(pairs: Iterable[tuple[str, str]], charset: str) -> list[tuple[bytes, ...]]:
    encoding = webencodings.lookup(charset)
    if encoding is None or encoding.name in _NOT_FOR_FORMS:
        encoding = webencodings.UTF8
    return [tuple(webencodings.encode(text, encoding, "xmlcharrefreplace") for text in pair) for pair in pairs]


def json_post(request: Request, value: object) -> Request:
    """Returns the request as a POST of the value in JSON."""
    return _post(request, "application/json", _body(json=value) or b"null")


def _body(data: Any = None, json: Any = None) -> bytes | None:
    """Encodes form data or a JSON value with requests' own encoder."""
    built = PreparedRequest()
    built.prepare_headers(None)
    built.prepare_body(data, None, json)
    body: Any = built.body
    return body.encode() if isinstance(body, str) else body


def _post(request: Request, content_type: str, body: bytes) -> Request:
    """Returns the request as a POST of this body. A Content-Type that the request already has is kept."""
    headers = CaseInsensitiveDict(request.headers)
    headers.setdefault("Content-Type", content_type.encode())
    return request._replace(method="POST", headers=dict(headers), body=body)
