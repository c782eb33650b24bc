# SPDX-License-Identifier: BSD-3-Clause
"""How a guest's work and memory grow with its connections, and with its pool."""

import argparse
import re
import time
from dataclasses import dataclass, replace

from ...errors import BifrostError
from ...lab import crowd, usage
from ...lab.counters import counting
from ...lab.guest import Guest
from ...lab.measure import ZERO_COPY_SHARE
from ...lab.switch import Switch
from ...steps import say
from ..configurations import CONFIGURATIONS
from ..workloads.catalogue import MIB

CONNECTIONS = (100, 1000)
POOLS_MIB = (512, 5120)
# The large pool fits above 4 GiB. All guests get the same, so only it differs.
MEMORY_MIB = 8192
# Every crowd echoes this many messages in all.
MESSAGES = 1000
# A cost for each unit of work may be this much higher at ten times the scale.
TOLERANCE = 1.25


@dataclass(frozen=True)
class Load:
    """What a crowd costs. Memory is for each connection, with one message unread."""

    instructions_per_byte: float
    pool_kib: float
    private_kib: float


@dataclass(frozen=True)
class Boot:
    """What it costs to start with a pool."""

    instructions: int
    seconds: float
    # Private memory that the kernel has taken, for its page tables and `struct page` too.
    private_mib: float


def _private_free_kib(guest: Guest) -> int:
    """Return what is free outside the pool, on per-CPU lists too."""
    zones = re.split(r"^Node ", guest.run(usage.ZONES), flags=re.MULTILINE)[1:]
    home = "".join(zone for zone in zones if zone.startswith("0,"))
    return sum(map(int, re.findall(r"(?:pages free|count:)\s+(\d+)", home))) * usage.PAGE_SIZE >> 10


def _load(guest: Guest, count: int) -> Load:
    rounds = max(MESSAGES // count, 1)
    size = rounds * count * crowd.MESSAGE
    with crowd.gathered(guest, count) as connections:
        connections.exchange()
        with counting(guest) as counts:
            start = guest.instructions()
            for _ in range(rounds):
                connections.exchange()
            instructions = guest.instructions() - start
        with connections.backlog():
            pool, free = usage.pool_pages(guest), _private_free_kib(guest)
    pool -= usage.pool_pages(guest)
    private = _private_free_kib(guest) - free
    share = min(counts["rx_zero_copy_bytes"], counts["tx_zero_copy_bytes"]) / size
    if share < ZERO_COPY_SHARE:
        raise BifrostError(f"only {share:.0%} was zero-copy with {count} connections: {+counts}")
    return Load(instructions / size, pool * usage.PAGE_SIZE / 1024 / count, private / count)


def _run(pools: list[int]) -> tuple[dict[int, Boot], dict[tuple[int, int], Load]]:
    boots, loads = {}, {}
    machine = replace(CONFIGURATIONS["bifrost"], memory_mib=MEMORY_MIB, count_instructions=True)
    with Switch() as switch:
        for pool in (0, *pools):
            say(f"==> Measuring a pool of {pool} MiB")
            start = time.monotonic()
            with Guest(switch, replace(machine, zcio=f"{pool}M" if pool else "off")) as guest:
                seconds, instructions = time.monotonic() - start, guest.instructions()
                private = MEMORY_MIB - pool - _private_free_kib(guest) / 1024
                boots[pool] = Boot(instructions, seconds, private)
                for count in CONNECTIONS if pool else ():
                    loads[pool, count] = _load(guest, count)
    return boots, loads


def _growths(boots: dict[int, Boot], loads: dict[tuple[int, int], Load]) -> dict[str, float]:
    """Return each cost for a unit of work at the larger scale, over that at the smaller."""
    (few, many), (_, small, *larger) = CONNECTIONS, boots
    before, after = loads[small, few], loads[small, many]
    work = after.instructions_per_byte / before.instructions_per_byte
    memory = (after.pool_kib + after.private_kib) / (before.pool_kib + before.private_kib)
    growths = {
        f"instructions per byte, {many} / {few} connections": work,
        f"memory per connection, {many} / {few} connections": memory,
    }
    for large in larger:
        added = [
            (boots[each].instructions - boots[0].instructions) / each for each in (small, large)
        ]
        pools = f"{large} / {small} MiB"
        growths[f"boot instructions per MiB of pool, {pools}"] = added[1] / added[0]
        growths[f"instructions per byte, {pools}"] = (
            loads[large, many].instructions_per_byte / after.instructions_per_byte
        )
    return growths


def main(arguments: list[str]) -> int:
    """Measure and print. The status is 1 if a cost grows faster than the work."""
    parser = argparse.ArgumentParser(prog="scale", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="skip the pool that needs 6 GiB")
    boots, loads = _run(list(POOLS_MIB[: 1 if parser.parse_args(arguments).quick else None]))

    print(f"\nBooting a guest of {MEMORY_MIB} MiB\n")
    row = "{:>9}{:>23}{:>9}{:>20}".format
    print(row("pool MiB", "million instructions", "seconds", "private MiB in use"))
    for pool, boot in boots.items():
        millions = boot.instructions // 1_000_000
        print(row(pool, millions, f"{boot.seconds:.1f}", f"{boot.private_mib:.0f}"))

    print(f"\nEchoing {MESSAGES * crowd.MESSAGE // MIB} MiB; memory is for each connection\n")
    row = "{:>9}{:>13}{:>12}{:>10}{:>13}".format
    print(row("pool MiB", "connections", "instr/byte", "pool KiB", "private KiB"))
    for scale, load in loads.items():
        memory = (f"{load.pool_kib:.0f}", f"{load.private_kib:.0f}")
        print(row(*scale, f"{load.instructions_per_byte:.2f}", *memory))

    print()
    growths = _growths(boots, loads)
    for name, ratio in growths.items():
        print(f"{name:<52}{ratio:5.2f} {'meets' if ratio <= TOLERANCE else 'MISSES'} {TOLERANCE}")
    return int(max(growths.values()) > TOLERANCE)
