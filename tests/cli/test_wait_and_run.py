"""Tests of wait, watch, results and run: their exit codes, and how they handle crashes and signals."""

import json
import signal
import subprocess

import pytest

from tests.support.daemon import BIN, ENV, eventually, titles
from tests.support.site import dead_url, reply, sequence, silence, titled

FAST = ("--delay", "0", "--retries", "0")


def stuck(daemon, site, host, **options):
    """Adds a task that gets one result, and has one URL that never answers."""
    task = daemon.add([site.url("/page/one", host), site.route("/never", silence, host)], timeout=300, **options)
    eventually(lambda: daemon.client.show(task)["done"])
    return task


@pytest.mark.parametrize(("limit", "code"), [("1", 0), ("0", 4), ("25%", 0), ("24.9%", 4)])
def test_wait_fails_only_if_more_urls_failed_than_max_failed_allows(shared_daemon, site, limit, code):
    task = shared_daemon.add([*site.pages(3), site.url("/gone")])
    done = shared_daemon.ctl("wait", task, "--max-failed", limit, code=code)
    assert not done.stdout and ("1 http" in done.stderr) == bool(code)


def test_a_field_that_is_empty_on_every_page_is_a_failure(shared_daemon, site):
    urls = [site.route("/a", titled("A", "<b>x</b>")), site.url("/page/b")]
    said = shared_daemon.ctl("wait", shared_daemon.add(urls, fields={"some": "css:b", "price": "css:i"}), code=4).stderr
    assert "the field price was empty on every page" in said and "the field some" not in said


@pytest.mark.parametrize("command", [["wait"], ["watch"], ["results", "--follow", "--json"]], ids=lambda it: it[0])
def test_wait_exits_6_at_max_wait_and_5_if_the_task_is_stopped_or_deleted(shared_daemon, site, spawn, command):
    client, task = shared_daemon.client, stuck(shared_daemon, site, 2)
    out = shared_daemon.ctl(*command, task, "--max-wait", "300ms", code=6).stdout
    assert command[0] != "results" or titles(json.loads(out)) == ["one"]
    client.stop(task)
    assert "stopped" in shared_daemon.ctl(*command, task, code=5).stderr
    client.resume(task)
    client.pause(task)
    waiter = spawn(shared_daemon, *command, task, "--max-wait", "99999999999w")
    assert "paused" in waiter.stderr.readline()
    client.delete(task, force=True)
    assert waiter.wait(30) == 5 and "deleted" in waiter.stderr.read()


def test_wait_names_the_tasks_ahead_once_and_survives_a_daemon_crash(daemon, site, spawn):
    ahead = stuck(daemon, site, 1, name="ahead")
    task = daemon.add(site.pages(1, 2), name="mine")
    waiter = spawn(daemon, "wait", "mine", "--json")
    assert f"queued behind task {ahead} (ahead)" in waiter.stderr.readline()
    daemon.client.edit(task, {"name": "renamed"})
    daemon.kill()
    assert "away" in waiter.stderr.readline()
    daemon.start().client.stop(ahead)
    assert waiter.wait(30) == 0 and "queued" not in waiter.stderr.read()
    assert json.loads(waiter.stdout.read())["id"] == task


def test_watch_prints_progress_fetchers_and_kills(shared_daemon, site):
    url = site.route("/slow", sequence(silence, titled("At last")), 3)
    task = shared_daemon.add([url, site.url("/gone", 3), site.route("/never", silence, 4)], timeout=2.5, retries=1)
    printed = shared_daemon.ctl("watch", task, "--fetchers", "--max-failed", "2").stdout.splitlines()
    assert any(line.startswith("alive: fetcher_") and line.endswith("[run]") for line in printed)
    assert any(line.startswith("timeout: fetcher_") for line in printed)
    assert printed[-2:] == ["Task: 100 % Total: 3 Done: 1 Fail: 2", "completed: Done => 1 Fail => 2"]


def test_results_of_an_unfinished_task_say_so(shared_daemon, site):
    done = shared_daemon.ctl("results", stuck(shared_daemon, site, 5), "--template", "{n} {title}")
    assert done.stdout == "1 one\n" and "unfinished" in done.stderr


