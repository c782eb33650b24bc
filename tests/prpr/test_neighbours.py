# SPDX-License-Identifier: BSD-3-Clause
"""Guests that share a switch: a bad neighbour, empty mempools, and many ports.

virtio-user ports stand in for the NIC and the guests. `send` fails unless each guest that reads
gets every byte, in order.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest
from bifrost.lab.counters import growth
from bifrost.lab.neighbours import (
    FEW_GUESTS,
    MANY_FLOWS,
    MANY_GUESTS,
    NIC,
    ONE_POOL,
    Load,
    drain,
    guests,
    port,
    send,
    set_options,
)
from bifrost.lab.switch import SETTINGS

from support import hoard
from support.leaks import assert_mbufs_back
from support.marks import full
from support.prpr import LONGEST

pytestmark = pytest.mark.lab

VICTIM, NEIGHBOUR = 1, 2
# Whole trains of 45, and more than a ring holds.
SEGMENTS = 2880
BUDGET = 128
OPTIONS = {**LONGEST, "prpr-queue-budget": BUDGET}


@pytest.fixture(scope="module")
def started():
    with guests(2, hoard.settings()) as running:
        yield running


@pytest.fixture
def lab(started):
    set_options(started, [VICTIM, NEIGHBOUR], OPTIONS)
    yield started
    assert_mbufs_back(started.switch)


def counting(lab, guest):
    def counters():
        return {key: n for key, n in lab.switch.prpr(port(guest)).items() if isinstance(n, int)}

    return growth(counters)


def assert_merged(read, segments=SEGMENTS):
    assert read.segments == segments
    assert read.packets < segments / 4


def test_a_guest_that_never_refills_its_ring_loses_only_its_own(lab):
    with counting(lab, NEIGHBOUR) as rise:
        _, victim = send(lab, SEGMENTS, Load(NEIGHBOUR, stalled=True), Load(VICTIM))
        # Its ring is still full, and pins no mbuf.
        assert_mbufs_back(lab.switch)
    waiting = drain(lab, NEIGHBOUR)
    assert_merged(victim)
    assert 0 < rise["dropped_segments"] == SEGMENTS - waiting.segments
    assert_merged(*send(lab, SEGMENTS, Load(NEIGHBOUR)))


@pytest.mark.parametrize("flows", [MANY_FLOWS, BUDGET // 8], ids=["table", "budget"])
def test_many_flows_stay_within_the_budget(lab, flows):
    """Many flows fill the table, and a few with long trains fill the budget."""
    segments = max(flows, SEGMENTS * 10)
    held = []
    with counting(lab, NEIGHBOUR) as rise, counting(lab, VICTIM) as spared:
        with ThreadPoolExecutor() as pool:
            sending = pool.submit(send, lab, segments, Load(NEIGHBOUR, flows), Load(VICTIM))
            while not held or not sending.done():
                held.append(lab.switch.prpr(port(NEIGHBOUR))["held"])
        neighbour, victim = sending.result()
    assert max(held) <= BUDGET
    assert neighbour.segments == segments
    assert rise["flush_budget"] > 0
    if flows == MANY_FLOWS:
        assert rise["flood_segments"] > 0.9 * segments
    assert_merged(victim, segments)
    assert spared["flush_budget"] == 0


def test_without_header_mbufs_segments_arrive_unmerged(lab):
    with hoard.only(lab.switch, port(NEIGHBOUR), 0), counting(lab, NEIGHBOUR) as rise:
        neighbour, victim = send(lab, SEGMENTS, Load(NEIGHBOUR), Load(VICTIM))
    assert neighbour == (SEGMENTS, SEGMENTS)
    assert rise["no_header_mbuf"] > 0
    assert_merged(victim)
    assert_merged(*send(lab, SEGMENTS, Load(NEIGHBOUR)))


def test_held_segments_that_empty_the_ingress_pool_leave_at_the_timeout(lab):
    """The pool covers one burst, so nothing more comes in while part of a train is held."""
    set_options(lab, [VICTIM], {"prpr-timeout-us": 1000})
    with hoard.only(lab.switch, NIC, 32), counting(lab, VICTIM) as rise:
        (read,) = send(lab, SEGMENTS, Load(VICTIM))
    assert read.segments == SEGMENTS
    assert rise["merged_segments"] <= 32 * rise["merged_packets"] > 0
    assert rise["flush_timeout"] > 0


@pytest.mark.parametrize("count", [FEW_GUESTS, full(MANY_GUESTS)])
def test_every_port_merges_its_own_traffic(count):
    numbers = range(1, count + 1)
    # OVS makes its pool as large as fits, and clears it.
    small = {"dpdk-extra": SETTINGS["dpdk-extra"].replace("-m 1024", "-m 256")}
    with guests(count, {**ONE_POOL, **small}) as running:
        set_options(running, numbers, OPTIONS)
        for guest, read in zip(numbers, send(running, SEGMENTS, *map(Load, numbers)), strict=True):
            assert_merged(read)
            shown = running.switch.prpr(port(guest))
            assert shown["merged_segments"] - shown["merged_packets"] == SEGMENTS - read.packets
        assert_mbufs_back(running.switch)
