"""What is drawn, as pure functions of what the daemon said."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from scraperctl import Unreachable
from scraperctl.client.patience import Patience
from scraperctl.display.lines import Span, painted
from scraperctl.display.tasks import percent, task_table
from scraperctl.top.layout import Picture, lay_out

AT = "2026-01-02T03:04:05Z"


def task(number, name="shops", **changes):
    counts = {"total": 10_000_000, "done": 1_234_567, "failed": 12, "rate": 812.5, "seconds_left": 75_000}
    return {"id": number, "name": name, "status": "work", "position": number, "completed_at": None} | counts | changes


def picture(tasks, text):
    node = {"name": text, "this": True, "shards": 128}
    status = {"version": "1.0", "uptime": 9, "slots": 1, "slots_used": 1, "tasks": {}, "halted": text, "store": ""}
    status |= {"engines": [{"pid": 1, "rss": 5e7, "cpu_percent": 80.0}] * 20, "nodes": [node] * 2}
    host = {"host": text, "held": 1, "permits": 2, "pending": 5, "resting": None, "rest_seconds": None}
    hosts = [host] * 9 + [host | {"resting": text, "rest_seconds": 30}] * 9
    failures = [{"task": 1, "at": AT, "url": text, "error": "http", "detail": text}] * 20
    return Picture(status, [task(n + 1, text) for n in range(tasks)], hosts, [], failures)


def plain(lines):
    return [painted(line, colour=False) for line in lines]


@settings(max_examples=60)
@given(st.integers(1, 200), st.integers(1, 60), st.integers(0, 40), st.text("a 茶é\x1b\n\x9b", max_size=90), st.data())
def test_top_fits_any_terminal_and_keeps_the_selected_task_in_view(width, height, tasks, text, data):
    selected = data.draw(st.integers(0, max(0, tasks - 1)))
    lines = plain(lay_out(picture(tasks, text), selected, Span(text), width, height))
    assert len(lines) == height
    assert all(cell_len(line) <= width and line.isprintable() for line in lines)
    if tasks and width >= 20 and height >= 16:
        assert [line.split()[1] for line in lines if line.startswith(">")] == [str(selected + 1)]


def test_top_has_every_part_at_80_by_24_however_much_there_is():
    screen = "\n".join(plain(lay_out(picture(40, "example.com"), 0, None, 80, 24)))
    for part in ("Halted", "Fetchers", "Engines", "Nodes", "RATE", "LEFT", "BUSIEST", "RESTING", "ERROR", "q quit"):
        assert part in screen, screen


def test_wide_characters_line_up():
    lines = plain(task_table([task(1, "お茶の店"), task(2, "cafe\u0301"), task(3, "tea 🍵")], None))
    assert len({cell_len(line[: line.index("work")]) for line in lines[1:]}) == 1


def test_a_narrow_table_gives_up_details_and_never_cuts_a_number():
    header, row = plain(task_table([task(1, "a-long-name-for-a-list.txt")], 40))
    assert header.split()[:3] == ["ID", "NAME", "STATUS"]
    assert len(row) <= 40 and row.count("…") == 1 and row.endswith("10,000,000")


def test_100_percent_means_that_nothing_is_pending():
    assert percent(task(1, total=1000, done=999, failed=0)) == 99
    assert percent(task(1, total=0, done=0, failed=0)) == 0


def test_patience_lasts_a_minute_from_the_last_answer():
    now, told, error = 0, [], Unreachable("gone")
    patience = Patience(told.append, lambda: now)
    patience.bear(error)
    now = 59
    patience.bear(error)
    patience.heard()
    now = 100
    patience.bear(error)
    now = 160
    with pytest.raises(Unreachable):
        patience.bear(error)
    assert ["away" in sentence for sentence in told] == [True, False, True]
