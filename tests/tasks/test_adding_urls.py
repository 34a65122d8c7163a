"""How add, append, edit, copy and retry give a task its URLs, and how --keep deletes a completed task."""

import threading

import pytest

from scraperd.model.errors import BadInput, NoSuchTask, Refused
from scraperd.model.limits import MAX_URL_CHARS
from tests.support.daemon import eventually, titles
from tests.support.site import reply, sequence, silence, titled

pytestmark = pytest.mark.both_stores

FAST = {"delay": 0, "retries": 0}


def counts(intake):
    return intake["taken"], intake["merged"], intake["bad"]


def test_equal_urls_merge_and_every_other_line_gets_a_result_in_list_order(queue, site):
    a, b = site.url("/page/a"), site.url("/page/b", 2)
    too_long = site.url("/" + "x" * MAX_URL_CHARS * 2)
    lines = [b, f" {a} ", f"{a}#top", a.replace("http", "HTTP"), "no url", 'nul\0\'s "here"', "no url", too_long]
    intake = queue.client.add(lines, FAST)
    assert counts(intake) == (5, 3, 3)
    results = queue.finish(intake["task"]["id"])
    assert titles(results) == ["b", "a", "!bad_url", "!bad_url", "!bad_url"]
    assert [(r["n"], r["url"]) for r in results[:4]] == [(1, b), (2, a), (3, "no url"), (4, lines[5])]


def test_rows_that_differ_in_another_column_are_each_fetched(queue, site):
    url = site.url("/page/a")
    rows = [(url, {"sku": "007"}), (url, {"sku": 2**70, "note": "a\0b"}), (url, {"sku": "007"})]
    task = queue.add(rows)
    assert [r["input"] for r in queue.finish(task)] == [rows[0][1], rows[1][1]]
    assert queue.client.show(task)["input_columns"] == ["sku", "note"]
    assert len(site.requests()) == 2


def test_a_list_with_no_url_is_refused_and_leaves_nothing(queue):
    for lines in ([], ["apples", "12"]):
        with pytest.raises(BadInput, match="no URL"):
            queue.add(lines)
    assert queue.client.list("all") == []


def test_an_empty_id_is_not_filled_into_the_template(queue, site):
    results = queue.fetch(["a b", ("", {"row": 2})], url_template=site.url("/page/{}"))
    assert titles(results) == ["a%20b", "!bad_url"]


def test_a_long_list_comes_back_whole_and_in_order(queue, site):
    lines = [site.url("/page/a"), *(f"not a url {n}" for n in range(12_000))]
    task = queue.add(lines)
    followed = [r["n"] for r in queue.client.results(task, follow=True)]
    assert [r["url"] for r in queue.finish(task)] == lines
    assert sorted(followed) == list(range(1, len(lines) + 1))
    assert [r["n"] for r in queue.client.results(task, only="ok")] == [1]


def test_a_name_is_unique_among_unfinished_tasks_and_means_the_newest(queue, site):
    first = queue.add(site.pages(1), name="nightly", stopped=True)
    with pytest.raises(Refused, match=f"task {first}"):
        queue.add(site.pages(1), name="nightly")
    queue.client.resume("nightly")
    queue.finish(first)
    second = queue.add(site.pages(1), name="nightly")
    assert queue.client.show("nightly")["id"] == second == first + 1


def test_append_reaches_a_task_that_is_working(queue, site):
    gate = threading.Event()
    held = site.route("/held", lambda request: gate.wait(60) and titled("held"))
    task = queue.add([held], timeout=60)
    eventually(site.requests)
    assert counts(queue.client.append(task, [held, *site.pages(2), *site.pages(1, 2), "bad"])) == (4, 1, 1)
    eventually(lambda: queue.client.show(task)["pending"] == 1)
    gate.set()
    assert titles(queue.finish(task)) == ["held", "1-0", "1-1", "2-0", "!bad_url"]
    with pytest.raises(Refused, match="completed"):
        queue.client.append(task, site.pages(3))


def test_edit_replaces_the_pending_urls_and_keeps_the_results(queue, site):
    slow = site.route("/slow", sequence(silence, titled("slow")), 2)
    task = queue.add([site.url("/page/kept"), slow, site.route("/dropped", silence, 3)], timeout=600)
    eventually(lambda: queue.client.show(task)["done"] == 1 and len(site.requests()) == 3)
    intake = queue.client.edit(task, {"threads": 7}, urls=[site.url("/page/new"), site.url("/page/kept"), slow])
    assert counts(intake) == (2, 1, 0)
    results = queue.finish(task)
    assert [(r["n"], r["title"]) for r in results] == [(1, "kept"), (2, "new"), (3, "slow")]
    assert (queue.client.show(task)["total"], queue.client.show(task)["options"]["threads"]) == (3, 7)


def test_a_copy_has_the_listed_urls_and_the_options_but_no_results(queue, site):
    start = site.route("/", titled("start", '<a href="/page/found">'))
    task = queue.add([(start, {"sku": "1"})], depth=1, name="shop", fields={"a": "css:a", "b": "css:b"})
    assert len(queue.finish(task)) == 2
    twin = queue.client.copy(task, {"fields": {"b[]": "css:i"}}, unset=["depth"], stopped=True)["task"]
    assert (twin["name"], twin["total"], twin["done"]) == ("shop copy", 1, 0)
    assert twin["options"]["fields"] == {"a": "css:a", "b[]": "css:i"}
    queue.client.delete(task)
    queue.client.resume(twin["id"])
    assert [(r["title"], r["input"]) for r in queue.finish(twin["id"])] == [("start", {"sku": "1"})]


def test_retry_refetches_the_named_kinds_of_error_and_puts_the_task_last_in_the_queue(queue, site):
    flaky = site.route("/flaky", sequence(reply(status=500), titled("mended")))
    task = queue.add([site.url("/page/fine"), flaky, site.route("/bare", reply("<p>"))])
    queue.finish(task)
    other = queue.add(site.pages(1), stopped=True)
    queue.client.slots(0)
    assert queue.client.retry(task, errors=["tls"])["task"]["status"] == "completed"
    assert queue.client.retry(task, errors=["http"])["retried"] == 1
    assert [t["id"] for t in queue.client.list()] == [other, task]
    queue.client.slots(1)
    assert titles(queue.finish(task)) == ["fine", "mended", "!notitle"]
    assert (queue.client.show(task)["errors"], len(site.requests())) == ({"notitle": 1}, 4)


def test_keep_deletes_a_task_some_time_after_it_completes(queue, site):
    kept, short_lived = queue.add(site.pages(1), keep="1h"), queue.add(site.pages(1), keep="200ms")
    eventually(lambda: [task["id"] for task in queue.client.list("all")] == [kept])
    with pytest.raises(NoSuchTask):
        queue.client.show(short_lived)


def test_add_says_which_host_makes_a_list_slow(queue, site):
    slowest = queue.client.add(site.pages(1001) + site.pages(5, 2), stopped=True)["slowest"]
    assert slowest == {"host": "127.0.2.1", "urls": 1001, "seconds": 1500, "ceiling": False}


def test_retry_can_change_keep_even_if_nothing_is_retried(queue, site):
    queue.finish(task := queue.add(site.pages(1), keep=3600))
    queue.client.retry(task, options={"keep": 0})
    eventually(lambda: not queue.client.list("all"))
