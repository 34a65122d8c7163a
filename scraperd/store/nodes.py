"""Keeps track of the nodes that share a store, and of their leases on shards. Leases use the database's clock."""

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
    """A daemon that is a member of the store, as `status` shows it."""

    id: int
    name: str
    pid: int
    version: str
    engines: int
    shards: int
    seen: int  # the queue's revision that its engines have acknowledged


class LeaseState(NamedTuple):
    """What a node learns when it renews its lease: its shards, its fair share, and the queue's revision."""

    shards: set[int]
    share: int  # how many it should have
    revision: int


def local_node(engines: int) -> Node:
    """Describes this node as the only one, holding every shard."""
    return Node(1, socket.gethostname(), os.getpid(), __version__, engines, SHARDS, 0)


def join(tx: Tx, engines: int, default_slots: int) -> int:
    """Registers this node as a member, and returns its new id.

    Ids are never reused, so whatever a node still writes under an expired membership can be recognised and dropped.
    """
    tx.run("evict_nodes")
    node: int = tx.value("next_serial")
    tx.run("add_node", **local_node(engines)._replace(id=node)._asdict(), lease=LEASE_SECONDS)
    tx.node = node
    tx.run("delete_expired_declines")
    queue.set_default_slots(tx, default_slots)
    tx.notification.nodes_changed = tx.notification.work_changed = True
    return node


def renew(tx: Tx, engines: int, seen: int) -> LeaseState | None:
    """Extends this node's lease, evicts expired nodes, and claims free shards up to this node's share.

    Returns None if this node has itself been evicted.
    """
    if not tx.run("renew_node", id=tx.node, lease=LEASE_SECONDS, engines=engines, seen=seen):
        return None
    tx.run("end_stale_sessions", seconds=OPEN_TRANSACTION_SECONDS + 2)
    if tx.run("evict_nodes"):
        tx.notification.nodes_changed = tx.notification.work_changed = True
    members = live_nodes(tx)
    mine = share(members, tx.node)
    if (held := sum(node.shards for node in members if node.id == tx.node)) < mine:
        tx.run("claim_shards", id=tx.node, count=mine - held)
    return LeaseState({shard for (shard,) in tx.rows("shards_of", id=tx.node)}, mine, tx.value("queue"))


def share(members: list[Node], node: int | None) -> int:
    """Returns how many shards the node should hold: in proportion to its engines, rounded so that all are given out."""
    total = sum(member.engines for member in members) or 1
    before = sum(member.engines for member in members if member.id < (node or 0))
    own = sum(member.engines for member in members if member.id == node)
    return SHARDS * (before + own) // total - SHARDS * before // total


def release(tx: Tx, shards: Collection[int]) -> None:
    """Gives up these shards, so that other nodes can claim them."""
    tx.run("release_shards", id=tx.node, batch=[[shard] for shard in shards])
    tx.notification.nodes_changed = True


def leave(tx: Tx) -> None:
    """Ends this node's membership, which frees its shards and its background work at once."""
    tx.run("remove_node", id=tx.node)
    tx.notification.nodes_changed = tx.notification.work_changed = True


def live_nodes(tx: Tx) -> list[Node]:
    """Returns the nodes whose leases have not expired."""
    return [Node(*row) for row in tx.rows("nodes")]
