# SPDX-License-Identifier: BSD-3-Clause
"""A guest that can no longer take merged packets stops getting them, and loses no data."""

import socket
import threading
from contextlib import closing, contextmanager

import pytest
from bifrost.lab.process import wait_for

from guest_rules.control import PROMPTLY, in_force, loaded
from prpr.traffic import counting
from support.bpf import XDP_PASS
from support.connection import meanwhile
from support.traffic import chunks

ENDLESS = 1 << 40
PROGRESS = 1 << 19


def gro_hw_off(host):
    return host.changed("ethtool -K eth0 rx-gro-hw off", "ethtool -K eth0 rx-gro-hw on")


def xdp(host):
    return closing(host.bpf.attach_xdp(XDP_PASS))


@contextmanager
def streaming(host):
    """Send to the guest all through the block. Every byte must arrive."""
    stop = threading.Event()

    def send(sock):
        sent = 0
        for chunk in chunks(ENDLESS, secret=False):
            if stop.is_set():
                break
            sock.sendall(chunk)
            sent += len(chunk)
        sock.shutdown(socket.SHUT_WR)
        return sent

    with host.connect() as connection:
        reader = host.tools.Background(host.traffic.receive, connection.inside, ENDLESS, False)
        sender = meanwhile(send, connection.outside)
        try:
            yield connection
        finally:
            stop.set()
        sent = sender.result()
        assert reader.outcome() == (sent, False)


def merged_in_a_stretch(connection):
    def received():
        return connection.host.tools.received_bytes(connection.inside)

    with counting(connection.host.guest) as rise:
        goal = received() + PROGRESS
        wait_for("the transfer to go on", lambda: received() > goal)
    return rise["merged_packets"]


@pytest.mark.parametrize("change", [gro_hw_off, xdp])
def test_merging_stops_and_resumes(host, change):
    guest = host.guest
    # With GRO off, the module would refuse merging, and leave that refusal to the next tests.
    gro = host.changed("ethtool -K eth0 gro on", "ethtool -K eth0 gro off")
    with gro, loaded(guest), streaming(host) as connection:
        assert merged_in_a_stretch(connection) > 0
        with change(host):
            wait_for("merging to stop", lambda: not in_force(guest)[1], PROMPTLY)
            assert merged_in_a_stretch(connection) == 0
        wait_for("merging to resume", lambda: in_force(guest)[1], PROMPTLY)
        assert merged_in_a_stretch(connection) > 0


def test_control_without_the_module_rx_gro_hw_stops_nothing(host):
    with streaming(host) as connection, gro_hw_off(host):
        assert merged_in_a_stretch(connection) > 0


def test_control_without_the_module_xdp_drops_merged_packets(host):
    def drops():
        statistics = host.guest.run("ethtool -S eth0").split()
        return int(statistics[statistics.index("rx_xdp_drops:") + 1])

    before = drops()
    with streaming(host), xdp(host):
        wait_for("a drop", lambda: drops() > before, PROMPTLY)
    assert in_force(host.guest)[:2] == ("port", True)
