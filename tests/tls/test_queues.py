# SPDX-License-Identifier: BSD-3-Clause
"""Several connections at once, over several queues and vCPUs, on each kind of ring."""

import socket
from collections import defaultdict

import pytest
from bifrost.lab.counters import counting, interrupts
from bifrost.lab.stream import Stream, transfer

from support.connection import meanwhile, same
from support.host import Host
from support.leaks import assert_pages_back

SIZE = 1 << 20
CONNECTIONS, MOST_TRIES = 12, 200
SO_INCOMING_NAPI_ID = 56


def connect_to_both_queues(host, count):
    """Return half on each. A connection's queue follows from its ports, which are random."""
    by_queue = defaultdict(list)
    for _ in range(MOST_TRIES):
        each = host.enter_context(host.connect())
        by_queue[each.inside.getsockopt(socket.SOL_SOCKET, SO_INCOMING_NAPI_ID)].append(each)
        chosen = [each for queue in by_queue.values() for each in queue[: count // 2]]
        if len(chosen) == count:
            break
    assert len(chosen) == count, "the connections do not reach both queues"
    return chosen


def exchange(host, count):
    data = host.rng.randbytes(SIZE)
    connections = [each.use_tls() for each in connect_to_both_queues(host, count)]
    echoes = [host.tools.Background(host.tools.echo, each.inside, SIZE) for each in connections]
    for each in connections:
        meanwhile(each.send_raw, each.encode(data))
    for each, echo in zip(connections, echoes, strict=True):
        assert same(each.peer_reads(SIZE), data)
        echo.outcome()


@pytest.mark.parametrize("packed", ["off", "on"], ids=["split", "packed"])
def test_every_queue_is_zero_copy(boot, packed):
    shape = {"cpus": 2, "queues": 2, "nic": {"packed": packed}}
    with boot(zcio="128M", **shape) as guest, Host(guest) as host:
        # Without hash steering, OVS sends all that one thread handles to one queue.
        guest.switch.vsctl("set", "Interface", guest.port, "other_config:tx-steering=hash")
        with counting(guest) as counts:
            exchange(host, CONNECTIONS)
        assert counts["rx_zero_copy_bytes"] > 0.95 * CONNECTIONS * SIZE, +counts
        assert counts["tx_zero_copy_bytes"] > 0.95 * CONNECTIONS * SIZE, +counts
        # Both queues were at work.
        rings = interrupts(guest)
        assert min(rings["input.0"], rings["input.1"]) > 5, rings

        # A lone segment in a large buffer is copied. How many go unmerged is a matter of timing.
        guest.switch.vsctl("set", "Interface", guest.port, "options:prpr=on")
        with counting(guest) as counts:
            exchange(host, CONNECTIONS)
        assert counts["rx_large_buffers"], +counts
        assert {name for name in +counts if "rx_copied" in name} == {"rx_copied_small_bytes"}
        assert counts["rx_zero_copy_bytes"] > 0.9 * CONNECTIONS * SIZE, +counts


@pytest.mark.full
def test_unbinding_the_driver_returns_every_page(boot):
    with boot(zcio="32M") as guest:
        transfer(guest, Stream("receive", SIZE))
        transfer(guest, Stream("send", SIZE))
        assert_pages_back(guest)
