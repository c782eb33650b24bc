# SPDX-License-Identifier: BSD-3-Clause
"""PRPR's native benchmarks, each beside its peer in the same run."""

import argparse
import os
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from ...errors import BifrostError
from ...lab.virtio_user import EAL, program, traffic
from ...steps import output
from .prpr_pmd import LONG_TRY, PAIRS, Case, Meter, Pair, by_placement, round_trips

MANY_FLOWS = 640
CASES = (
    Case("bulk", "bulk TCP, summed in software", merges=True, summed=True),
    Case("bulk-offloaded", "bulk TCP, checksums offloaded", merges=True),
    Case("bulk", "as into Linux, summed in software", merges=True, like_linux=True, summed=True),
    Case("bulk-offloaded", "as into Linux, offloaded", merges=True, like_linux=True),
    Case("udp", "small UDP"),
    Case("acks", "pure ACKs"),
    Case("requests", "100-byte TCP requests"),
)
BULK_MERGE_RATIO = 40
MAX_COUNT = 100_000


class Row(NamedTuple):
    """One comparison. The target, if it has one, is the highest ratio that passes."""

    measure: str
    ours: float
    peer: float
    target: float | None
    note: str = ""
    # The lower quartile of the ratio, where a tie meets the target.
    low: float | None = None

    @property
    def missed(self) -> bool:
        """Whether it is above its target, and not by a mere tie."""
        ratio = self.ours / self.peer if self.low is None else self.low
        return self.target is not None and ratio > self.target


def _engine() -> Iterator[Row]:
    report = output([program("prpr_engine"), *EAL, "-l", str(max(os.sched_getaffinity(0)))])
    for kind, size, ours, peer, *packets in map(str.split, report.splitlines()):
        if kind == "sum":
            yield Row(f"checksum / rte_raw_cksum, {size} bytes", float(ours), float(peer), 1.0)
            continue
        if int(packets[0]) > int(packets[1]):
            raise BifrostError(f"libprpr made {packets[0]} packets, and rte_gro only {packets[1]}")
        target = 1.5 if int(size) == MANY_FLOWS else 0.8
        yield Row(f"libprpr / rte_gro, flows: {size}", float(ours), float(peer), target)


def pmd_row(case: Case, placement: str, rounds: list[Pair]) -> Row:
    """Judge pairs of rounds, which are in the order of their ratios."""
    low, (on, off), high = (rounds[len(rounds) * quarter // 4] for quarter in (1, 2, 3))
    if (on.merge_ratio >= BULK_MERGE_RATIO) != case.merges or off.merge_ratio != 1:
        ratios = f"{on.merge_ratio:.1f} with PRPR on and {off.merge_ratio:.1f} with it off"
        raise BifrostError(f"{case.description}: the merge ratio was {ratios}")
    spread = "-".join(f"{ours.cycles / peer.cycles:.2f}" for ours, peer in (low, high))
    trip = median(round_trips(rounds))
    note = f"  quartiles {spread} of {len(rounds)} pairs  round trip {trip:.0f}"
    if any(cost.preempted for pair in rounds for cost in pair):
        note += "  PREEMPTED"
    measure = ", ".join(filter(None, ["PMD on / off", case.description, placement]))
    if not case.merges:
        return Row(measure, on.cycles, off.cycles, 1.05, note)
    # A sum in the switch is one that the guest is spared, so that case has no target.
    target = None if case.summed else 1.0
    return Row(measure, on.cycles, off.cycles, target, note, low[0].cycles / low[1].cycles)


def _pmd(pairs: int, packets: int) -> Iterator[Row]:
    with traffic() as running:
        meter = Meter(running)
        for case in CASES:
            for placement, rounds in by_placement(meter.compare(case, pairs, packets)).items():
                yield pmd_row(case, placement, rounds)


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_COUNT:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 1 to {MAX_COUNT}")
    return int(text)


def main(arguments: list[str]) -> int:
    """Print the table. A missed target fails."""
    parser = argparse.ArgumentParser(prog="make bench-prpr ARGS=", description=__doc__)
    parser.add_argument("part", nargs="*", choices=["engine", "pmd"], help="the default is all")
    parser.add_argument("--pairs", type=_count, default=PAIRS, help="of rounds, for pmd")
    parser.add_argument("--packets", type=_count, default=LONG_TRY, help="in one try, for pmd")
    options = parser.parse_args(arguments)
    parts = {"engine": _engine(), "pmd": _pmd(options.pairs, options.packets)}
    missed = False
    print(f"{'TSC cycles per packet':<54}{'PRPR':>8}{'peer':>8}{'ratio':>7}{'target':>8}")
    for row in (row for name in options.part or parts for row in parts[name]):
        missed |= row.missed
        target = "none" if row.target is None else f"{row.target:.2f}"
        figures = f"{row.ours:8.1f}{row.peer:8.1f}{row.ours / row.peer:7.2f}{target:>8}"
        verdict = "  MISSED" if row.missed else ""
        print(f"{row.measure:<54}{figures}{row.note}{verdict}", flush=True)
    return int(missed)
