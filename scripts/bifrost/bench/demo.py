# SPDX-License-Identifier: BSD-3-Clause
"""`make demo`: one TLS stream each way, in each of the five configurations."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ..build import kernel, ovs, source
from ..lab.guest import Guest
from ..lab.measure import Cost, measure
from ..lab.switch import Switch
from ..steps import say
from .configurations import CONFIGURATIONS
from .transfers import DIRECTIONS, parse_options
from .workloads.catalogue import MIB

type Results = dict[tuple[str, str], Cost]

# How many times bifrost's instructions per byte each of these should need, by direction.
SPEED_TARGETS = {"cvm": (1.8, 1.2), "vanilla": (1.35, 0.92)}
COPY_TARGET = 0.02

NOTE = """\
The CVM is emulated: it runs Linux's real bounce-buffer code under QEMU's TCG, with no memory
encryption and no costly exits. Instructions per byte are a proxy for CPU time.
Throughput is the emulator's, and varies widely between runs."""


def _build() -> None:
    """Build OVS meanwhile, since much of its time goes on one core."""
    with ThreadPoolExecutor() as pool:
        switch = pool.submit(ovs.build)
        kernel.build("stock")
        kernel.build("bifrost")
        switch.result()


def _run(size: int) -> Results:
    results: Results = {}
    with Switch() as switch:
        for name, machine in CONFIGURATIONS.items():
            say(f"==> Measuring {name}")
            with Guest(switch, replace(machine, count_instructions=True)) as guest:
                for direction in DIRECTIONS:
                    results[direction, name] = measure(guest, direction, size)
    return results


def _table(results: Results) -> list[str]:
    row = "{:<9}{:<9}{:>12}{:>9}{:>14}{:>13}{:>16}".format
    lines = [row("", "", "instr/byte", "Mbit/s", "bounced/byte", "packets/MiB", "interrupts/MiB")]
    for direction in DIRECTIONS:
        for number, name in enumerate(CONFIGURATIONS):
            cost = results[direction, name]
            figures = (
                f"{cost.instructions_per_byte:.2f}",
                f"{cost.mbit_per_second:.0f}",
                f"{cost.bounced_per_byte:.3f}",
                f"{cost.packets_per_mib:.1f}",
                f"{cost.interrupts_per_mib:.1f}",
            )
            lines.append(row("" if number else direction, name, *figures))
    return lines


def _targets(results: Results) -> list[str]:
    def cell(value: str, target: str, *, met: bool) -> str:
        return f"{value:>6} {'meets' if met else 'MISSES'} {target}"

    row = "{:<32}{:<21}{}".format
    lines = [row("", *(f"{direction:>7}" for direction in DIRECTIONS))]
    for name, targets in SPEED_TARGETS.items():
        cells = []
        for direction, target in zip(DIRECTIONS, targets, strict=True):
            theirs, ours = (results[direction, each] for each in (name, "bifrost"))
            ratio = theirs.instructions_per_byte / ours.instructions_per_byte
            cells.append(cell(f"{ratio:.2f}", str(target), met=ratio >= target))
        lines.append(row(f"instr/byte, {name} / bifrost", *cells))
    shares = (results[direction, "bifrost"].copied_per_byte for direction in DIRECTIONS)
    cells = [cell(f"{each:.2%}", f"{COPY_TARGET:.0%}", met=each < COPY_TARGET) for each in shares]
    return [*lines, row("bytes that bifrost still copies", *cells)]


def main(arguments: list[str]) -> int:
    """Build, measure and print."""
    parser = argparse.ArgumentParser(prog="make demo ARGS=")
    parser.add_argument("--mib", type=int, default=48, help="the size of each transfer")
    size = parse_options(parser, arguments).mib

    versions = source.record_versions()
    _build()
    results = _run(size * MIB)
    title = f"One TLS 1.3 AES-128-GCM stream of {size} MiB, OpenSSL with kTLS, 1 vCPU, MTU 1500"
    built = ", ".join(f"{name} {version}" for name, version in versions.items())
    print("", title, "", *_table(results), "", *_targets(results), "", NOTE, "", built, sep="\n")
    return 0
