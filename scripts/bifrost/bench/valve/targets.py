# SPDX-License-Identifier: BSD-3-Clause
"""`make bench-valve`: the valve against its targets."""

import argparse
import os
import random
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from ...lab import counters
from ...steps import say
from ..report.goals import Verdict
from . import observer, secrecy, speed, spy

GBIT = 10**9
SIZE = 1500
SHARE_RATE = GBIT // 2
MOST_ACCURACY, LEAST_OPEN_ACCURACY = 53, 95
MOST_DISTANCE = 0.069
LEAST_SHARE = 0.85
MOST_CYCLES = 1.3
LEAST_AGAINST_WIREGUARD = 1.0
# By whether each has its fastest wire.
WIRES = {
    False: "both on a veth pair with no offloads",
    True: "the valves on memif, and wireguard-go on a veth pair with offloads",
}


class Effort(NamedTuple):
    """How long each experiment is."""

    bits: int
    rounds: int
    seconds: int
    rates: tuple[int, ...]


FULL = Effort(bits=2000, rounds=5, seconds=3, rates=(3, 4, 6, 8))
LONG = FULL._replace(bits=20_000, rounds=25)
SHORT = Effort(bits=200, rounds=1, seconds=1, rates=(4,))


def _row(measure: str, value: float, bound: float, *, at_least: bool) -> str:
    verdict = Verdict("valve", measure, value, bound, at_least)
    return f"{measure:<64}{value:>8.4g}  {verdict.word} {verdict.target}"


def _covert(effort: Effort) -> Iterator[str]:
    yield "The observer's accuracy in percent, by the best of its decoders"
    for kind, bits in (("cable", min(effort.bits, FULL.bits)), ("valve", effort.bits)):
        with secrecy.watched_link(kind) as link:
            for channel in spy.CHANNELS | (spy.HALVES if kind == "valve" else {}):
                secret = random.choices((0, 1), k=bits)
                guess = secrecy.leak(link, channel, secret, bits // 2).guess
                measure = (
                    f"  {bits} bits by {channel}, with {secrecy.LINKS[kind]} ({guess.decoder})"
                )
                bound = MOST_ACCURACY if kind == "valve" else LEAST_OPEN_ACCURACY
                yield _row(measure, 100 * guess.accuracy, bound, at_least=kind != "valve")


def _timing(effort: Effort) -> Iterator[str]:
    with (
        secrecy.watched_link("valve") as link,
        counters.growth(link.ends[0].valve.counters) as grown,
    ):
        gaps = secrecy.gaps_by_state(link, effort.rounds, seconds=1)
    yield f"Gaps at {secrecy.RATE / 1e6:g} Mbit/s, in ns: first quartile, median, third quartile"
    for state, values in gaps.items():
        quartiles = ", ".join(f"{each:.0f}" for each in statistics.quantiles(values))
        yield f"  {state}: {quartiles}, of {len(values)}"
    yield f"  {grown['missed_ticks']} ticks were missed, and {grown['sent_packets']} served"
    idle = statistics.fmean([*gaps["idle"], *gaps["idle again"]])
    yield f"{'  Packets a second, busy ÷ idle':<64}{idle / statistics.fmean(gaps['busy']):>8.4f}"
    noise = observer.distance(gaps["idle"], gaps["idle again"])
    yield f"{'  Kolmogorov-Smirnov distance, idle to idle again':<64}{noise:>8.4g}"
    value = observer.distance(gaps["idle"], gaps["busy"])
    bound = max(MOST_DISTANCE, round(noise, 4))
    yield _row("  Kolmogorov-Smirnov distance, idle to busy", value, bound, at_least=False)


def _share(effort: Effort) -> Iterator[str]:
    share = speed.share_of_rate(SHARE_RATE, effort.seconds)
    measure = f"TCP's goodput ÷ a wire rate of {SHARE_RATE / 1e6:g} Mbit/s"
    yield _row(measure, share, LEAST_SHARE, at_least=True)


def _cycles(effort: Effort) -> Iterator[str]:
    alone, ours = speed.cycles(SIZE, 200 * effort.rounds)
    measure = f"Cycles to fill and seal ÷ OpenSSL's ({ours:.0f} ÷ {alone:.0f})"
    yield _row(measure, ours / alone, MOST_CYCLES, at_least=False)


def _highest(effort: Effort) -> Iterator[str]:
    yield "Highest goodput in Gbit/s, with both ends and iperf3 on the same two CPUs"
    yield f"  The valves' inner MTU is {speed.JUMBO}. wireguard-go takes up to 64 KiB at a time."
    for fast, wires in WIRES.items():
        yield f"  In turns, with {wires}:"
        ours, theirs = [], []
        for rate in effort.rates:
            theirs.append(speed.through_wireguard(effort.seconds, offloads=fast) / GBIT)
            ours.append(speed.through_valves(rate * GBIT, effort.seconds, memif=fast) / GBIT)
            yield f"    wireguard-go {theirs[-1]:.2f}, valves at {rate} Gbit/s {ours[-1]:.2f}"
        measure = "    The valves' best ÷ wireguard-go's best"
        yield _row(measure, max(ours) / max(theirs), LEAST_AGAINST_WIREGUARD, at_least=True)


PARTS = {
    "covert": _covert,
    "timing": _timing,
    "share": _share,
    "cycles": _cycles,
    "highest": _highest,
}


def main(arguments: list[str]) -> int:
    """Measure and print."""
    parser = argparse.ArgumentParser(prog="make bench-valve ARGS=")
    parser.add_argument("parts", nargs="*", choices=PARTS, help="what to measure; all by default")
    for option, effort, meaning in (
        ("--short", SHORT, "too short to judge by"),
        ("--long", LONG, "long enough to tell a weak leak from chance"),
    ):
        parser.add_argument(option, dest="effort", action="store_const", const=effort, help=meaning)
    parser.set_defaults(effort=FULL)
    chosen = parser.parse_args(arguments)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(
        f"Natively, with outer packets of {SIZE} bytes. The sending regularizer has one CPU, and",
        "the sandboxes, the observer and all the valves' other threads share one other.",
        f"The far valve sends at 1/10 of the rate, or at 1/{speed.RETURN_SHARE} for goodput.",
        sep="\n",
    )
    for part in chosen.parts or PARTS:
        say(f"==> {part}")
        for line in PARTS[part](chosen.effort):
            print(line, flush=True)
    return 0
