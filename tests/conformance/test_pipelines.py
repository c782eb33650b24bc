# SPDX-License-Identifier: BSD-3-Clause
"""Segments that OVS has tagged, translated or taken out of a tunnel still merge.

OVS itself adds the tags and the tunnels, so the host's kernel needs no support for them.
"""

import re

import pytest
from bifrost.lab.process import wait_for
from bifrost.lab.switch import PEER_MAC

from conformance.checks import SIZE, assert_merged, capturing, flows
from conformance.wires import add_veth, plug

# The IP header, and TCP's with timestamps.
HEADERS = {"ipv4": 52, "ipv6": 72}
# Leaves room for any tag or tunnel on a 1,500-byte link.
MTU = 1400
UNDERLAY = "underlay"
NEAR, FAR = "10.88.0.1", "10.88.0.2"
NEAR_MAC, FAR_MAC = "02:00:00:88:00:01", "02:00:00:88:00:02"

families = pytest.mark.parametrize("family", HEADERS)


@pytest.fixture(scope="module", autouse=True)
def _small_mtu(host):
    host.guest.run(f"ip link set eth0 mtu {MTU}")


@families
@pytest.mark.parametrize("tags", [["802.1Q"], ["802.1ad", "802.1Q"]], ids=["vlan", "qinq"])
def test_tagged(switch, host, family, tags):
    """The address exists only behind the tags, so the guest must get each of them."""
    guest, device, script, push, pops = host.guest, "eth0", "", "", []
    for vid, protocol in enumerate(tags, 5):
        script += f"ip link add link {device} name v{vid} type vlan proto {protocol} id {vid}\n"
        device = f"v{vid}"
        if protocol == "802.1ad":
            # OVS would cache the drop of its multicast as a flow that matches two tags as well.
            script += f"echo 1 >/proc/sys/net/ipv6/conf/{device}/disable_ipv6\n"
        script += f"ip link set {device} up\n"
        tpid = 0x88A8 if protocol == "802.1ad" else 0x8100
        push = f"push_vlan:{tpid},set_field:{0x1000 | vid}->vlan_vid,{push}"
        pops.append(f"table={len(pops)},dl_vlan={vid},actions=pop_vlan,goto_table:{len(pops) + 1}")
    address, length = ("10.77.0.50", 24) if family == "ipv4" else ("fd77::50", 64)
    nodad = "nodad" if family == "ipv6" else ""
    peer = address.removesuffix("50") + "1"
    script += f"ip address add {address}/{length} dev {device} {nodad}\n"
    script += f"ip route add {peer} dev {device}\n"
    if len(tags) > 1:
        # With PRPR or without, OVS-DPDK does not finish a guest's checksums behind two tags.
        script += f"ethtool -K {device} tx off"
    switch.vsctl("set", "Open_vSwitch", ".", "other_config:vlan-limit=2")
    with (
        host.changed(script, "ip link delete v5"),
        flows(
            switch,
            f"in_port=wire,actions={push}output:{guest.port}",
            *pops,
            f"table={len(pops)},actions=output:wire",
        ),
        host.connect(address) as connection,
        capturing(host, device) as behind_tags,
    ):
        assert_merged(connection, MTU - HEADERS[family])
        assert behind_tags.segment_sizes()


@pytest.fixture(scope="module")
def underlay(switch):
    """A bridge whose tunnel packets cross a wire, and come back as if the far end had sent them."""
    settings = ["datapath_type=netdev", f"other_config:hwaddr={NEAR_MAC}"]
    switch.vsctl("add-br", UNDERLAY, "--", "set", "Bridge", UNDERLAY, *settings)
    add_veth(switch, "out", "back")
    for end in ("out", "back"):
        plug(switch, UNDERLAY, end)
    switch.run(f"ip address add {NEAR}/24 dev {UNDERLAY}; ip link set {UNDERLAY} up")
    # OVS refuses the route until it has heard of the address.
    wait_for("the underlay's address", lambda: f"SRC {NEAR}" in switch.appctl("ovs/route/show"))
    switch.appctl("ovs/route/add", f"{NEAR}/24", UNDERLAY)
    switch.appctl("tnl/neigh/set", UNDERLAY, FAR, FAR_MAC)
    turn = f"mod_dl_src:{FAR_MAC},mod_dl_dst:{NEAR_MAC},mod_nw_src:{FAR},mod_nw_dst:{NEAR}"
    for rule in (
        "priority=1,actions=drop",
        "in_port=LOCAL,udp,actions=output:out",
        f"in_port=back,udp,actions={turn},LOCAL",
    ):
        switch.ofctl("add-flow", rule, bridge=UNDERLAY)
    yield
    switch.vsctl("del-br", UNDERLAY)


def packets_back(switch):
    return int(re.search(r"rx pkts=(\d+)", switch.ofctl("dump-ports", "back", bridge=UNDERLAY))[1])


@families
@pytest.mark.parametrize("kind", ["vxlan", "geneve"])
def test_out_of_a_tunnel(switch, host, underlay, family, kind):
    switch.add_port("tunnel", kind, {"remote_ip": FAR, "key": 7, "csum": "true"})
    before = packets_back(switch)
    try:
        with (
            flows(
                switch,
                "in_port=wire,actions=output:tunnel",
                f"in_port=tunnel,tun_id=7,actions=output:{host.guest.port}",
                f"in_port={host.guest.port},actions=output:wire",
            ),
            host.connect(getattr(host.guest, family)) as connection,
        ):
            assert_merged(connection, MTU - HEADERS[family])
    finally:
        switch.vsctl("del-port", "tunnel")
    assert packets_back(switch) - before > SIZE / MTU


@pytest.mark.parametrize(
    ("family", "tcp", "alias"), [("ipv4", "tcp", "10.77.0.99"), ("ipv6", "tcp6", "fd77::99")]
)
def test_through_conntrack_and_nat(switch, host, family, tcp, alias):
    port = host.guest.port
    host.guest.run(f"ip neighbour replace {alias} lladdr {PEER_MAC} dev eth0")
    with (
        flows(
            switch,
            f"{tcp},actions=ct(nat,table=1)",
            f"table=1,{tcp},in_port=wire,ct_state=+new,actions=ct(commit,nat(src={alias})),{port}",
            f"table=1,{tcp},in_port=wire,ct_state=+est,actions={port}",
            f"table=1,{tcp},in_port={port},ct_state=+est,actions=wire",
        ),
        host.connect(getattr(host.guest, family)) as connection,
    ):
        assert connection.inside.getpeername()[0] == alias
        assert_merged(connection, MTU - HEADERS[family])
        assert re.search(f"dst={alias},.*ESTABLISHED", switch.appctl("dpctl/dump-conntrack"))
