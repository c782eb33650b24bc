# SPDX-License-Identifier: BSD-3-Clause
"""I4 to I7, without a race: queue data in the guest, rewrite the pool, then read."""

import errno
import socket
from contextlib import closing

import pytest

from support.connection import same
from support.marks import needs_debug
from support.paths import INNER
from support.records import TLS12, TLS13

pytestmark = pytest.mark.usefixtures("small_buffers")

SIZE = 30_000


def stream_changes(host, connection):
    data = host.rng.randbytes(SIZE)
    connection.queue(connection.encode(data))
    host.pool.fill()
    return not same(connection.guest_reads(SIZE), (data, 0))


def tcp_changes(host, address="ipv4", cipher=None):
    with host.connect(getattr(host.guest, address)) as connection:
        return stream_changes(host, connection.use_tls(cipher=cipher) if cipher else connection)


def datagram_changes(host, inside, address):
    data = host.rng.randbytes(1200)
    with closing(inside), host.peer_socket(kind=socket.SOCK_DGRAM) as outside:
        inside.bind((address, 0))
        outside.sendto(data, inside.getsockname())
        # A peek makes UDP verify the checksum now, and trust the data from then on.
        assert inside.recv(2000, socket.MSG_PEEK) == data
        host.pool.fill()
        return inside.recv(2000) != data


def test_gate_copies_udp(host):
    def attack():
        return datagram_changes(host, host.guest_socket(kind=socket.SOCK_DGRAM), host.guest.ipv4)

    assert not attack()
    with host.without("gate"):
        assert attack()


@pytest.mark.parametrize("address", ["ipv4", "ipv6"])
def test_gate_and_backstop_each_copy_plain_tcp(host, address):
    with host.without("backstop"):
        assert not tcp_changes(host, address)
    with host.without("gate"), host.counting() as counts:
        assert not tcp_changes(host, address)
    assert counts["rx_backstop_packets"] > 0
    with host.without("gate", "backstop"):
        assert tcp_changes(host, address)


@needs_debug
def test_signed_segments_are_copied(host, paths):
    def attack():
        with paths.connect("md5") as connection:
            return stream_changes(host, connection.use_tls())

    assert not attack()
    with host.without("gate"):
        assert attack()


def test_two_pass_cipher_gets_a_copy(host):
    assert not tcp_changes(host, cipher="chacha")
    with host.without("cipher"):
        assert tcp_changes(host, cipher="chacha")


def test_forwarded_packets_are_copied(host, paths):
    def attack():
        return datagram_changes(host, paths.inner_socket(socket.SOCK_DGRAM), INNER)

    assert not attack()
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
