# SPDX-License-Identifier: BSD-3-Clause
"""I4: what a filter has judged, or a tap has recorded, is what TLS gets."""

import socket
import struct
import subprocess
from contextlib import closing, contextmanager

import pytest

from support.connection import same
from support.leaks import link_up_script
from support.pool import SYSFS

pytestmark = pytest.mark.usefixtures("small_buffers")

SIZE = 1000
ETH_P_ALL = 3
BPF_PROG_TYPE_CGROUP_SKB, BPF_CGROUP_INET_INGRESS = 8, 0
BPF_PROG_TYPE_NETFILTER, BPF_NETFILTER, NFPROTO_IPV4, NF_INET_LOCAL_IN = 32, 45, 2, 1

FIREWALL = """
set blocked { type ipv4_addr; }
chain translate { type nat hook prerouting priority dstnat; tcp dport 1 redirect to 2; }
chain input {
    type filter hook input priority 0
    ip saddr @blocked drop
    ip6 saddr 2001:db8::1 drop
    ether type arp drop
    tcp flags & (syn | rst) == syn | rst drop
    tcp option maxseg size 1 drop
    iifname eth0 ct state established counter accept
    @ih,0,8 0 counter
}
"""
HELPER = """
ct helper files { type "ftp" protocol tcp; }
chain test { type filter hook prerouting priority 0; meta l4proto tcp ct helper set files; }
"""


def nft(host, body):
    return host.changed(f"nft 'table inet test {{ {body}\n}}'", "nft delete table inet test")


def chain(host, rule, hook="input", kind="filter"):
    return nft(host, f"chain test {{ type {kind} hook {hook} priority 0; {rule}; }}")


@contextmanager
def tap(host, expression=None, device="eth0"):
    """A packet socket, with the filter that tcpdump would give it."""
    with closing(host.sockets.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)) as sock:
        if expression:
            command = host.guest.switch.inside(["tcpdump", "-ddd", "-i", "peer0", expression])
            rows = subprocess.check_output(command, text=True).splitlines()[1:]
            code = b"".join(struct.pack("HBBI", *map(int, row.split())) for row in rows)
            host.bpf.attach_classic_filter(sock, code)
        sock.bind((device, ETH_P_ALL))
        yield sock


def cgroup_program(host):
    host.guest.run("mkdir -p /run/cgroup; mountpoint /run/cgroup || mount -t cgroup2 - /run/cgroup")
    group = host.os.open("/run/cgroup", 0)
    return closing(
        host.bpf.attach_program(BPF_PROG_TYPE_CGROUP_SKB, 1, group, BPF_CGROUP_INET_INGRESS)
    )


def netfilter_program(host):
    """It stands for every hook that has not been audited, such as iptables-legacy's."""
    place = struct.pack("IIiI", NFPROTO_IPV4, NF_INET_LOCAL_IN, 1, 0)
    return closing(host.bpf.attach_program(BPF_PROG_TYPE_NETFILTER, 1, 0, BPF_NETFILTER, place))


def tc(host):
    return host.changed("tc qdisc add dev eth0 ingress", "tc qdisc del dev eth0 ingress")


def smuggles(host, connection):
    """Show the hooks a decoy, and put the peer's record in its place before TLS reads it."""
    data = host.rng.randbytes(SIZE)
    record = connection.encode(data)
    decoy = record[:5] + host.rng.randbytes(len(record) - 5)
    connection.queue(decoy)
    host.pool.replace(decoy, record)
    return same(connection.guest_reads(SIZE), (data, 0))


def smuggles_on_a_new_connection(host, address="ipv4"):
    with host.connect(getattr(host.guest, address)) as connection:
        return smuggles(host, connection.use_tls())


def sends_through_the_pool(host):
    """Return whether a connection's second record was encrypted there."""
    with host.connect() as connection:
        connection.use_tls()
        for _ in range(2):
            connection.check_send(bytes(SIZE))
        return connection.from_guest.first_bytes(1, bytes(16)) in host.pool


# Each hook, and the defence that copies for it.
READERS = {
    "nft-inner": (lambda host: chain(host, "@ih,64,32 1 drop", "prerouting"), "inspect"),
    "nft-transport": (lambda host: chain(host, "@th,512,32 1 drop"), "inspect"),
    "nft-network": (lambda host: chain(host, "@nh,1024,32 1 drop"), "inspect"),
    "nft-queue": (lambda host: chain(host, "meta l4proto tcp queue flags bypass to 0"), "inspect"),
    "netfilter-bpf": (netfilter_program, "gate"),
    "tc": (tc, "gate"),
    "tap": (tap, "gate"),
    "tap-of-tcp": (lambda host: tap(host, "tcp and not port 22"), "gate"),
    "tap-of-payload": (lambda host: tap(host, "tcp[40] = 1 and tcp[41] = 2"), "gate"),
    "tap-of-length": (lambda host: tap(host, "ip[2:2] > 2000"), "gate"),
}


@pytest.mark.parametrize("name", READERS)
def test_a_reader_of_payload_gets_a_copy(host, name):
    hook, defence = READERS[name]
    with hook(host):
        assert not smuggles_on_a_new_connection(host)
        with host.without(defence):
            assert smuggles_on_a_new_connection(host)


