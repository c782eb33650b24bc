# SPDX-License-Identifier: BSD-3-Clause
"""I4 to I7, without a race: queue data in the guest, rewrite the pool, then read."""

import errno
import socket
from contextlib import closing, contextmanager

import pytest
from bifrost.lab.process import wait_for

from support.connection import SO_NO_CHECK, same, start_tls
from support.marks import needs_debug
from support.records import TLS12, TLS13, Direction

pytestmark = pytest.mark.usefixtures("small_buffers")

SIZE = 30_000
DISCARD = 9


def stream_changes(host, connection):
    data = host.rng.randbytes(SIZE)
    connection.queue(connection.encode(data))
    host.pool.fill()
    return not same(connection.guest_reads(SIZE), (data, 0))


def datagram_changes(host, inside, address):
    data = host.rng.randbytes(1200)
    with closing(inside), host.peer_socket(kind=socket.SOCK_DGRAM) as outside:
        inside.bind((address, 0))
        outside.sendto(data, inside.getsockname())
        # A peek makes UDP verify the checksum now, and trust the data from then on.
        assert inside.recv(2000, socket.MSG_PEEK) == data
        host.pool.fill()
        return inside.recv(2000) != data


def test_gate_backstop_and_reader_each_copy_udp(host):
    def attack():
        return datagram_changes(host, host.guest_socket(kind=socket.SOCK_DGRAM), host.guest.ipv4)

    defences = {"gate", "backstop", "inspect"}
    for only in defences:
        with host.without(*defences - {only}):
            assert not attack()
    with host.without(*defences):
        assert attack()


@pytest.mark.parametrize("address", ["ipv4", "ipv6"])
def test_a_peek_and_the_read_after_it_agree(host, address):
    def attack():
        data = host.rng.randbytes(SIZE)
        with host.connect(getattr(host.guest, address)) as connection:
            connection.queue(data)
            assert same(connection.inside.recv(SIZE, socket.MSG_PEEK | socket.MSG_WAITALL), data)
            host.pool.fill()
            return not same(connection.guest_reads(SIZE), (data, 0))

    assert not attack()
    with host.without("backstop"):
        assert attack()


def test_a_peek_costs_no_copy_of_what_comes_later(host):
    """So the host may still choose those bytes, as it could have on the wire."""
    with host.connect() as connection:
        connection.queue(bytes(1000))
        connection.inside.recv(1, socket.MSG_PEEK)
        connection.guest_reads(1000)
        assert stream_changes(host, connection)


def test_urgent_data_reads_the_same_in_the_stream(host):
    def attack():
        with host.connect() as connection:
            connection.outside.send(b"x" * 1000, socket.MSG_OOB)
            wait_for("the data", lambda: host.tools.received_bytes(connection.inside) == 1000)
            assert connection.inside.recv(1, socket.MSG_OOB | socket.MSG_PEEK) == b"x"
            host.pool.fill()
            connection.inside.setsockopt(socket.SOL_SOCKET, socket.SO_OOBINLINE, 1)
            return not connection.guest_reads(1000)[0].endswith(b"x")

    for defence in ("gate", "backstop"):
        with host.without(defence):
            assert not attack()
    with host.without("gate", "backstop"):
        assert attack()


@needs_debug
def test_signed_segments_are_copied(host, paths):
    def attack():
        with paths.connect("md5") as connection:
            return stream_changes(host, connection.use_tls())

    for defence in ("gate", "inspect"):
        with host.without(defence):
            assert not attack()
    with host.without("gate", "inspect"):
        assert attack()


def test_two_pass_cipher_gets_a_copy(host):
    def attack():
        with host.connect() as connection:
            return stream_changes(host, connection.use_tls(cipher="chacha"))

    assert not attack()
    with host.without("cipher"):
        assert attack()


def test_so_does_one_that_starts_over_queued_data(host):
    def attack():
        keys, data = Direction(host.rng, cipher="chacha"), host.rng.randbytes(SIZE)
        with host.connect() as connection:
            connection.queue(keys.seal_all(data))
            start_tls(connection.inside, receive=keys)
            with host.counting() as counts:
                assert same(connection.guest_reads(SIZE), (data, 0))
        return counts["rx_backstop_packets"] == 0

    assert not attack()
    with host.without("backstop"):
        assert attack()


