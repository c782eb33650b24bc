# SPDX-License-Identifier: BSD-3-Clause
"""Goodput on a bad wire, with PRPR on and off."""

import argparse
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from statistics import median

from ...errors import BifrostError
from ...lab.guest import Guest
from ...lab.relay import BAD_WIRES, Relay, relayed
from ...lab.stream import Stream, transfer
from ...lab.switch import Switch
from ...steps import say
from ..configurations import CONFIGURATIONS
from ..transfers import DIRECTIONS, parse_options
from ..workloads.catalogue import MIB

WIRES: dict[str, dict[str, float]] = {"clean": {}, **BAD_WIRES}
MODES = ("off", "on")
SEED = 1


def _goodput(guest: Guest, relay: Relay, chances: Mapping[str, float], stream: Stream) -> float:
    """Return Mbit/s of checked payload. The handshake has a clean wire."""
    seconds = 0.0

    @contextmanager
    def timing() -> Iterator[None]:
        nonlocal seconds
        with relay.damaging(chances):
            start = time.monotonic()
            yield
            seconds = time.monotonic() - start

    # Or the peer would start from what the last run taught it about the path.
    guest.switch.run("ip tcp_metrics flush all")
    guest.run("ip tcp_metrics flush all")
    transfer(guest, stream, timing)
    return stream.size * 8 / seconds / 1e6


def _compare(
    guest: Guest, relay: Relay, wire: str, stream: Stream, runs: int
) -> dict[str, list[float]]:
    """Return the rates of each mode. They take turns, so that both meet the same machine."""
    rates: dict[str, list[float]] = {mode: [] for mode in MODES}
    for run in range(runs):
        for mode in reversed(MODES) if run % 2 else MODES:
            guest.switch.set_options(guest.port, {"prpr": mode})
            before = _merged(guest, mode)
            rates[mode].append(_goodput(guest, relay, WIRES[wire], stream))
            if (mode, stream.direction) == ("on", "receive") and _merged(guest, mode) == before:
                raise BifrostError(f"PRPR merged nothing on the wire with {wire}")
    return rates


def _merged(guest: Guest, mode: str) -> int:
    return int(guest.switch.prpr(guest.port)["merged_packets"]) if mode == "on" else 0


def _spread(rates: list[float]) -> str:
    return f"{median(rates):.0f} ({min(rates):.0f}-{max(rates):.0f})"


def main(arguments: list[str]) -> int:
    """Measure and print. The status is 1 if PRPR's median is below every run without it."""
    parser = argparse.ArgumentParser(prog="wire", description=__doc__)
    parser.add_argument("--mib", type=int, default=8, help="the size of each transfer")
    parser.add_argument("--runs", type=int, default=7, help="transfers for each figure")
    parser.add_argument("--wire", choices=WIRES, action="append", help="the default is all")
    parser.add_argument("--direction", choices=DIRECTIONS, action="append", help="the guest's")
    chosen = parse_options(parser, arguments)

    results = {}
    with (
        Switch() as switch,
        relayed(switch, SEED) as relay,
        Guest(switch, CONFIGURATIONS["bifrost"]) as guest,
    ):
        for direction in chosen.direction or DIRECTIONS:
            stream = Stream(direction, chosen.mib * MIB)
            # An emulated guest is slow until its code has been translated.
            transfer(guest, stream)
            for wire in chosen.wire or WIRES:
                say(f"==> Measuring {direction}, {wire}")
                results[direction, wire] = _compare(guest, relay, wire, stream, chosen.runs)

    print(f"\nGoodput in Mbit/s: median (range) of {chosen.runs} transfers of {chosen.mib} MiB\n")
    row = "{:<9}{:<13}{:>18}{:>18}{:>8}  {}".format
    print(row("guest", "wire", "PRPR off", "PRPR on", "on/off", "no worse"))
    missed = False
    for case, rates in results.items():
        off, on = (rates[mode] for mode in MODES)
        missed |= (worse := median(on) < min(off))
        ratio = f"{median(on) / median(off):.2f}"
        print(row(*case, _spread(off), _spread(on), ratio, "MISSES" if worse else "meets"))
    return int(missed)
