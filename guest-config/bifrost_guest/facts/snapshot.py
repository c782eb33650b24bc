# SPDX-License-Identifier: BSD-3-Clause
"""All the facts, taken once, for `status` to show and `doctor` to judge."""

from __future__ import annotations

import os
from collections import Counter
from typing import NamedTuple

from .connections import Connection, read_connections
from .interfaces import Interface, read_interfaces
from .machine import Swiotlb, cvm_kind, has_ktls, read_swiotlb
from .pool import Pool, read_counters, read_pool
from .processes import Process, socket_owners
from .sockets import Socket, tcp_sockets


class Snapshot(NamedTuple):
    """`unseen` says what this run could not look at."""

    cvm: str
    ktls: bool
    pool: Pool
    swiotlb: Swiotlb | None
    counters: Counter[str]
    interfaces: list[Interface]
    connections: list[Connection]
    sockets: list[Socket]
    owners: dict[int, Process]
    unseen: list[str]

    def listening_ports(self) -> set[int]:
        """Return the ports that listen in this network namespace."""
        return {each.local.port for each in self.sockets if each.listening}

    def servers(self, name: str) -> set[Process]:
        """Return the processes of that name that listen in this network namespace."""
        owners = (self.owners.get(each.inode) for each in self.sockets if each.listening)
        return {each for each in owners if each and each.name == name}


def take() -> Snapshot:
    """Gather the facts."""
    pool, interfaces = read_pool(), read_interfaces()
    # In this order, a socket that turns kTLS on meanwhile is among the connections.
    sockets, owners = tcp_sockets(), socket_owners()
    connections = read_connections(interfaces, sockets or [], owners) if pool.state == "on" else ()
    unseen = []
    if os.geteuid():
        unseen.append("without root, containers, other users' servers and ciphers may be hidden")
    if sockets is None:
        unseen.append("without tcp_diag, ciphers and servers that lack kTLS are hidden")
    return Snapshot(
        cvm_kind(),
        has_ktls(),
        pool,
        read_swiotlb(),
        read_counters(),
        interfaces,
        list(connections),
        sockets or [],
        owners,
        unseen,
    )
