# SPDX-License-Identifier: BSD-3-Clause
"""Held interrupts: bulk transfers get fewer, requests never wait, and no queue goes silent."""

import socket

import pytest
from bifrost.lab.counters import growth, interrupts
from bifrost.lab.process import wait_for

from support.leaks import assert_mbufs_back
from support.prpr import MIB, connect, counting, helper, transfer, transferring

ECHO_PORT = 7007
LONGEST = {"prpr-irq-interval-us": 50000, "prpr-timeout-us": 50000, "prpr-max-timeout-us": 50000}


def shown(guest, key):
    return guest.switch.prpr(guest.port)[key]


def test_a_sender_gets_fewer_interrupts(guest):
    def cost(interval):
        guest.switch.set_options(guest.port, {**LONGEST, "prpr-irq-interval-us": interval})
        before = interrupts(guest).total()
        return transfer(guest, "send")["irq_held"], interrupts(guest).total() - before

    (held_without, without), (held, with_interval) = cost(0), cost(50000)
    assert held_without == 0
    assert held > 0
    assert with_interval < without


@pytest.mark.parametrize("size", [1, 300, 3000, 7000])
@pytest.mark.parametrize("earlier", ["send", "receive"])
def test_a_small_request_and_its_reply_never_wait(guest, size, earlier):
    guest.switch.set_options(guest.port, LONGEST)
    transfer(guest, earlier, MIB)
    server = guest.start([helper(), "echo", str(ECHO_PORT)])
    with connect(guest, ECHO_PORT) as client, client.makefile("rb") as replies:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with counting(guest) as rise:
            for number in range(100):
                request = bytes([number]) * size
                client.sendall(request)
                assert replies.read(size) == request
    assert guest.finish(server).status == 0
    assert rise["irq_sent"] > 0
    assert (rise["merged_packets"] > 0) == (size > 1448)
    assert (rise["irq_held"], rise["flush_timeout"]) == (0, 0)


def once_holding(guest, client):
    """Return when the transfer is under way, and interrupts are being held."""
    before = shown(guest, "irq_held")
    wait_for("a hold", lambda: shown(guest, "irq_held") > before or client.poll() is not None)
    return client.poll() is None


@pytest.mark.parametrize("direction", ["send", "receive"])
def test_no_queue_goes_silent_across_a_pause(guest, direction):
    guest.switch.set_options(guest.port, LONGEST)
    pauses = 0
    with transferring(guest, direction, 32 * MIB) as client:
        while pauses < 5 and once_holding(guest, client):
            guest.qmp("stop")
            assert shown(guest, "held") == 0
            guest.qmp("cont")
            pauses += 1
    assert pauses > 0
    assert_both_rings_interrupt(guest)


def assert_both_rings_interrupt(guest):
    with growth(lambda: interrupts(guest)) as rise:
        transfer(guest, "send", MIB)
    # A stale interrupt could raise a count by one.
    assert min(rise["input.0"], rise["output.0"]) > 1, rise


def test_no_queue_goes_silent_when_options_change(guest):
    changes = 0
    with transferring(guest, "send", 32 * MIB) as client:
        while changes < 5 and once_holding(guest, client):
            guest.switch.set_options(guest.port, {"prpr": "off"})
            guest.switch.set_options(guest.port, {"prpr": "on"})
            changes += 1
    assert changes > 0
    guest.switch.set_options(guest.port, {"prpr": "off"})
    assert_both_rings_interrupt(guest)


def test_no_queue_goes_silent_across_a_reconnect(guest):
    guest.switch.set_options(guest.port, LONGEST)
    with transferring(guest, "send", 32 * MIB) as client:
        assert once_holding(guest, client)
        guest.switch.stop_vswitchd()
        guest.switch.start_vswitchd()
    assert_both_rings_interrupt(guest)
    assert transfer(guest, "receive", MIB)["merged_packets"] > 0


def test_deleting_a_busy_port_returns_every_mbuf(guest):
    switch = guest.switch
    options = switch.get(guest.port, "options")
    switch.set_options(guest.port, LONGEST)
    with transferring(guest, "receive", 32 * MIB) as client:
        assert once_holding(guest, client)
        switch.vsctl("del-port", guest.port)
        assert_mbufs_back(switch)
        switch.add_port(guest.port, "dpdkvhostuserclient", options)
    assert shown(guest, "merged_packets") > 0
