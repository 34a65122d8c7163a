"""Tests that a job recovers by itself from a killed client or a stopped run, and that the timer unit runs it."""

import csv
import re
import shlex
import sqlite3
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from scraperctl import Client, Refused, load_job, run_job
from scraperctl.jobs.run import Run
from scraperd.model.errors import BadInput
from tests.support.daemon import BIN, ENV, eventually
from tests.support.shop import Shop, shelf
from tests.support.site import titled

TEAS = 'each = "li"\nkey = "tea"\nfields = { tea = "css:i", price = "css:b >> number" }\n'
CHANGES = '[[output]]\nto = "changes.csv"\nchanges = true\n'


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def held_page(site):
    """The URL of a page that does not answer until the test ends, or sets `go_on`."""
    go_on = threading.Event()
    yield site.route("/held", lambda request: go_on.wait(60) and titled("Held")), go_on
    go_on.set()


@pytest.mark.both_stores
def test_changes_that_reached_no_output_come_with_the_next_run_and_only_then(queue, site, write_job, tmp_path):
    shop, client = Shop(site, {"all": shelf([("sencha", 4)])}), queue.client
    job = write_job("keep_runs = 1\n" + TEAS + CHANGES, shop.url("all"))
    assert run_job(job, client)["verdict"] == "good"
    shop.pages["all"] = shelf([("sencha", 5)])
    client.slots(0)
    impatient = write_job("max_wait = 0\n" + job.read_text(), name="impatient")
    abandoned = run_job(load_job(impatient, {"name": "teas"}), client)
    client.slots(1)
    assert abandoned["verdict"] is None and client.wait(abandoned["id"])["verdict"] == "good"
    shop.pages["all"] = shelf([("sencha", 6)])
    run_job(job, client)
    assert [(row["was.price"], row["price"]) for row in table(tmp_path / "changes.csv")] == [("4", "5"), ("5", "6")]
    run_job(job, client)
    assert table(tmp_path / "changes.csv") == []


def dying_client(socket, dies_at):
    """Returns a client that ends just after it has left a receipt, or else just before it confirms a delivery."""

    class DyingClient(Client):
        def delivered(self, tasks, receipt=None):
            if receipt:
                super().delivered(tasks, receipt)
            if bool(receipt) == (dies_at == "receipt"):
                raise SystemExit

    return DyingClient(socket)


@pytest.mark.parametrize("dies_at", ["receipt", "confirmation"])
def test_changes_are_written_once_if_the_client_dies_as_it_puts_them_in_place(
    queue, site, write_job, tmp_path, dies_at
):
    shop = Shop(site, {"all": shelf([("sencha", 4)])})
    job = write_job(TEAS + CHANGES.replace("changes.csv", "thé-{id}.csv"), shop.url("all"))
    with pytest.raises(SystemExit):
        run_job(job, dying_client(queue.socket, dies_at))
    run_job(job, queue.client)
    assert [row["tea"] for file in tmp_path.glob("*.csv") for row in table(file)] == ["sencha"]


@pytest.mark.both_stores
def test_a_run_is_refused_while_a_client_waits_and_takes_over_once_that_is_killed(queue, site, write_job, held_page):
    url, go_on = held_page
    job = write_job('timeout = 60\noutput = "held.csv"', url)
    with subprocess.Popen([BIN / "scraperctl", "--socket", queue.socket, "run", job], env=ENV) as first:
        eventually(site.requests)
        with pytest.raises(Refused, match="Another client waits for it"):
            run_job(job, queue.client)
        first.kill()
    [orphan] = queue.client.list()
    impatient = load_job(write_job("max_wait = 0\n" + job.read_text()))
    assert run_job(impatient, queue.client)["id"] == orphan["id"]
    go_on.set()
    assert queue.client.wait(orphan["id"])["verdict"] == "good" and len(site.requests()) == 1


def test_a_changed_or_stopped_run_is_replaced_but_a_task_added_by_hand_is_not(queue, site, write_job):
    client, job = queue.client, write_job('max_wait = 0\noutput = "a.csv"', site.url("/page/a"))
    client.slots(0)
    first = run_job(job, client)["id"]
    second = run_job(load_job(job, {"retries": 1}), client)["id"]
    client.stop(second)
    third = run_job(load_job(job, {"retries": 1}), client)["id"]
    assert first < second < third and [task["id"] for task in client.list("all")] == [third]
    by_hand = queue.add(site.pages(2), name="mine")
    with pytest.raises(Refused, match=f"belongs to task {by_hand}"):
        run_job(load_job(job, {"name": "mine"}), client)


def test_a_client_holds_its_name_again_after_the_daemon_restarts(daemon):
    def is_held(name):
        try:
            daemon.client.hold(name).release()
        except Refused:
            return True

    # Asking whether the name is held takes it for a moment. If that comes before the client's request, it starts over.
    for name in (f"teas{n}" for n in range(10)):
        hold = daemon.client.hold(name)
        daemon.kill()
        daemon.start()
        # Linux lists an accepted connection under the listener's path.
        eventually(lambda: Path("/proc/net/unix").read_text().count(str(daemon.socket)) > 1)
        daemon.client.status()
        if is_held(name):
            break
        hold.release()
    assert is_held(name)
    hold.check()
    hold.release()
    eventually(lambda: not is_held(name))


