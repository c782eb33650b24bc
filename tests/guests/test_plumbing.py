# SPDX-License-Identifier: BSD-3-Clause
"""Whatever lies between the NIC and a socket, TCP is received and kTLS is sent with no copy."""

import socket
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import pytest
from bifrost.lab.switch import PEER_DEVICE

from guests.stalls import SIZE, exchange
from support import hooks
from support.hooks import HEADER
from support.host import Host
from support.leaks import link_up_script, renew_ring

# Addresses for IPv4 and for IPv6: a second pair on the wire, and a private pair.
BESIDE, PRIVATE = ("10.77.0.20", "fd77::20"), ("10.78.0.2", "fd78::2")
NAMESPACE = "plumbed"
# Where NAT is on the way, the peer dials one port and the server has another.
DIALLED, PORT = 443, 4433


def addresses(device, pair, ip="ip"):
    return f"""
    {ip} address add {pair[0]}/24 dev {device}
    {ip} address add {pair[1]}/64 dev {device} nodad
    {ip} link set {device} up
    """


def inside(pair):
    return addresses("inner0", pair, f"ip -n {NAMESPACE}")


def behind(gateway):
    """A veth's far end has the private addresses, and a route by `gateway`."""
    return f"""
    {addresses(gateway, ("10.78.0.1", "fd78::1"))}
    {inside(PRIVATE)}
    ip -n {NAMESPACE} route add default via 10.78.0.1
    ip -n {NAMESPACE} route add default via fd78::1
    sysctl -q net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1
    """


def bridge_filters(on):
    return "; ".join(f"sysctl -q net.bridge.bridge-nf-call-ip{v}tables={on}" for v in ("", 6))


VETH = f"ip link add veth0 up type veth peer name inner0 netns {NAMESPACE}"
BRIDGE = f"ip link add upper0 up type bridge; {VETH}; ip link set veth0 master upper0"
NAT = f"""
chain in {{
    type nat hook prerouting priority dstnat
    iifname eth0 tcp dport {DIALLED} dnat ip to {PRIVATE[0]}:{PORT}
    iifname eth0 tcp dport {DIALLED} dnat ip6 to [{PRIVATE[1]}]:{PORT}
}}
chain across {{ type filter hook forward priority 0; ct state established counter accept; }}
"""
TRACKING = "-m conntrack --ctstate ESTABLISHED -m comment --comment ours -j ACCEPT"


@dataclass(frozen=True)
class Plumbing:
    script: str = ""
    peer_script: str = ""
    # Where the server listens, if not at the guest's addresses, and whether in the namespace.
    listens: tuple = ()
    contained: bool = False
    # The peer dials the guest's own address, at DIALLED.
    translated: bool = False
    hooks: tuple = ()
    # The switch tags what the peer sends.
    vlan: int = 0


def both_sides(hook, **options):
    return Plumbing(hooks=[partial(hook, side=side, **options) for side in ("ingress", "egress")])


def rule(text, hook, kind="filter"):
    return partial(hooks.chain, rule=text, hook=hook, kind=kind)


def moved_to(kind, join):
    made = f"ip link add upper0 address $MAC type {kind}; ip address flush dev eth0; {join}"
    return Plumbing(f"{made}\n{addresses('upper0', BESIDE)}", listens=BESIDE)


def on_the_nic(kind):
    made = f"ip link add inner0 link eth0 netns {NAMESPACE} type {kind}"
    return Plumbing(f"{made}\n{inside(BESIDE)}", listens=BESIDE, contained=True)


def bridged(filters, *more):
    script = f"{BRIDGE}; ip link set eth0 master upper0; {bridge_filters(filters)}{inside(BESIDE)}"
    return Plumbing(script, listens=BESIDE, contained=True, hooks=more)


