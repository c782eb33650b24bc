# SPDX-License-Identifier: BSD-3-Clause
"""Each way for a program to send on a kTLS socket, and a scan of the pool for what it sent."""

import os
import socket
import struct

from support.connection import SOL_TLS, TLS_SET_RECORD_TYPE
from support.host import KNOBS
from support.lines import has
from support.records import HANDSHAKE, TLS13

SIZE = 40_000


def sendmsg(host, connection, data):
    connection.check_send(data)


def msg_more(host, connection, data):
    """kTLS keeps an open record's plaintext in the very pages that it will encrypt into."""
    connection.inside.send(data[:1000], socket.MSG_MORE)
    seen_while_open = data[:32] in host.pool
    connection.check_send(data, lambda sock, _: sock.sendall(data[1000:]))
    return seen_while_open


def kvec(host, connection, data):
    def from_the_kernel(sock, _):
        file = host.os.open(f"{KNOBS}/kvec_send", os.O_WRONLY)
        host.os.write(file, struct.pack("i", sock.fileno()) + data)
        host.os.close(file)

    connection.check_send(data, from_the_kernel)


def sendfile(host, connection, data):
    connection.check_send(data, host.tools.send_file)


def splice(host, connection, data):
    connection.check_send(data, host.tools.splice_out)


def control_record(host, connection, data):
    """In more pieces than kTLS can encrypt where they lie."""
    pieces = [data[start : start + 64] for start in range(0, 6400, 64)]
    connection.inside.sendmsg(pieces, [(SOL_TLS, TLS_SET_RECORD_TYPE, bytes([HANDSHAKE]))])
    assert connection.read_record() == (HANDSHAKE, data[:6400])


def async_crypto(host, connection, data):
    with host.knob("async_crypto", 1):
        connection.check_send(data)
        connection.check_receive(bytes(SIZE))
        return msg_more(host, connection, data)


def pool_runs_out(host, connection, data):
    with host.knob("hold_every", 1), host.counting() as counts:
        seen = msg_more(host, connection, data * 3)
    assert counts["tx_copied_pool_empty_bytes"] > 0
    return seen


def plain_tcp_beside_it(host, connection, data):
    """One task's sockets share one page_frag."""
    with host.connect("127.0.0.1", host.guest_socket()) as plain:
        plain.inside.sendall(data)
        seen_while_queued = data[:32] in host.pool
        assert plain.peer_reads(len(data)) == data
    connection.check_send(data)
    return seen_while_queued


# kTLS copies the plaintext on these paths. On the others it encrypts from the caller's pages, so
# there is no defence to switch off, and finding the ciphertext shows that the scan works.
COPYING = (msg_more, control_record, plain_tcp_beside_it)
DIRECT = (sendmsg, sendfile, splice)
WITHOUT_KNOBS = COPYING + DIRECT
# These copy too, and need the hostile kernel.
WITH_KNOBS = (kvec, pool_runs_out, *[async_crypto] * has("asynchronous AES-GCM"))


def plaintext_leaks(host, way, version=TLS13):
    marker = host.rng.randbytes(32)
    with host.connect() as connection:
        connection.use_tls(version).check_send(b"hello")
        with host.counting() as counts:
            leaked = way(host, connection, marker * (SIZE // 32)) or marker in host.pool
        assert counts["tx_zero_copy_bytes"] > 0 or way is pool_runs_out

        # The scan can see a record. Only the last one is sure not to have been overwritten.
        last = connection.from_guest.first_bytes(connection.from_guest.sequence, bytes(32))
        connection.check_send(bytes(32))
        assert last[:8] in host.pool or last[-8:] in host.pool
    return leaked or marker in host.pool
