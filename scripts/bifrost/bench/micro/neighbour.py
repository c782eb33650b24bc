# SPDX-License-Identifier: BSD-3-Clause
"""What a bad neighbour costs another guest, and how PRPR's cost grows with the number of ports.

All guests share one PMD thread and one ingress port. The thread's busy cycles for each segment
therefore set the highest rate that a guest can get.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from statistics import median

from ...lab.neighbours import (
    FEW_GUESTS,
    MANY_FLOWS,
    MANY_GUESTS,
    ONE_POOL,
    Load,
    guests,
    port,
    send_request,
    set_options,
)
from ...lab.virtio_user import POLLING, Traffic
from .prpr_pmd import PACKETS, ROUNDS, TRIES

TARGET = 1.05


def _cycles(running: Traffic, loads: Sequence[Load], changed: Sequence[int], mode: str) -> float:
    """Return the cycles for one segment to each guest, with the `changed` guests in that mode."""
    set_options(running, changed, {"prpr": mode})
    segments = max(PACKETS // len(loads), *(load.flows for load in loads))
    return min(running.timed(send_request(segments, loads))[0] for _ in range(TRIES)) / segments


def _print(label: str, figures: Sequence[float], ratio: float) -> bool:
    missed = ratio > TARGET
    columns = "".join(f"{figure:10.0f}" for figure in figures)
    print(f"{label:<38}{columns}{ratio:7.2f}{TARGET:8.2f}{'  MISSED' * missed}", flush=True)
    return missed


def _neighbours(rounds: int) -> bool:
    """Compare with the worse of a good neighbour, and of the same bad one without PRPR."""
    victim, good = Load(1), Load(2)
    bad = {
        "never refills its ring": Load(3, stalled=True),
        f"gets {MANY_FLOWS:,} flows": Load(2, MANY_FLOWS),
    }
    missed = False
    columns = "       bad   no PRPR      good  ratio  target"
    print(f"{'PMD cycles per segment; the neighbour':<38}{columns}")
    with guests(3, POLLING) as running:
        for label, load in bad.items():
            cases = ((load, "on"), (load, "off"), (good, "on"))
            samples = [
                [_cycles(running, [each, victim], [each.guest], mode) for each, mode in cases]
                for _ in range(rounds)
            ]
            ratio = median(ours / max(peers) for ours, *peers in samples)
            missed |= _print(label, list(map(median, zip(*samples, strict=True))), ratio)
    return missed


def _ports(count: int, rounds: int) -> tuple[float, float]:
    numbers = range(1, count + 1)
    with guests(count, {**POLLING, **ONE_POOL}) as running:
        cycles = partial(_cycles, running, [Load(guest) for guest in numbers], numbers)
        samples = [(cycles("off") / count, cycles("on") / count) for _ in range(rounds)]
        tables = sum(running.switch.prpr(port(guest))["table-bytes"] for guest in numbers)
    off, on = sorted(samples, key=lambda pair: pair[1] / pair[0])[rounds // 2]
    print(f"{f'{count} guests':<38}{on:10.0f}{off:10.0f}{tables:13,}", flush=True)
    return on, off


def _scale(rounds: int) -> bool:
    """Compare the growth of the cost with PRPR to OVS's own."""
    print(f"{'PMD cycles per segment':<38}        on       off  table bytes")
    few, many = (_ports(count, rounds) for count in (FEW_GUESTS, MANY_GUESTS))
    on, off = (100 * after / before for before, after in zip(few, many, strict=True))
    return _print(f"{MANY_GUESTS} in percent of {FEW_GUESTS}", [on, off], on / off)


def main(arguments: list[str]) -> int:
    """Print both tables. A missed target fails."""
    parts = {"neighbours": _neighbours, "ports": _scale}
    parser = argparse.ArgumentParser(prog="make bench-neighbour ARGS=", description=__doc__)
    parser.add_argument("part", nargs="*", choices=list(parts), help="the default is all")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=ROUNDS, metavar="1-99")
    options = parser.parse_args(arguments)
    missed = [parts[name](options.rounds) for name in options.part or parts]
    return int(any(missed))
