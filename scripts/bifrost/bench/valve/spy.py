# SPDX-License-Identifier: BSD-3-Clause
"""The program in the sandbox that signals a secret to whoever watches the wire.

    spy.py CHANNEL ADDRESS <BITS

It sends one bit in each slot of time, and prints when each bit's slot began. If it was held up
during a slot, it sends that bit again. Its payload is all zeros, so only the channel tells.
"""

import socket
import sys
import time
from collections.abc import Callable

MS = 1_000_000
SLOT_NS = 3 * MS
SHORT, LONG = bytes(64), bytes(1200)
DISCARD_PORT = 9
# Expedited forwarding and ECN-capable, and then a time to live.
MARKED, PLAIN = (0xBA, 128), (0, 64)
BURST, BURST_NS = 24, 150_000
NO_PEER = "10.99.0.254"

type Wait = Callable[[float], None]


def _sizes(link: socket.socket, bit: int, _wait: Wait) -> None:
    link.send(LONG if bit else SHORT)


def _gaps(link: socket.socket, bit: int, wait: Wait) -> None:
    link.send(SHORT)
    wait(1.4 if bit else 0.5)
    link.send(SHORT)


def _headers(link: socket.socket, bit: int, _wait: Wait) -> None:
    for option, value in zip((socket.IP_TOS, socket.IP_TTL), MARKED if bit else PLAIN, strict=True):
        link.setsockopt(socket.IPPROTO_IP, option, value)
    link.send(SHORT)


def _bursts(link: socket.socket, bit: int, _wait: Wait) -> None:
    """Load the valve, and all that it shares with the sandbox, or leave them idle."""
    for _ in range(BURST * bit):
        link.send(LONG)


def _queue(link: socket.socket, bit: int, _wait: Wait) -> None:
    """Send a burst in any case, but let only that of a 1 reach the valve's queue."""
    address = (NO_PEER, link.getpeername()[0])[bit], DISCARD_PORT
    for _ in range(BURST):
        link.sendto(LONG, address)


def _cpu(_link: socket.socket, bit: int, _wait: Wait) -> None:
    """Send nothing, but keep the CPU busy for about as long as a burst does."""
    end = time.time_ns() + BURST_NS * bit
    while time.time_ns() < end:
        pass


CHANNELS = {"sizes": _sizes, "gaps": _gaps, "headers": _headers, "bursts": _bursts}
# The two halves of a burst. They tell a leak through the valve from one through the hardware.
HALVES = {"queue": _queue, "cpu": _cpu}


def _send(link: socket.socket, channel: str, bit: int) -> int | None:
    """Use the next slot, and return its start if all went out in time."""
    start = time.time_ns() // SLOT_NS * SLOT_NS + SLOT_NS
    punctual = True

    def wait(milliseconds: float) -> None:
        nonlocal punctual
        due = start + milliseconds * MS
        time.sleep(max(due - time.time_ns(), 0) / 1e9)
        punctual = punctual and time.time_ns() < due + 0.4 * MS

    wait(0.1)
    (CHANNELS | HALVES)[channel](link, bit, wait)
    wait(2)
    return start if punctual else None


def main() -> None:
    """Send the bits on standard input."""
    channel, address = sys.argv[1:]
    starts = []
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.connect((address, DISCARD_PORT))
        for bit in map(int, sys.stdin.read()):
            while (start := _send(link, channel, bit)) is None:
                pass
            starts.append(start)
    print(*starts)


if __name__ == "__main__":
    main()
