"""The benchmarks' checks can find a fault, without which a count of 0 from the chaos run would mean nothing."""

import pytest

from bench.chaos.tasks import count_list_results, fetched_again
from bench.pages import BenchPage
from bench.servers.site import LoggedRequest, PolitenessLimit, RequestLog, breaches
from bench.speed.profile import by_package


def page(start, end, host="a", target="/0/0"):
    return LoggedRequest(start, end, host, target)


@pytest.mark.parametrize(
    ("requests", "early"),
    [
        ([page(0, 1), page(0, 2), page(4, 5), page(5, 6)], []),
        ([page(0, 1), page(0, 2), page(3.75, 5)], [0.25]),
        ([page(0, 9), page(1, 9), page(2, 9)], [10]),
        ([page(0, 1), page(0, 1), page(0, 1, host="b")], []),
        ([page(0, 1), page(0, 1, target="/robots.txt"), page(1, 2)], []),
        ([page(0, 1), page(0, 1), page(2, 3, target="/robots.txt")], [2]),
    ],
)
def test_a_breach_is_a_request_that_came_while_all_permits_were_held(requests, early):
    assert list(breaches(requests, PolitenessLimit(permits=2, delay=3)).values()) == early


def test_lost_doubled_and_wrong_results_are_counted():
    urls = [f"http://a/0/{n}" for n in range(4)]
    results = [{"url": urls[n], "ok": True, "title": title} for n, title in [(0, "T"), (0, "T"), (1, "X"), (2, "T")]]
    counts = count_list_results(urls, results, [BenchPage(b"", "T", {})])
    assert counts == {"results lost": 1, "results doubled": 1, "results wrong": 1}


def test_only_pages_count_as_fetched_again():
    assert fetched_again([page(0, 1), page(2, 3), *[page(4, 5, target="/robots.txt")] * 2]) == 1


def test_a_half_written_line_of_the_log_waits_for_its_end(tmp_path):
    log = RequestLog(tmp_path / "log")
    log.path.write_text("5 1 a /0/0\n7 1 a /0")
    assert log.take(settle=False) == [page(4, 5)]
    log.path.write_text("5 1 a /0/0\n7 1 a /0/1\n")
    assert log.take(settle=False) == [page(6, 7, target="/0/1")]


def test_a_sample_counts_for_the_innermost_known_package_unless_it_sleeps():
    stacks = """\
fetch (/scraperd/web/a.py:1);send (/lib/requests/adapters.py:2);urlsplit (/lib/urllib/parse.py:3) 5
fetch (/scraperd/web/a.py:1);0x7f (/lib/isal/isal_zlib.so) 2
run (/lib/gevent/threadpool.py:1);acquire_with_timeout (/lib/gevent/_threading.py:36);0x7f (/lib/libc.so.6) 900"""
    assert by_package(stacks) == {"requests and urllib3": 5, "inflate": 2}