def test_a_job_behind_a_paused_task_says_so(queue, site, write_job):
    ahead = queue.add(site.pages(500, ms=100), per_host=1, name="slow")
    queue.client.pause(ahead)
    said = queue.ctl("run", write_job("max_wait = 0", site.url("/page/a")), code=6).stderr
    assert f"every slot is held by a paused task: {ahead} (slow)" in said


def run_unit(daemon, home, name):
    """Runs the command of the user's timer unit, with its folders under `home`."""
    unit = (Path(__file__).parents[2] / "systemd/user/scraperd-job@.service").read_text()
    unit = (
        unit.replace("%E/scraperd/jobs", str(home)).replace("%h/scraperd-jobs", str(home / "out")).replace("%i", name)
    )
    (home / "out").mkdir(exist_ok=True)
    variables = dict(pair.split("=") for pair in shlex.split(re.search("^Environment=(.*)", unit, re.M)[1]))
    daemon.ctl("run", *re.sub(r"\$\{(\w+)}", lambda it: variables[it[1]], re.search(" run (.*)", unit)[1]).split())


def test_the_timer_unit_runs_a_whole_job_and_also_an_options_file_with_its_list(queue, site, write_job, tmp_path):
    shop = Shop(site, {"all": shelf([("sencha", 4)])})
    write_job(TEAS, shop.url("all"), name="whole")
    run_unit(queue, tmp_path, "whole")
    assert list(table(tmp_path / "out/whole.csv")[0]) == ["tea", "price", "url", "error"]
    write_job('delay = 0\nsince = "job-plain"\n' + TEAS, name="plain")
    (tmp_path / "plain.list").write_text(shop.url("all"))
    run_unit(queue, tmp_path, "plain")
    assert list(table(tmp_path / "out/plain.csv")[0])[:3] == ["n", "url", "final_url"]
    assert [row["change"] for row in table(tmp_path / "out/plain.changes.csv")] == ["new"]
    assert [task["name"] for task in queue.client.list("all")] == ["whole", "job-plain"]


@pytest.mark.both_stores
@pytest.mark.parametrize("is_overtaken", [False, True])
def test_the_changes_of_a_bad_run_that_becomes_good_reach_an_output_once(
    queue, site, write_job, tmp_path, is_overtaken
):
    shop, client = Shop(site, {"all": shelf([("sencha", 4)]), "more": 500}), queue.client
    text = TEAS + CHANGES.replace("changes.csv", "{id}.csv")
    job = write_job(
        f"urls = {[shop.url('all'), shop.url('more')]}\ndelay = 0\nretries = 0\nmax_failed = 0\n{text}",
    )
    bad = run_job(job, client)
    assert bad["verdict"] == "bad"
    shop.pages["more"] = shelf([("assam", 3)])
    if is_overtaken:
        run_job(job, client)
    client.retry(bad["id"])
    assert client.wait(bad["id"])["verdict"] == "good"
    run_job(job, client)
    assert sorted(row["tea"] for file in tmp_path.glob("*.csv") for row in table(file)) == ["assam", "sencha"]


@pytest.fixture
def two_shelves(site, write_job, tmp_path):
    """A shop with two listings, a job that watches them, and a function that returns all the changes in its files."""
    shop = Shop(site, {"all": shelf([("sencha", 4)]), "more": shelf([("assam", 3)])})
    text = TEAS + CHANGES.replace("changes.csv", "{id}.csv")
    job = write_job(f"urls = {[*map(shop.url, shop.pages)]}\ndelay = 0\nretries = 0\n{text}")
    return (
        shop,
        job,
        lambda: sorted(row["tea"] + row["price"] for file in tmp_path.glob("*.csv*") for row in table(file)),
    )


@pytest.mark.both_stores
@pytest.mark.parametrize("then", ["run", "take_over", "overtaken"])
def test_the_changes_that_a_retry_adds_to_a_good_run_reach_an_output_once(queue, two_shelves, then):
    (shop, job, written), client = two_shelves, queue.client
    shop.pages["more"] = 500
    good = run_job(job, client)["id"]
    shop.pages["more"] = shelf([("assam", 3)])
    if then == "overtaken":
        run_job(job, client)
    client.slots(0)
    client.retry(good)
    if then == "take_over":
        with Run(load_job(job)) as run:
            assert run.start(client, lambda options: ())["task"]["id"] == good
            client.slots(1)
            run.write(client, client.wait(good))
    client.slots(1)
    client.wait(good)
    run_job(job, client)
    assert written() == ["assam3", "sencha4"] and len([*client.changes(good)]) == 2


