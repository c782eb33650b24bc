# SPDX-License-Identifier: BSD-3-Clause
"""Held interrupts: bulk transfers get fewer, requests never wait, and no queue goes silent."""

import errno
import socket
from contextlib import contextmanager

import pytest
from bifrost.lab.counters import growth, interrupts
from bifrost.lab.process import wait_for
from bifrost.lab.switch import PEER_DEVICE

from support.connection import meanwhile
from support.host import Host
from support.leaks import assert_mbufs_back
from support.merging import ENDLESS, streaming
from support.prpr import MIB, connect, counting, helper, transfer
from support.traffic import receive

ECHO_PORT = 7007
LONGEST = {"prpr-irq-interval-us": 50000, "prpr-timeout-us": 50000, "prpr-max-timeout-us": 50000}


@pytest.fixture(scope="module")
def host(booted):
    with Host(booted) as handle:
        yield handle


@pytest.fixture
def patient_peer(guest):
    """The peer does not retransmit to a stalled guest. Such a segment has no PSH, so it waits."""
    route = f"{guest.ipv4} dev {PEER_DEVICE} rto_min 100s"
    probes = "/proc/sys/net/ipv4/tcp_early_retrans"
    usual = int(guest.switch.run(f"cat {probes}; echo 0 >{probes}; ip route add {route}"))
    yield
    guest.switch.run(f"echo {usual} >{probes}; ip route delete {route}")


def shown(guest, key):
    return guest.switch.prpr(guest.port)[key]


def test_a_sender_gets_fewer_interrupts(guest, host):
    """Each piece is sent once the last has arrived, so that a busy machine cannot batch them."""

    def cost(interval):
        guest.switch.set_options(guest.port, {**LONGEST, "prpr-irq-interval-us": interval})
        before = interrupts(guest).total()
        with host.connect() as connection, counting(guest) as rise:
            connection.inside.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for _ in range(300):
                connection.check_send(bytes(16 << 10))
        return rise["irq_held"], interrupts(guest).total() - before

    (held_without, without), (held, with_interval) = cost(0), cost(50000)
    assert held_without == 0
    assert held > 0
    assert with_interval < without


@pytest.mark.usefixtures("patient_peer")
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


@contextmanager
def sending(host):
    """Have the guest send all through the block. Every byte must arrive, and then the end."""
    with host.connect() as connection:
        sender = host.tools.Background(host.traffic.send, connection.inside, ENDLESS, False)
        reader = meanwhile(receive, connection.outside, ENDLESS, False)
        try:
            yield
        finally:
            connection.inside.shutdown(socket.SHUT_WR)
        _, wrong = reader.result()
        assert (sender.outcome(), wrong, connection.outside.recv(1)) == (errno.EPIPE, False, b"")


def await_a_hold(guest):
    before = shown(guest, "irq_held")
    wait_for("a hold", lambda: shown(guest, "irq_held") > before)


@pytest.mark.parametrize("traffic", [sending, streaming], ids=["send", "receive"])
def test_no_queue_goes_silent_across_a_pause(guest, host, traffic):
    guest.switch.set_options(guest.port, LONGEST)
    with traffic(host):
        for _ in range(5):
            await_a_hold(guest)
            guest.qmp("stop")
            assert shown(guest, "held") == 0
            guest.qmp("cont")
    assert_both_rings_interrupt(guest)


def assert_both_rings_interrupt(guest):
    with growth(lambda: interrupts(guest)) as rise:
        transfer(guest, "send", MIB)
    # A stale interrupt could raise a count by one.
    assert min(rise["input.0"], rise["output.0"]) > 1, rise


def test_no_queue_goes_silent_when_options_change(guest, host):
    with sending(host):
        for _ in range(5):
            await_a_hold(guest)
            guest.switch.set_options(guest.port, {"prpr": "off"})
            guest.switch.set_options(guest.port, {"prpr": "on"})
    guest.switch.set_options(guest.port, {"prpr": "off"})
    assert_both_rings_interrupt(guest)


def test_no_queue_goes_silent_across_a_reconnect(guest, host):
    guest.switch.set_options(guest.port, LONGEST)
    with sending(host):
        await_a_hold(guest)
        guest.switch.stop_vswitchd()
        guest.switch.start_vswitchd()
    assert_both_rings_interrupt(guest)
    assert transfer(guest, "receive", MIB)["merged_packets"] > 0


def test_deleting_a_busy_port_returns_every_mbuf(guest, host):
    switch = guest.switch
    options = switch.get(guest.port, "options")
    switch.set_options(guest.port, LONGEST)
    with streaming(host):
        await_a_hold(guest)
        switch.vsctl("del-port", guest.port)
        assert_mbufs_back(switch)
        switch.add_port(guest.port, "dpdkvhostuserclient", options)
    assert shown(guest, "merged_packets") > 0
