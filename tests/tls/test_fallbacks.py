# SPDX-License-Identifier: BSD-3-Clause
"""What is not zero-copy works by copying, and is counted under its reason."""

import re
import socket
from contextlib import ExitStack, closing

import pytest
from bifrost.lab.stream import Stream, transfer

from support.bpf import XDP_DROP, XDP_PASS, XDP_TX, reading
from support.connection import SO_NO_CHECK, SO_RCVBUFFORCE, same
from support.hooks import ETH_P_ALL, ETH_P_IP, HEADER, PAYLOAD
from support.host import Host

LONGEST_RING = 1024
SIZE = 300_000
ETH_P_ARP, ETH_P_EXPERIMENT = 0x0806, 0x88B6


def exchange(host, connection):
    with host.counting() as counts:
        connection.check_receive(host.rng.randbytes(SIZE))
        connection.check_send(host.rng.randbytes(SIZE))
    return +counts


def assert_copied(counts, side, reason):
    assert counts[f"{side}_copied_{reason}_bytes"] > 0.95 * SIZE, counts
    assert counts[f"{side}_zero_copy_bytes"] == 0


@pytest.mark.parametrize("address", ["ipv4", "ipv6"])
def test_plain_tcp(host, address):
    with host.connect(getattr(host.guest, address)) as connection:
        counts = exchange(host, connection)
    assert counts["rx_zero_copy_bytes"] > 0.95 * SIZE, counts
    assert_copied(counts, "tx", "not_tls")
    assert counts["rx_bounced_bytes"] == counts["tx_bounced_bytes"] == 0


@pytest.mark.usefixtures("small_buffers")
def test_splice_copies_until_the_program_reads_again(host):
    data = host.rng.randbytes(SIZE)
    with host.connect() as connection:
        connection.queue(b"first")
        assert host.tools.splice_in(connection.inside, 5) == b"first"
        with host.counting() as counts:
            connection.queue(data)
            assert same(host.tools.splice_in(connection.inside, SIZE), data)
        assert_copied(counts, "rx", "not_tls")
        connection.check_receive(b"read")
        assert exchange(host, connection)["rx_zero_copy_bytes"] > 0.95 * SIZE


@pytest.mark.usefixtures("small_buffers")
def test_other_cipher(host):
    with host.connect() as connection:
        counts = exchange(host, connection.use_tls(cipher="chacha"))
    assert_copied(counts, "rx", "cipher")
    assert_copied(counts, "tx", "cipher")


@pytest.mark.parametrize(("size", "reason"), [(100, "small"), (1400, "protocol")])
def test_udp(host, size, reason):
    data = host.rng.randbytes(size)
    with (
        host.counting() as counts,
        closing(host.guest_socket(kind=socket.SOCK_DGRAM)) as inside,
        host.peer_socket(kind=socket.SOCK_DGRAM) as outside,
    ):
        inside.bind((host.guest.ipv4, 0))
        outside.sendto(data, inside.getsockname())
        got, sender = inside.recvfrom(size + 1)
        inside.sendto(got, sender)
        assert outside.recv(size + 1) == data
    assert counts[f"rx_copied_{reason}_bytes"] >= 0.95 * size
    assert counts["rx_bounced_bytes"] == counts["tx_bounced_bytes"] == 0


def test_the_copy_of_a_full_frame_crosses_no_page(host):
    """WireGuard would take longer over it. A probe shows from where each datagram is read."""
    size, count, tracing = 1472, 40, "/sys/kernel/tracing"
    start = f"""
    mount -t tracefs none {tracing}
    echo 'p:read _copy_to_iter from=$arg1:u64 size=$arg2:u64' >{tracing}/kprobe_events
    echo 'size == {size}' >{tracing}/events/kprobes/read/filter
    echo 1 >{tracing}/events/kprobes/read/enable
    """
    stop = f"echo 0 >{tracing}/events/enable; echo >{tracing}/kprobe_events; umount {tracing}"
    with (
        host.changed(start, stop),
        closing(host.guest_socket(kind=socket.SOCK_DGRAM)) as inside,
        host.peer_socket(kind=socket.SOCK_DGRAM) as outside,
    ):
        inside.bind((host.guest.ipv4, 0))
        outside.setsockopt(socket.SOL_SOCKET, SO_NO_CHECK, 1)
        for _ in range(count):
            outside.sendto(bytes(size), inside.getsockname())
            inside.recv(size)
        places = re.findall(r"from=(\d+)", host.guest.run(f"cat {tracing}/trace"))
    assert len(places) >= count
    assert max(int(each) % 4096 for each in places) + size <= 4096


def test_urgent_segment(host):
    with host.connect() as connection, host.counting() as counts:
        connection.outside.send(bytes(1000), socket.MSG_OOB)
        assert connection.guest_reads(999) == (bytes(999), 0)
    assert counts["rx_copied_tcp_header_bytes"] > 1000


