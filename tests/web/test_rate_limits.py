"""What responses say about rate limits, in the forms that real services use."""

import time
from email.utils import formatdate

import pytest

from scraperd.model.limits import MAX_RETRY_AFTER
from scraperd.web.refusals import is_throttling, requested_wait, wait_for_quota, wait_in_body
from scraperd.web.response import InMemoryBody, Peer, Response

NOW = 1_800_000_000  # 15 January 2027, 08:00:00 UTC


def answer(status, *lines, date=NOW):
    headers = [tuple(line.split(": ", 1)) for line in lines]
    headers += [("Date", formatdate(date, usegmt=True))] if date else []
    return Response(status, "", headers, InMemoryBody(b""), Peer(None, False))


@pytest.mark.parametrize(
    ("lines", "seconds"),
    [
        (["Retry-After: 7"], 7),
        (["Retry-After: 1.5"], 1.5),
        (["Retry-After: " + "9" * 5000], MAX_RETRY_AFTER),
        (["Retry-After: Fri, 15 Jan 2027 08:00:30 GMT"], 30),
        (["Retry-After: Friday, 15-Jan-27 08:00:30 GMT"], 30),
        (["Retry-After: Fri Jan 15 08:00:30 2027"], 30),
        (["Retry-After: Fri, 15 Jan 2027 07:00:00 GMT"], 0),
        (["Retry-After: Fri, 15 Jan 99999999999999999999 08:00:00 GMT"], None),
        *(([f"Retry-After: {garbled}"], None) for garbled in ("", "-5", "soon", "nan", "\xb2")),
        (["Retry-After: 7", "RateLimit: a;r=0;t=90"], 7),
        (["Retry-After: soon", "RateLimit: a;r=0;t=90"], 90),
        (["X-RateLimit-Remaining: 0", f"X-RateLimit-Reset: {NOW + 40}"], 40),
        (["X-RateLimit-Remaining: 0.0", f"X-RateLimit-Reset: {NOW + 40}000"], 40),
        (["X-RateLimit-Remaining: 12", f"X-RateLimit-Reset: {NOW + 40}"], None),
        ([f"x-rate-limit-reset: {NOW - 40}"], 0),
        ([f"X-RateLimit-Reset: {NOW + 86400}"], MAX_RETRY_AFTER),
        (["X-RateLimit-Reset: " + "9" * 5000], MAX_RETRY_AFTER),
        (["X-RateLimit-Reset: 2027-01-15T08:01Z"], 60),
        (["X-RateLimit-Reset: Fri, 15 Jan 2027 08:00:30 GMT"], 30),
        (["X-RateLimit-Reset: never"], None),
        (["RateLimit-Remaining: 0", "RateLimit-Reset: 12"], 12),
        (["RateLimit: limit=100, remaining=0, reset=25"], 25),
        (["RateLimit: limit=100, remaining=3, reset=25"], None),
        (['RateLimit: "minute"; r=0; t=20; pk=:cHsd:, "day";r=5;t=900'], 20),
        (['RateLimit: "minute";t=20;r=0', 'RateLimit: "hour";r=0;t=900'], 900),
        (['RateLimit: "odd,;t=99";r=0;t=4'], 4),
        (['RateLimit: "default";r=0'], None),
        ([], None),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_403_is_throttling_if_it_names_a_wait(lines, seconds):
    wait = requested_wait(response := answer(403, *lines))
    assert (wait and wait.seconds, is_throttling(response)) == (seconds, seconds is not None)


def test_a_time_is_counted_on_our_clock_if_the_response_has_no_date():
    response = answer(429, f"X-RateLimit-Reset: {int(time.time()) + 1000}", date=None)
    assert 900 < requested_wait(response).seconds <= 1000


def test_a_good_answer_asks_for_a_wait_only_if_it_is_fresh_and_says_that_nothing_remains():
    used_up = "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 9"
    assert wait_for_quota(answer(200, *used_up, "Age: 0")) == (9, "X-RateLimit-Reset")
    assert not any(wait_for_quota(answer(200, *lines)) for lines in ([*used_up, "Age: 10"], used_up[1:], []))


def test_a_secondary_limit_that_only_the_body_names_takes_a_minute():
    body = b'{"message": "You have exceeded a secondary rate limit."}'
    assert wait_in_body(answer(403, "X-RateLimit-Remaining: 40"), body).seconds == 60
    assert not wait_in_body(answer(403, "Retry-After: 5"), body) and not wait_in_body(answer(403), b"Forbidden")
