"""Tests of how `status` and `top` show the nodes that share a PostgreSQL store."""

import contextlib
import re

import pytest

from tests.cli.terminal import Terminal
from tests.support.daemon import Daemon, eventually


def nodes_in_status(daemon):
    """Returns each node's pid, engines and shards, and whether it is the one that was asked."""
    listed = daemon.ctl("status").stdout.partition("\nNodes")[2]
    found = re.findall(r"pid (\d+), version \S+: (\d+) engines?, (\d+) shards( \(this one\))?", listed)
    return {(int(pid), int(engines), int(shards), bool(this)) for pid, engines, shards, this in found}


def nodes_in_top(top):
    return set(re.findall(r"(\*?): (\d+) shards", top.text().partition("\nNodes")[2]))


@pytest.mark.postgres
def test_status_and_top_show_each_node_as_it_joins_and_leaves(postgres):
    url = postgres.new_database()
    with contextlib.closing(Daemon(url)) as first, contextlib.closing(Daemon(url)) as second:
        one = first.configure(engines=1).start().process.pid
        with Terminal.of(first, "top") as top:
            eventually(lambda: nodes_in_top(top) == {("*", "256")})
            two = second.configure(engines=1).start().process.pid
            eventually(lambda: nodes_in_top(top) == {("*", "128"), ("", "128")})
            eventually(lambda: nodes_in_status(first) == {(one, 1, 128, True), (two, 1, 128, False)})
            eventually(lambda: nodes_in_status(second) == {(one, 1, 128, False), (two, 1, 128, True)})
            assert second.terminate() == 0
            eventually(lambda: nodes_in_top(top) == {("*", "256")})
            eventually(lambda: nodes_in_status(first) == {(one, 1, 256, True)})


def test_a_daemon_with_a_store_of_its_own_shows_no_nodes(shared_daemon):
    assert "Nodes" not in shared_daemon.ctl("status").stdout
