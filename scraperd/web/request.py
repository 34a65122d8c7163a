"""The request record, and functions that build requests for redirects, forms and JSON bodies."""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple
from urllib.parse import urlencode

from requests import PreparedRequest
from requests.structures import CaseInsensitiveDict
from urllib3 import encode_multipart_formdata

from scraperd.formats.charsets import codec_of
from scraperd.model.entry import Initiator
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_URL_CHARS
from scraperd.model.submission import Submission
from scraperd.model.urls import Url, parse_url, shares_origin, site_of
from scraperd.web.addresses import is_secure

_RELATIONS = (b"same-origin", b"same-site", b"cross-site", b"none")  # the values of Sec-Fetch-Site, closest first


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
    """Returns the GET request that follows a redirect to `target`.

    It keeps Accept and, for a secure target, the Sec-Fetch-* headers. It drops all others, since they describe the body
    or the old URL. If a page started the navigation, it may no longer use the task's credentials once it has left the
    origin of the listed URL, `seed`.
    """
    initiator = request.initiator
    if initiator and not shares_origin(request.url, seed):
        initiator = Initiator(initiator.scheme, initiator.host, may_use_credentials=False)
    headers = {}
    for name, value in request.headers.items():
        if name.lower() == "accept" or (name.lower().startswith("sec-fetch-") and is_secure(target)):
            is_relation = name.lower() == "sec-fetch-site" and value in _RELATIONS
            headers[name] = max(value, _relation(request.url, target), key=_RELATIONS.index) if is_relation else value
    return Request(target, headers=headers, initiator=initiator)


def navigation_headers(page: Url | None, target: Url) -> dict[str, bytes]:
    """Returns the Referer and Sec-Fetch-* headers with which a browser goes from a page to a URL.

    `page` is None for a URL that the user types. As in a browser, only a secure URL gets the Sec-Fetch-* headers.
    """
    headers = {}
    if page and not _is_downgrade(page, target):
        headers["Referer"] = (page.origin + (page.target if page.origin == target.origin else "/")).encode()
    if is_secure(target):
        headers["Sec-Fetch-Site"] = _relation(page, target) if page else b"none"
        headers |= {"Sec-Fetch-Mode": b"navigate", "Sec-Fetch-User": b"?1", "Sec-Fetch-Dest": b"document"}
    return headers


def fetch_metadata(page: Url | None, urls: Sequence[Url], mode: str, destination: str) -> dict[str, bytes]:
    """Returns the Sec-Fetch-* headers of a request that a page makes.

    `urls` is the request's redirect chain, which ends with its own URL. `page` is None if the page or frame has no
    origin of its own, or if it is not known which frame made the request.
    """
    if not is_secure(urls[-1]):
        return {}
    site = max((_relation(page, url) for url in urls), key=_RELATIONS.index) if page else b"cross-site"
    return {"Sec-Fetch-Site": site, "Sec-Fetch-Mode": mode.encode(), "Sec-Fetch-Dest": destination.encode()}


def _relation(page: Url, target: Url) -> bytes:
    if page.origin == target.origin:
        return b"same-origin"
    is_same_site = page.scheme == target.scheme and site_of(page.host) == site_of(target.host)
    return b"same-site" if is_same_site else b"cross-site"


def _is_downgrade(page: Url, target: Url) -> bool:
    return page.scheme == "https" and not is_secure(target)


def form_request(form: Submission, page: Url, seed: Url) -> Request:
    """Returns the request that a browser sends for a form on `page`. `seed` is the listed URL.

    As in a browser, a character that the form's charset cannot encode is sent as `&#N;`.
    """
    encode = codec_of(form.charset).encode
    pairs = [
        (encode(name, "xmlcharrefreplace")[0], encode(value, "xmlcharrefreplace")[0]) for name, value in form.pairs
    ]
    query = urlencode(pairs, safe="*")
    url = parse_url(f"{form.action.partition('?')[0]}?{query}" if form.method == "GET" else form.action)
    if url is None:
        raise FetchError("bad_url", f"the form's values make a URL longer than {MAX_URL_CHARS} characters")
    headers, initiator = navigation_headers(page, url), started_by(page, seed)
    if form.method == "GET":
        return Request(url, headers=headers, initiator=initiator)
    headers["Origin"] = b"null" if _is_downgrade(page, url) else page.origin.encode()
    request = Request(url, headers=headers, initiator=initiator)
    if form.enctype == "text/plain":
        return _post(request, form.enctype, b"".join(b"%s=%s\r\n" % pair for pair in pairs))
    if form.enctype == "multipart/form-data":
        no_file, file_inputs = ("", b"", "application/octet-stream"), set(form.file_inputs)
        parts = zip((name for name, _ in form.pairs), (value for _, value in pairs), strict=True)
        body, content_type = encode_multipart_formdata(
            [(name, no_file if name in file_inputs else value) for name, value in parts]
        )
        return _post(request, content_type, body)
    return _post(request, form.enctype, query.encode())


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


def form_post(request: Request, pairs: Iterable[tuple[str, str]]) -> Request:
    """Returns the request as a POST of these names and values, URL-encoded in UTF-8."""
    return _post(request, "application/x-www-form-urlencoded", _body(data=list(pairs)) or b"")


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
