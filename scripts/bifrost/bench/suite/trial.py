# SPDX-License-Identifier: BSD-3-Clause
"""One run of a workload on a guest. A run that did not take the paths it should is an error."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from ...errors import BifrostError
from ...lab import counters
from ...lab.guest import Guest
from ...lab.machine import Machine
from ...lab.measure import ZERO_COPY_SHARE
from ..configurations import VARIANTS
from ..report.results import Run
from ..workloads.catalogue import KIB, MIB, SMALLEST_SHARE, Workload
from ..workloads.generators import Job, Outcome
from . import profile
from .peer import Peer
from .testbed import Station

# Up to a receive buffer of a connection's first request can arrive before its kTLS keys are set.
EARLY_BYTES = 128 * KIB
# Enough small requests to use up the large buffers that an earlier workload left in both rings.
# What arrives in those is copied.
RING_TURNOVER = 6144
# Functions below this share of the cost are not stored by name.
SMALLEST_FUNCTION = 0.0003

# Reading the pool's peak also resets it.
MORE_COUNTERS = """
cd /sys/class/net/eth0/statistics
peak=/sys/kernel/mm/zcio/peak_bytes
grep -sH . rx_bytes tx_bytes $peak /sys/kernel/debug/swiotlb/io_tlb_used /proc/net/tls_stat || true
echo 0 >$peak || true
"""


def _counters(guest: Guest) -> Counter[str]:
    counts = counters.read(guest, MORE_COUNTERS)
    counts["merged_segments"] = guest.switch.prpr(guest.port).get("merged_segments", 0)
    return counts


def check(job: Job, machine: Machine, grown: Mapping[str, int], bounce_slots: int) -> None:
    """Raise unless the counters show that the guest did what its configuration is named for."""
    workload = job.workload
    payload = workload.payload(job.amount)
    ktls = workload.transport == "ktls"
    for side, size in payload.items():
        if (carried := grown[f"{side}_bytes"]) < size:
            raise BifrostError(f"the guest's {side} carried {carried} of {size} bytes")
        sockets = grown[f"Tls{side.title()}Sw"]
        if sockets < workload.connections if ktls else sockets:
            raise BifrostError(
                f"kTLS {side} was on for {sockets} of {workload.connections} connections"
            )
        direct = grown[f"{side}_zero_copy_bytes"]
        early = workload.connections * min(workload.value_bytes, EARLY_BYTES) * (side == "rx")
        if ktls and machine.zcio and direct < ZERO_COPY_SHARE * (size - early):
            reasons = {name: value for name, value in grown.items() if "copied" in name and value}
            raise BifrostError(
                f"zero copy was not in use: it took {direct / size:.0%} of {side}, "
                f"and the guest copied {reasons}"
            )
    if not machine.zcio and machine.confidential != bool(bounce_slots):
        raise BifrostError(f"the guest has {bounce_slots} bounce buffers in use")
    merging = bool(machine.port) and machine.port.get("prpr-max-segments") != 1
    large = not 0 < workload.value_bytes < SMALLEST_SHARE
    mergeable = "rx" in payload and large and workload.transport != "udp"
    if mergeable and merging != bool(grown["merged_segments"]):
        raise BifrostError(f"PRPR merged {grown['merged_segments']} segments")


def _work(station: Station, peer: Peer, job: Job) -> tuple[Counter[str], Outcome]:
    with counters.growth(station.work) as work:
        outcome = peer.run(job)
    return work, outcome


def _warm_up(station: Station, peer: Peer, job: Job, mib: int) -> None:
    station.serve(job.workload)
    # memcached keeps growing until each key has been set twice.
    least = 4 if job.workload.server == "memcached" else 1
    if 0 < job.workload.value_bytes < SMALLEST_SHARE and "rx" in job.workload.payload(1):
        least = RING_TURNOVER // job.workload.connections
    peer.run(replace(job, amount=max(least, job.workload.amount(max(1, mib // 8))), first=True))
    if job.workload.server == "redis":
        peer.run(replace(job.opening(), first=True))
    station.opening, _ = _work(station, peer, job.opening())
    station.warm_for = job.workload.name


def measure(station: Station, peer: Peer, run: Run, workload: Workload, mib: int) -> Run:
    """Return the run with its figures."""
    guest, machine = station.guest, VARIANTS[run.configuration]
    job = Job(workload, guest.ipv4, workload.amount(mib))
    station.set_port(machine.port)
    if station.warm_for != workload.name:
        _warm_up(station, peer, job, mib)

    before = _counters(guest)
    work, outcome = _work(station, peer, job)
    after = _counters(guest)
    grown = after.copy()
    grown.subtract(before)
    if reports := guest.kernel_reports():
        raise BifrostError(f"the guest's kernel complained:\n{reports}")
    check(job, machine, grown, before["io_tlb_used"])
    work.subtract(station.opening)
    if work.total() <= 0:
        raise BifrostError("the load cost less than opening its connections; raise --mib")

    payload = workload.payload(job.amount)
    size = sum(payload.values())
    figures = {
        "cost": work.total() / job.total,
        "mbit_per_second": size * 8e-6 / outcome.seconds,
        "packets_per_mib": sum(grown[f"{side}_packets"] for side in payload) * MIB / size,
        "interrupts_per_mib": grown["interrupts"] * MIB / size,
    }
    if machine.zcio:
        figures["peak_pool_bytes"] = after["peak_bytes"]
    if outcome.p50_ms is not None and outcome.p99_ms is not None:
        figures["requests_per_second"] = job.total / outcome.seconds
        figures |= {"p50_ms": outcome.p50_ms, "p99_ms": outcome.p99_ms}
    if not station.profiler:
        return replace(run, figures=figures)
    functions = {name: count / job.total for name, count in work.most_common()}
    least = SMALLEST_FUNCTION * figures["cost"]
    return replace(
        run,
        figures=figures,
        kinds=profile.by_kind(functions),
        functions={name: round(cost, 5) for name, cost in functions.items() if cost >= least},
    )
