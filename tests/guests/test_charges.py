# SPDX-License-Identifier: BSD-3-Clause
"""A socket is charged for about what it holds of the pool, however small its packets are."""

import socket
from contextlib import ExitStack, closing, contextmanager

import pytest
from bifrost.lab.process import wait_for

from guests import stalls
from support import backlog, traffic
from support.connection import meanwhile, same
from support.leaks import driver_unbound, renew_ring
from support.pool import SYSFS

MIB, PAGE = 1 << 20, 4096
# With its header and tag, a record of this size is one full segment.
ONE_SEGMENT = 1448 - 22


def upload(host, connection, size):
    sending = meanwhile(traffic.send, connection.outside, size, True, connection.encode)
    assert host.traffic.receive(connection.inside, size, True) == (size, False)
    assert sending.result() == 0


def window_after_requests(host, size, count, options):
    """Return the window that a new connection's small requests leave it, after a bulk upload."""
    with host.connect() as bulk:
        upload(host, bulk.use_tls(), 32 * MIB)

    listener = host.sockets.socket()
    for option in options:
        listener.setsockopt(socket.SOL_SOCKET, *option)
    with host.connect(listener=listener) as connection:
        connection.use_tls()
        for _ in range(count):
            connection.check_receive(bytes(size))
        return connection.inside.getsockopt(socket.SOL_TCP, socket.TCP_WINDOW_CLAMP)


@pytest.mark.parametrize(
    ("size", "count", "options"),
    [(ONE_SEGMENT, 10, []), (600, 150, [(socket.SO_RCVBUF, 16384)])],
    ids=["single segments", "SO_RCVBUF"],
)
def test_small_packets_after_large_ones_keep_the_window(stock, roomy, size, count, options):
    theirs = window_after_requests(stock, size, count, options)
    with roomy.counting() as counts:
        ours = window_after_requests(roomy, size, count, options)
    print(f"stock {theirs}, ours {ours}")
    assert ours >= 0.9 * theirs
    assert counts["rx_large_buffers"] > 0
    assert counts["rx_zero_copy_bytes"] > 0.95 * 32 * MIB


def held(host):
    return int(host.tools.read(f"{SYSFS}/send_bytes"))


def test_small_records_for_stalled_peers_hold_at_most_twice_their_charge(roomy):
    tools, record = roomy.remote.module("support.backlog"), 50
    with ExitStack() as stack:
        connections = stalls.connect(roomy, stack, 10, [(socket.SO_SNDBUF, 32768)])
        before = held(roomy)
        with roomy.counting() as counts:
            taken = tools.offer_in_turn([each.inside for each in connections], record)
        holding = held(roomy) - before
        charged = sum(tools.charged(each.inside) for each in connections)
        print(f"{holding} bytes held, {charged} charged")
        assert charged / 2 < holding <= 2 * charged
        assert counts["tx_zero_copy_bytes"] > sum(taken)

        for number, each in enumerate(connections):
            size = taken[number]
            assert same(each.peer_reads(size), bytes(backlog.data(number, size)))


def test_a_thousand_stalled_readers_hold_at_most_twice_their_charge(roomy):
    """Each of their segments arrives between those of a connection that is read at once."""
    tools, count = roomy.remote.module("support.backlog"), 1000
    backlog.allow_files(2 * count)
    with ExitStack() as stack:
        listener = stack.enter_context(closing(roomy.sockets.socket()))
        listener.bind((roomy.guest.ipv4, 0))
        listener.listen(count)
        place = listener.getsockname()
        peers = [stack.enter_context(roomy.peer_socket()) for _ in range(count)]
        for each in peers:
            each.connect(place)
        readers = stack.enter_context(closing(tools.Crowd(listener, count)))
        busy = stack.enter_context(roomy.connect())
        renew_ring(roomy.guest)

        between = 3 * 1448
        reading = roomy.tools.Background(roomy.traffic.receive, busy.inside, count * between, False)
        with roomy.counting() as counts:
            for each in peers:
                each.sendall(bytes(1448))
                busy.outside.sendall(bytes(between))
            assert reading.outcome()[0] == count * between
            wait_for("the segments", lambda: readers.unread() == count * 1448)
        with driver_unbound(roomy.guest):
            holding = int(roomy.tools.read(f"{SYSFS}/receive_bytes"))
        charged = readers.charged()
    print(f"{holding} bytes held, {charged} charged")
    assert count * 1448 / 2 < holding <= 2 * charged
    assert counts["rx_bounced_bytes"] == 0


@contextmanager
def dropping(host, hook, packets):
    table = f"inet {hook}_test"
    chain = f"chain test {{ type filter hook {hook} priority 0; {packets} drop; }}"
    with host.changed(f"nft 'table {table} {{ {chain}; }}'", f"nft delete table {table}"):
        yield


def test_a_stalled_socket_gives_up_a_page_that_it_hardly_uses(roomy):
    """A short record is lost, after a long one in the same page has arrived."""
    long, short = bytes(12_000), bytes(300)
    with roomy.connect() as connection:
        connection.use_tls().check_send(b"first")
        with roomy.counting() as counts, dropping(roomy, "output", "ip length 300-400"):
            before = held(roomy)
            with dropping(roomy, "input", "meta l4proto tcp"):
                connection.check_send(long)
                connection.inside.sendall(short)
                assert held(roomy) >= before + len(long)
            wait_for("the page", lambda: held(roomy) <= before + PAGE, 30)
        assert counts["tx_reclaimed_packets"] == 1
        assert connection.peer_reads(len(short)) == short

        with roomy.counting() as counts:
            connection.check_send(long)
        assert counts["tx_zero_copy_bytes"] > len(long)
