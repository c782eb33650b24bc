# SPDX-License-Identifier: BSD-3-Clause
"""Data that waits in sockets, and what it is charged. This runs in guests and in the test alike."""

import fcntl
import random
import resource
import socket
import struct
import termios
from contextlib import suppress

from support.in_guest import receive, unread_bytes

SO_MEMINFO = 55
SIOCOUTQNSD = 0x894B
_BLOCK = memoryview(random.Random(0).randbytes(9 << 18))


def data(number, size):
    """What the connection with this number carries. No two carry the same."""
    part = _BLOCK[number * 61 :][:size]
    assert len(part) == size
    return part


def offer(sock, number, size):
    """Send without waiting, and return how much the socket took."""
    sent = 0
    with suppress(BlockingIOError):
        while sent < size:
            sent += sock.send(data(number, size)[sent:], socket.MSG_DONTWAIT)
    return sent


def offer_in_turn(sockets, piece):
    """Send a small piece on each until all are full. Return how much each took."""
    sent, taking = [0] * len(sockets), dict(enumerate(sockets))
    while taking:
        for number, sock in list(taking.items()):
            part = data(number, sent[number] + piece)[-piece:]
            try:
                sent[number] += sock.send(part, socket.MSG_DONTWAIT)
            except BlockingIOError:
                del taking[number]
    return sent


def send(sock, number, size, start=0):
    sock.sendall(data(number, size)[start:])


def arrives(sock, number, size):
    return receive(sock, size) == (bytes(data(number, size)), 0)


def queued(sock):
    """Bytes that are unread or unacknowledged."""
    outgoing = struct.unpack("i", fcntl.ioctl(sock, termios.TIOCOUTQ, bytes(4)))[0]
    return unread_bytes(sock) + outgoing


def unsent(sock):
    return struct.unpack("i", fcntl.ioctl(sock, SIOCOUTQNSD, bytes(4)))[0]


def handed_to_tcp(sock):
    """Bytes that TCP has taken since the start: those sent once, and those not yet sent."""
    info = sock.getsockopt(socket.SOL_TCP, socket.TCP_INFO, 216)
    waiting, sent, repeated = struct.unpack("144xI52xQQ", info)
    return sent - repeated + waiting


def charged(sock):
    """What counts against SO_RCVBUF and SO_SNDBUF together."""
    return sum(struct.unpack("I16xI", sock.getsockopt(socket.SOL_SOCKET, SO_MEMINFO, 24)))


def allow_files(count):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))


class Crowd:
    """Many connections that are accepted, and never read."""

    def __init__(self, listener, count):
        allow_files(2 * count)
        self._sockets = [listener.accept()[0] for _ in range(count)]

    def unread(self):
        return sum(map(unread_bytes, self._sockets))

    def charged(self):
        return sum(map(charged, self._sockets))

    def close(self):
        for each in self._sockets:
            each.close()
