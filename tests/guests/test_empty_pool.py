# SPDX-License-Identifier: BSD-3-Clause
"""Two hundred connections stall with more data than the 16 MiB pool can hold."""

from contextlib import ExitStack

import pytest
from bifrost.lab.process import wait_for

from guests import stalls
from guests.stalls import SIZE, exchange, zero_copy_both_ways
from support.leaks import assert_all_back, renew_ring
from support.marks import full
from support.pool import SYSFS

PEERS, BACKLOG = 200, 96 << 10
MIB = 1 << 20
# Of the pool, for each direction; and what a ring of 1,024 buffers can take in.
SHARE, RING = 12 * MIB, 8 * MIB
# What the one queue keeps for its next packet, and the one CPU for its next record.
IDLE = (32 + 4) << 10
NOTICE, NOTICE_SECONDS = "zcio: the pool is empty", 600


def held(host, name):
    return int(host.tools.read(f"{SYSFS}/{name}_bytes"))


def assert_said_once(host):
    said = host.guest.run("dmesg").count(NOTICE)
    uptime = float(host.tools.read("/proc/uptime").split()[0])
    assert 1 <= said <= 1 + uptime // NOTICE_SECONDS


@pytest.mark.parametrize(
    ("stall", "use", "spared"),
    [full(stalls.Senders, "send", "rx"), (stalls.Readers, "receive", "tx")],
)
def test_stalled_connections(host, stall, use, spared):
    empty = f"{stall.side}_copied_pool_empty_bytes"
    renew_ring(host.guest)
    with ExitStack() as stack:
        other = stack.enter_context(host.connect()).use_tls()
        connections = stalls.connect(host, stack, PEERS)
        with host.counting() as counts:
            stalled = stall(host, connections, BACKLOG)
        assert counts[empty] > MIB, +counts
        # The driver copies before it runs out of buffers to post.
        assert counts["rx_bounced_bytes"] == 0
        assert SHARE / 2 < held(host, use) <= SHARE

        counts = exchange(host, other)
        assert counts[empty] > SIZE / 2, counts
        assert counts[f"{spared}_zero_copy_bytes"] > 0.9 * SIZE, counts
        assert_said_once(host)

        stalled.finish()
        wait_for("idle connections to hold no pages", lambda: held(host, "send") <= IDLE)
        # The ring's private buffers have to be used up first.
        rounds = (exchange(host, other) for _ in range(RING // SIZE + 2))
        assert any(map(zero_copy_both_ways, rounds))
    assert_all_back(host.guest)
