# SPDX-License-Identifier: BSD-3-Clause
"""Faults in which OVS cannot allocate mbufs."""

import socket
from contextlib import contextmanager
from functools import partial

from bifrost.lab.process import wait_for
from bifrost.lab.switch import PEER_DEVICE, PEER_IPV4, PEER_MAC
from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

from faults.ports import counted
from support import hoard
from support.rules import in_force

BURST = 32
SIZE = 1000


def _fail_a_merge(rig, take):
    """The streams may have nothing on its way to the guest, so this sends segments of its own."""
    switch, guest = rig.switch, rig.guest
    headers = Ether(src=PEER_MAC, dst=guest.mac) / IP(src=PEER_IPV4, dst=guest.ipv4, flags="DF")
    train = [bytes(headers / TCP(seq=n * SIZE, flags="A") / bytes(SIZE)) for n in range(4)]
    before = switch.prpr(guest.port)["no_header_mbuf"]

    def failed():
        take()
        for frame in train:
            raw.sendto(frame, (PEER_DEVICE, 0))
        # Another fault may have ended the merging.
        return switch.prpr(guest.port)["no_header_mbuf"] > before or not in_force(guest)[1]

    with rig.host.peer_socket(socket.AF_PACKET, socket.SOCK_RAW) as raw:
        wait_for("a merge to fail", failed)


@contextmanager
def none_for_the_port(rig):
    """OVS can take nothing from the guest, and PRPR can make no header."""
    failures = partial(counted, rig.switch, rig.guest.port, r"rx_q\d+_mbuf_alloc_failed")
    before = failures()

    def failed():
        take()
        return failures() > before

    with hoard.only(rig.switch, rig.guest.port, 0) as take:
        wait_for("a failed allocation", failed)
        _fail_a_merge(rig, take)
        yield


@contextmanager
def few_for_the_wire(rig):
    """First none, and then so few that held segments can take them all."""
    switch = rig.switch
    failures = partial(counted, switch, "wire", "ovs_tx_failure_drops")
    before = failures()

    def failed():
        take()
        # af_packet does not count its own failures. OVS must copy this frame into the same pool.
        frame = bytes(Ether(src=rig.guest.mac, dst=PEER_MAC) / bytes(SIZE))
        switch.ofctl("packet-out", f"in_port=controller packet={frame.hex()} actions=output:wire")
        return failures() > before

    with hoard.only(switch, "wire", 0) as take:
        wait_for("a failed allocation", failed)
    with hoard.only(switch, "wire", BURST):
        yield
