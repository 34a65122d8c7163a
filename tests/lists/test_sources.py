"""Where lists come from, and what holds for any of them."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scraperctl.lists import check_sources, default_name, read_sources
from scraperd.model.errors import BadInput

A, B = "https://a.example/one", "http://b.example/two"
seeded = settings(
    max_examples=300,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
COUNT_STDIN = """
from scraperctl.lists import read_sources
rows = sum(1 for _ in read_sources(["-"]))
print(rows, next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
"""


def test_files_pipes_and_urls_are_read_in_the_order_given(tmp_path):
    (tmp_path / "urls").write_text(A)
    reader, writer = os.pipe()
    os.write(writer, gzip.compress(B.encode()))
    os.close(writer)
    sources = [f"/dev/fd/{reader}", "HTTP://c.example/a,b ", str(tmp_path / "urls")]
    check_sources(sources)
    assert list(read_sources(sources)) == [B, "HTTP://c.example/a,b", A]
    os.close(reader)


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (["urls.txt"], r"cannot read urls\.txt: No such file or directory$"),
        (["example.com/shop"], r"write https://example\.com/shop"),
        (["ftp://example.com"], "must start with http"),
        ([A, "."], "is a folder"),
        (["-", "-"], "only once"),
    ],
)
def test_a_source_that_cannot_be_read_is_refused_beforehand(sources, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput, match=message):
        check_sources(sources)


def test_a_task_is_named_after_its_first_source():
    sources = ["lists/shops.csv", "-", "/dev/fd/63", "https://me:secret@a.example/x"]
    assert [default_name([source, B]) for source in sources] == ["shops.csv", "stdin", "stdin", "a.example"]


@pytest.mark.parametrize(
    ("start", "row", "end"), [("", "{}\n", ""), ("n,url\n", "1,{}\n", ""), ("[", '"{}",', "]")], ids=range(3)
)
def test_a_list_larger_than_the_memory_allowed_streams_through(start, row, end):
    thousand = gzip.compress(row.format(A + "x" * 1000).encode() * 1000)
    data = gzip.compress(start.encode()) + thousand * 100 + gzip.compress(end.encode())
    done = subprocess.run([sys.executable, "-c", COUNT_STDIN], input=data, capture_output=True, check=True)
    rows, kilobytes = map(int, done.stdout.split())
    assert rows == 100_000 and kilobytes < 80_000


PIECES = [
    *(text.encode() for text in [A, "a.com", "url", "id", "name", "007", "sep=;", "é", "null", "\\ud800", '"url":']),
    *(bytes([byte]) for byte in b'\n\n\n\r,,;\t| ""#[]{}:-\0\xe4\x81'),
    *(b"\xff\xfe", b"\xef\xbb\xbf", b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ\0", b"1e999", b"---"),
]


@seeded
@given(
    data=st.binary(max_size=200) | st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join),
    name=st.sampled_from(["list.txt", "list.csv"]),
    column=st.sampled_from([None, None, "url", "2"]),
    keywords=st.booleans(),
)
def test_any_bytes_give_rows_that_can_be_sent_or_a_clear_refusal(read, data, name, column, keywords):
    try:
        rows = read(data, name, column=column, keywords=keywords)
    except BadInput as error:
        assert name in str(error)
        return
    for row in rows:
        value, others = (row, {}) if isinstance(row, str) else row
        assert isinstance(value, str) and isinstance(others, dict)
        json.dumps(row, ensure_ascii=False, allow_nan=False).encode()


@seeded
@given(
    cells=st.lists(st.text('ab é,;|\t"\n1', max_size=8).map(str.strip), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    url_first=st.booleans(),
)
def test_what_a_csv_writer_wrote_is_read_back(read, cells, separator, url_first):
    rows = [["url", "note"], *([f"{A}/{n},;", cell] for n, cell in enumerate(cells))]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(row if url_first else row[::-1] for row in rows)
    assert read(text.getvalue()) == [(url, {"note": cell}) for url, cell in rows[1:]]
