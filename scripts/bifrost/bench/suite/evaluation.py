# SPDX-License-Identifier: BSD-3-Clause
"""`make bench`: every workload in every configuration, in turns, and the native benchmarks."""

import argparse
import importlib
import io
import os
import re
import time
from contextlib import closing, redirect_stdout
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from bifrost_vm.platforms import Host

from ... import lines, paths
from ...build import kernel, ovs, source
from ...errors import BifrostError
from ...lab.machine import choose_platform
from ...lab.switch import Switch
from ...steps import say
from .. import micro
from ..configurations import VARIANTS
from ..micro import cipher
from ..report import render, tables
from ..report.results import DIRECTORY, Results, Run, Section, load, newest
from ..workloads.catalogue import WORKLOADS
from . import peer, trial
from .plan import make_plan, parser, schedule
from .testbed import Testbed, WiredSwitch

SERVER_PACKAGES = ("memcached", "nginx", "redis-server")


def _note_setup(results: Results, setup: dict[str, str]) -> None:
    for name, value in setup.items():
        if (was := results.setup.setdefault(name, value)) != value:
            raise BifrostError(
                f"cannot resume: the results have {name} {was}, and now it is {value}"
            )


def _build(results: Results) -> None:
    names = (name for names in results.plan.cells.values() for name in names)
    flavours = dict.fromkeys(VARIANTS[name].kernel for name in names)
    # The others start from the stock kernel's objects.
    images = [kernel.build(each) for each in sorted(flavours, key=lambda each: each != "stock")]
    products = [image.parent for image in images] + ([ovs.build()] if images else [])
    host = Host()
    _note_setup(
        results,
        {
            "processor": host.cpu("model name"),
            # A hypervisor may give several generations one name.
            "processor model": f"family {host.cpu('cpu family')}, model {host.cpu('model')}",
            "cores": str(len(os.sched_getaffinity(0))),
            **source.record_versions(),
            **{name: source.package_version(name) for name in SERVER_PACKAGES},
            "builds": " ".join(product.name for product in products),
        },
    )


def _attempt(testbed: Testbed, load_maker: peer.Peer, run: Run, mib: int) -> Run:
    workload = WORKLOADS[run.workload]
    # A guest that cannot boot ends the evaluation, since every run would fail alike.
    station = testbed.station(run.configuration, workload)
    try:
        return trial.measure(station, load_maker, run, workload, mib)
    except peer.PeerLostError:
        raise
    except BifrostError as error:
        testbed.discard(station)
        return replace(run, error=str(error))


def _progress(run: Run, done: int, total: int, seconds_left: float) -> None:
    minutes, seconds = divmod(round(seconds_left), 60)
    outcome = f"ERROR: {run.error}" if run.error else f"{run.figures['cost']:,.2f}"
    place = f"{run.workload} {run.configuration}, round {run.round}"
    say(f"[{done}/{total}, {minutes}:{seconds:02} left] {place}: {outcome}")


def _run_workloads(results: Results, file: Path, devargs: str | None) -> None:
    results.runs = [run for run in results.runs if not run.error]
    finished = {(run.workload, run.configuration, run.round) for run in results.runs}
    runs = list(schedule(results.plan))
    pending = [run for run in runs if (run.workload, run.configuration, run.round) not in finished]
    if not pending:
        return
    with (
        WiredSwitch(devargs) if devargs else Switch() as switch,
        peer.connected(switch) as load_maker,
        closing(Testbed(switch, results.plan.platform)) as testbed,
    ):
        servers = {WORKLOADS[name].server for name in results.plan.cells} - {"bulk"}
        generators = {
            f"load for {name} by": load_maker.generators[name] for name in sorted(servers)
        }
        wire = {
            "wire": devargs or "veth",
            "peer's congestion control": load_maker.congestion_control,
        }
        _note_setup(results, wire | generators)
        start = time.monotonic()
        for count, run in enumerate(pending, 1):
            results.runs.append(_attempt(testbed, load_maker, run, results.plan.mib))
            results.save(file)
            left = (time.monotonic() - start) / count * (len(pending) - count)
            _progress(results.runs[-1], len(results.runs), len(runs), left)


def _run_section(results: Results, name: str) -> None:
    say(f"==> Measuring {name}")
    if name == "cipher":
        results.cipher = list(cipher.measure([]))
        return
    error = ""
    with redirect_stdout(io.StringIO()) as text:
        try:
            status = importlib.import_module(f"{micro.__name__}.{name}").main([])
        except BifrostError as failure:
            status, error = 1, str(failure)
    results.sections[name] = Section(text.getvalue(), status, error)


def _open(options: argparse.ArgumentParser, chosen: argparse.Namespace) -> tuple[Results, Path]:
    if bool(chosen.peer) != bool(chosen.dpdk_port):
        options.error("--peer and --dpdk-port go together")
    if chosen.name is not None and not re.fullmatch(r"\w[\w.+-]{0,99}", chosen.name, re.ASCII):
        options.error("--name takes up to 100 letters, digits and ._+-")
    now = datetime.now(UTC)
    file = DIRECTORY / f"{chosen.name or f'{now:%Y%m%d-%H%M%S}'}.json"
    if not chosen.resume:
        if file.exists():
            raise BifrostError(f"{paths.on_host(file)} exists; use --resume or another --name")
        return Results(make_plan(chosen), f"{now:%Y-%m-%d}"), file
    planning = ("only", "full", "configs", "rounds", "mib", "platform")
    if any(getattr(chosen, option) for option in planning):
        options.error("--resume keeps the workloads and sizes that the results began with")
    if chosen.name and not file.exists():
        raise BifrostError(f"{paths.on_host(file)} does not exist")
    file = file if chosen.name else newest()
    results = load(file)
    if results.line != lines.chosen():
        name = results.line.name
        raise BifrostError(f"cannot resume: the results are of Linux {name}; use KERNEL={name}")
    choose_platform(results.plan.platform)
    return results, file


def main(arguments: list[str]) -> int:
    """Measure, store and report. A run with an error fails it; a missed target does not."""
    options = parser()
    chosen = options.parse_intermixed_args(arguments)
    results, file = _open(options, chosen)
    _build(results)
    try:
        _run_workloads(results, file, chosen.dpdk_port)
        for name in results.plan.sections:
            earlier = results.sections.get(name)
            if not (results.cipher if name == "cipher" else earlier and not earlier.error):
                _run_section(results, name)
                results.save(file)
    except BaseException:
        if file.exists():
            say(f"==> The runs so far are kept. To go on, use --resume --name {file.stem}")
        raise
    render.publish(results, file.with_suffix(".html"), profile=chosen.profile)
    say(f"Results: {paths.on_host(file)}")
    return int(bool(tables.errors(results)))
