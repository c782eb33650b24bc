# SPDX-License-Identifier: BSD-3-Clause
"""What a bad neighbour costs another guest, and how PRPR's cost grows with the number of ports.

All guests share one PMD thread and one ingress port. The thread's busy cycles for each segment
therefore set the highest rate that a guest can get.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import NamedTuple

from .prpr_pmd import PACKETS, POLLING, ROUNDS, TRIES, Traffic, traffic

NIC = "nic"
MANY_FLOWS = 100_000
FEW_GUESTS, MANY_GUESTS = 2, 20
# One mempool for all ports, as OVS has by default. One for each of 21 would not fit in the lab.
ONE_POOL = {"per-port-memory": "false"}
TARGET = 1.05


class Load(NamedTuple):
    """What one guest is sent. Guests are numbered from 1."""

    guest: int
    flows: int = 1
    stalled: bool = False

    def __str__(self) -> str:
        return f"{self.guest}:{self.flows}{':stalled' if self.stalled else ''}"


class Read(NamedTuple):
    """What one guest has read, and found correct."""

    segments: int
    packets: int


def port(guest: int) -> str:
    """Return the name of a guest's port."""
    return f"guest{guest}"


@contextmanager
def guests(count: int, settings: Mapping[str, str]) -> Iterator[Traffic]:
    """Start a switch with a NIC and some guests, which have `prpr=on`."""
    numbers = range(1, count + 1)
    with traffic("neighbour", [NIC, *map(port, numbers)], settings) as running:
        for guest in numbers:
            rule = f"dl_dst=02:00:00:00:00:{guest:02x},actions=output:{port(guest)}"
            running.switch.ofctl("add-flow", rule)
        set_options(running, numbers, {"prpr": "on"})
        yield running


def set_options(running: Traffic, numbers: Sequence[int], options: Mapping[str, object]) -> None:
    """Change some options of some guests' ports."""
    for guest in numbers:
        running.switch.set_options(port(guest), options)


def _request(segments: int, loads: Sequence[Load]) -> str:
    return f"send {segments} {' '.join(map(str, loads))}\n"


def send(running: Traffic, segments: int, *loads: Load) -> list[Read]:
    """Send each guest that many segments. Lost, late or wrong data is an error, unless stalled."""
    numbers = list(map(int, running.ask(_request(segments, loads))))
    return list(map(Read, numbers[::2], numbers[1::2]))


def drain(running: Traffic, guest: int) -> Read:
    """Let a stalled guest read what its ring holds."""
    return Read(*map(int, running.ask(f"drain {guest}\n")))


def _cycles(running: Traffic, loads: Sequence[Load], changed: Sequence[int], mode: str) -> float:
    """Return the cycles for one segment to each guest, with the `changed` guests in that mode."""
    set_options(running, changed, {"prpr": mode})
    segments = max(PACKETS // len(loads), *(load.flows for load in loads))
    return min(running.timed(_request(segments, loads))[0] for _ in range(TRIES)) / segments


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
