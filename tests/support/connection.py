# SPDX-License-Identifier: BSD-3-Clause
"""A TCP connection between a socket in the guest and one of the peer's, with kTLS on request."""

import socket
from concurrent.futures import ThreadPoolExecutor

from bifrost.lab.process import TIMEOUT, wait_for

from support.records import DATA, HEADER, TLS13, Direction

SOL_TLS, TCP_ULP = 282, 31
TLS_TX, TLS_RX, TLS_RX_EXPECT_NO_PAD = 1, 2, 4
TLS_SET_RECORD_TYPE, TLS_GET_RECORD_TYPE = 1, 2
SO_NO_CHECK, SO_SNDBUFFORCE, SO_RCVBUFFORCE = 11, 32, 33

_threads = ThreadPoolExecutor(16)
meanwhile = _threads.submit


def start_tls(sock, send=None, receive=None):
    sock.setsockopt(socket.SOL_TCP, TCP_ULP, b"tls")
    for option, direction in ((TLS_TX, send), (TLS_RX, receive)):
        if direction:
            sock.setsockopt(SOL_TLS, option, direction.crypto_info())


class Connection:
    """`inside` is the guest's end and `outside` the peer's."""

    def __init__(self, host, inside, outside):
        self.host, self.inside, self.outside = host, inside, outside
        outside.settimeout(TIMEOUT)
        self.to_guest = self.from_guest = None
        self._sent = 0
        # In place of a handshake, from which a socket learns its path.
        inside.send(b"!")
        assert outside.recv(1) == b"!"

    def use_tls(self, version=TLS13, cipher="aes128"):
        self.to_guest = Direction(self.host.rng, version, cipher)
        self.from_guest = Direction(self.host.rng, version, cipher)
        start_tls(self.inside, self.from_guest, self.to_guest)
        return self

    def encode(self, data):
        return self.to_guest.seal_all(data) if self.to_guest else data

    def send_raw(self, wire):
        self._sent += len(wire)
        self.outside.sendall(wire)

    def queue(self, wire):
        """Send bytes as they are, and wait until they lie unread in the guest's socket."""
        self.send_raw(wire)
        received = self.host.tools.received_bytes
        wait_for("the guest's TCP", lambda: received(self.inside) >= self._sent)

    def guest_reads(self, size):
        """Return the data and an error number."""
        return self.host.tools.receive(self.inside, size)

    def read_raw(self, size):
        data = bytearray()
        while len(data) < size:
            if not (part := self.outside.recv(size - len(data))):
                raise EOFError
            data += part
        return bytes(data)

    def read_record(self):
        header = self.read_raw(HEADER)
        return self.from_guest.open(header + self.read_raw(int.from_bytes(header[3:])))

    def peer_reads(self, size):
        if not self.from_guest:
            return self.read_raw(size)
        data = bytearray()
        while len(data) < size:
            kind, payload = self.read_record()
            assert kind == DATA
            data += payload
        return bytes(data)

    def check_receive(self, data):
        """Send `data` to the guest, which must get exactly that."""
        sending = meanwhile(self.send_raw, self.encode(data))
        got, error = self.guest_reads(len(data))
        assert (len(got), error) == (len(data), 0)
        assert same(got, data)
        sending.result()

    def check_send(self, data, send=None):
        """Have the guest send `data`, by `send(socket, data)` if given. It must arrive."""
        reading = meanwhile(self.peer_reads, len(data))
        if send:
            send(self.inside, data)
        else:
            self.inside.sendall(data)
        assert same(reading.result(), data)

    def close(self):
        self.outside.close()
        self.inside.close()


def same(left, right):
    """`==`, without pytest's diff of a megabyte."""
    return left == right
