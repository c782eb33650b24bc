# SPDX-License-Identifier: BSD-3-Clause
"""The cases of a TLS 1.3 KeyUpdate that need the hostile kernel's knobs."""

import errno
import os

import pytest

from hostile.read_sock import read_sock
from support.connection import SOL_TLS, TLS_RX, same
from support.lines import needs
from support.reader import KEY_UPDATE
from support.records import HANDSHAKE, MAX_PAYLOAD, Direction


def test_read_sock_waits_for_the_new_key(host):
    with host.connect() as connection:
        update = connection.use_tls().to_guest.seal(KEY_UPDATE, HANDSHAKE)
        keys = Direction(host.rng)
        connection.queue(update + keys.seal(b"late"))
        with read_sock(host, connection.inside) as read:
            with pytest.raises(OSError, match=os.strerror(errno.EINVAL)):
                read(4)
            assert connection.inside.recvmsg(100, 100)[0] == KEY_UPDATE
            with pytest.raises(OSError, match=os.strerror(errno.EKEYEXPIRED)):
                read(4)
            connection.inside.setsockopt(SOL_TLS, TLS_RX, keys.crypto_info())
            assert read(4) == b"late"


@needs("asynchronous AES-GCM")
def test_records_in_the_cipher_keep_the_old_key(host):
    data, keys = host.rng.randbytes(4 * MAX_PAYLOAD), Direction(host.rng)
    with host.knob("async_crypto", 1), host.connect() as connection, host.counting() as counts:
        # From its first such record on, kTLS does not wait for the cipher under MSG_MORE.
        connection.use_tls().check_send(b"hello")
        host.tools.send_and_change_key(connection.inside, data, keys.crypto_info())
        connection.inside.send(b"after")
        assert same(connection.peer_reads(len(data)), data)
        connection.from_guest = keys
        assert connection.peer_reads(5) == b"after"
    assert counts["tx_zero_copy_bytes"] > len(data), +counts
