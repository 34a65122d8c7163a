"""Which lost requests make a rendered page incomplete, and which values count as placeholders. No browser is needed."""

import pytest

from scraperd.browser.request_names import purpose_of
from scraperd.browser.traffic import Fulfilment, Subrequest
from scraperd.engine.render.lost_requests import PageFacts, Shortfall, requests_that_cost_data
from scraperd.model.errors import FetchError
from scraperd.page.placeholders import is_placeholder, may_be_placeholder

PAGE = "https://shop.example/teas"
LIST = PageFacts("shop.example", is_list=True, values=[{"name": "Assam"}, {"name": "Sencha"}])
PRODUCT = PageFacts("shop.example", values={"name": "Assam", "price": 5})
NO_PRICE = PRODUCT._replace(shortfall=Shortfall.MISSING, missing_words=frozenset({"price"}))
BLANK = PRODUCT._replace(shortfall=Shortfall.BLANK)


def request(url, outcome=200, body=b"{}", kind="Fetch", method="GET", **more):
    """`outcome` is a status, the kind of an error, or None for a request that is still open."""
    url = url if "://" in url else f"https://shop.example{url}"
    made = Subrequest(url, kind, method, hash(url), purpose_of(url, PAGE), body_start=body, **more)
    if isinstance(outcome, int):
        made.response = Fulfilment(outcome, [], b"")
    elif outcome:
        made.error, made.failure_reason = FetchError(outcome, "it failed"), "it failed"
    return made


def rows(url):
    return request(url, body=b'[{"name": "Assam"}]')


@pytest.mark.parametrize(
    ("page", "requests"),
    [
        *((LIST, [rows("/api?page=1"), request("/api?page=2", how)]) for how in (503, 401, 403, "robots", None)),
        (LIST, [rows("/api?page=1"), request("/api?page=2", body=b"")]),
        (LIST, [rows("/api?page=1"), request("/api?page=2", body=b'{"errors": [{"message": "Busy"}]}')]),
        (LIST, [rows("/api?page=3"), request("/api?page=2", 404)]),
        (LIST, [rows("/api/teas"), request("/api/pots", 500)]),
        (LIST, [rows("/api/teas"), request("/api/pots", "too_large")]),
        (LIST, [rows("/api/events/1"), request("/api/events/2", 500)]),
        (LIST, [rows("https://search.example/q/1"), request("https://search.example/q/2", "connect")]),
        (LIST, [request("https://search.example/q", 502, cause="click", round=1)]),
        (LIST, [request("/more"), request("/more", 500, cause="click", round=1)]),
        (PRODUCT._replace(is_unchanged=True), [request("/api/item", 500)]),
        (PRODUCT, [request("/api/search", 500, cause="action", round=1)]),
        (NO_PRICE, [request("/api/item", None)]),
        (NO_PRICE, [request("/api/item", 403)]),
        (NO_PRICE, [request("https://cdn.example/app.js", 503, kind="Script")]),
        (NO_PRICE, [request("https://other.example/getPrice", "robots")]),
        (NO_PRICE._replace(shortfall=Shortfall.VANISHED), [request("/api/stats", 500)]),
        (BLANK, [request("https://cdn.example/app.js", "denied", kind="Script")]),
        (BLANK, [request("/app.js", 404, kind="Script")]),
        (BLANK, [request("wss://shop.example/feed", "render", kind="WebSocket")]),
    ],
)
def test_a_request_that_may_have_held_data_counts(page, requests):
    assert requests_that_cost_data(requests, page) == requests[-1:]


@pytest.mark.parametrize("page", [LIST, PRODUCT, PRODUCT._replace(is_unchanged=True), NO_PRICE])
@pytest.mark.parametrize(
    "lost",
    [
        request("/analytics/v2", 503, method="POST"),
        request("/collect", "connect", cause="scroll", round=1),
        request("/x", 500, is_read=False),
        request("/x", body=b"", method="POST"),
        request("/api/longPoll?since=7", None),
        request("/api/me", 401),
        request("/api/reviews/7", 404),
        request("/photo.png", 500, kind="Image"),
        request("https://www.googletagmanager.com/gtm.js", "timeout", kind="Script"),
        request("https://bidder.example/auction", "robots", cause="scroll", round=1),
        request("wss://shop.example/feed", "render", kind="WebSocket"),
    ],
    ids=lambda lost: lost.url,
)
def test_trackers_long_polls_and_plain_refusals_do_not_count(page, lost):
    assert not requests_that_cost_data([rows("/api?page=1"), lost], page)


@pytest.mark.parametrize(
    ("page", "requests"),
    [
        (LIST, [rows("/api?page=1"), request("/api?page=2", 404)]),
        (LIST, [request("/api", 503), rows("/api")]),
        (LIST, [rows("/api"), request("/api/recommendations", 500)]),
        (LIST, [rows("/api"), request("https://other.example/1"), request("https://other.example/2", 500)]),
        (PRODUCT, [rows("/api/item"), request("/api/reviews", 500)]),
        (PRODUCT._replace(is_unchanged=True), [request("/api/anything", None)]),
    ],
)
def test_a_page_whose_data_is_whole_may_lose_other_requests(page, requests):
    assert not requests_that_cost_data(requests, page)


@pytest.mark.parametrize(
    "value",
    [
        "Loading…",
        "Loading prices...",
        "Wird geladen …",
        "読み込み中...",
        "{{ tea.name }}",
        "${{ price }}",
        ["Loading…"],
    ],
)
def test_a_placeholder_is_recognized(value):
    assert is_placeholder(value) and may_be_placeholder(value)


@pytest.mark.parametrize("value", ["Loading", "$0.00", "0,00 €", "0 kr", 0, "—", "NaN", "Price: {{ price }}"])
def test_an_ambiguous_value_counts_only_as_a_possible_placeholder(value):
    assert may_be_placeholder(value) and not is_placeholder(value)


@pytest.mark.parametrize("value", ["Loading dock ramp", "To be continued…", "$0.50", "10", False, 4.5, ["Assam", "—"]])
def test_a_real_value_is_not_taken_for_a_placeholder(value):
    assert not may_be_placeholder(value)


@pytest.mark.parametrize(
    ("body", "is_lost"),
    [
        (b'{"data": null, "errors": [{"message": "Busy"}]}', True),
        (b'{"data": {"teas": null}, "errors": [{"message": "Busy"}]}', True),
        (b'{"success": false, "error": "db"}', True),
        (b'{"error": {"code": 0, "message": "db"}}', True),
        (b'{"errors": [{"trace": "a long one that is cu', True),
        (b'{"error": "0", "items": [1]}', False),
        (b'{"error": "0", "items": [1, 2, ', False),
        (b'{"error": {"code": 0}, "data": [1]}', False),
        (b'{"errors": [{"message": "No image"}], "data": {"teas": [1]}}', False),
        (b'{"success": false, "message": "No more posts"}', False),
        (b'[{"status": "error"}]', False),
    ],
)
def test_an_error_with_status_200_is_told_from_an_answer(body, is_lost):
    assert bool(requests_that_cost_data([rows("/api?page=1"), request("/api?page=2", body=body)], LIST)) == is_lost
