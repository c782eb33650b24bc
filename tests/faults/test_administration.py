# SPDX-License-Identifier: BSD-3-Clause
"""What an administrator does to a busy guest ends no connection that a stock kernel keeps.

Each action strikes kTLS streams that have records queued, first on a stock guest and then on ours.

    namespace "spare": veth1 ---- veth0 --+
                                          +-- guest -- eth0 ---- switch ---- peer
                        tun0, unread -----+
"""

from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from bifrost.errors import BifrostError
from bifrost.lab.process import wait_for
from bifrost.lab.switch import PEER_DEVICE

from faults.transfer import BOTH_WAYS, Transfer
from support.host import Host
from support.leaks import assert_all_back, link_up_script
from support.records import TLS13

STREAMS = (*BOTH_WAYS, ("tx", False, TLS13, "aes128"))
SPARE = """
ip netns add spare
ip link add veth0 type veth peer name veth1 netns spare
ip address add 10.78.0.1/24 dev veth0
ip link set veth0 up
ip -n spare address add 10.78.0.2/24 dev veth1
ip -n spare link set veth1 up
ip route add default via 10.78.0.2 metric 1000
ip tuntap add tun0 mode tun
ip link set tun0 up
"""


@dataclass(frozen=True)
class Action:
    """Scripts, in which $V4, $V6 and $MAC are the guest's addresses."""

    change: str
    undo: str
    # The streams that the guest sends stop while it lasts.
    outage: bool = False
    # Queued records meet something that might trust them, and their connection copies from then on.
    protected: bool = False
    # The guest sends with zero copy while it lasts.
    zero_copy: bool = False


def moved_to(kind, join=""):
    return Action(
        f"""
        ip link add name upper0 {kind}
        ip address flush dev eth0
        {join}
        ip link set upper0 up
        ip address add $V4/24 dev upper0
        ip address add $V6/64 dev upper0 nodad
        """,
        "ip link delete upper0",
        zero_copy=True,
    )


def routed(route, **fields):
    return Action(
        f"ip route add {route.format('10.77.0.1')}; ip route add {route.format('fd77::1')}",
        "ip route del 10.77.0.1; ip route del fd77::1",
        outage=True,
        **fields,
    )


def rule(text, hook="type filter hook output", family="inet", also=("", ""), **fields):
    table = f"table {family} test {{ chain test {{ {hook} priority 0; {text}; }}; }}"
    undo = f"nft delete table {family} test\n{also[1]}"
    return Action(f"nft '{table}'\n{also[0]}", undo, **fields)


def filtered(side, actions, also=("", ""), **fields):
    return Action(
        f"{also[0]}\ntc qdisc add dev eth0 clsact\n"
        f"tc filter add dev eth0 {side} u32 match u8 0 0 action {actions}",
        f"tc qdisc del dev eth0 clsact\n{also[1]}",
        **fields,
    )


# Every so often a packet is lost after the copy has been made.
LOSS = ("tc qdisc add dev eth0 root netem loss 3%", "tc qdisc del dev eth0 root")
IFB = ("ip link add shaper type ifb; ip link set shaper up", "ip link delete shaper")
OFFLOADS = "ethtool -K eth0 sg {0} tso {0} gso {0} gro {0}"

ACTIONS = {
    "bridge": moved_to("address $MAC type bridge", "ip link set eth0 master upper0"),
    "bond": moved_to("type bond", "ip link set eth0 down; ip link set eth0 master upper0"),
    "route_through_lo": routed("{} dev lo", protected=True),
    "route_through_a_tunnel": routed("{} dev tun0", protected=True),
    "blackhole": routed("blackhole {}"),
    "flap_with_a_backup_route": Action("ip link set eth0 down", "", outage=True),
    "address_removed": Action("ip address flush dev eth0", "", outage=True),
    "firewall_drops": rule("meta l4proto tcp drop", outage=True),
    "firewall_tracks": rule("ct state established counter accept", zero_copy=True),
    "nft_mirror": rule("dup to 10.78.0.2 device veth0", family="ip", also=LOSS, zero_copy=True),
    "tc_mirror": filtered("egress", "mirred egress mirror dev veth0", LOSS, zero_copy=True),
    "tc_mirror_to_lo": filtered("egress", "mirred egress mirror dev lo", LOSS, protected=True),
    "egress_shaper": filtered("egress", "mirred egress redirect dev shaper", IFB, zero_copy=True),
    "ingress_shaper": filtered("ingress", "mirred egress redirect dev shaper", IFB),
    "offloads_off": Action(OFFLOADS.format("off"), OFFLOADS.format("on")),
}


@pytest.fixture(scope="module")
def hosts(boot):
    with ExitStack() as stack:
        started = []
        for number, fields in enumerate(({"kernel": "stock"}, {"zcio": "32M"}), 2):
            guest = stack.enter_context(boot(number, port={"prpr": "guest"}, **fields))
            guest.run(SPARE)
            # Or the peer gives up on a guest that does not answer for a while.
            for address in (guest.ipv4, guest.ipv6):
                guest.switch.run(f"ip neigh replace {address} lladdr {guest.mac} dev {PEER_DEVICE}")
            started.append(stack.enter_context(Host(guest)))
        yield started


def sends_in_the_pool(transfer):
    with transfer.host.counting() as counts:
        transfer.advance()
    copied = ("path_unknown", "path_elsewhere", "hook")
    return counts["tx_zero_copy_bytes"] > 9 * sum(counts[f"tx_copied_{x}_bytes"] for x in copied)


def reclaimed(host):
    return host.tools.zcio_counters()["tx_reclaimed_packets"]


def strike(transfer, action, check):
    host, guest = transfer.host, transfer.host.guest
    must_reclaim = action.protected and guest.machine.zcio
    names = f"V4={guest.ipv4} V6={guest.ipv6} MAC={guest.mac}\n"
    transfer.advance()
    check("before")
    earlier = must_reclaim and reclaimed(host)
    change = host.changed(names + action.change, action.undo + link_up_script(guest))
    with ExitStack() as stack:
        with transfer.with_records_queued():
            stack.enter_context(change)
        if must_reclaim:
            wait_for("queued records to leave the pool", lambda: reclaimed(host) > earlier)
        if action.outage:
            guest.run("sleep 1")
        else:
            transfer.advance()
        if action.zero_copy:
            check("meanwhile")
    transfer.advance()
    if not action.protected:
        check("afterwards")
    transfer.finish()


def outcome(host, action):
    """Return what went wrong, if anything did."""
    with Transfer(host, STREAMS) as transfer:

        def check(when):
            if host.guest.machine.zcio:
                wait_for(f"zero copy {when}", lambda: sends_in_the_pool(transfer))

        try:
            strike(transfer, action, check)
        except (AssertionError, BifrostError) as error:
            transfer.abandon()
            return str(error)
    return None


@pytest.mark.parametrize("name", ACTIONS)
def test_the_outcome_is_a_stock_kernels(hosts, name):
    stock, ours = hosts
    assert outcome(stock, ACTIONS[name]) is None
    with ours.counting() as counts:
        assert outcome(ours, ACTIONS[name]) is None
    assert counts["tx_reset_connections"] == 0


def test_every_page_has_come_back(hosts):
    assert_all_back(hosts[1].guest)
