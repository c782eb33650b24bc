# SPDX-License-Identifier: BSD-3-Clause
"""TLS streams that flow for as long as a test likes, and what must be true of them."""

import socket
import struct
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from bifrost.errors import BifrostError
from bifrost.lab.process import TIMEOUT, wait_for

from support import backlog, pumps, traffic
from support.prpr import counting
from support.records import TLS12, TLS13

# Small, so that a slow guest soon drains what is queued.
BUFFER = 128 << 10
# More than the buffers at both ends can hold, so some of it has crossed the wire.
STRETCH = 3 * BUFFER
ZERO_COPY_SHARE = 0.9
# ACKs are always copied.
NOT_PAYLOAD = ("rx_copied_small_bytes", "tx_copied_not_tls_bytes")
RESET_ON_CLOSE = (socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

# The guest's direction, whether over IPv6, the TLS version and the cipher.
BOTH_WAYS = (("rx", False, TLS13, "aes128"), ("tx", True, TLS12, "aes256"))


def any_streams(rng):
    """One to three streams. PRPR holds interrupts only while all go one way."""
    choices = (("rx", "tx"), (False, True), (TLS12, TLS13), ("aes128", "aes256"))
    return [tuple(map(rng.choice, choices)) for _ in range(rng.randint(1, 3))]


def _limit_buffers(*sockets):
    for sock in sockets:
        for option in (socket.SO_SNDBUF, socket.SO_RCVBUF):
            # Linux doubles it.
            sock.setsockopt(socket.SOL_SOCKET, option, BUFFER // 2)


class Flow:
    def __init__(self, connection, side):
        self.connection, self.side = connection, side
        self.peer_may_read = threading.Event()
        self.peer_may_read.set()
        inside = connection.host.remote.module("support.pumps")
        # A debug kernel that is kept fully busy takes minutes to answer the test.
        rest = 3 if connection.host.guest.machine.kernel == "debug" else 0
        if side == "rx":
            self.receiver = self.in_guest = inside.Receiver(connection.inside, rest=rest)
            self.sender = pumps.Sender(connection.outside, connection.encode)
        else:
            self.receiver = pumps.Receiver(connection.outside, self._payload)
            self.sender = self.in_guest = inside.Sender(connection.inside, rest=rest)

    def _payload(self):
        self.peer_may_read.wait()
        with suppress(EOFError):
            return self.connection.read_record()[1]
        return b""

    def sizes(self):
        """Return the bytes sent and received. Neither end may have met an error."""
        (sent, _, send_error), (received, _, error) = self.sender.state(), self.receiver.state()
        assert not send_error, f"the {self.side} stream's sender met {send_error}"
        assert not error, f"the {self.side} stream's receiver met {error}"
        return sent, received

    def received(self):
        return self.sizes()[1]

    def verified(self):
        """Return how much has arrived, all of which must be right."""
        size, digest, error = self.receiver.state()
        assert digest == pumps.digest_of(size), f"wrong data among {size} bytes"
        assert "InvalidTag" not in str(error), "the guest sent a damaged record"
        return size

    def is_broken(self):
        return bool(self.sender.state()[2] or self.receiver.state()[2])

    def has_ended(self):
        return not (self.sender.is_alive() or self.receiver.is_alive())


class Transfer(ExitStack):
    """The streams start at once. End them with finish() or abandon()."""

    def __init__(self, host, streams=BOTH_WAYS):
        super().__init__()
        self.host = host
        connections = [self._connect(*stream[1:]) for stream in streams]
        self.flows = [
            Flow(connection, stream[0])
            for connection, stream in zip(connections, streams, strict=True)
        ]

    def _connect(self, ipv6, version, cipher):
        address = self.host.guest.ipv6 if ipv6 else self.host.guest.ipv4
        connection = self.enter_context(self.host.connect(address, prepare=_limit_buffers))
        self.callback(traffic.hang_up, connection.outside)
        return connection.use_tls(version, cipher)

    def _wait(self, what, probe):
        try:
            wait_for(what, probe)
        except (AssertionError, BifrostError) as error:
            guest = self.host.guest
            views = (guest.run("ss -tinm; ip -s address"), guest.switch.run("ss -tinm"))
            shown = (*views, guest.switch.appctl("prpr/show"), guest.kernel_reports())
            error.add_note("\n".join(shown))
            raise

    def advance(self, size=STRETCH):
        """Wait until each stream has delivered that much more."""
        goals = [(flow, flow.received() + size) for flow in self.flows]
        for flow, goal in goals:
            self._wait("a stream to go on", lambda flow=flow, goal=goal: flow.received() >= goal)

    @contextmanager
    def with_records_queued(self):
        """The peer stops reading. During the block, the guest has more than the peer can take."""
        sending = [flow for flow in self.flows if flow.side == "tx"]
        unsent = self.host.remote.module("support.backlog").unsent

        def backed_up(connection):
            # The peer must be full first, or a slow sender's queue could yet drain into it.
            return (
                backlog.charged(connection.outside) > BUFFER * 3 / 4
                and unsent(connection.inside) > BUFFER / 2
            )

        try:
            for flow in sending:
                flow.peer_may_read.clear()
            for flow in sending:
                self._wait("full sockets", partial(backed_up, flow.connection))
            yield
        finally:
            for flow in sending:
                flow.peer_may_read.set()

    def _slow_paths(self, merged):
        with self.host.counting() as zcio, counting(self.host.guest) as prpr:
            self.advance()
        slow = {}
        for side in {flow.side for flow in self.flows}:
            copied = {
                name: size
                for name, size in (+zcio).items()
                if name.startswith(f"{side}_copied") and name not in NOT_PAYLOAD
            }
            direct = zcio[f"{side}_zero_copy_bytes"]
            if direct <= ZERO_COPY_SHARE * (direct + sum(copied.values())):
                slow |= {f"{side}_zero_copy_bytes": direct, **copied}
            if merged and side == "rx" and not prpr["merged_packets"]:
                slow["merged_packets"] = 0
        return slow

    def await_fast_paths(self, patience=TIMEOUT, *, merged=True):
        """Wait for a stretch that is zero-copy and merged. Private buffers may come first."""
        deadline = time.monotonic() + patience
        while slow := self._slow_paths(merged):
            print(f"not yet on the fast paths: {slow}", flush=True)
            assert time.monotonic() < deadline, f"the fast paths are not in use: {slow}"

    def finish(self):
        """Stop sending. All that was sent must arrive. Return how much that is."""
        for flow in self.flows:
            flow.sender.stop()
        for flow in self.flows:
            self._wait("a stream's end", lambda flow=flow: flow.sizes() and flow.has_ended())
            sent, received = flow.sizes()
            assert received == sent
        total = sum(flow.verified() for flow in self.flows)
        self.close()
        return total

    def lose_guest(self):
        """The guest has gone, and its sockets with it. What it had sent must be right."""
        for flow in self.flows:
            flow.connection.inside = flow.connection.outside
            flow.connection.outside.setsockopt(*RESET_ON_CLOSE)
            if flow.side == "tx":
                flow.verified()
        self.flows = []
        self.close()

    def abandon(self):
        """Reset the connections. What did arrive must be right. Return how much that is."""
        for flow in self.flows:
            ends = (flow.connection.inside, flow.connection.outside)
            for sock, tools in zip(ends, (self.host.traffic, traffic), strict=True):
                sock.setsockopt(*RESET_ON_CLOSE)
                tools.hang_up(sock)
            self._wait("a stream's end", flow.has_ended)
        total = sum(flow.verified() for flow in self.flows)
        self.close()
        return total