def test_a_packet_that_is_forwarded_into_a_tunnel_is_copied(host, paths):
    """It waits in the tunnel's queue meanwhile. With the gate off, a datagram can stand for TCP."""
    beyond, far = "10.79.0.3", paths.far

    @contextmanager
    def queue_held():
        """Netem holds packets until its next slot. Once it has none, any packet wakes it."""
        slot = "tc qdisc change dev wg0 root netem slot {}".format
        with host.changed(slot("1000s"), slot("0s")):
            yield
        with closing(host.guest_socket(kind=socket.SOCK_DGRAM)) as waker:
            waker.sendto(b"", (beyond, DISCARD))

    def attack():
        data = host.rng.randbytes(1200)
        with (
            closing(far.guest_socket(kind=socket.SOCK_DGRAM)) as inside,
            host.peer_socket(kind=socket.SOCK_DGRAM) as outside,
        ):
            inside.bind((beyond, 0))
            outside.setsockopt(socket.SOL_SOCKET, SO_NO_CHECK, 1)
            with queue_held():
                outside.sendto(data, inside.getsockname())
                wait_for("the queue", lambda: " 1p " in host.guest.run("tc -s qdisc show dev wg0"))
                assert host.pool.replace(data, bytes(len(data)))
            return inside.recv(2000) != data

    host.guest.switch.run(f"ip route replace {beyond} via {paths.here}")
    with (
        far.changed(f"ip address add {beyond} dev lo", f"ip address del {beyond}/32 dev lo"),
        host.changed(
            f"ip route add {beyond} dev wg0; tc qdisc add dev wg0 root netem",
            f"ip route del {beyond}; tc qdisc del dev wg0 root",
        ),
    ):
        with host.without("gate"), host.counting() as counts:
            assert not attack()
        assert counts["rx_forwarded_packets"] == 1
        with host.without("gate", "forward", "egress"):
            assert attack()


@pytest.mark.parametrize("version", [TLS12, TLS13], ids=["tls1.2", "tls1.3"])
def test_any_rewritten_part_of_a_record_fails_it(host, version):
    """The header is the exception that kTLS has already copied, so it may make no difference."""
    data = host.rng.randbytes(1000)
    for place in (0, 2, 4, 5, 12, 500, -17, -16, -1):
        with host.connect() as connection:
            record = connection.use_tls(version).encode(data)
            connection.queue(record)
            forged = bytearray(record)
            forged[place] ^= 1
            assert host.pool.replace(record, bytes(forged))
            allowed = [(b"", errno.EBADMSG)] + [(data, 0)] * (0 <= place < 5)
            assert connection.guest_reads(len(data)) in allowed


def second_try_succeeds(host, version, read):
    data = host.rng.randbytes(1000)
    with host.connect() as connection:
        record = connection.use_tls(version).encode(data)
        connection.queue(record)
        good, bad = record[100:132], host.rng.randbytes(32)
        assert host.pool.replace(good, bad)
        assert connection.guest_reads(len(data)) == (b"", errno.EBADMSG)
        assert host.pool.replace(bad, good)
        # So that the pending error is not all that stops the next read.
        connection.inside.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        try:
            return read(connection.inside, len(data)) == data
        except OSError as error:
            if error.errno != errno.EBADMSG:
                raise
            return False


@pytest.mark.parametrize("version", [TLS12, TLS13], ids=["tls1.2", "tls1.3"])
@pytest.mark.parametrize("way", ["recv", "splice"])
def test_a_failed_record_is_not_read_again(host, version, way):
    read = host.tools.splice_in if way == "splice" else lambda sock, size: sock.recv(size)
    with host.counting() as counts:
        assert not second_try_succeeds(host, version, read)
    assert counts["rx_failed_records"] == 1
    with host.without("latch"):
        assert second_try_succeeds(host, version, read)


def test_a_failed_record_does_not_take_the_one_before_it(host):
    data = host.rng.randbytes(1000)
    with host.connect() as connection:
        good, bad = connection.use_tls().encode(data), connection.encode(data)
        connection.queue(good + bad[:-16] + bytes(16))
        assert connection.inside.recv(2000, socket.MSG_PEEK) == data
        assert connection.guest_reads(2000) == (data, errno.EBADMSG)
