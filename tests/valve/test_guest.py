# SPDX-License-Identifier: BSD-3-Clause
"""A Bifrost guest behind a valve, and Linux's own IP-TFS as a valve's peer."""

import re
from pathlib import Path

import pytest
from bifrost.lab import counters
from bifrost.lab.measure import require_zero_copy
from bifrost.lab.process import wait_for
from bifrost.lab.stream import Stream, transfer
from bifrost.lab.valve import Link, Setup

from support.lines import needs
from support.marks import full
from valve import xfrm
from valve.guests import behind, boot, succeeds
from valve.peer import PORT, facing_a_valve

pytestmark = pytest.mark.lab

SIZE = 2 << 20
# Linux decapsulates ESP in UDP only while a socket asks for that.
ENCAPSULATE = f"""
import signal, socket
listener = socket.socket(type=socket.SOCK_DGRAM)
listener.bind(("", {PORT}))
listener.setsockopt(socket.IPPROTO_UDP, 100, 2)
signal.pause()
"""


@pytest.fixture(scope="module")
def link():
    with Link(Setup(rate=40_000_000), start=False) as two:
        behind(two, two.directory / "vm2/vhost")
        yield two


@pytest.fixture(scope="module")
def guest(link):
    with boot(link, link.ends[1].sandbox, zcio="64M") as running:
        yield running


@pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("direction", ["receive", "send"])
def test_a_guest_keeps_zero_copy_and_gets_merged_packets(link, guest, direction, ipv6):
    valve = link.ends[0].valve
    with counters.counting(guest) as grown, counters.growth(valve.counters) as carried:
        transfer(guest, Stream(direction, SIZE, ipv6=ipv6))
    require_zero_copy(grown, "rx" if direction == "receive" else "tx", SIZE)
    if direction == "receive":
        assert carried["merged_segments"] > carried["merged_packets"] > 0
        assert grown["rx_packets"] < carried["pushed_packets"]
    else:
        # The valve has cut the guest's large packets.
        assert carried["pulled_packets"] > grown["tx_packets"]
    assert not carried["too_long_packets"]


def test_the_valve_does_not_lock_the_guests_memory(link, guest):
    guest.run("true")
    maps = Path(f"/proc/{link.ends[0].valve.daemon.process.pid}/smaps").read_text()
    flags = re.findall(r"(?s)/vm2/ram\b.*?VmFlags:([^\n]*)", maps)
    assert flags
    assert not any("lo" in each.split() for each in flags)


def test_a_guest_has_no_network_without_its_valve_and_gets_it_back(link, guest):
    valve = link.ends[0].valve

    def reaches():
        return succeeds(guest, "ping -c1 -w1 10.77.0.1")

    assert valve.status()["guest_attached"]
    valve.stop()
    assert not reaches()
    valve.start()
    wait_for("the guest's network", reaches)
    transfer(guest, Stream("receive", SIZE))
    assert valve.counters()["merged_packets"]


def become_the_peer(guest, peer):
    """Give the guest's IPsec the peer's addresses and keys."""
    outer, inner = (peer.near.outer, peer.far.outer), (peer.near.ipv4, peer.far.ipv4)
    back, port = (outer[::-1], inner[::-1]), PORT if peer.udp else None
    guest.start(["python3", "-c", ENCAPSULATE])
    wait_for("the guest's socket", lambda: guest.run("ss -Hul"))
    messages = [
        xfrm.state(xfrm.IN, peer.client.key, outer, inner, port=port),
        xfrm.state(xfrm.OUT, peer.server.key, *back, port=port, sent=peer.sequence),
        xfrm.policy(xfrm.IN, outer, inner),
        xfrm.policy(xfrm.OUT, *back),
    ]
    guest.run(["python3", "-c", xfrm.SEND, *messages])
    guest.run(
        f"ip address add {peer.far.outer}/24 dev eth0; ip address add {peer.far.ipv4}/32 dev lo\n"
        f"ip route add {peer.near.ipv4} dev eth0 src {peer.far.ipv4}"
    )


@needs("IP-TFS")
@pytest.mark.parametrize("encapsulation", ["udp", full("esp")])
def test_linux_exchanges_tcp_with_the_valve(encapsulation):
    with facing_a_valve(rate=8_000_000, encapsulation=encapsulation) as peer:
        wire, sandbox = peer.far.gate, peer.near.sandbox
        # The lab gives a tap addresses of both families.
        wire.run("sysctl -q net.ipv6.conf.default.disable_ipv6=0")
        with boot(peer.link, wire, tap=True, confidential=False) as guest:
            become_the_peer(guest, peer)
            wire.run(
                "ip address flush dev out0; ip link add br0 up type bridge\n"
                "ip link set out0 master br0; ip link set vm2 master br0"
            )
            wait_for("the tunnel", lambda: peer.near.reaches(peer.far.ipv4))
            guest.ipv4, guest.switch.inside = peer.far.ipv4, sandbox.inside
            with counters.growth(peer.valve.counters) as carried:
                for direction in ("receive", "send"):
                    transfer(guest, Stream(direction, SIZE // 4))
        assert min(carried["pulled_bytes"], carried["pushed_bytes"]) > SIZE // 4
        assert not carried["forged_packets"] + carried["malformed_cells"]