def test_a_closed_pipe_ends_quietly_and_a_full_device_is_an_error(shared_daemon, spawn):
    task = shared_daemon.add([dead_url(), *(f"no URL {n}" for n in range(2000))])
    shared_daemon.client.wait(task)
    reader = spawn(shared_daemon, "results", task)
    assert json.loads(reader.stdout.readline())["n"] == 1
    reader.stdout.close()
    assert (reader.wait(30), reader.stderr.read()) == (141, "")
    with open("/dev/full", "w") as full:  # noqa: PTH123
        command = [BIN / "scraperctl", "--socket", shared_daemon.socket, "list", "--all"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, env=ENV)
    assert (done.returncode, done.stderr) == (2, "scraperctl: cannot write the output: No space left on device\n")


def test_only_a_good_run_replaces_the_file(shared_daemon, site, tmp_path):
    out, partial = tmp_path / "titles.csv", tmp_path / "titles.csv.partial"
    assert f"{out} was not written" in shared_daemon.ctl("run", site.url("/gone"), *FAST, "-o", out, code=4).stderr
    assert not shared_daemon.ctl("run", site.url("/page/good"), *FAST, "-o", out).stdout
    assert str(partial) in shared_daemon.ctl("run", site.url("/gone"), *FAST, "--follow", "-o", out, code=4).stderr
    assert "good" in out.read_text() and partial.read_text().startswith("n,url") and "/gone" in partial.read_text()


def test_a_run_that_is_terminated_keeps_what_it_had(shared_daemon, site, spawn, tmp_path):
    urls = [site.url("/page/one", 6), site.route("/never", silence, 6)]
    runner = spawn(shared_daemon, "run", *urls, *FAST, "--timeout", "300", "--name", "term", "-o", tmp_path / "out.tsv")
    eventually(lambda: site.requests(target="/never") and shared_daemon.client.show("term")["done"])
    shared_daemon.client.pause("term")
    assert any("paused" in line for line in runner.stderr)
    runner.terminate()
    assert runner.wait(30) == 143 and "/page/one" in (tmp_path / "out.tsv.partial").read_text()


def test_a_run_whose_export_cannot_be_written_leaves_no_task(shared_daemon, site):
    for columns in ("titel", "input.absent"):
        shared_daemon.ctl("run", site.url("/page/1"), "--name", "doomed", "--columns", columns, code=2)
        assert "doomed" not in [task["name"] for task in shared_daemon.client.list("all")]


def test_a_saved_sitemap_index_is_a_list_of_sitemaps(shared_daemon, site, tmp_path):
    sitemap = site.route("/map.xml", reply(f"<urlset><url><loc>{site.url('/page/1')}</loc></url></urlset>"))
    (index := tmp_path / "index.xml").write_text(
        f"<sitemapindex><sitemap><loc>{sitemap}</loc></sitemap></sitemapindex>"
    )
    assert shared_daemon.ctl("run", index, *FAST, "--sitemap", "--template", "{title}").stdout.split() == ["1"]


def test_run_survives_a_daemon_crash(daemon, site, spawn):
    urls = [site.url("/page/1"), site.route("/slow", sequence(silence, titled("2")))]
    runner = spawn(daemon, "run", *urls, *FAST, "--timeout", "300")
    assert "took 2 URLs" in runner.stderr.readline()
    eventually(lambda: site.requests(target="/slow"))
    daemon.kill()
    daemon.start()
    assert titles(map(json.loads, runner.stdout)) == ["1", "2"] and runner.wait(30) == 0


def test_ctrl_c_in_an_upload_queues_nothing(shared_daemon, site, spawn):
    adder = spawn(shared_daemon, "add", "-", "--name", "cut")
    adder.stdin.write("".join(f"{url}\n" for url in site.pages(20_000)))  # more than a pipe holds: it is reading
    adder.stdin.flush()
    adder.send_signal(signal.SIGINT)
    assert (adder.wait(30), adder.stderr.read()) == (130, "scraperctl: interrupted. Nothing changed.\n")
    assert "cut" not in [task["name"] for task in shared_daemon.client.list("all")]
