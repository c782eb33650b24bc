# SPDX-License-Identifier: BSD-3-Clause
"""Native cycles per byte: stock AES-GCM with swiotlb's copies, against single access alone."""

import argparse
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from bifrost_vm.platforms import Host

from ...build import programs
from ...build.cipher import IMPLEMENTATIONS, Implementation, assemble
from ...build.source import LINE
from ...steps import output, say

# The least speed of single access, as a share of stock's.
TARGET = 0.98
FIRST_ZEN_FAMILY = 0x17
RECORDS_PER_MIB = 64
DIRECTIONS = {"send": "enc", "receive": "dec"}
DRIVER_FLAGS = () if LINE.receive_bounces > 1 else ("-DBUFFERS_STAY_MAPPED",)
ROW = "{:<15} {:<8} {:<7} {:>6} {:>13} {:>14} {:>8} {:>8}"
HEADINGS = ("", "", "data in", "stock", "stock+copies", "single access", "vs stock", "speed-up")


@dataclass(frozen=True)
class Timing:
    """TSC cycles per byte."""

    implementation: str
    direction: str
    place: str
    stock: float
    bounced: float
    single: float

    def cells(self) -> list[str]:
        """Return its row under HEADINGS."""
        cycles = (f"{each:.3f}" for each in (self.stock, self.bounced, self.single))
        speeds = f"{self.stock / self.single:.3f}", f"{self.bounced / self.single:.2f}"
        return [self.implementation, self.direction, self.place, *cycles, *speeds]

    def line(self) -> str:
        """Return its row as text, with a mark if it misses the target."""
        row, speed = ROW.format(*self.cells()), self.stock / self.single
        return row if speed >= TARGET else f"{row}  MISSES ≥ {TARGET} by {TARGET - speed:.2g}"


def is_zen(host: Host) -> bool:
    """Return whether Linux sets X86_FEATURE_ZEN, which /proc/cpuinfo does not show."""
    vendors = ("AuthenticAMD", "HygonGenuine")
    return host.cpu("vendor_id") in vendors and int(host.cpu("cpu family")) >= FIRST_ZEN_FAMILY


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make bench-cipher",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--key-bits", type=int, choices=(128, 256), default=128, help="AES key")
    parser.add_argument("--rounds", type=_positive, default=501, help="the median is shown")
    parser.add_argument(
        "--ring-mib", type=_positive, default=128, help="each of three rings, when out of cache"
    )
    return parser.parse_args(arguments)


def _medians(lines: str) -> tuple[float, float, float]:
    """Compare with stock within each round, so that a change of load between rounds cancels."""
    rounds = [[float(word) for word in line.split()] for line in lines.splitlines()]
    stock = statistics.median(each[0] for each in rounds)
    bounced, single = (statistics.median(each[n] / each[0] for each in rounds) for n in (1, 2))
    return stock, stock * bounced, stock * single


def _timings(implementation: Implementation, options: argparse.Namespace) -> Iterator[Timing]:
    zen = is_zen(Host())
    command = [
        programs.build("cipher", *DRIVER_FLAGS),
        *(assemble(implementation.source(patched=patched), zen=zen) for patched in (False, True)),
    ]
    key = (options.key_bits // 8, implementation.key_layout().length)
    for place, records in (("cache", 1), ("memory", options.ring_mib * RECORDS_PER_MIB)):
        for direction, function in DIRECTIONS.items():
            sizes = map(str, (*key, records, options.rounds))
            lines = output([*command, implementation.name, implementation.family, function, *sizes])
            yield Timing(implementation.name, direction, place, *_medians(lines))


def measure(arguments: list[str]) -> Iterator[Timing]:
    """Time each implementation that this CPU can run, as Linux would run it here."""
    options = _options(arguments)
    for implementation in IMPLEMENTATIONS:
        if implementation.runs_here():
            yield from _timings(implementation, options)
        else:
            say(f"{implementation.name} does not run on this CPU")


def main(arguments: list[str]) -> int:
    """Print a table, and mark each miss of the target."""
    bits = _options(arguments).key_bits
    cpu = Host().cpu("model name")
    print(f"TSC cycles per byte; Linux {LINE.name}, AES-{bits}-GCM, 16 KiB records, {cpu}")
    print(ROW.format(*HEADINGS))
    for timing in measure(arguments):
        print(timing.line(), flush=True)
    return 0
