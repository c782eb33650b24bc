# SPDX-License-Identifier: BSD-3-Clause
"""I4: what a filter has judged, or a tap has recorded, is what the program gets."""

import socket
import struct
from functools import partial

import pytest

from hostile.peer import bytes_sent
from support import hooks
from support.bpf import reading
from support.connection import same
from support.hooks import ETH_P_IP, HEADER, PAYLOAD, chain, tap
from support.leaks import link_up_script
from support.marks import needs_debug, sampled
from support.pool import SYSFS

pytestmark = pytest.mark.usefixtures("small_buffers")

SIZE = 1000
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


def smuggles(host, connection):
    """Show the hooks a decoy, and put the peer's bytes in its place before they are read."""
    data = host.rng.randbytes(SIZE)
    wire = connection.encode(data)
    decoy = wire[:5] + host.rng.randbytes(len(wire) - 5)
    connection.queue(decoy)
    host.pool.replace(decoy, wire)
    return same(connection.guest_reads(SIZE), (data, 0))


def smuggles_on_a_new_connection(host, transport="tcp", address=None, **options):
    with host.connect(address, **options) as connection:
        return smuggles(host, connection.use_tls() if transport == "ktls" else connection)


def sends_through_the_pool(host):
    """Return whether a connection's second record was encrypted there."""
    with host.connect() as connection:
        connection.use_tls().check_send(bytes(SIZE))
        with host.counting() as counts:
            connection.check_send(bytes(SIZE))
    return counts["tx_zero_copy_bytes"] > 0


READERS = {
    "nft-inner": lambda host: chain(host, "@ih,64,32 1 drop", "prerouting"),
    "nft-transport": lambda host: chain(host, "@th,512,32 1 drop"),
    "nft-network": lambda host: chain(host, "@nh,1024,32 1 drop"),
    "iptables-string": hooks.string_match,
    "tc-bpf": partial(hooks.tc_reader, offset=PAYLOAD),
    "cgroup-bpf": partial(hooks.cgroup_reader, offset=PAYLOAD),
    "raw-socket": hooks.raw_socket,
    "tap": tap,
    "tap-of-ip": partial(tap, protocol=ETH_P_IP),
    "tap-of-tcp": partial(tap, expression="tcp and not port 22"),
    "tap-that-only-looks": partial(tap, expression="tcp[40] = 1 and tcp[41] = 2"),
}


@pytest.mark.parametrize(
    ("name", "transport"),
    sampled(
        [(name, transport) for name in READERS for transport in ("tcp", "ktls")],
        *((name, "tcp") for name in READERS),
        ("nft-inner", "ktls"),
        ("tap", "ktls"),
    ),
)
def test_a_reader_of_payload_gets_a_copy(host, name, transport):
    with READERS[name](host):
        assert not smuggles_on_a_new_connection(host, transport)
        with host.without("inspect"):
            assert smuggles_on_a_new_connection(host, transport)


def test_so_does_a_socket_filter(host):
    def attack():
        with host.connect() as connection:
            host.bpf.attach_socket_filter(connection.inside, reading(PAYLOAD))
            return smuggles(host, connection)

    assert not attack()
    with host.without("inspect"):
        assert attack()


@needs_debug
def test_a_packet_that_cannot_be_copied_for_its_reader_is_dropped(host):
    """The filter has then read the pool. TCP sends the data again."""
    data, faults = host.rng.randbytes(30 * SIZE), "/sys/kernel/debug/fail_page_alloc"

    def retransmissions():
        info = connection.outside.getsockopt(socket.SOL_TCP, socket.TCP_INFO, 256)
        return struct.unpack_from("100xI", info)[0]

    with hooks.string_match(host), host.connect() as connection, host.counting() as counts:
        with (
            host.setting(f"{faults}/verbose", 0, 2),
            host.setting(f"{faults}/min-order", 0, 1),
            host.setting(f"{faults}/ignore-gfp-highmem", "N", "Y"),
            host.setting(f"{faults}/times", 3, 1),
            host.setting(f"{faults}/probability", 100, 0),
        ):
            connection.queue(data)
            assert host.tools.read(f"{faults}/times").strip() != "3"
        host.pool.fill()
        assert same(connection.guest_reads(len(data)), (data, 0))
        assert retransmissions() > 0
    assert counts["rx_zero_copy_bytes"] == 0


