"""Tests of the commands that return at once, with their output in a pipe."""

import json
import sqlite3
import stat
from contextlib import closing

from tests.support.daemon import eventually, titles
from tests.support.site import moved, reply, silence, titled

FAST = ("--delay", "0", "--retries", "0")


def lines(urls):
    return "".join(f"{url}\n" for url in urls)


def test_add_prints_the_id_alone_and_says_what_it_took(shared_daemon, site):
    done = shared_daemon.ctl("add", "-", "--stopped", stdin=lines([*site.pages(3), *site.pages(2), "no URL here"]))
    assert shared_daemon.client.show(int(done.stdout))["name"] == "stdin"
    assert all(part in done.stderr for part in ("took 4 URLs", "merged 2", "1 bad"))
    assert "\x1b" not in done.stderr and "--delay" not in done.stderr


def test_add_warns_of_a_slow_list_and_names_the_options_that_change_that(shared_daemon, site):
    said = shared_daemon.ctl("add", "-", "--stopped", stdin=lines(site.pages(5000))).stderr
    assert all(part in said for part in ("5,000 URLs on 127.0.2.1", "2 hours", "--delay", "--per-host")), said


def test_flags_beat_the_options_file_which_beats_a_preset_and_the_defaults(unstarted, site, tmp_path):
    config = '[defaults]\nretries = 7\nthreads = 7\n[presets.p]\nthreads = 6\nper_host = 6\ncolumn = "new"\n'
    daemon = unstarted.configure(config + '[hosts."*"]\ndelay = "1d"').start()
    (tmp_path / "jar.txt").write_text("example.com\tFALSE\t/\tFALSE\t0\tkey\tsecret\n")
    (tmp_path / "job.toml").write_text(
        'preset = "p"\nper_host = 5\ndelay = 5\ncookies = "jar.txt"\n[fields]\na = "css:a"\nb = "css:b"'
    )
    table = "old,new\n" + "".join(f"{site.url('/same')},{url}\n" for url in site.pages(9))
    flags = ("--options", tmp_path / "job.toml", "--delay", "500ms", "--field", "b=css:i", "--stopped", "--json")
    done = daemon.ctl("add", "-", *flags, stdin=table)
    task = json.loads(done.stdout)["task"]
    assert [task["options"][key] for key in ("retries", "threads", "per_host", "delay")] == [7, 6, 5, 0.5]
    assert (task["options"]["fields"], task["input_columns"]) == ({"a": "css:a", "b": "css:i"}, ["old"])
    assert "[hosts]" in done.stderr, "the operator's ceiling is what makes it slow"
    shown = daemon.ctl("show", task["id"]).stdout
    assert "--cookies jar.txt" in shown and "--delay 500ms" in shown and "secret" not in shown


def test_a_task_is_edited_appended_to_copied_and_retried(shared_daemon, site):
    ctl, show = shared_daemon.ctl, shared_daemon.client.show
    task = shared_daemon.add(site.pages(3), stopped=True, name="job", per_host=9)
    ctl("edit", "job", "--unset", "per-host", "--threads", "4", "--urls", site.url("/late"))
    ctl("append", "job", site.url("/page/more"))
    assert (show(task)["options"]["per_host"], show(task)["options"]["threads"]) == (2, 4)
    ctl("resume", "job")
    assert titles(shared_daemon.finish(task)) == ["!http", "more"]
    site.route("/late", titled("late"))
    assert json.loads(ctl("retry", "job", "--error", "http", "--json").stdout)["retried"] == 1
    assert titles(shared_daemon.finish(task)) == ["late", "more"]
    twin = show(int(ctl("copy", "job", "--stopped", "--unset", "threads").stdout))
    assert (twin["name"], twin["pending"], twin["options"]["threads"]) == ("job copy", 2, 50)


def test_a_command_still_applies_to_the_other_tasks_if_one_is_refused(shared_daemon, site):
    first, second = (shared_daemon.add(site.pages(1), stopped=True) for _ in range(2))
    done = shared_daemon.ctl("delete", first, 99999, second, "--json", code=1)
    assert [task["id"] for task in json.loads(done.stdout)] == [first, second]
    assert "99999" in done.stderr


