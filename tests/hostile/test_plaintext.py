# SPDX-License-Identifier: BSD-3-Clause
"""I3: however a program sends, no plaintext reaches the pool, and no nonce is used twice."""

import errno
import socket
from contextlib import suppress

import pytest

from support.connection import SOL_TLS, TLS_TX
from support.marks import needs_debug
from support.records import TLS12, TLS13
from support.sending import COPYING, WITH_KNOBS, WITHOUT_KNOBS, plaintext_leaks


@pytest.mark.parametrize("version", [TLS12, TLS13], ids=["tls1.2", "tls1.3"])
@pytest.mark.parametrize("way", WITHOUT_KNOBS + WITH_KNOBS)
def test_only_ciphertext_gets_in(host, way, version):
    assert not plaintext_leaks(host, way, version)


def nonce_is_reused(host, *, same_key_again=False):
    """Make an allocation fail in the middle of the cipher, then send something else.

    The cipher allocates only for a block that is in two pieces, so the records are unaligned.
    Now and then another allocation comes before the cipher's, so each count is tried again.
    """
    with host.connect() as connection:
        connection.use_tls().check_send(b"odd")
        first, second = host.rng.randbytes(15_994), host.rng.randbytes(1000)
        with host.setting("/sys/kernel/debug/failslab/verbose", 0, 2):
            for nth in [*range(1, 10)] * 3:
                sequence = connection.from_guest.sequence
                error = host.tools.send_with_fault(connection.inside, first, nth)
                if error == errno.EBADMSG:
                    break
                if not error:
                    connection.peer_reads(len(first))
        assert error == errno.EBADMSG
        assert connection.from_guest.first_bytes(sequence, first[:16]) in host.pool

        connection.inside.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if same_key_again:
            info = connection.from_guest.crypto_info()[:-8] + sequence.to_bytes(8)
            connection.inside.setsockopt(SOL_TLS, TLS_TX, info)
        with suppress(OSError):
            connection.inside.send(second)
        return connection.from_guest.first_bytes(sequence, second[:16]) in host.pool


@needs_debug
def test_failed_encryption_is_final(host):
    """Our own walk over the pages cannot fail, so this takes Linux's."""
    with host.without("walk"):
        assert not nonce_is_reused(host)
        assert not nonce_is_reused(host, same_key_again=True)
    with host.without("walk", "nonce"):
        assert nonce_is_reused(host)


def test_control_sharing_the_usual_pages_leaks(control):
    """Those pages then travel over loopback too, where the other two defences would stop them."""
    with control.without("plaintext", "egress", "backstop"):
        ways = COPYING + WITH_KNOBS
        assert [way.__name__ for way in ways if not plaintext_leaks(control, way)] == []
