"""Rows that are large or have many columns are handled in small batches, and lose nothing."""

from contextlib import closing

import pytest

from scraperd.model.errors import BadInput
from scraperd.model.limits import BATCH_BYTES, batches
from scraperd.store import background
from scraperd.store.sqlite import SqliteStore
from tests.support.site import titled

WIDE = BATCH_BYTES // 3 + 1  # three such rows fill a batch


def narrow_then_wide(urls, wide=7):
    return [*urls[:-wide], *((url, {"note": "x" * WIDE}) for url in urls[-wide:])]


def notes(results):
    return [(result["url"], len((result.get("input") or {}).get("note", ""))) for result in results]


def expected(urls, wide=7):
    return [(url, WIDE if at >= len(urls) - wide else 0) for at, url in enumerate(urls)]


def test_a_batch_ends_with_the_row_that_fills_it():
    assert list(batches([1, 1, 1, 1, 50, 4, 6, 1], int, 3, max_bytes=10)) == [[1, 1, 1], [1, 50], [4, 6], [1]]
    assert list(batches([], int, 3)) == []


@pytest.mark.parametrize("follow", [False, True])
def test_wide_results_after_narrow_ones_are_exported_in_small_batches(queue, site, follow):
    urls = site.pages(70)
    task = queue.add(narrow_then_wide(urls))
    queue.finish(task)
    parts = list(queue.client.result_batches(task, follow=follow))
    assert max(sum(size for _, size in notes(part)) for part in parts) <= 3 * WIDE
    assert sorted(notes(result for part in parts for result in part)) == sorted(expected(urls))


def test_wide_rows_survive_edit_append_and_copy(queue, site):
    urls = site.pages(14)
    task = queue.add(narrow_then_wide(site.pages(8, host=2)), stopped=True, keep_pages=True)
    queue.client.edit(task, urls=urls[:2])
    queue.client.append(task, narrow_then_wide(urls[2:]))
    queue.client.resume(task)
    assert notes(queue.finish(task)) == expected(urls)
    for options in ({}, {"offline": True}):
        assert notes(queue.finish(queue.client.copy(task, options)["task"]["id"])) == expected(urls)


def test_every_wide_row_is_retried_and_chained_from(queue, site):
    urls = [site.url(f"/missing/{n}") for n in range(8)]
    task = queue.add(narrow_then_wide(urls))
    assert not any(result["ok"] for result in queue.finish(task))
    for n in range(8):
        site.route(f"/missing/{n}", titled("found"))
    assert queue.client.retry(task)["retried"] == 8
    queue.finish(task)
    assert [result["url"] for result in queue.fetch([], **{"from": f"{task}:url"})] == urls


def test_a_task_may_have_as_many_columns_as_a_sheet_and_no_more(queue, site):
    columns = {f"c{n}": str(n) for n in range(16_384)}
    first, second = site.pages(2)
    task = queue.add([(first, columns)], stopped=True)
    with pytest.raises(BadInput, match="16,384 input columns"):
        queue.client.append(task, [(second, {"one more": "x"})])
    with pytest.raises(BadInput, match="1,048,576 characters"):
        queue.add([(first, {letter * 600_000: "x"}) for letter in "ab"])
    queue.client.resume(task)
    assert [result["input"] for result in queue.finish(task)] == [columns]
    assert queue.client.show(task)["input_columns"] == list(columns)


def test_a_long_event_is_truncated(queue, site):
    task = queue.add(site.pages(1), stopped=True)
    queue.client.edit(task, {"fields": {"x": "re:" + "a" * 3000}})
    assert len(queue.client.log(task)[-1]["text"]) == 2000


def test_a_purge_of_wide_rows_goes_in_small_steps_and_leaves_none(tmp_path):
    with closing(SqliteStore(tmp_path)) as store:
        store.write(lambda tx: tx.run("add_urls", task=1, batch=[[n, "[]", "x" * WIDE] for n in range(1, 8)]))
        assert [store.write(background.purge_batch, 1, "purge_urls", 1000) for _ in range(3)] == [True, True, False]
        assert store.read(lambda tx: tx.value("last_n", task=1)) == 0
