# SPDX-License-Identifier: BSD-3-Clause
"""An endless transfer to a guest, whether PRPR merges it, and the changes that forbid that."""

import socket
import threading
from contextlib import closing, contextmanager

from bifrost.lab.process import wait_for

from support.bpf import XDP_PASS
from support.connection import meanwhile
from support.prpr import counting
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