def test_queue_commands_change_the_queue_and_show_it(daemon, site):
    ctl = daemon.ctl
    assert (ctl("list").stdout, ctl("list", "--json").stdout) == ("", "[]\n")
    site.route("/busy", reply(status=429, headers={"Retry-After": "600"}), 2)
    first = daemon.add([site.route("/never", silence), site.url("/busy", 2)], name="first", timeout=300, retries=1)
    daemon.add(site.pages(1, 3), name="second")
    eventually(lambda: any(host["resting"] for host in daemon.client.hosts()) and site.requests(1))
    assert "429" in ctl("hosts").stdout
    assert [line.split()[2] for line in ctl("fetchers").stdout.splitlines() if "127.0.2.1" in line] == ["run"]
    assert "number 1" in ctl("move", "second", "top").stderr
    rows = [line.split()[:4] for line in ctl("list").stdout.splitlines()[1:]]
    assert rows == [["1", str(first + 1), "second", "waitSlot"], ["2", str(first), "first", "work"]]
    assert "is paused" in ctl("pause", "first").stderr
    assert "paused" in ctl("log", "first").stdout
    assert "1 of 1 in use" in ctl("status").stdout
    assert (ctl("slots", "3").stdout, ctl("slots", "default").stdout) == ("3\n", "1\n")
    samples = json.loads(ctl("metrics", "--json").stdout)
    assert len(samples) == sum(not line.startswith("#") for line in ctl("metrics").stdout.splitlines()) > 0


def test_show_explains_a_crawl(shared_daemon, site):
    links = '<a href="/gone"></a><a href="mailto:x@example.com"></a><a href="/page/1"></a><a href="/page/2"></a>'
    task = shared_daemon.add([site.route("/", titled("Home", links))], depth=1, max_pages=3, fields={"price": "css:b"})
    shared_daemon.finish(task)
    shown = shared_daemon.ctl("show", task).stdout
    for part in ("1 http", "price on 2 of 2 pages", "Skipped links", "--max-pages cut", "--field price=css:b"):
        assert part in shown, shown


def test_try_explains_each_step_and_keeps_page_text_harmless(shared_daemon, site):
    page = site.route("/shop", titled("Tea\x1b[2J", '<h1>Green</h1><a href="/next">more</a>'))
    flags = ("--field", "name=css:h1", "--field", "price=css:.price", "--depth", "1", *FAST)
    told = shared_daemon.ctl("try", site.route("/old", moved(page)), *flags).stdout
    for part in ("robots.txt", "302", f"200 {page}", 'name = "Green"', "price = null (empty)", site.url("/next")):
        assert part in told, told
    assert "utf-8" in told.lower() and "\x1b" not in told
    assert json.loads(shared_daemon.ctl("try", site.url("/gone"), *FAST, "--json").stdout)["result"]["error"] == "http"


def test_a_backup_is_whole_and_private_even_over_a_public_file(shared_daemon, tmp_path):
    (file := tmp_path / "copy.db").write_text("old")
    file.chmod(0o644)
    assert json.loads(shared_daemon.ctl("backup", file, "--json").stdout)["bytes"] == file.stat().st_size
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]


def test_a_halt_is_reported_until_a_reload_fixes_it_and_shutdown_ends_the_daemon(unstarted, site, tmp_path):
    daemon = unstarted.start()
    task = daemon.add([site.route("/never", silence)], timeout=300)
    daemon.configure('min_free_disk = "900000TB"').ctl("reload")
    eventually(lambda: daemon.client.status()["halted"])
    assert json.loads(daemon.ctl("status", "--json", code=1).stdout)["halted"]
    assert daemon.ctl("wait", task, "--max-wait", "0.2", code=6).stderr.count("halted") == 1
    daemon.client.stop(task)
    daemon.configure().ctl("reload")
    eventually(lambda: daemon.ctl("status", code=None).returncode == 0)
    daemon.ctl("shutdown")
    assert daemon.process.wait(30) == 0
    assert str(daemon.socket) in daemon.ctl("backup", tmp_path / "copy.db", code=3).stderr
    assert not list(tmp_path.iterdir())
