# SPDX-License-Identifier: BSD-3-Clause
"""Zero copy goes on across a TLS 1.3 KeyUpdate, in both directions."""

import errno
import fcntl
import os
import select
import socket
import termios

import pytest
from bifrost.lab.process import wait_for

from support.connection import SO_SNDBUFFORCE, SOL_TLS, TLS_RX, TLS_SET_RECORD_TYPE, TLS_TX, same
from support.host import Host
from support.lines import needs
from support.openssl_client import connected
from support.reader import KEY_UPDATE
from support.records import HANDSHAKE, TLS12, Direction
from support.servers import PORT, Nginx, running

SIZE = 200_000


def guest_updates_its_key(host, connection, cipher="aes128"):
    connection.inside.sendmsg([KEY_UPDATE], [(SOL_TLS, TLS_SET_RECORD_TYPE, bytes([HANDSHAKE]))])
    keys = Direction(host.rng, cipher=cipher)
    connection.inside.setsockopt(SOL_TLS, TLS_TX, keys.crypto_info())
    assert connection.read_record() == (HANDSHAKE, KEY_UPDATE)
    connection.from_guest = keys


def peer_updates_its_key(host, connection, then, cipher="aes128"):
    """Queue a KeyUpdate, and `then` under the new key. The guest reads up to the update."""
    update = connection.to_guest.seal(KEY_UPDATE, HANDSHAKE)
    connection.to_guest = Direction(host.rng, cipher=cipher)
    connection.queue(update + connection.encode(then))
    body, [(_, _, kind)], *_ = connection.inside.recvmsg(100, 100)
    assert (body, kind) == (KEY_UPDATE, bytes([HANDSHAKE]))
    assert connection.guest_reads(1) == (b"", errno.EKEYEXPIRED)


def take_new_key(connection):
    connection.inside.setsockopt(SOL_TLS, TLS_RX, connection.to_guest.crypto_info())


@pytest.mark.parametrize("cipher", ["aes128", "aes256"])
def test_both_directions_stay_zero_copy(host, cipher):
    with host.connect() as connection:
        connection.use_tls(cipher=cipher)
        for _ in range(3):
            data = host.rng.randbytes(SIZE)
            with host.counting() as counts:
                guest_updates_its_key(host, connection, cipher)
                connection.check_send(data)
                peer_updates_its_key(host, connection, data[:30_000], cipher)
                take_new_key(connection)
                assert same(connection.guest_reads(30_000), (data[:30_000], 0))
                connection.check_receive(data[30_000:])
            assert counts["tx_zero_copy_bytes"] > SIZE, +counts
            assert counts["rx_zero_copy_bytes"] > 0.98 * SIZE, +counts


def test_a_new_key_may_repeat_a_sequence_number(host):
    """Each key's one record has the number 0, which is not a nonce used twice."""
    with host.connect() as connection, host.counting() as counts:
        connection.use_tls()
        for _ in range(3):
            guest_updates_its_key(host, connection)
        connection.check_send(b"still here")
    assert counts["tx_zero_copy_bytes"] > 3 * len(KEY_UPDATE)
    assert not any(counts[f"tx_copied_{why}_bytes"] for why in ("path_unknown", "pool_empty"))


def fails_with(number):
    return pytest.raises(OSError, match=os.strerror(number))


def test_nothing_is_readable_until_the_key_is_set(host):
    with host.connect() as connection:
        inside = connection.use_tls().inside
        peer_updates_its_key(host, connection, b"late")
        events = host.remote.module("select").epoll()
        events.register(inside, select.EPOLLIN | select.EPOLLET)
        assert events.poll(0) == []
        with fails_with(errno.EKEYEXPIRED):
            inside.recv(4, socket.MSG_PEEK)
        with fails_with(errno.EKEYEXPIRED):
            host.tools.splice_in(inside, 4)

        take_new_key(connection)
        assert events.poll(0) == [(inside.fileno(), select.EPOLLIN)]
        events.close()
        assert connection.guest_reads(4) == (b"late", 0)


def test_a_refused_key_changes_nothing(host):
    def offer_bad_keys(option):
        before = connection.inside.getsockopt(SOL_TLS, option, len(good))
        for bad in (Direction(host.rng, TLS12), Direction(host.rng, cipher="aes256")):
            with fails_with(errno.EINVAL):
                connection.inside.setsockopt(SOL_TLS, option, bad.crypto_info())
        for bad_size in (good[:-1], good + b"\0"):
            with fails_with(errno.EINVAL):
                connection.inside.setsockopt(SOL_TLS, option, bad_size)
        assert connection.inside.getsockopt(SOL_TLS, option, len(good)) == before

    good = Direction(host.rng).crypto_info()
    with host.connect() as connection:
        connection.use_tls().check_send(b"first")
        offer_bad_keys(TLS_TX)
        offer_bad_keys(TLS_RX)
        connection.check_send(b"second")
        connection.check_receive(b"third")

        peer_updates_its_key(host, connection, b"late")
        offer_bad_keys(TLS_RX)
        assert connection.guest_reads(4) == (b"", errno.EKEYEXPIRED)
        take_new_key(connection)
        assert connection.guest_reads(4) == (b"late", 0)


