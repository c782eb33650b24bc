# SPDX-License-Identifier: BSD-3-Clause
"""An mbuf that has carried a packet with a partial checksum does not vouch for the next one."""

import socket

import pytest
from bifrost.lab.neighbours import guests, port
from bifrost.lab.process import TIMEOUT, wait_for
from bifrost.lab.switch import PEER_DEVICE, PEER_MAC
from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

from support import hoard
from support.prpr import LONGEST, NEEDS_CHECKSUM, TCP_CHECKSUM_AT, VNET_HEADER, from_the_bridge

GUEST = port(1)
ETHERNET = Ether(src=PEER_MAC, dst="02:00:00:00:00:01")
HEADERS = ETHERNET / IP(src="10.99.0.1", dst="10.99.0.2", flags="DF")
CORRUPT = [bytes(HEADERS / TCP(seq=seq, flags="A", chksum=1) / bytes(100)) for seq in (0, 100)]
PARTIAL = VNET_HEADER.pack(NEEDS_CHECKSUM, 0, 0, 0, len(HEADERS), TCP_CHECKSUM_AT)


@pytest.fixture(scope="module")
def switch():
    with guests(1, hoard.settings()) as running:
        # The peer's own packets would compete for the wire's mbufs.
        running.switch.run(f"sysctl -q net.ipv6.conf.{PEER_DEVICE}.disable_ipv6=1")
        running.switch.add_port("wire", "dpdk", {"dpdk-devargs": "net_af_packet0,iface=wire0"})
        running.switch.set_options(GUEST, LONGEST)
        yield running.switch


def verdict(switch, sender, header=b""):
    """Return the counter that shows what PRPR makes of the two corrupt segments."""
    names = ("bad_checksums", "merged_packets")

    def attempt():
        before = switch.prpr(GUEST)
        for frame in CORRUPT:
            sender.send(header + frame)
        wait_for("both", lambda: delivered(before, switch.prpr(GUEST)))
        return [name for name in names if switch.prpr(GUEST)[name] > before[name]]

    # On a busy machine, the timeout can pass between the two.
    return wait_for("a verdict", attempt)


def delivered(before, now):
    rise = {key: now[key] - before[key] for key in now if isinstance(now[key], int)}
    return rise["bad_checksums"] or rise["merged_packets"] or rise["flush_timeout"] == len(CORRUPT)


def test_corrupt_segments_in_reused_mbufs_are_found_bad(switch):
    with switch.as_peer():
        peer = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    with peer, hoard.only(switch, "wire", len(CORRUPT)), from_the_bridge(switch, "wire") as tap:
        peer.bind((PEER_DEVICE, socket.ETH_P_ALL))
        peer.settimeout(TIMEOUT)
        # Each of the wire's mbufs first carries a packet out, from the tap.
        for frame in CORRUPT:
            tap.send(PARTIAL + frame)
            assert Ether(peer.recv(len(frame))).dst == HEADERS.dst
        assert verdict(switch, peer) == ["bad_checksums"]


def test_control_partial_checksums_are_trusted(switch):
    with from_the_bridge(switch, GUEST) as tap:
        assert verdict(switch, tap, PARTIAL) == ["merged_packets"]