@pytest.mark.both_stores
def test_two_bad_runs_that_are_both_retried_deliver_their_changes_once(queue, two_shelves):
    (shop, job, written), client = two_shelves, queue.client
    pages, shop.pages = shop.pages, dict.fromkeys(shop.pages, 500)
    bad = [run_job(job, client)["id"] for _ in range(2)]
    shop.pages = pages
    for task in bad:
        client.retry(task)
        assert client.wait(task)["verdict"] == "good"
    last = run_job(job, client)["id"]
    assert written() == ["assam3", "sencha4"] and client.undelivered(last) == []


def test_stdout_gets_the_gone_items_of_an_accepted_run_and_nothing_twice(queue, site, write_job, capfd):
    shop = Shop(site, {"all": shelf([("sencha", 4), ("assam", 3)])})
    job = write_job(f'expect = "price < 5"\n{TEAS}[[output]]\nchanges = true\nformat = "csv"', shop.url("all"))
    run_job(job, queue.client)
    capfd.readouterr()
    shop.pages["all"] = shelf([("sencha", 5)])
    queue.client.accept(run_job(job, queue.client)["id"])
    run_job(load_job(job, {"expect": "price < 6"}), queue.client)
    assert re.findall("^(new|changed|gone),", capfd.readouterr().out, re.M) == ["changed", "gone"]


def test_a_second_run_on_one_day_keeps_a_copy_of_the_first_runs_changes(queue, site, write_job, tmp_path):
    shop = Shop(site, {"all": shelf([("sencha", 4)])})
    job = write_job(TEAS + CHANGES.replace("changes.csv", "changes/{date}.csv"), shop.url("all"))
    with Run(load_job(job)) as second:  # it takes its date now, so the test also holds at midnight
        path = Path(second.exports[0].destination.path)
        path.parent.mkdir()
        path.write_text("tea\nassam\n")
        path.chmod(0o600)
        task = queue.client.wait(second.start(queue.client, lambda options: ())["task"]["id"])
        second.write(queue.client, task)
        second.write(queue.client, task)
    copy = Path(f"{path}.before-{task['id']}")
    assert {file: table(file)[0]["tea"] for file in path.parent.iterdir()} == {path: "sencha", copy: "assam"}
    assert copy.stat().st_mode & 0o777 == 0o600


def changes_in(address, table_name="changes"):
    connect = psycopg.connect if "://" in address else sqlite3.connect
    with closing(connect(address)) as database:
        return database.execute(f'SELECT change, tea FROM "{table_name}" ORDER BY tea').fetchall()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def database(request, tmp_path):
    """The address of a database for an output."""
    if request.param == "sqlite":
        return str(tmp_path / "shop.sqlite")
    return request.getfixturevalue("postgres").new_database()


@pytest.mark.parametrize("dies_at", ["receipt", "confirmation"])
def test_a_database_gets_changes_once_if_the_client_dies_around_its_commit(queue, site, write_job, database, dies_at):
    shop = Shop(site, {"all": shelf([("sencha", 4)])})
    job = write_job(TEAS + CHANGES.replace("changes.csv", database) + 'db_table = "changes"', shop.url("all"))
    run_job(job, queue.client)
    shop.pages["all"] = shelf([("sencha", 4), ("assam", 3)])
    with pytest.raises(SystemExit):
        run_job(job, dying_client(queue.socket, dies_at))
    first = changes_in(database) if dies_at == "confirmation" else []
    run_job(job, queue.client)
    assert first + changes_in(database) == [("new", "assam")]


def test_an_output_of_changes_does_not_get_them_again_because_a_later_one_failed(queue, site, write_job, tmp_path):
    shop = Shop(site, {"all": shelf([("sencha", 4)])})
    outputs = CHANGES.replace("changes.csv", "{id}.csv") + CHANGES.replace("changes.csv", "second/all.csv")
    failing = write_job(TEAS + outputs + 'types = { tea = "number" }', shop.url("all"))
    for _ in range(2):
        with pytest.raises(BadInput, match="sencha"):
            run_job(failing, queue.client)
    run_job(write_job(TEAS + outputs, shop.url("all")), queue.client)
    assert [row["tea"] for file in tmp_path.glob("*.csv") for row in table(file)] == ["sencha"]
    assert [row["tea"] for row in table(tmp_path / "second/all.csv")] == ["sencha"]


def test_a_days_table_has_the_changes_of_all_that_days_runs(queue, site, write_job, database):
    shop = Shop(site, {})
    job = write_job(TEAS + CHANGES.replace("changes.csv", database) + 'db_table = "on {date}"', shop.url("all"))
    tables = set()  # there are two at midnight
    for tea in ("sencha", "assam"):
        shop.pages["all"] = shelf([("sencha", 4), (tea, 4)])
        with Run(load_job(job)) as run:
            run.write(queue.client, queue.client.wait(run.start(queue.client, lambda options: ())["task"]["id"]))
            tables.add(run.exports[0].table_name)
    assert sorted(row for name in tables for row in changes_in(database, name)) == [("new", "assam"), ("new", "sencha")]
