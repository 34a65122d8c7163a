"""Tests of tables, the layout of `top` and the reconnect policy, none of which needs a daemon."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from scraperctl import Unreachable
from scraperctl.client.connection import ReconnectPolicy
from scraperctl.display.tasks import percent, task_table
from scraperctl.display.text import Span, to_ansi
from scraperctl.top.layout import DaemonState, lay_out

AT = "2026-01-02T03:04:05Z"


def task(number, name="shops", **changes):
    counts = {
        "total": 10_000_000,
        "done": 1_234_567,
        "failed": 12,
        "rate": 812.5,
        "seconds_left": 75_000,
        "changes": None,
        "verdict": None,
    }
    return {"id": number, "name": name, "status": "work", "position": number, "completed_at": None} | counts | changes


def daemon_state(tasks, text):
    node = {"name": text, "this": True, "shards": 128}
    status = {"version": "1.0", "uptime": 9, "slots": 1, "slots_used": 1, "tasks": {}, "halted": text, "store": ""}
    status |= {"engines": [{"pid": 1, "rss": 5e7, "cpu_percent": 80.0, "browser": None}] * 20, "nodes": [node] * 2}
    host = {"host": text, "held": 1, "permits": 2, "pending": 5, "resting": None, "rest_seconds": None}
    hosts = [host] * 9 + [host | {"resting": text, "rest_seconds": 30}] * 9
    failures = [{"task": 1, "at": AT, "url": text, "error": "http", "detail": text}] * 20
    return DaemonState(status, [task(n + 1, text) for n in range(tasks)], hosts, [], failures)


def plain(lines):
    return [to_ansi(line, colour=False) for line in lines]


@settings(max_examples=60)
@given(st.integers(1, 200), st.integers(1, 60), st.integers(0, 40), st.text("a 茶é\x1b\n\x9b", max_size=90), st.data())
def test_top_fits_any_terminal_and_keeps_the_selected_task_in_view(width, height, tasks, text, data):
    selected = data.draw(st.integers(0, max(0, tasks - 1)))
    lines = plain(lay_out(daemon_state(tasks, text), selected, Span(text), width, height))
    assert len(lines) == height
    assert all(cell_len(line) <= width and line.isprintable() for line in lines)
    if tasks and width >= 20 and height >= 16:
        assert [line.split()[1] for line in lines if line.startswith(">")] == [str(selected + 1)]


def test_top_has_every_part_at_80_by_24_however_much_there_is():
    screen = "\n".join(plain(lay_out(daemon_state(40, "example.com"), 0, None, 80, 24)))
    for part in ("Halted", "Fetchers", "Engines", "Nodes", "RATE", "LEFT", "BUSIEST", "RESTING", "ERROR", "q quit"):
        assert part in screen, screen


def test_wide_characters_line_up():
    lines = plain(task_table([task(1, "お茶の店"), task(2, "cafe\u0301"), task(3, "tea 🍵")], None))
    assert len({cell_len(line[: line.index("work")]) for line in lines[1:]}) == 1


def test_a_narrow_table_drops_columns_and_never_truncates_a_number():
    header, row = plain(task_table([task(1, "a-long-name-for-a-list.txt")], 40))
    assert header.split()[:3] == ["ID", "NAME", "STATUS"]
    assert len(row) <= 40 and row.count("…") == 1 and row.endswith("10,000,000")


def test_100_percent_means_that_nothing_is_pending():
    assert percent(task(1, total=1000, done=999, failed=0)) == 99
    assert percent(task(1, total=0, done=0, failed=0)) == 0


def test_the_client_waits_up_to_a_minute_for_each_outage():
    now, messages, error = 0, [], Unreachable("gone")
    reconnect = ReconnectPolicy(messages.append, lambda: now)
    reconnect.wait_or_raise(error)
    now = 59
    reconnect.wait_or_raise(error)
    reconnect.record_success()
    now = 100
    reconnect.wait_or_raise(error)
    now = 160
    with pytest.raises(Unreachable):
        reconnect.wait_or_raise(error)
    assert ["away" in sentence for sentence in messages] == [True, False, True]
