"""Nodes' memberships and their leases on shards, timed by the database's clock."""

import os
import socket
from collections.abc import Collection
from typing import NamedTuple

from scraperd import __version__
from scraperd.model.urls import SHARDS
from scraperd.store import queue
from scraperd.store.base import Tx

LEASE_SECONDS = 12
OPEN_TRANSACTION_SECONDS = 4  # how long the database lets a silent node keep one open


class Node(NamedTuple):
    id: int
    name: str
    pid: int
    version: str
    engines: int
    shards: int
    seen: int  # the queue's revision that its engines have acknowledged


class Standing(NamedTuple):
    shards: set[int]
    share: int  # how many it should have
    revision: int


def alone(engines: int) -> Node:
    """This node, as it stands when it has no others."""
    return Node(1, socket.gethostname(), os.getpid(), __version__, engines, SHARDS, 0)


def join(tx: Tx, engines: int, default_slots: int) -> int:
    """A new membership. Its id is never used again, so it fences off whatever an older one still writes."""
    tx.run("evict_nodes")
    node: int = tx.value("next_serial")
    tx.run("add_node", **alone(engines)._replace(id=node)._asdict(), lease=LEASE_SECONDS)
    tx.node = node
    tx.run("forget_lapsed_declines")
    queue.set_default_slots(tx, default_slots)
    tx.news.nodes = tx.news.chores = True
    return node


def renew(tx: Tx, engines: int, seen: int) -> Standing | None:
    """Extends the lease and claims free shards up to this node's share. None: the membership was taken away."""
    if not tx.run("renew_node", id=tx.node, lease=LEASE_SECONDS, engines=engines, seen=seen):
        return None
    tx.run("end_stale_sessions", seconds=OPEN_TRANSACTION_SECONDS + 2)
    if tx.run("evict_nodes"):
        tx.news.nodes = tx.news.chores = True
    members = live(tx)
    mine = share(members, tx.node)
    if (held := sum(node.shards for node in members if node.id == tx.node)) < mine:
        tx.run("claim_shards", id=tx.node, count=mine - held)
    return Standing({shard for (shard,) in tx.rows("shards_of", id=tx.node)}, mine, tx.value("queue"))


def share(members: list[Node], node: int | None) -> int:
    """In proportion to engines, rounded so that the shares add up to all the shards."""
    total = sum(member.engines for member in members) or 1
    before = sum(member.engines for member in members if member.id < (node or 0))
    own = sum(member.engines for member in members if member.id == node)
    return SHARDS * (before + own) // total - SHARDS * before // total


def release(tx: Tx, shards: Collection[int]) -> None:
    tx.run("release_shards", id=tx.node, batch=[[shard] for shard in shards])
    tx.news.nodes = True


def leave(tx: Tx) -> None:
    tx.run("remove_node", id=tx.node)
    tx.news.nodes = tx.news.chores = True


def live(tx: Tx) -> list[Node]:
    return [Node(*row) for row in tx.rows("nodes")]
