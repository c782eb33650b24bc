# SPDX-License-Identifier: BSD-3-Clause
"""What PRPR costs an OVS PMD thread, between two virtio-user ports."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ...lab.virtio_user import Traffic

ROUNDS = 21
# OVS counts the time that a PMD is preempted as work. A round is therefore the best of some tries,
# each about one time slice long.
TRIES = 3
PACKETS = 14_400
# A comparison of on and off goes on until that many tries were not preempted. Its tries are long
# enough for the caches to settle: a tenth of that flatters PRPR, by up to 0.08.
PAIRS = 41
LONG_TRY = 43_200
WARM_UP = 4320
MOST_TRIES = 20
# A wait for the CPU that is no more than this share of a try does not count as preemption.
NEGLIGIBLE = 0.002
# Round trips that differ by this factor come from two placements.
FAR = 1.6
FEWEST_PAIRS = 5
# Linux sizes its receive buffers by the average packet, from 1,536 bytes up to a page.
LINUX_BUFFER = {"off": 1536, "on": 4096}


class Case(NamedTuple):
    """One of the generator's kinds of traffic, and whether it should merge."""

    kind: str
    description: str
    merges: bool = False
    # The receiver has Linux's buffers, takes interrupts, and reads the data. testpmd does not.
    like_linux: bool = False
    # PRPR has to sum each segment.
    summed: bool = False


class Cost(NamedTuple):
    """The PMD's busy cycles per packet sent, and how many of those made one packet received."""

    cycles: float
    merge_ratio: float
    preempted: bool
    # One small packet's way through OVS before and after, in cycles.
    round_trips: tuple[int, ...] = ()


Pair = tuple[Cost, Cost]


def round_trips(pairs: Sequence[Pair]) -> list[int]:
    """Return every round trip that was taken around these pairs."""
    return [trip for pair in pairs for cost in pair for trip in cost.round_trips]


def by_placement(pairs: Sequence[Pair]) -> dict[str, list[Pair]]:
    """Split pairs by whether the two CPUs were near or far, if a hypervisor moved them about.

    A round trip is longer between CPUs that share no cache. A pair that saw both is left out.
    """
    trips = sorted(round_trips(pairs))
    low, high = trips[len(trips) // 20], trips[-1 - len(trips) // 20]
    middle = (low * high) ** 0.5
    sides = {
        "near": [pair for pair in pairs if max(round_trips([pair])) < middle],
        "far": [pair for pair in pairs if min(round_trips([pair])) > middle],
    }
    kept = {name: side for name, side in sides.items() if len(side) >= FEWEST_PAIRS}
    return kept if kept and high > FAR * low else {"": list(pairs)}


class Meter:
    """Times the kinds of traffic that prpr_traffic.c makes."""

    def __init__(self, running: Traffic) -> None:
        self._running = running

    @cached_property
    def _pmd_thread(self) -> str:
        names = Path(f"/proc/{self._running.switch.vswitchd.process.pid}/task").glob("*/comm")
        return next(name.parent.name for name in names if name.read_text().startswith("pmd-c"))

    def _try(self, kind: str, packets: int) -> Cost:
        cycles, (sent, received, waited) = self._running.timed(
            f"{kind} {packets} {self._pmd_thread}\n"
        )
        return Cost(cycles / sent, sent / received, preempted=waited > NEGLIGIBLE * cycles)

    def _round_trip(self) -> int:
        return int(self._running.ask("ping\n")[0])

    def _round(self, case: Case, mode: str, packets: int) -> Cost:
        self._running.switch.set_options("receiver", {"prpr": mode})
        self._running.ask(f"linux {LINUX_BUFFER[mode]}\n" if case.like_linux else "testpmd\n")
        # This uses up the last round's buffers.
        self._try(case.kind, WARM_UP)
        before = self._round_trip()
        tries: list[Cost] = []
        missing = TRIES
        while missing and len(tries) < MOST_TRIES:
            tries.append(self._try(case.kind, packets))
            missing -= not tries[-1].preempted
        trips = (before, self._round_trip())
        return min(tries)._replace(preempted=missing > 0, round_trips=trips)

    def compare(self, case: Case, pairs: int, packets: int) -> list[Pair]:
        """Return pairs of costs with PRPR on and off, from the lowest ratio to the highest.

        Pairs with a preempted round are left out, unless that would leave too few for a median.
        """
        rounds = [
            (self._round(case, "on", packets), self._round(case, "off", packets))
            for _ in range(pairs)
        ]
        clean = [(on, off) for on, off in rounds if not on.preempted and not off.preempted]
        kept = clean if len(clean) > pairs // 4 else rounds
        return sorted(kept, key=lambda pair: pair[0].cycles / pair[1].cycles)