SET_UPS = {
    "nat": Plumbing(
        f"{BRIDGE}; {bridge_filters(1)}{behind('upper0')}",
        listens=PRIVATE,
        contained=True,
        translated=True,
        hooks=[partial(hooks.nft, body=NAT)],
    ),
    "redirect": Plumbing(
        translated=True,
        hooks=[rule(f"tcp dport {DIALLED} redirect to :{PORT}", "prerouting", "nat")],
    ),
    "routed_veth": Plumbing(
        f"{VETH}{behind('veth0')}",
        f"ip route replace {PRIVATE[0]} via $V4; ip route replace {PRIVATE[1]} via $V6",
        listens=PRIVATE,
        contained=True,
    ),
    "bridge": moved_to("bridge", "ip link set eth0 master upper0"),
    "bridged_veth": bridged(0),
    "br_netfilter": bridged(1, lambda host: hooks.iptables(host, f"FORWARD {TRACKING}")),
    "macvlan": on_the_nic("macvlan mode bridge"),
    "ipvlan": on_the_nic("ipvlan mode l2"),
    "bond": moved_to("bond", "ip link set eth0 down; ip link set eth0 master upper0"),
    "vlan": Plumbing(
        f"ip address flush dev eth0; ip link add upper0 link eth0 type vlan id 7"
        f"{addresses('upper0', BESIDE)}",
        listens=BESIDE,
        vlan=7,
    ),
    "iptables": Plumbing(
        hooks=[lambda host: hooks.iptables(host, f"INPUT {TRACKING}", f"OUTPUT {TRACKING}")]
    ),
    "dscp_in": Plumbing(hooks=[rule("ip dscp set cs1; ip6 dscp set cs1", "prerouting")]),
    "dscp_out": Plumbing(hooks=[rule("ip dscp set cs1; ip6 dscp set cs1", "postrouting")]),
    "tc_bpf": both_sides(hooks.tc_reader, offset=HEADER),
    "cgroup_bpf": both_sides(hooks.cgroup_reader, offset=HEADER),
}
UNDO = f"""
for device in veth0 upper0; do ip link delete $device || true; done
ip -n {NAMESPACE} link delete inner0 || true
ip netns delete {NAMESPACE}
sysctl -q net.ipv4.ip_forward=0 net.ipv6.conf.all.forwarding=0
"""


@contextmanager
def plumbed(host, plumbing):
    guest, switch = host.guest, host.guest.switch
    names = f"V4={guest.ipv4} V6={guest.ipv6} MAC={guest.mac}\n"
    # With link-local addresses that are not tentative, neighbours are found at once.
    start = f"""
    ip netns add {NAMESPACE}
    for run in "" "ip netns exec {NAMESPACE}"; do
        $run sysctl -q net.ipv6.conf.default.accept_dad=0
    done
    """
    renew_ring(guest)
    with ExitStack() as stack:
        stack.enter_context(
            host.changed(names + start + plumbing.script, UNDO + link_up_script(guest))
        )
        switch.run(f"{names}ip neigh flush dev {PEER_DEVICE}\n{plumbing.peer_script}")
        if plumbing.vlan:
            switch.vsctl("set", "Port", "wire", f"tag={plumbing.vlan}")
            stack.callback(switch.vsctl, "clear", "Port", "wire", "tag")
        for hook in plumbing.hooks:
            stack.enter_context(hook(host))
        yield


def connect(host, plumbing, version):
    family = (socket.AF_INET, socket.AF_INET6)[version]
    own = (host.guest.ipv4, host.guest.ipv6)[version]
    listener = None
    if plumbing.contained:
        listener = host.tools.socket_in(NAMESPACE, family, socket.SOCK_STREAM)
    return host.connect(
        plumbing.listens[version] if plumbing.listens else own,
        listener=listener,
        translation=(PORT, (own, DIALLED)) if plumbing.translated else None,
    )


@pytest.mark.parametrize("name", SET_UPS)
def test_zero_copy(host, name):
    plumbing = SET_UPS[name]
    with plumbed(host, plumbing):
        for version in range(2):
            with connect(host, plumbing, version) as connection:
                plain = exchange(host, connection)
                ktls = exchange(host, connection.use_tls())
            assert plain["rx_zero_copy_bytes"] > 0.9 * SIZE, plain
            assert min(ktls["rx_zero_copy_bytes"], ktls["tx_zero_copy_bytes"]) > 0.9 * SIZE, ktls
            assert not [name for name in plain + ktls if "bounced" in name]


def test_strict_mode_copies_what_is_routed_on(boot):
    """Other set-ups leave hooks behind, for which the gate would copy the packets first."""
    plumbing = SET_UPS["routed_veth"]
    strict = boot(zcio="16M", cmdline="zcio_strict")
    with strict as guest, Host(guest) as host, plumbed(host, plumbing):
        for version in range(2):
            with connect(host, plumbing, version) as connection:
                counts = exchange(host, connection)
            assert counts["rx_forwarded_packets"], counts
            assert counts["rx_zero_copy_bytes"] == 0


READERS = {
    "tcpdump": lambda host, port: hooks.tap(host, f"tcp port {port}"),
    "string_match": lambda host, port: hooks.string_match(host, f"INPUT -p tcp --dport {port}"),
}


@pytest.mark.parametrize("name", READERS)
def test_a_reader_costs_a_copy_only_of_what_it_reads_and_while_it_is_there(host, name):
    renew_ring(host.guest)
    with host.connect() as read, host.connect() as other:
        with READERS[name](host, read.inside.getsockname()[1]):
            assert exchange(host, read)["rx_copied_hook_bytes"] > 0.9 * SIZE
            assert exchange(host, other)["rx_zero_copy_bytes"] > 0.9 * SIZE
        assert exchange(host, read)["rx_zero_copy_bytes"] > 0.9 * SIZE
