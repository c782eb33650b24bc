# SPDX-License-Identifier: BSD-3-Clause
"""What merging must not change: the segment size, OVS's verdicts, and forwarded checksums."""

import random
import socket
from collections import Counter

import pytest
from bifrost.lab.process import wait_for
from bifrost.lab.switch import PEER_DEVICE, PEER_IPV4, PEER_IPV6, PEER_MAC
from scapy.layers.inet import IP, TCP, in4_pseudoheader
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import checksum

from conformance.checks import capturing, flows
from support.prpr import NEEDS_CHECKSUM, TCP_CHECKSUM_AT, VNET_HEADER, counting, from_the_bridge

DISCARD = 9
SEGMENTS = 40
GSO_TCPV4 = 1
# Beyond the guest, so that it sends no reset.
FAR = {"ipv4": "10.99.0.2", "ipv6": "fd99::2"}


def train(guest, sizes, family="ipv4"):
    """Return one flow's frames, with timestamps as Linux sends them, and their payload."""
    data, frames, done = random.Random(1).randbytes(sum(sizes)), [], 0
    for index, size in enumerate(sizes):
        if family == "ipv4":
            ip = IP(src=PEER_IPV4, dst=FAR[family], id=index, flags="DF")
        else:
            ip = IPv6(src=PEER_IPV6, dst=FAR[family])
        options = [("NOP", None), ("NOP", None), ("Timestamp", (1, 1))]
        tcp = TCP(sport=DISCARD, dport=DISCARD, seq=done, flags="A", options=options)
        frames.append(bytes(Ether(src=PEER_MAC, dst=guest.mac) / ip / tcp / data[done:][:size]))
        done += size
    return frames, data


def payload(packet):
    return bytes(packet[TCP].payload)


def deliver(host, frames, data, device="eth0", send=None):
    """Return the (segment size, packet) pairs that reach a device, and the counters' rise."""
    arrived = []

    def complete():
        parsed = ((size, Ether(frame)) for size, frame in capture.drain())
        arrived.extend(each for each in parsed if TCP in each[1] and each[1].dport == DISCARD)
        return sum(len(payload(packet)) for _, packet in arrived) >= len(data)

    with (
        capturing(host, device) as capture,
        counting(host.guest) as rise,
        host.peer_socket(socket.AF_PACKET, socket.SOCK_RAW) as wire,
    ):
        wire.bind((PEER_DEVICE, 0))
        for frame in frames:
            (send or wire.send)(frame)
        wait_for("every segment", complete, 30)
    assert b"".join(payload(packet) for _, packet in arrived) == data
    return arrived, rise


@pytest.mark.parametrize("mtu", [1500, 1600])
def test_the_segment_size_is_the_senders_whatever_the_mtu(switch, host, mtu):
    switch.vsctl("set", "Interface", host.guest.port, f"mtu_request={mtu}")
    assert switch.get(host.guest.port, "mtu") == mtu
    with host.changed(f"ip link set eth0 mtu {mtu}", "ip link set eth0 mtu 1500"):
        arrived, rise = deliver(host, *train(host.guest, [1448] * SEGMENTS))
    assert rise["merged_packets"] > 0
    assert {size or len(payload(packet)) for size, packet in arrived} == {1448}
    assert rise["dropped_segments"] == 0


@pytest.mark.parametrize("mode", ["on", "off"])
def test_check_pkt_len_judges_wire_segments(switch, host, mode):
    """Its verdict is written to the TOS. Any two of the small segments are over the limit."""
    port = host.guest.port
    switch.set_options(port, {"prpr": mode})
    try:
        with flows(
            switch,
            "in_port=wire,tcp,actions=check_pkt_larger(1200)->reg0[0],resubmit(,1)",
            f"table=1,tcp,reg0=0,actions=mod_nw_tos:32,{port}",
            f"table=1,tcp,reg0=1,actions=mod_nw_tos:64,{port}",
        ):
            arrived, rise = deliver(host, *train(host.guest, [1134] * 20 + [1135] * 20))
            assert "check_pkt_len" in switch.appctl("dpctl/dump-flows")
    finally:
        switch.set_options(port, {"prpr": "on"})
    verdicts = Counter()
    for _, packet in arrived:
        verdicts[packet.tos] += len(payload(packet))
    assert verdicts == {32: 20 * 1134, 64: 20 * 1135}
    assert bool(rise.get("merged_packets")) == (mode == "on")


ROUTER = f"""
ip link add near type veth peer name far
ethtool -K near tx off sg off tso off gso off
ip link set near up
ip link set far up
sysctl -q net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1
for address in {" ".join(FAR.values())}; do
    ip route add $address dev near
    ip neighbour add $address lladdr 02:00:00:99:00:02 dev near
done
"""
NO_ROUTER = "ip link delete near; sysctl -q net.ipv4.ip_forward=0 net.ipv6.conf.all.forwarding=0"


def summed_again(packet):
    copy = packet.copy()
    del copy[TCP].chksum
    if IP in copy:
        del copy[IP].chksum
    return bytes(copy)


@pytest.mark.parametrize(("family", "size"), [("ipv4", 1448), ("ipv6", 1428)])
def test_a_router_emits_valid_checksums(host, family, size):
    sizes = [size] * SEGMENTS + [333]
    with host.changed(ROUTER, NO_ROUTER):
        arrived, rise = deliver(host, *train(host.guest, sizes, family), device="far")
    assert rise["merged_segments"] > SEGMENTS / 2
    assert [len(payload(packet)) for _, packet in arrived] == sizes
    assert [packet.seq for _, packet in arrived if bytes(packet) != summed_again(packet)] == []


def test_control_a_router_emits_bad_checksums_from_the_vhost_librarys_seed(switch, host):
    """A TSO packet in one mbuf gets the seed that PRPR's header mbuf is there to avoid."""
    sizes = [1448] * 3
    (frame,), data = train(host.guest, [sum(sizes)])
    whole = Ether(frame)
    headers, tcp_at = len(frame) - len(data), len(frame) - len(whole[TCP])
    seed = checksum(in4_pseudoheader(socket.IPPROTO_TCP, whole[IP], len(whole[TCP])))
    whole[TCP].chksum = seed ^ 0xFFFF
    header = VNET_HEADER.pack(NEEDS_CHECKSUM, GSO_TCPV4, headers, sizes[0], tcp_at, TCP_CHECKSUM_AT)
    with host.changed(ROUTER, NO_ROUTER), from_the_bridge(switch, host.guest.port) as tap:
        arrived, rise = deliver(host, [header + bytes(whole)], data, "far", tap.send)
    assert rise["merged_packets"] == 0
    assert [len(payload(packet)) for _, packet in arrived] == sizes
    assert all(bytes(packet) != summed_again(packet) for _, packet in arrived)
