"""Several nodes on one PostgreSQL database."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

import scraperd
from tests.support.daemon import Daemon, eventually, has_ended, titles
from tests.support.postgres import Postgres
from tests.support.site import most_at_once, reply, titled

pytestmark = pytest.mark.postgres
HOSTS = range(1, 13)
DELAY = 0.2


@contextlib.contextmanager
def cluster(url, engines=(1, 1), config=""):
    with contextlib.ExitStack() as stack:
        nodes = [stack.enter_context(contextlib.closing(Daemon(url))).configure(config, count) for count in engines]
        with ThreadPoolExecutor() as together:  # so that they race to make the schema
            list(together.map(Daemon.start, nodes))
        eventually(lambda: shares(nodes[0]) == sorted(256 * count // sum(engines) for count in engines))
        yield nodes


@pytest.fixture
def nodes(postgres):
    with cluster(postgres.new_database()) as nodes:
        yield nodes


def shares(node):
    return sorted(member["shards"] for member in node.client.status()["nodes"])


def start_work(node, site):
    task = node.add([url for host in HOSTS for url in site.pages(400, host, ms=10)], delay=DELAY)
    eventually(lambda: {request.host for request in site.requests()} >= set(HOSTS))
    return task


def wait_for_requests_to_all_hosts(site):
    since = time.monotonic() + 0.5
    eventually(lambda: len({r.host for r in site.requests() if r.start > since}) == len(HOSTS), seconds=60)


def check_limits_and_finish(node, task, site, strays=0):
    wait_for_requests_to_all_hosts(site)
    assert sum(most_at_once(site.requests(host), held=DELAY - 0.01) - 2 for host in HOSTS) <= strays
    node.client.edit(task, {"delay": 0, "per_host": 8})
    assert titles(node.finish(task)) == [f"{host}-{n}" for host in HOSTS for n in range(400)]


def test_nodes_lease_shards_in_proportion_to_their_engines(postgres):
    with cluster(postgres.new_database(), engines=(1, 3)) as (small, _):
        assert [(n["engines"], n["shards"]) for n in small.client.status()["nodes"] if n["this"]] == [(1, 64)]


def test_pausing_through_one_node_stops_the_requests_of_all_nodes(nodes, site):
    first, second = nodes
    task = start_work(first, site)
    second.client.pause(task)
    assert not [fetcher for node in nodes for fetcher in node.client.fetchers() if fetcher["state"] == "lock"]
    eventually(lambda: first.client.show(task)["done"] == len(site.requests()))
    time.sleep(3 * DELAY)
    assert first.client.show(task)["done"] == len(site.requests())


def test_links_and_redirects_cross_between_nodes(nodes, site):
    for host in HOSTS:
        site.route("/", titled(host, f'<a href="{site.url("/", host % len(HOSTS) + 1)}">'), host)
    results = nodes[0].finish(nodes[1].add([site.url("/")], links="a", scope="any"), seconds=25)
    assert titles(results) == [str(host) for host in HOSTS]


def test_a_handover_keeps_host_limits_and_cool_downs_and_fetches_nothing_twice(nodes, site):
    first, second = nodes
    busy = reply(status=503, headers={"Retry-After": 600})
    rested = first.add(
        [site.route(f"/{n}", busy, host) for host in range(20, 28) for n in range(2)], per_host=1, now=True
    )
    eventually(lambda: first.client.show(rested)["failed"] == 8)
    task = start_work(first, site)
    assert first.terminate() == 0
    eventually(lambda: shares(second) == [256], seconds=8)  # well within a lease
    first.start()
    eventually(lambda: shares(second) == [128, 128])
    eventually(lambda: [host for host in first.client.hosts() if "503" in (host["resting"] or "")])
    assert [len(site.requests(host)) for host in range(20, 28)] == [1] * 8
    site.log[:] = [request for request in site.log if request.host in HOSTS]
    check_limits_and_finish(second, task, site)
    assert len(site.requests()) == 400 * len(HOSTS)


def test_a_frozen_nodes_hosts_are_taken_over_and_it_is_fenced_off_when_it_wakes(nodes, site):
    first, second = nodes
    task = start_work(first, site)
    os.killpg(first.process.pid, signal.SIGSTOP)
    wait_for_requests_to_all_hosts(site)
    os.killpg(first.process.pid, signal.SIGCONT)
    eventually(lambda: shares(second) == [128, 128])
    assert "lease ran out" in first.log()
    check_limits_and_finish(second, task, site, strays=1)  # it may have frozen between the gate and the write


def test_nodes_stop_fetching_and_say_why_while_the_database_is_down(site):
    with contextlib.closing(Postgres(fsync="off")) as server:
        url = server.start().new_database().replace("@", ":hunter2@")
        with cluster(url) as nodes:
            task = start_work(nodes[0], site)
            server.crash()
            for node in nodes:
                assert "database" in eventually(lambda node=node: node.client.status()["halted"])
                eventually(lambda node=node: all(fetcher["state"] == "idle" for fetcher in node.client.fetchers()))
            said = nodes[0].ctl("list", code=1).stderr + nodes[0].ctl("status", code=1).stdout + nodes[0].log()
            assert "hunter2" not in said
            server.start()
            check_limits_and_finish(nodes[1], task, site)
            assert len(site.requests()) == 400 * len(HOSTS)


@pytest.mark.parametrize("ending", ["the primary restarts", "the standby is promoted"])
def test_a_node_finds_the_server_that_can_write(site, ending):
    with contextlib.ExitStack() as stack:
        primary = stack.enter_context(contextlib.closing(Postgres(fsync="off"))).start()
        url = primary.new_database()
        standby = stack.enter_context(contextlib.closing(Postgres(primary, fsync="off"))).start()
        url = url.replace(f":{primary.port}/", f":{primary.port},127.0.0.1:{standby.port}/")
        [node] = stack.enter_context(cluster(url, engines=(1,)))
        task = node.add(site.pages(60), delay=DELAY)
        eventually(lambda: node.client.show(task)["done"] > 2)
        with psycopg.connect(url, port=standby.port, host="127.0.0.1", autocommit=True) as replica:
            eventually(lambda: replica.execute("SELECT 1 FROM results").fetchone())
        primary.crash()
        eventually(lambda: node.client.status()["halted"])
        primary.start() if ending == "the primary restarts" else standby.promote()
        eventually(lambda: not node.client.status()["halted"])
        node.client.edit(task, {"delay": 0})
        assert titles(node.finish(task)) == [f"1-{n}" for n in range(60)]


@pytest.mark.parametrize("query", ["", "?target_session_attrs=any"])
def test_a_node_goes_on_after_its_database_was_read_only(postgres, site, query):
    url = postgres.new_database()
    name = url.rpartition("/")[2]
    with cluster(url + query, engines=(1,)) as [node], psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        admin.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s AND pid <> pg_backend_pid()",
            [name],
        )
        eventually(lambda: "read-only" in node.ctl("slots", 2, code=1).stderr)
        admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
        eventually(lambda: not node.client.status()["halted"])
        assert titles(node.fetch(site.pages(2))) == ["1-0", "1-1"]


def test_the_database_ends_a_transaction_that_a_silent_node_left_open(postgres):
    from scraperd.store.postgres import PostgresStore

    with cluster(url := postgres.new_database(), engines=(1,)) as [node], PostgresStore(url).connect() as silent:
        silent.execute("BEGIN; SELECT 1 FROM queue FOR UPDATE")
        assert node.client.slots(3)["slots"] == 3
        with pytest.raises(psycopg.Error):
            silent.execute("COMMIT")


def test_a_hook_runs_on_one_node(postgres, site, tmp_path):
    hook = json.dumps(["sh", "-c", f"echo >> {tmp_path}/runs; sleep 1"])
    with cluster(postgres.new_database(), config=f"[hooks]\ntell = {hook}") as nodes:
        task = nodes[0].add(site.pages(1), on_complete="tell")
        eventually(lambda: nodes[1].client.log(task)[-1]["text"] == "hook tell succeeded")
        assert (tmp_path / "runs").read_text() == "\n"


def test_a_frozen_nodes_hook_has_ended_before_another_node_runs_it(postgres, site, tmp_path):
    runs = tmp_path / "runs"
    hook = json.dumps(["sh", "-c", f"echo $$ $PPID >> {runs}; exec sleep 600"])
    with cluster(postgres.new_database(), config=f"[hooks]\ntell = {hook}") as nodes:
        nodes[0].add(site.pages(1), on_complete="tell")
        first, parent = map(int, eventually(lambda: runs.exists() and runs.read_text()).split())
        [frozen] = [node for node in nodes if node.process.pid == parent]
        frozen.process.send_signal(signal.SIGSTOP)
        eventually(lambda: runs.read_text().count("\n") == 2, seconds=60)
        assert has_ended(first)


def test_a_node_that_is_low_on_disk_leaves_its_hosts_to_the_others(nodes, site):
    nodes[0].configure('min_free_disk = "1000000TB"', engines=1).client.reload()
    assert len(nodes[1].fetch([url for host in HOSTS for url in site.pages(1, host)])) == len(HOSTS)
    nodes[0].configure(engines=1).client.reload()
    eventually(lambda: shares(nodes[1]) == [128, 128])


def test_a_database_connection_that_stops_answering_is_replaced(site):
    with contextlib.closing(Postgres(fsync="off")) as server, cluster(server.start().new_database(), (1,)) as [node]:
        backends = [process for process in server.processes() if "queue1" in " ".join(process.cmdline())]
        with contextlib.ExitStack() as thaw:
            for process in backends:
                process.suspend()
                thaw.callback(process.resume)
            eventually(lambda: "gave no answer" in node.log())
        eventually(lambda: node.client.status()["halted"] is None, seconds=60)
        assert titles(node.fetch(site.pages(1))) == ["1-0"]


def test_a_database_with_other_tables_in_the_way_is_refused(postgres):
    with psycopg.connect(url := postgres.new_database()) as db:
        db.execute("CREATE TABLE tasks (theirs int)")
    with contextlib.closing(Daemon(url)) as node:
        refused = subprocess.run(node.command, capture_output=True, text=True, timeout=60)
    assert refused.returncode == 1 and "an empty one" in refused.stderr and "Traceback" not in refused.stderr


def test_check_refuses_a_store_that_is_misspelt():
    with contextlib.closing(Daemon("postgresql://ann:p@ss@127.0.0.1/queue")) as node:
        refused = subprocess.run([*node.command, "--check"], capture_output=True, text=True, timeout=60)
    assert refused.returncode == 2 and f"{node.config}: bad value for store" in refused.stderr


def test_a_node_that_is_too_old_refuses_to_join(postgres):
    with cluster(url := postgres.new_database(), engines=(1,)) as [node]:
        node.terminate()
        with psycopg.connect(url) as db:
            db.execute("INSERT INTO migrations VALUES (999)")
        refused = subprocess.run(node.command, capture_output=True, text=True, timeout=60)
    assert refused.returncode == 1 and "newer scraperd" in refused.stderr and "Traceback" not in refused.stderr


def test_a_node_keeps_its_format_when_a_newer_package_is_installed_under_it(postgres, site, tmp_path):
    package = shutil.copytree(Path(scraperd.__file__).parent, tmp_path / "scraperd")
    env, url = {"PYTHONPATH": str(tmp_path)}, postgres.new_database()
    with contextlib.closing(Daemon(url)) as old, contextlib.closing(Daemon(url)) as new:
        old.configure(engines=1).start(env)
        with psycopg.connect(url, autocommit=True) as db:
            [(known,)] = db.execute("SELECT max(version) FROM migrations")
            (package / "store/sql/migrations/postgres/9999_newer.sql").write_text("CREATE TABLE newer (n bigint)")
            db.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND application_name = 'scraperd'"
            )
            assert titles(old.fetch([site.url("/page/a")])) == ["a"]  # so it has connected again
            assert db.execute("SELECT max(version) FROM migrations").fetchall() == [(known,)]

        new.configure(engines=1).start(env)
        assert f"from format {known} to format {known + 1}" in new.log()
        assert old.process.wait(30) == 1 and "Upgrade this node" in old.log()


def test_one_command_moves_a_sqlite_store_to_postgres_with_nothing_lost(daemon, postgres, site):
    done = daemon.add([(site.url("/page/a"), {"sku": "0\\1"}), site.url("/missing")], keep_pages=True, name="done")
    daemon.finish(done)
    waiting = daemon.add(site.pages(50, 2), stopped=True)

    def everything():
        client = daemon.client
        return client.list("all"), list(client.results(done)), list(client.pages(done)), client.log(done)

    before = everything()
    daemon.terminate()
    daemon.store = postgres.new_database()
    move = [*daemon.configure().command, "--move-to-postgres"]
    assert [subprocess.run(move, capture_output=True).returncode for _ in range(2)] == [0, 1]
    assert daemon.start().client.status()["store"].startswith("postgresql://") and everything() == before
    assert daemon.client.append(waiting, site.pages(51, 2))["taken"] == 1
    daemon.client.resume(waiting)
    assert len(daemon.finish(waiting)) == 51 and daemon.add(site.pages(1)) == waiting + 1
