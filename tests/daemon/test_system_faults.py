"""The daemon loses nothing when the disk, the network or the clock fails, or when file descriptors run out."""

import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from scraperd.model.errors import Unavailable
from tests.support.daemon import Daemon, eventually, titles
from tests.support.nameserver import FAILING
from tests.support.site import dead_url, most_at_once, reply, titled

UNLIMITED = resource.RLIM_INFINITY
FAKETIME = sorted(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))


def halted(daemon):
    return daemon.client.status()["halted"]


def is_quiet(daemon):
    return all(fetcher["state"] == "idle" for fetcher in daemon.client.fetchers())


def store_size(daemon):
    return sum(path.stat().st_size for path in daemon.state.glob("scraperd.db*"))


def test_a_nearly_full_disk_halts_fetching_while_delete_still_works(unstarted, site):
    daemon = unstarted.configure('min_free_disk = "1000000TB"').start()
    doomed, task = daemon.add(site.pages(1), stopped=True), daemon.add(site.pages(2))
    daemon.client.delete(doomed)
    with pytest.raises(Unavailable, match="Nothing was added"):
        daemon.add(site.pages(10_001))
    assert "min_free_disk" in halted(daemon) and daemon.client.show(task)["limited_by"] == "disk"
    assert daemon.ctl("status", code=1) and not site.log
    daemon.configure().client.reload()
    assert titles(daemon.finish(task)) == ["1-0", "1-1"]
    assert "work is halted" in daemon.log() and "work resumes" in daemon.log()


def test_a_failing_disk_refuses_writes_serves_reads_and_loses_nothing(daemon, site):
    task = daemon.add(site.pages(400, ms=10))
    eventually(lambda: daemon.client.show(task)["done"])
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, UNLIMITED))
    with pytest.raises(Unavailable, match="disk"):
        daemon.client.stop(task)
    eventually(lambda: is_quiet(daemon))
    assert "disk" in halted(daemon) and next(daemon.client.results(task))["ok"]
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (UNLIMITED, UNLIMITED))
    assert len(daemon.finish(task)) == len(site.requests()) == 400
    assert halted(daemon) is None


def test_delete_gives_the_space_back(daemon, site):
    task = daemon.add(site.pages(60_000), stopped=True)
    assert store_size(daemon) > 4_000_000
    daemon.client.delete(task)
    eventually(lambda: store_size(daemon) < 300_000)


def test_a_dead_network_is_waited_for_also_across_a_restart(daemon, site):
    task = daemon.add([url for host in range(1, 5) for url in site.pages(60, host)], delay=0.05, per_host=1, retries=1)
    eventually(lambda: len({result["title"][0] for result in daemon.client.results(task)}) == 4)
    site.close()
    assert "network" in eventually(lambda: halted(daemon))
    daemon.kill()
    eventually(lambda: halted(daemon.start() if daemon.process.poll() else daemon))
    for host in range(1, 5):
        site.listen(host)
    assert all(result["ok"] for result in daemon.finish(task))


def test_a_dead_resolver_is_waited_for(unstarted, site, names):
    names.names["*.shop.test"] = ["127.0.2.1"]
    daemon = unstarted.configure(f'[network]\nresolvers = ["{names.address}"]').start()
    urls = [site.url("/page/x?ms=20").replace("127.0.2.1", f"h{n}.shop.test") for n in range(150)]
    task = daemon.add(urls, threads=2)
    eventually(lambda: daemon.client.show(task)["done"] > 5)
    names.names["*.shop.test"] = FAILING
    eventually(lambda: halted(daemon))
    names.names["*.shop.test"] = ["127.0.2.1"]
    assert titles(daemon.finish(task)) == ["x"] * 150


def test_dead_hosts_among_live_ones_are_not_taken_for_a_dead_network(daemon, site):
    urls = [*site.pages(1, 1), *site.pages(1, 2), *map(dead_url, range(3, 9))]
    assert titles(daemon.fetch(urls, retries=1)) == ["1-0", "2-0", *["!connect"] * 6]
    assert "network" not in daemon.log()


def test_a_lack_of_descriptors_slows_work_and_fails_no_url(unstarted, site):
    daemon = unstarted.configure(engines=1).start(prefix=["prlimit", "--nofile=64:512"])
    daemon.fetch(site.pages(1))
    engine = psutil.Process(daemon.client.status()["engines"][0]["pid"])
    assert engine.rlimit(psutil.RLIMIT_NOFILE) == (512, 512)
    engine.rlimit(psutil.RLIMIT_NOFILE, (engine.num_fds() + 4, 512))
    results = daemon.fetch([url for host in range(1, 21) for url in site.pages(3, host, ms=20)])
    assert [(result["ok"], result["attempts"]) for result in results] == [(True, 1)] * 60


