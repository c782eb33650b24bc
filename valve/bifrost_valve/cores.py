# SPDX-License-Identifier: BSD-3-Clause
"""Whether the regularizer has a core to itself.

Linux moves other work to a shared core when the sandbox keeps the rest busy. That costs ticks, so
an observer who only counts packets would see the sandbox's load (V1).
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .config import Section

CPUS = Path("/sys/devices/system/cpu")
PROC = Path("/proc")
# Without this, the queues of the sandbox's disks may interrupt the core.
NO_QUEUE_INTERRUPTS = re.compile(r"\bisolcpus=\S*\bmanaged_irq\b")


def _cpus(file: Path) -> set[int]:
    """Read a list such as 0-3,8."""
    ranges = (part.split("-") for part in file.read_text().replace(",", " ").split())
    return {cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)}


def _listed(cpus: Iterable[int]) -> str:
    return ",".join(map(str, sorted(cpus)))


def _spared_interrupts(core: set[int]) -> bool:
    default = int((PROC / "irq/default_smp_affinity").read_text().replace(",", ""), 16)
    queues = NO_QUEUE_INTERRUPTS.search((PROC / "cmdline").read_text())
    return bool(queues) and not any(default >> cpu & 1 for cpu in core)


def _sharing(valve: Section, online: set[int]) -> str | None:
    """Say what else may run on the regularizer's core, and how to end that."""
    core = _cpus(CPUS / f"cpu{valve['outside-cpu']}/topology/thread_siblings_list")
    if valve["inside-cpu"] in core:
        return "it shares a core with inside-cpu; use another core"
    if "hypervisor" in (PROC / "cpuinfo").read_text().split():
        return "this is a VM, whose host may run other CPUs on that core; use a real machine"
    if 0 in core:
        return "Linux sends interrupts to the core of CPU 0; use another core"
    isolated = _cpus(CPUS / "isolated")
    if core <= isolated and _spared_interrupts(core):
        return None
    quiet, others = _listed(isolated | core), _listed(online - isolated - core)
    return (
        "other programs or interrupts may use its core; boot Linux with "
        f"`isolcpus=managed_irq,domain,{quiet} nohz_full={quiet} irqaffinity={others}`"
    )


def warnings(valve: Section) -> Iterator[str]:
    """Raise if the CPUs will not do, and otherwise give the risks that the file has accepted."""
    online = _cpus(CPUS / "online")
    for key in ("inside-cpu", "outside-cpu"):
        if valve[key] not in online:
            raise valve.fault(key, f"use one of this machine's {len(online)} CPUs, from 0 up")
    if sharing := _sharing(valve, online):
        leak = f"the sandbox's load would show in the packets' timing, since {sharing}"
        if valve["isolated-core"] == "yes":
            raise valve.fault("outside-cpu", f"{leak}, or accept the leak with isolated-core = no")
        yield str(valve.fault("outside-cpu", leak))
    if valve["wait"] == "sleep":
        yield str(valve.fault("wait", "the packets' timing then shows how busy this machine is"))