@pytest.mark.parametrize(
    ("family", "protocol", "copies"),
    [
        (socket.AF_PACKET, socket.htons(ETH_P_ALL), True),
        (socket.AF_PACKET, socket.htons(ETH_P_IP), True),
        (socket.AF_INET, socket.IPPROTO_TCP, True),
        (socket.AF_PACKET, socket.htons(ETH_P_ARP), False),
        (socket.AF_INET, socket.IPPROTO_ICMP, False),
    ],
    ids=["tap", "ip-tap", "raw-tcp", "arp-tap", "raw-icmp"],
)
@pytest.mark.usefixtures("small_buffers")
def test_a_socket_that_would_see_the_payload(host, family, protocol, copies):
    with host.connect() as connection:
        connection.use_tls()
        with closing(host.sockets.socket(family, socket.SOCK_RAW, protocol)) as sock:
            # A socket that is full takes no more, and so causes no copy.
            sock.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 8 * SIZE)
            assert (exchange(host, connection)["rx_copied_hook_bytes"] > 0.95 * SIZE) == copies
        assert exchange(host, connection)["rx_zero_copy_bytes"] > 0.95 * SIZE


@pytest.mark.usefixtures("small_buffers")
def test_socket_filter(host):
    with host.connect() as connection:
        host.bpf.attach_socket_filter(connection.use_tls().inside, reading(HEADER))
        assert exchange(host, connection)["rx_zero_copy_bytes"] > 0.95 * SIZE
        host.bpf.attach_socket_filter(connection.inside, reading(PAYLOAD))
        assert_copied(exchange(host, connection), "rx", "hook")


def test_xdp_sees_buffers_that_were_already_posted(host):
    with (
        closing(host.guest_socket(kind=socket.SOCK_DGRAM)) as inside,
        host.peer_socket(kind=socket.SOCK_DGRAM) as outside,
    ):
        inside.bind((host.guest.ipv4, 0))
        outside.sendto(b"before", inside.getsockname())
        assert inside.recv(100) == b"before"
        with closing(host.bpf.attach_xdp(XDP_DROP)), host.counting() as counts:
            outside.sendto(b"during", inside.getsockname())
            host.guest.run("until ethtool -S eth0 | grep -q 'xdp_packets: [1-9]'; do :; done")
        outside.sendto(b"after", inside.getsockname())
        assert inside.recv(100) == b"after"
    assert counts["rx_copied_driver_mode_bytes"] > 0


def reflect(host, count):
    """Broadcast frames from a stranger's address, which the switch must bring back unchanged."""
    head = b"\xff" * 6 + bytes.fromhex("0200000000fe") + ETH_P_EXPERIMENT.to_bytes(2)
    with host.peer_socket(socket.AF_PACKET, socket.SOCK_RAW) as peer:
        peer.bind(("peer0", ETH_P_EXPERIMENT))
        peer.settimeout(60)
        for _ in range(count):
            frame = head + host.rng.randbytes(1400)
            peer.send(frame)
            assert peer.recv(2000) == frame


def test_xdp_copies_and_zero_copy_returns(boot):
    """Each transfer is long enough to replace every buffer in the ring."""
    stream = Stream("receive", 8 << 20)
    with boot(3, zcio="32M") as guest, Host(guest) as host:
        with closing(host.bpf.attach_xdp(XDP_PASS)), host.counting() as counts:
            transfer(guest, stream)
        assert counts["rx_copied_driver_mode_bytes"] > stream.size
        assert counts["rx_zero_copy_bytes"] == 0
        with closing(host.bpf.attach_xdp(XDP_TX)):
            # While the ring holds a buffer of the pool, the program runs on an skb.
            reflect(host, LONGEST_RING)
            with host.counting() as counts:
                reflect(host, 50)
        # What the program sends is no skb, and goes through the pool all the same.
        assert counts["tx_copied_not_tls_bytes"] < 25 * 1400
        assert counts["dma_direct_bytes"] > 50 * 1400
        assert counts["tx_bounced_bytes"] == 0
        with host.counting() as counts:
            transfer(guest, stream)
        assert counts["rx_zero_copy_bytes"] > stream.size / 2


def test_device_without_mergeable_buffers(boot):
    plain = {"mrg_rxbuf": "off", "guest_tso4": "off", "guest_tso6": "off", "guest_ecn": "off"}
    with (
        boot(3, zcio="32M", nic={**plain, "guest_ufo": "off"}) as guest,
        Host(guest) as host,
        host.connect() as connection,
    ):
        counts = exchange(host, connection.use_tls())
    assert_copied(counts, "rx", "driver_mode")
    assert counts["rx_bounced_bytes"] > SIZE
    assert counts["tx_zero_copy_bytes"] > SIZE


def test_empty_pool(boot):
    """Unread data fills its share of a pool. The rest is copied, and zero copy returns."""
    with (
        boot(3, zcio="4M", port={"prpr": "on"}) as guest,
        Host(guest) as host,
        ExitStack() as stack,
    ):
        data = host.rng.randbytes(1 << 20)
        stalled = [stack.enter_context(host.connect()).use_tls() for _ in range(6)]
        with host.counting() as counts:
            for each in stalled:
                each.queue(each.encode(data))
            stalled[0].check_send(data)
        assert counts["rx_copied_pool_empty_bytes"] > 1 << 20
        assert counts["tx_zero_copy_bytes"] > 1 << 19
        assert guest.run("dmesg").count("the pool is empty") == 1

        for each in stalled:
            assert same(each.guest_reads(len(data)), (data, 0))
        with host.counting() as counts:
            for each in stalled:
                each.check_receive(data)
        assert counts["rx_zero_copy_bytes"] > 1 << 20