@pytest.mark.skipif(not FAKETIME, reason="needs libfaketime")
@pytest.mark.parametrize("jump", ["+2d", "-2d"])
def test_a_jump_of_the_wall_clock_changes_no_cool_down(unstarted, site, jump):
    clock = unstarted.folder / "clock"
    clock.write_text("+0")
    env = {"LD_PRELOAD": str(FAKETIME[0]), "FAKETIME_TIMESTAMP_FILE": str(clock), "FAKETIME_NO_CACHE": "1"}
    env |= {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0"}
    daemon = unstarted.configure(engines=1).start(env)
    site.route("/busy", reply(status=503, headers={"Retry-After": 5}))
    task = daemon.add([site.url("/busy"), site.route("/next", titled("next"))], per_host=1, keep="1h")
    eventually(lambda: daemon.client.show(task)["failed"])
    clock.write_text(jump)
    daemon.kill()
    assert titles(daemon.start(env).finish(task, seconds=30)) == ["!http", "next"]
    assert most_at_once(site.requests(), held=4.9) == 1


@pytest.mark.parametrize(("harm", "word"), [("noise", "corrupt"), ("page", "corrupt"), ("newer", "newer scraperd")])
def test_a_store_that_is_corrupt_or_newer_is_refused_and_left_untouched(daemon, site, harm, word):
    daemon.add(site.pages(3000), stopped=True)
    daemon.terminate()
    path = daemon.state / "scraperd.db"
    if harm == "newer":
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 999")
    else:
        with path.open("r+b") as file:
            file.seek(0 if harm == "noise" else 40 * 4096)
            file.write(b"\xa5" * 8192)
    before = path.read_bytes()
    refused = subprocess.run(daemon.command, capture_output=True, text=True, timeout=60)
    assert refused.returncode == 1 and word in refused.stderr and "Traceback" not in refused.stderr
    assert path.read_bytes() == before


def test_a_clean_stop_leaves_the_whole_store_in_its_one_file(daemon, site):
    daemon.add(site.pages(300), stopped=True)
    daemon.terminate()
    assert [path.name for path in daemon.state.glob("scraperd.db*")] == ["scraperd.db"]


def test_a_backup_taken_during_work_restores_and_finishes(daemon, site):
    task = daemon.add(site.pages(300, ms=10))
    eventually(lambda: daemon.client.show(task)["done"])
    with closing(Daemon()) as restored:
        restored.state.mkdir()
        with (restored.state / "scraperd.db").open("wb") as file:
            daemon.client.backup(file)
        assert titles(restored.start().finish(task)) == [f"1-{n}" for n in range(300)]
    assert not list(daemon.state.glob("backup*"))


@pytest.mark.parametrize("harm", ["file deleted", "log deleted", "file replaced", "folder moved", "folder deleted"])
def test_a_store_that_is_taken_away_halts_work_and_can_still_be_saved(unstarted, site, harm):
    daemon = unstarted.configure(engines=1).start()
    path, saved = daemon.state / "scraperd.db", daemon.folder / "saved"
    with (older := daemon.folder / "older").open("wb") as file:
        daemon.client.backup(file)
    task = daemon.add(site.pages(300), stopped=True)
    {
        "file deleted": path.unlink,
        "log deleted": (daemon.state / "scraperd.db-wal").unlink,
        "file replaced": lambda: older.replace(path),
        "folder moved": lambda: daemon.state.rename(daemon.folder / "elsewhere"),
        "folder deleted": lambda: shutil.rmtree(daemon.state),
    }[harm]()
    assert "scraperctl backup FILE" in daemon.ctl("status", code=1).stderr
    with pytest.raises(Unavailable, match="deleted, moved or replaced"):
        daemon.add(site.pages(1))
    with saved.open("wb") as file:
        daemon.client.backup(file)
    assert daemon.terminate() == 0
    daemon.state.mkdir(exist_ok=True)
    saved.replace(path)
    daemon.start().client.resume(task)
    assert titles(daemon.finish(task)) == [f"1-{n}" for n in range(300)]


def test_work_resumes_when_the_state_folder_is_moved_back(daemon, site):
    away = daemon.state.rename(daemon.folder / "elsewhere")
    assert halted(daemon)
    away.rename(daemon.state)
    eventually(lambda: not halted(daemon))
    assert titles(daemon.fetch(site.pages(1))) == ["1-0"]


def test_a_long_list_is_sorted_in_the_state_folder(daemon, site):
    def nameless_files():
        targets = []
        for fd in Path(f"/proc/{daemon.process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                targets.append(fd.readlink())
        return [target for target in targets if target.name.startswith("etilqs")]  # SQLite's prefix for them

    def rows():
        yield from ((url, {"note": "x" * 500_000}) for url in site.pages(14))
        assert {file.parent for file in eventually(nameless_files)} == {daemon.state.resolve()}

    daemon.add(rows(), stopped=True)


def test_the_daemon_outlasts_a_lack_of_its_own_descriptors(daemon, site):
    task = daemon.add(site.pages(100), delay=0.2)
    eventually(site.requests)
    process = psutil.Process(daemon.process.pid)
    before = process.rlimit(psutil.RLIMIT_NOFILE)
    process.rlimit(psutil.RLIMIT_NOFILE, (3, before[1]))
    with socket.socket(socket.AF_UNIX) as waiting:
        waiting.connect(str(daemon.socket))
        daemon.process.send_signal(signal.SIGHUP)
        asked = len(site.requests())
        eventually(lambda: len(site.requests()) > asked + 16)  # every side job has had its turn by then
    process.rlimit(psutil.RLIMIT_NOFILE, before)
    daemon.client.edit(task, {"delay": 0})
    assert len(daemon.finish(task)) == len(site.requests()) == 100
