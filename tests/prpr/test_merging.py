# SPDX-License-Identifier: BSD-3-Clause
"""Merging, as a stock guest sees it."""

import socket

import pytest
from bifrost.lab.process import wait_for
from bifrost.lab.switch import BRIDGE, PEER_DEVICE, PEER_IPV4, PEER_MAC
from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

from support.prpr import LONGEST, MIB, counting, from_the_bridge, transfer

WIRE_SEGMENTS = 8 * MIB // 1448


def received(guest):
    return int(guest.read("/sys/class/net/eth0/statistics/rx_packets"))


def checksum_errors(guest):
    return int(guest.run("nstat -asz TcpInCsumErrors").split()[2])


def segment(guest, index, **fields):
    """Return 1,000 bytes of a flow with no PSH. The guest has no socket for it."""
    ip = IP(src=PEER_IPV4, dst=guest.ipv4, id=index)
    tcp = TCP(sport=9, dport=9, seq=1000 * index, flags="A", **fields)
    return bytes(Ether(src=PEER_MAC, dst=guest.mac) / ip / tcp / bytes(1000))


def inject(guest, frames, device=PEER_DEVICE):
    with guest.switch.as_peer(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as raw:
        raw.bind((device, 0))
        for frame in frames:
            raw.send(frame)


def until_merged(guest, frames, device=PEER_DEVICE):
    """Send frames, and return the counters' rise once some have merged and none is held."""

    def merged():
        with counting(guest) as rise:
            start = guest.switch.prpr(guest.port)["flush_timeout"]
            inject(guest, frames, device)
            wait_for("the timeout", lambda: settled(guest, start))
        return rise if rise["merged_packets"] else None

    # On a busy machine, the timeout can pass between two frames.
    return wait_for("a merge", merged)


def settled(guest, timeouts_before):
    shown = guest.switch.prpr(guest.port)
    return shown["flush_timeout"] > timeouts_before and not shown["held"]


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_a_bulk_receive_is_verified_and_merged(guest, family):
    before = received(guest)
    rise = transfer(guest, "receive", address=getattr(guest, family))
    assert rise["merged_segments"] > WIRE_SEGMENTS * 0.8
    assert rise["software_checksums"] >= rise["merged_segments"]
    assert received(guest) - before < WIRE_SEGMENTS / 3
    assert rise["bad_checksums"] == rise["held"] == checksum_errors(guest) == 0


def test_the_counters_reach_the_database(guest):
    transfer(guest, "receive", MIB)
    merged = guest.switch.prpr(guest.port)["merged_packets"]

    def stored():
        return guest.switch.get(guest.port, "statistics").get("prpr_merged_packets")

    assert merged > 0
    wait_for("the statistics", lambda: stored() == merged)
    assert guest.switch.get(guest.port, "status")["prpr-merging"] == "ipv4,ipv6"


@pytest.mark.parametrize("options", [{"prpr": "off"}, {"prpr": "guest"}, {"prpr-max-segments": 1}])
def test_nothing_merges_unless_it_should(guest, options):
    guest.switch.set_options(guest.port, options)
    before = received(guest)
    assert not transfer(guest, "receive", MIB).get("merged_packets")
    assert received(guest) - before > MIB / 1448


@pytest.mark.parametrize(
    ("option", "reason"),
    [("prpr-max-segments", "flush_full"), ("prpr-queue-budget", "flush_budget")],
)
def test_a_limit_bounds_merged_packets(guest, option, reason):
    guest.switch.set_options(guest.port, {option: 8})
    rise = transfer(guest, "receive", 2 * MIB)
    assert rise[reason] > 0
    assert 0 < rise["merged_segments"] <= 8 * rise["merged_packets"]


def test_an_idle_port_delivers_reordered_segments_at_the_timeout(guest):
    guest.switch.set_options(guest.port, LONGEST)
    rise = until_merged(guest, [segment(guest, index) for index in (1, 0)])
    assert rise["merged_segments"] == 2
    assert rise["reordered_segments"] == rise["flush_timeout"] == 1


def test_the_main_thread_meets_its_timeouts_too(guest):
    guest.switch.set_options(guest.port, LONGEST)
    with from_the_bridge(guest.switch, guest.port):
        rise = until_merged(guest, [segment(guest, index) for index in range(2)], BRIDGE)
    assert rise["merged_segments"] == 2
    assert rise["flush_timeout"] == 1


def test_a_corrupt_segment_reaches_the_guest_as_it_is(guest):
    guest.switch.set_options(guest.port, LONGEST)

    def found():
        before = checksum_errors(guest)
        with counting(guest) as rise:
            inject(guest, [segment(guest, 0), segment(guest, 1, chksum=1), segment(guest, 2)])
            wait_for("the guest to notice", lambda: checksum_errors(guest) == before + 1)
            wait_for("the timeout", lambda: not guest.switch.prpr(guest.port)["held"])
        assert rise["merged_packets"] == 0
        return rise["bad_checksums"]

    # PRPR does not sum it if the timeout passes on both sides of it.
    assert wait_for("PRPR to notice", found) == 1


@pytest.mark.full
def test_a_driver_without_the_features_gets_no_merged_packet(boot):
    with boot(3, kernel="stock", port={"prpr": "on"}, nic={"guest_tso6": "off"}) as guest:
        assert guest.switch.prpr(guest.port)["merging"] == "ipv4"
        assert transfer(guest, "receive", MIB, guest.ipv6)["merged_packets"] == 0
        assert transfer(guest, "receive", MIB, guest.ipv4)["merged_packets"] > 0
    with boot(3, kernel="stock", port={"prpr": "on"}, nic={"mrg_rxbuf": "off"}) as guest:
        assert "mrg_rxbuf" in guest.switch.prpr(guest.port)["merging"]
        assert transfer(guest, "receive", MIB)["merged_packets"] == 0