def test_what_a_program_has_pulled_is_read_once_and_the_rest_stays(host):
    data = host.rng.randbytes(SIZE)
    with hooks.tc_puller(host, PAYLOAD), host.connect() as connection:
        connection.queue(data)
        assert host.pool.replace(data, bytes(SIZE))
        got, _ = connection.guest_reads(SIZE)
    pulled = PAYLOAD - 66
    assert got == data[:pulled] + bytes(SIZE - pulled)


JUDGES_OF_HEADERS = {
    "firewall": lambda host: hooks.nft(host, FIREWALL),
    "cgroup-bpf": partial(hooks.cgroup_reader, offset=HEADER),
    "dhcp": partial(tap, expression="udp dst port 68"),
    "dhcp-on-ip": partial(tap, expression="udp dst port 68", protocol=ETH_P_IP),
    "tap-of-another-port": partial(tap, expression="tcp port 22"),
}


@pytest.mark.parametrize("name", JUDGES_OF_HEADERS)
def test_a_judge_of_headers_costs_no_copy_unless_strict(host, name):
    def received(address):
        with host.connect(address) as connection:
            with host.counting() as counts:
                connection.check_receive(bytes(SIZE))
            return counts, bytes_sent(connection)

    with JUDGES_OF_HEADERS[name](host):
        for address in (host.guest.ipv4, host.guest.ipv6):
            counts, sent = received(address)
            assert SIZE <= counts["rx_zero_copy_bytes"] <= sent
            assert counts["rx_inspected_packets"] == 0
        assert sends_through_the_pool(host)

        with host.setting(f"{SYSFS}/strict", 1, 0):
            counts, _ = received(host.guest.ipv4)
            assert (counts["rx_zero_copy_bytes"], counts["rx_inspected_packets"]) == (0, 0)
            assert counts["rx_copied_hook_bytes"] > SIZE
            assert not smuggles_on_a_new_connection(host)
            with host.without("gate"):
                assert smuggles_on_a_new_connection(host)


@pytest.mark.parametrize("name", ["firewall", "dhcp"])
def test_strict_mode_sends_from_private_memory_past_any_hook(host, name):
    with host.setting(f"{SYSFS}/strict", 1, 0):
        with JUDGES_OF_HEADERS[name](host):
            assert not sends_through_the_pool(host)
            with host.without("path"):
                assert sends_through_the_pool(host)
        assert sends_through_the_pool(host)


FTP_HELPER = """
ct helper control { type "ftp" protocol tcp; }
chain assign { type filter hook prerouting priority 0; meta l4proto tcp ct helper set "control"; }
"""


def test_a_helper_gets_no_record_that_the_host_could_write(host):
    """FTP's would open any port that the host named in it."""
    with hooks.nft(host, FTP_HELPER):
        assert not sends_through_the_pool(host)
        with host.without("path", "egress"):
            assert sends_through_the_pool(host)
    assert sends_through_the_pool(host)


@pytest.mark.parametrize("transport", ["tcp", "ktls"])
def test_a_capture_holds_what_the_program_got(host, transport):
    def capture_changes():
        data = host.rng.randbytes(SIZE)
        with host.connect() as connection, tap(host, "tcp and greater 500") as sock:
            wire = (connection.use_tls() if transport == "ktls" else connection).encode(data)
            connection.queue(wire)
            assert connection.guest_reads(SIZE) == (data, 0)
            host.pool.replace(wire, bytes(len(wire)))
            return not sock.recv(2 * SIZE).endswith(wire)

    assert not capture_changes()
    with host.without("inspect"):
        assert capture_changes()


@pytest.mark.parametrize("address", ["ipv4", "ipv6"])
def test_a_capture_on_a_vrf_gets_a_copy(host, address):
    def bind_to_the_port(listener, _outside):
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")

    def attack():
        place = getattr(host.guest, address)
        return smuggles_on_a_new_connection(host, address=place, prepare=bind_to_the_port)

    join = "ip link add vrf0 up type vrf table 9; ip link set eth0 master vrf0"
    leave = "ip link set eth0 nomaster; ip link delete vrf0"
    with host.changed(join + link_up_script(host.guest), leave + link_up_script(host.guest)):
        # With nobody to mislead, the payload stays in the pool.
        assert attack()
        with tap(host, device="vrf0"):
            assert not attack()
            with host.without("inspect"):
                assert attack()
