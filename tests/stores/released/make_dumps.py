"""Has a release fill a store of each kind, and writes it down as SQL, with what that release showed of it.

    python -m tests.stores.released.make_dumps FOLDER_OF_THE_RELEASES_PROGRAMS

The files go into a folder beside this one, named for the release's format. test_released.py opens every such folder.
"""

import contextlib
import json
import re
import sqlite3
import subprocess
import sys
from pathlib import Path

from tests.support.daemon import ENV, Daemon, eventually
from tests.support.postgres import Postgres
from tests.support.site import Site, dead_url, moved, silence, titled

SHELF = "<h1>Tee</h1>" + "".join(f'<li><a href="/page/tea-{n}">Tea {n}</a><b>{n},50 €</b>' for n in range(3))


def shown(ctl):
    """All that users can see of a store. `ctl` runs scraperctl and returns its output."""
    return [
        {
            "task": task,
            "results": [json.loads(line) for line in ctl("results", task["id"], "--format", "jsonl").splitlines()],
            "log": json.loads(ctl("log", task["id"], "--json")),
        }
        for task in json.loads(ctl("list", "--all", "--json"))
    ]


def fill(ctl, site, folder):
    def add(name, urls, *flags):
        ctl("add", "-", "--name", name, "--delay", 0, "--retries", 0, *flags, stdin="\n".join(urls))

    def wait_for(name, **wanted):
        eventually(lambda: wanted.items() <= json.loads(ctl("show", name, "--json")).items())

    shop = site.route("/shop", titled("Läden", SHELF))
    ctl("slots", 2)
    add("items", [shop], "--each", "li", "--field", "tea=css:a", "--field", "price=css:b")
    add("crawl", [shop], "--depth", 1, "--keep-pages", "--header", "X-Key: secret", "--field", "links[]=css:a")
    rows = [f"007,{site.route('/old', moved('/page/new'))}", f"8,{dead_url()}", "9,no url", f"10,{site.url('/gone')}"]
    (folder / "table.csv").write_text("\n".join(["sku,url", *rows]))
    ctl("add", folder / "table.csv", "--name", "table", "--delay", 0, "--retries", 0)
    for name in ("items", "crawl", "table"):
        wait_for(name, status="completed")

    # Each of these two has three results, and then hangs at its fourth URL.
    for host, name in enumerate(["working", "paused"], 1):
        urls = [site.url(f"/page/{name}-{n}", host) for n in range(6)]
        site.route(f"/page/{name}-3", silence, host)
        add(name, urls, "--per-host", 1, "--timeout", 600)
        wait_for(name, done=3)
    ctl("pause", "paused")
    add("stopped", site.pages(3), "--stopped")
    add("waiting", site.pages(2))
    ctl("add", "--from", "stopped:url", "--name", "chained", "--delay", 0)


def make(programs, store):
    """The dump, and what was shown. `store` is a PostgreSQL server, or None."""
    with contextlib.closing(Site()) as site, contextlib.closing(Daemon(store and store.new_database())) as daemon:

        def ctl(*words, stdin=""):
            command = [programs / "scraperctl", "--socket", daemon.socket, *map(str, words)]
            return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, env=ENV, check=True).stdout

        daemon.command[0] = programs / "scraperd"
        daemon.start()
        fill(ctl, site, daemon.folder)
        seen = shown(ctl)
        daemon.kill()
        dump = store.dump(daemon.store) if store else dump_sqlite(daemon.state / "scraperd.db")
        return anonymous(dump), anonymous(json.dumps(seen, ensure_ascii=False, indent=1) + "\n")


def dump_sqlite(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript("UPDATE nodes SET name = 'node', pid = 1; UPDATE queue SET boot = 'boot'")
        names = ("auto_vacuum", "application_id", "user_version")
        pragmas = [f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};" for name in names]
        return "\n".join([*pragmas, *db.iterdump(), ""])


def anonymous(text):
    text = re.sub(r'("who": ?)"(?!scraperd")[^"]*"', r'\1"user"', text)
    return re.sub(r"(INSERT INTO public.nodes VALUES \(\d+, )'[^']*', \d+", r"\1'node', 1", text)


def main(programs):
    with contextlib.closing(Postgres(fsync="off")) as server:
        made = {"sqlite": make(programs, None), "postgres": make(programs, server.start())}
    version = re.search(r"user_version = (\d+)", made["sqlite"][0])[1]
    (folder := Path(__file__).parent / f"format_{version}").mkdir(exist_ok=True)
    for dialect, (dump, seen) in made.items():
        (folder / f"{dialect}.sql").write_text(dump)
        (folder / f"{dialect}.json").write_text(seen)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
