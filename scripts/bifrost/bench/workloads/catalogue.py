# SPDX-License-Identifier: BSD-3-Clause
"""What the benchmark asks of a guest."""

from collections.abc import Iterator
from dataclasses import dataclass

KIB = 1 << 10
MIB = 1 << 20
SERVERS = ("memcached", "redis", "nginx")
SIZES_KIB = (256, 32, 1)
# A request for less costs about as much, so a run has no more of them than of these.
SMALLEST_SHARE = 8 * KIB


@dataclass(frozen=True)
class Workload:
    """One row of results."""

    name: str
    # bulk, or one of SERVERS.
    server: str
    # ktls, user-tls, tcp or udp.
    transport: str = "ktls"
    # What the guest does with the payload: receive, send, or both in equal parts.
    direction: str = "both"
    # A stream has none.
    value_bytes: int = 0
    connections: int = 1
    cpus: int = 1
    quick: bool = True

    @property
    def unit(self) -> str:
        """What its cost is divided by."""
        return "request" if self.value_bytes else "byte"

    def amount(self, mib: int) -> int:
        """Return the bytes or requests of each connection, in a run of that size."""
        share = mib * MIB // self.connections
        # Less for what waits on round trips, and for what need only be no slower than before.
        if self.transport == "udp" or (self.value_bytes and self.connections == 1):
            share //= 4
        elif self.transport != "ktls" or 0 < self.value_bytes < SIZES_KIB[0] * KIB:
            share //= 2
        if not self.value_bytes:
            return share
        # Even, for as many sets as gets.
        return 2 * max(1, share // max(self.value_bytes, SMALLEST_SHARE) // 2)

    def payload(self, amount: int) -> dict[str, int]:
        """Return the bytes that the guest receives (rx) and sends (tx) for such an amount."""
        total = amount * self.connections * (self.value_bytes or 1)
        sides = {"receive": ["rx"], "send": ["tx"], "both": ["rx", "tx"]}[self.direction]
        return dict.fromkeys(sides, total // len(sides))


def _streams() -> Iterator[Workload]:
    for transport in ("ktls", "user-tls", "tcp", "udp"):
        for direction in ("receive", "send"):
            name = f"{'tls' if transport == 'ktls' else transport}-{direction}"
            yield Workload(name, "bulk", transport, direction)
            if transport == "ktls":
                yield Workload(f"{name}-4", "bulk", transport, direction, connections=4)


def _requests(server: str, cpus: int) -> Iterator[Workload]:
    def row(suffix: str, kib: int, transport: str = "ktls", connections: int = 16) -> Workload:
        return Workload(
            f"{server}-{suffix}",
            server,
            transport,
            "send" if server == "nginx" else "both",
            kib * KIB,
            connections,
            cpus,
            quick=cpus == 1 and (transport == "ktls" or kib == SIZES_KIB[0]),
        )

    if cpus > 1:
        yield from (row(f"{kib}k-{cpus}cpu", kib, connections=32) for kib in SIZES_KIB)
        return
    yield from (row(f"{kib}k", kib) for kib in SIZES_KIB)
    yield row("latency", 1, connections=1)
    yield from (row(f"{kib}k-user-tls", kib, "user-tls") for kib in SIZES_KIB)


# Neighbours share a running server, and the guests boot anew only for another count of vCPUs.
WORKLOADS = {
    workload.name: workload
    for workload in (
        *_streams(),
        *(each for cpus in (1, 4) for server in SERVERS for each in _requests(server, cpus)),
    )
}
