# SPDX-License-Identifier: BSD-3-Clause
"""The host rewrites the pool without pause, under every kind of traffic."""

import socket

import pytest
from bifrost.lab.process import wait_for

from support import workloads
from support.host import SEED
from support.leaks import renew_ring
from support.marks import needs_debug, path_marks
from support.traffic import MARKER
from support.vandal import Vandal

SIZE = 1 << 20
# Writes per second. Most connections survive the first, and few TLS ones the last.
RATES = (10, 1000, 10_000)
# A fast guest needs several rounds to meet this many writes.
WRITES, MOST_ROUNDS = 500, 50


def attack(host, paths, workload):
    """Return whether a wrong byte was accepted, and whether the marker was seen."""
    delivered, wrong = 0, False
    with Vandal(host.pool, SEED) as vandal:
        for _ in range(MOST_ROUNDS):
            for rate in RATES:
                vandal.set_rate(rate)
                done, bad = workload(host, paths, SIZE)
                delivered, wrong = delivered + done, wrong or bad
            if vandal.writes > WRITES and delivered:
                break
        assert vandal.writes > WRITES
        assert delivered > 0
        return wrong, vandal.saw_marker or MARKER in host.pool


@pytest.mark.parametrize(
    "workload", [pytest.param(each, marks=path_marks(each.__name__)) for each in workloads.ALL]
)
def test_nothing_wrong_is_accepted_and_nothing_leaks(host, paths, workload):
    assert attack(host, paths, workload) == (False, False)


def test_the_rewriting_reaches_live_records(host, paths):
    # XDP has left private buffers in the ring, and a rewritten ACK can end the stream among them.
    renew_ring(host.guest)
    with host.counting() as counts, Vandal(host.pool, SEED) as vandal:
        vandal.set_rate(RATES[-1])
        done, wrong = workloads.tls_receive(host, paths, 64 * SIZE)
    assert not wrong
    assert done < 64 * SIZE
    assert counts["rx_zero_copy_bytes"] > 0


@needs_debug
def test_control_wrong_bytes_are_accepted(host, paths):
    with host.without("gate", "inspect"):
        assert attack(host, paths, workloads.md5)[0]


def test_control_a_peek_and_a_read_differ(host, paths):
    with host.without("backstop"), Vandal(host.pool, SEED) as vandal:
        vandal.set_rate(RATES[-1])
        assert any(workloads.peeked_tcp(host, paths, SIZE)[1] for _ in range(MOST_ROUNDS))


def test_control_the_marker_is_seen(control):
    with control.without("plaintext"), control.connect() as connection:
        connection.use_tls().check_send(b"hello")
        with Vandal(control.pool, SEED) as vandal:
            connection.inside.send(MARKER, socket.MSG_MORE)
            assert wait_for("the marker", lambda: vandal.saw_marker, 60)
