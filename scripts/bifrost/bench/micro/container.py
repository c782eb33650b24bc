# SPDX-License-Identifier: BSD-3-Clause
"""What a TLS server costs in a container behind a bridge and NAT."""

import argparse
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...errors import BifrostError
from ...lab.container import NETWORK, ContainedStream
from ...lab.counters import counting
from ...lab.guest import Guest
from ...lab.stream import Stream, transfer
from ...lab.switch import Switch
from ...steps import say
from ..configurations import CONFIGURATIONS
from ..transfers import DIRECTIONS, parse_options
from ..workloads.catalogue import MIB

# Each run's instructions per byte, by direction and configuration.
type Results = dict[tuple[str, str], list[float]]

BASELINE, COMPARED = "cvm", ("zc", "bifrost")


def _cost(guest: Guest, stream: Stream) -> float:
    marks = []

    @contextmanager
    def marking() -> Iterator[None]:
        marks.append(guest.instructions())
        yield
        marks.append(guest.instructions())

    transfer(guest, stream, marking)
    return (marks[1] - marks[0]) / stream.size


def _measure(size: int, runs: int) -> Results:
    results: Results = {}
    with Switch() as switch:
        for name in (BASELINE, *COMPARED):
            say(f"==> Measuring a container in {name}")
            machine = replace(CONFIGURATIONS[name], count_instructions=True)
            with Guest(switch, machine) as guest, counting(guest) as counts:
                guest.run([NETWORK])
                for direction in DIRECTIONS:
                    transfer(guest, ContainedStream(direction, max(size // 4, MIB)))
                    stream = ContainedStream(direction, size)
                    results[direction, name] = [_cost(guest, stream) for _ in range(runs)]
            if machine.zcio and counts["rx_copied_not_tls_bytes"] < runs * size / 2:
                raise BifrostError(f"{name} did not copy out of its pool; it counted {+counts}")
    return results


def _table(results: Results) -> Iterator[str]:
    row = "{:<9}{:<9}{:>12}{:>14}{:>10}  {}".format
    yield row("", "", "instr/byte", "range", f"/ {BASELINE}", "")
    for direction in DIRECTIONS:
        baseline = statistics.median(results[direction, BASELINE])
        for name in (BASELINE, *COMPARED):
            costs = results[direction, name]
            median = statistics.median(costs)
            figures = (f"{median:.2f}", f"{min(costs):.2f}-{max(costs):.2f}")
            if name == BASELINE:
                yield row(direction, name, *figures, "", "")
            else:
                verdict = "meets" if median <= baseline else "MISSES"
                yield row("", name, *figures, f"{median / baseline:.3f}", f"{verdict} 1.000")


def main(arguments: list[str]) -> int:
    """Measure and print."""
    parser = argparse.ArgumentParser(prog="make bench-container ARGS=")
    parser.add_argument("--mib", type=int, default=24, help="the size of each transfer")
    parser.add_argument("--runs", type=int, default=3, help="how many transfers each way")
    chosen = parse_options(parser, arguments)

    results = _measure(chosen.mib * MIB, chosen.runs)
    print(
        "One TLS 1.3 AES-128-GCM stream to a container behind a bridge and NAT, in an emulated CVM",
        f"Guest instructions per byte, a proxy for CPU time: the median of {chosen.runs} "
        f"transfers of {chosen.mib} MiB",
        "",
        *(line.rstrip() for line in _table(results)),
        sep="\n",
    )
    return 0