def test_tls_1_2_takes_no_second_key(host):
    with host.connect() as connection:
        connection.use_tls(TLS12)
        for option in (TLS_TX, TLS_RX):
            with fails_with(errno.EBUSY):
                connection.inside.setsockopt(
                    SOL_TLS, option, Direction(host.rng, TLS12).crypto_info()
                )
        connection.check_send(b"out")
        connection.check_receive(b"in")


@needs("check of a KeyUpdate's length")
def test_the_rest_of_a_long_message_is_no_key_update(host):
    rest = KEY_UPDATE[:1] + b" is where a session ticket happened to be split"
    with host.connect() as connection:
        connection.queue(connection.use_tls().to_guest.seal(rest, HANDSHAKE))
        assert connection.inside.recvmsg(100, 100)[0] == rest
        connection.check_receive(b"same key")


def test_records_that_wait_keep_the_old_key(host):
    data, keys = host.rng.randbytes(1 << 20), Direction(host.rng)
    with host.connect() as connection, host.counting() as counts:
        inside = connection.use_tls().inside
        inside.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, 20_000)
        taken = inside.send(data, socket.MSG_DONTWAIT)
        assert 0 < taken < len(data)
        inside.setsockopt(SOL_TLS, TLS_TX, keys.crypto_info())
        assert same(connection.peer_reads(taken), data[:taken])
        connection.from_guest = keys
        connection.check_send(data[:SIZE])
    assert counts["tx_zero_copy_bytes"] > taken + SIZE, +counts


def test_an_open_record_gets_the_key_of_its_place_in_the_stream(host):
    keys = Direction(host.rng)
    with host.connect() as connection:
        inside = connection.use_tls().inside
        inside.send(b"before", socket.MSG_MORE)
        inside.sendmsg([KEY_UPDATE], [(SOL_TLS, TLS_SET_RECORD_TYPE, bytes([HANDSHAKE]))])
        inside.send(b"aft", socket.MSG_MORE)
        inside.setsockopt(SOL_TLS, TLS_TX, keys.crypto_info())
        inside.send(b"er")
        assert connection.peer_reads(6) == b"before"
        assert connection.read_record() == (HANDSHAKE, KEY_UPDATE)
        connection.from_guest = keys
        assert connection.peer_reads(5) == b"after"


def give_command(client, letter):
    """s_client sees a command only at the start of a read, and drops the rest of that read."""
    client.send(letter + b"\n")
    unread = (client.replies, termios.TIOCOUTQ, bytes(4))
    wait_for("s_client", lambda: fcntl.ioctl(*unread) == bytes(4))


@pytest.mark.usefixtures("small_buffers")
def test_nginx_follows_a_client_that_updates_its_key(host, tmp_path):
    """`k` changes the client's key. `K` asks the server to change its own as well."""
    log = tmp_path / "messages"
    options = ("-tls1_3", "-no_ign_eof", "-msg", "-msgfile", str(log))

    def updates():
        lines = log.read_text().splitlines()
        return "".join(line[0] for line in lines if line.endswith("KeyUpdate"))

    with running(host, Nginx()) as nginx, connected(host.guest, PORT, *options) as client:
        nginx.greet(client)
        for letter, so_far in ((b"k", ">"), (b"K", ">><"), (b"K", ">><><")):
            # No hexadecimal digit is a command.
            value = host.rng.randbytes(SIZE // 2).hex().encode()
            give_command(client, letter)
            with host.counting() as counts:
                nginx.store(client, value)
                assert same(nginx.fetch(client, SIZE), value)
            assert updates() == so_far
            assert counts["rx_zero_copy_bytes"] > 0.95 * SIZE, +counts
            assert counts["tx_zero_copy_bytes"] > 0.95 * SIZE, +counts


def read_with_a_wrong_key_first(host):
    """Return what a read gives once the right key is set."""
    with host.connect() as connection:
        peer_updates_its_key(host, connection.use_tls(), b"late" * 750)
        connection.inside.setsockopt(SOL_TLS, TLS_RX, Direction(host.rng).crypto_info())
        assert connection.guest_reads(3000) == (b"", errno.EBADMSG)
        take_new_key(connection)
        return connection.guest_reads(3000)


def test_a_new_key_gives_a_failed_record_no_second_try(host):
    """I6: each try would be another chance to forge it."""
    assert read_with_a_wrong_key_first(host) == (b"", errno.EBADMSG)


def test_control_without_a_pool_it_is_tried_again(boot):
    with boot(3, zcio="off") as guest, Host(guest) as host:
        assert read_with_a_wrong_key_first(host) == (b"late" * 750, 0)
