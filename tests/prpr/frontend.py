# SPDX-License-Identifier: BSD-3-Clause
"""The least of a vhost-user guest. Unlike a booted one, it touches its rings only when told to."""

import mmap
import os
import select
import socket
import struct
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from bifrost.build.programs import compile_c
from bifrost.lab.process import TIMEOUT
from bifrost.lab.switch import Switch
from bifrost.steps import output

RECEIVE, SEND = RINGS = (0, 1)
SET_FEATURES, SET_OWNER, SET_MEM_TABLE, NET_SET_MTU = 2, 3, 5, 20
SET_VRING_NUM, SET_VRING_ADDR, SET_VRING_BASE, SET_VRING_KICK, SET_VRING_CALL = 8, 9, 10, 12, 13
PROTOCOL_VERSION, NEED_REPLY = 1, 8
VERSION_1 = 1 << 32
GUEST_CSUM, GUEST_TSO4, MRG_RXBUF = 1 << 1, 1 << 7, 1 << 15
DEVICE_WRITES = 2
VIRTIO_HEADER = bytes(12)
FRAME = bytes.fromhex("020000000002 020000000001 88b6").ljust(60, b"\0")

ENTRIES = 32
# Each ring has a page for each of these. All its descriptors name the one buffer.
DESCRIPTORS, AVAILABLE, USED, BUFFER = PAGES = range(4)
SIZE = len(RINGS) * len(PAGES) * mmap.PAGESIZE
# Where the memory is said to be in this process. OVS only subtracts it again.
BASE = 1 << 32
INDEX = struct.Struct("<2xH")


def at(ring, page):
    return (ring * len(PAGES) + page) * mmap.PAGESIZE


@contextmanager
def bare_switch(preload=None):
    """Yield a switch with no flows. `preload` names a file here that overrides the library."""
    switch = Switch()
    with pytest.MonkeyPatch.context() as patch:
        if preload:
            flags = output(["pkg-config", "--cflags", "libdpdk"]).split()
            library = compile_c(Path(__file__).with_name(preload), "-shared", "-fPIC", *flags)
            patch.setenv("LD_PRELOAD", str(library))
        with switch:
            switch.ofctl("del-flows")
            yield switch


class Frontend(ExitStack):
    """Adds a port, and starts its device with a full receive ring and all interrupts wanted."""

    def __init__(self, switch, port, options, size=SIZE, features=0):
        super().__init__()
        path = switch.directory / port
        with socket.socket(socket.AF_UNIX) as listener:
            listener.settimeout(TIMEOUT)
            listener.bind(str(path))
            listener.listen()
            switch.add_port(port, "dpdkvhostuserclient", {"vhost-server-path": path, **options})
            self._socket = self.enter_context(listener.accept()[0])
        self._socket.settimeout(TIMEOUT)
        self._file = self._owned(os.memfd_create(port))
        os.ftruncate(self._file, size)
        self._memory = self.enter_context(mmap.mmap(self._file, SIZE))
        self._calls = [self._owned(os.eventfd(0)) for _ in RINGS]
        self._offer(RECEIVE, ENTRIES, mmap.PAGESIZE, DEVICE_WRITES)

        self._tell(SET_OWNER, b"")
        self._tell(SET_FEATURES, struct.pack("<Q", VERSION_1 | features))
        self.share(size)
        for ring in RINGS:
            parts = (BASE + at(ring, page) for page in (DESCRIPTORS, USED, AVAILABLE))
            self._tell(SET_VRING_NUM, struct.pack("<II", ring, ENTRIES))
            self._tell(SET_VRING_BASE, struct.pack("<II", ring, 0))
            self._tell(SET_VRING_ADDR, struct.pack("<I4x3Q8x", ring, *parts))
            self._tell(SET_VRING_CALL, struct.pack("<Q", ring), self._calls[ring])
            self._tell(SET_VRING_KICK, struct.pack("<Q", ring), self._owned(os.eventfd(0)))

    def _owned(self, file):
        self.callback(os.close, file)
        return file

    def _tell(self, request, body, *files, flags=0):
        header = struct.pack("<III", request, PROTOCOL_VERSION | flags, len(body))
        socket.send_fds(self._socket, [header + body], files)

    def ask(self, request, body, *files):
        """Send a message, and return whether OVS accepted it."""
        self._tell(request, body, *files, flags=NEED_REPLY)
        return not struct.unpack("<12xQ", self._socket.recv(20, socket.MSG_WAITALL))[0]

    def share(self, size):
        """Send a memory table with the first `size` bytes."""
        assert self.ask(SET_MEM_TABLE, struct.pack("<I4x4Q", 1, 0, size, BASE, 0), self._file)

    def _offer(self, ring, count, length, flags=0):
        available = at(ring, AVAILABLE)
        (first,) = INDEX.unpack_from(self._memory, available)
        descriptor = struct.pack("<QIH2x", at(ring, BUFFER), length, flags)
        for entry in range(first, first + count):
            self._write(at(ring, DESCRIPTORS) + entry * len(descriptor), descriptor)
            self._write(available + INDEX.size + 2 * entry, struct.pack("<H", entry))
        self._write(available, INDEX.pack(first + count))

    def _write(self, place, data):
        self._memory[place : place + len(data)] = data

    def send(self, frame, count=1):
        """Send a frame, in one burst. The ring is never reused, so it takes ENTRIES in all."""
        self._write(at(SEND, BUFFER), VIRTIO_HEADER + frame)
        self._offer(SEND, count, len(VIRTIO_HEADER + frame))

    def used(self, ring):
        """Return how many buffers OVS has given back."""
        return INDEX.unpack_from(self._memory, at(ring, USED))[0]

    def interrupted(self, ring):
        """Return whether an interrupt has come since the last call."""
        call = self._calls[ring]
        return bool(select.select([call], [], [], 0)[0] and os.eventfd_read(call))
