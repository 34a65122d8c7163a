"""Stores that earlier releases wrote open with nothing lost. released/make_dumps.py makes their dumps."""

import contextlib
import json
import re
import sqlite3
import subprocess
from pathlib import Path

import pytest

from scraperd.model.lifecycle import STATUSES
from scraperd.store.queries import load_migrations
from tests.support.daemon import Daemon, titles
from tests.support.site import silence

FORMATS = sorted((Path(__file__).parent / "released").glob("format_*"))
LIVE = ("rate", "seconds_left", "threads", "limited_by")

pytestmark = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


def restore(daemon, folder, dialect, site):
    """Loads a dump as the daemon's store, with its URLs moved to `site`. Returns what the release showed for it."""

    def moved_to_site(name):
        return re.sub(
            r"http://127\.0\.2\.(\d):\d{4,5}", lambda old: site.url("", int(old[1])), (folder / name).read_text()
        )

    if dialect == "postgres":
        import psycopg

        with psycopg.connect(daemon.store) as db:
            db.execute(moved_to_site("postgres.sql"))
            db.execute("UPDATE public.nodes SET expires = 0")  # whatever this machine's clock says
    else:
        daemon.state.mkdir()
        with contextlib.closing(sqlite3.connect(daemon.state / "scraperd.db")) as db:
            db.executescript(moved_to_site("sqlite.sql"))
    return json.loads(moved_to_site(f"{dialect}.json"))


def cut_to(old, new):
    """Returns `new` without the keys that `old` lacks, at any depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def check_nothing_is_lost(daemon, site, before):
    site.route("/page/working-3", silence)  # so that nothing changes before it has been compared
    client = daemon.start().client
    now = [
        {"task": task, "results": list(client.results(task["id"])), "log": client.log(task["id"])}
        for task in client.list("all")
    ]
    for seen in before:
        seen["task"] = {key: value for key, value in seen["task"].items() if key not in LIVE}
    assert {seen["task"]["status"] for seen in before} == set(STATUSES)
    assert cut_to(before, now) == before

    client.stop("working")
    site.route("/page/working-3", None)
    for name in ("working", "paused", "stopped"):
        client.resume(name)
    for name in ("working", "paused"):
        assert titles(daemon.finish(name)) == [f"{name}-{n}" for n in range(6)]
        assert not [n for n in range(3) if site.requests(target=f"/page/{name}-{n}")]
    assert titles(daemon.finish("waiting")) == ["1-0", "1-1"]
    assert titles(daemon.finish("chained")) == ["1-0", "1-1", "1-2"]

    offline = client.copy("crawl", {"offline": True, "fields": {"head": "css:h1"}})["task"]["id"]
    assert [result["fields"]["head"] for result in daemon.finish(offline)] == ["Tee", None, None, None]
    daemon.finish(client.copy("crawl")["task"]["id"])
    assert site.requests(target="/shop")[0].headers["x-key"] == "secret"


def test_a_released_store_opens_whole_and_its_work_goes_on(unstarted, site, folder):
    dialect = "postgres" if unstarted.store else "sqlite"
    check_nothing_is_lost(unstarted, site, restore(unstarted, folder, dialect, site))
    released, latest = int(folder.name.removeprefix("format_")), len(load_migrations(dialect))
    logged = re.findall(r"migrated the store .* to format (\d+)", unstarted.log())
    assert list(map(int, logged)) == list(range(released + 1, latest + 1))


@pytest.mark.postgres
def test_a_released_sqlite_store_moves_to_postgres_whole(postgres, site, folder):
    with contextlib.closing(Daemon(postgres.new_database())) as daemon:
        before = restore(daemon, folder, "sqlite", site)
        subprocess.run([*daemon.command, "--move-to-postgres"], check=True)
        check_nothing_is_lost(daemon, site, before)


@pytest.mark.postgres
def test_a_migration_cuts_off_the_nodes_that_are_connected(postgres, site, folder):
    import psycopg

    with contextlib.closing(Daemon(postgres.new_database())) as daemon:
        restore(daemon, folder, "postgres", site)
        with psycopg.connect(daemon.store, application_name="scraperd", autocommit=True) as older:
            [(version,)] = older.execute("SELECT max(version) FROM migrations")
            if version == len(load_migrations("postgres")):
                pytest.skip("this format is today's")
            daemon.start()
            with pytest.raises(psycopg.OperationalError):
                older.execute("SELECT doc FROM task_options")