def test_gate_and_backstop_each_copy_for_a_hook_on_the_socket(host):
    """NAT can lead to another socket than the one that the gate found."""
    with cgroup_program(host):
        for defence in ("gate", "backstop"):
            with host.without(defence):
                assert not smuggles_on_a_new_connection(host)
        with host.without("gate", "backstop"):
            assert smuggles_on_a_new_connection(host)


@pytest.mark.parametrize("address", ["ipv4", "ipv6"])
def test_after_one_look_the_gate_copies(host, address):
    with host.connect(getattr(host.guest, address)) as connection:
        connection.use_tls()
        with chain(host, "@ih,64,32 1 counter"), host.counting() as counts:
            connection.check_receive(bytes(SIZE))
            connection.check_receive(bytes(SIZE))
    assert counts["rx_inspected_packets"] == 1
    assert counts["rx_copied_hook_bytes"] > SIZE


FIRST_PACKET_READERS = {
    # No later packet meets a NAT chain, which could be iptables-legacy's.
    "nat": lambda host: chain(host, "tcp dport 1 redirect to 2", "prerouting", "nat"),
    # FTP's helper makes its own copy of later packets, so the control would fail with those.
    "helper": lambda host: nft(host, HELPER),
}


@pytest.mark.parametrize("name", FIRST_PACKET_READERS)
def test_a_reader_of_the_first_tracked_packet_gets_a_copy(host, name):
    def attack():
        with host.connect() as connection:
            connection.use_tls().check_receive(b"all acknowledged")
            with FIRST_PACKET_READERS[name](host):
                return smuggles(host, connection)

    assert not attack()
    with host.without("inspect"):
        assert attack()


def test_a_conntrack_helper_gets_a_copy_of_later_packets(host):
    with nft(host, HELPER), host.counting() as counts:
        assert not smuggles_on_a_new_connection(host)
    assert counts["rx_inspected_packets"] == 1


JUDGES_OF_HEADERS = {
    "firewall": lambda host: nft(host, FIREWALL),
    "dhcp": lambda host: tap(host, "udp dst port 68"),
    "tap-of-another-port": lambda host: tap(host, "tcp port 22"),
}


@pytest.mark.parametrize("name", JUDGES_OF_HEADERS)
def test_a_judge_of_headers_costs_no_copy_unless_strict(host, name):
    def exchange(address):
        with host.connect(address) as connection, host.counting() as counts:
            connection.use_tls().check_receive(bytes(SIZE))
            connection.check_send(bytes(SIZE))
        return counts

    with JUDGES_OF_HEADERS[name](host):
        for address in (host.guest.ipv4, host.guest.ipv6):
            counts = exchange(address)
            assert min(counts["rx_zero_copy_bytes"], counts["tx_zero_copy_bytes"]) > SIZE
            assert counts["rx_inspected_packets"] == 0

            with host.setting(f"{SYSFS}/strict", 1, 0):
                counts = exchange(address)
            assert counts["rx_zero_copy_bytes"] == counts["tx_zero_copy_bytes"] == 0
            assert min(counts["rx_copied_hook_bytes"], counts["tx_copied_hook_bytes"]) > SIZE

        with host.setting(f"{SYSFS}/strict", 1, 0):
            assert not smuggles_on_a_new_connection(host)
            assert not sends_through_the_pool(host)
            with host.without("gate", "path"):
                assert smuggles_on_a_new_connection(host)
                assert sends_through_the_pool(host)


def test_a_capture_holds_what_tls_got(host):
    def capture_changes():
        with host.connect() as connection, tap(host, "tcp and greater 500") as sock:
            record = connection.use_tls().encode(bytes(SIZE))
            connection.queue(record)
            assert connection.guest_reads(SIZE) == (bytes(SIZE), 0)
            host.pool.replace(record, bytes(len(record)))
            return not sock.recv(2 * SIZE).endswith(record)

    assert not capture_changes()
    with host.without("gate"):
        assert capture_changes()


@pytest.mark.parametrize("address", ["ipv4", "ipv6"])
def test_a_capture_on_a_vrf_gets_a_copy(host, address):
    def bind_to_the_port(listener, _outside):
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")

    def attack():
        with host.connect(getattr(host.guest, address), prepare=bind_to_the_port) as connection:
            return smuggles(host, connection.use_tls())

    join = "ip link add vrf0 up type vrf table 9; ip link set eth0 master vrf0"
    leave = "ip link set eth0 nomaster; ip link delete vrf0"
    with host.changed(join + link_up_script(host.guest), leave + link_up_script(host.guest)):
        # With nobody to mislead, the payload stays in the pool.
        assert attack()
        with tap(host, device="vrf0"):
            assert not attack()
            with host.without("gate"):
                assert attack()


def test_a_rule_that_reads_sent_payload_ends_zero_copy(host):
    with chain(host, "@ih,64,32 1 counter", "output"):
        with host.counting() as counts:
            assert not sends_through_the_pool(host)
        with host.without("inspect"):
            assert sends_through_the_pool(host)
    # Only the record that showed the rule was shared.
    assert SIZE < counts["tx_zero_copy_bytes"] == counts["tx_copied_path_elsewhere_bytes"]
