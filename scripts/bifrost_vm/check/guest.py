# SPDX-License-Identifier: BSD-3-Clause
"""What one guest needs of the host: its files, its memory, its processor and its rings."""

import math
import os
import re
from collections.abc import Iterator

from ..platforms import Host
from ..values import pool_mib
from ..vm import RX_RING, Vm
from . import memory
from .finding import FAIL, OK, WARN, Finding, judge

# The sizes of receive buffers, as choose_size() in kernel/net/zcio/ring.c picks them.
PAGE_KIB, LARGE_KIB = 4, (32, 16, 8)
# Every processor with SNP has VAES, but these models of QEMU's hide it.
WITHOUT_VAES = re.compile(r"EPYC(-IBPB|(-Rome)?(-v[0-9]+)?|-Milan(-v1)?)")
SHARED_BACKEND = re.compile(r'share=(on|yes|true)|"share": *true|memory-backend-(memfd|shm)')


def _files(vm: Vm) -> Iterator[Finding]:
    read = [file for file in (vm.firmware, vm.kernel, vm.initrd, vm.root_directory) if file]
    needs = [(file, os.R_OK, "read") for file in read]
    needs += [(disk.path, os.R_OK | os.W_OK, "write") for disk in vm.disks]
    if vm.console:
        needs.append((vm.console if vm.console.exists() else vm.console.parent, os.W_OK, "write"))
    faults = [f"cannot {verb} {file}" for file, mode, verb in needs if not os.access(file, mode)]
    images = (vm.firmware, vm.kernel, vm.initrd, *(disk.path for disk in vm.disks))
    # QEMU would refuse these too, but only after the port has been made.
    faults += [
        f"{file} is not a regular file"
        for file in images
        if file and os.access(file, os.F_OK) and not file.is_file()
    ]
    if (root := vm.root_directory) and os.access(root, os.F_OK) and not root.is_dir():
        faults.append(f"{root} is not a directory")
    for fault in faults:
        yield Finding("files", FAIL, fault, "correct the description, or the file's permissions")
    if not faults:
        yield Finding("files", OK, f"all {len(needs)} are there")


def _rings_mib(entries: int, pool: int) -> int:
    """Return the most that receive buffers take of a pool. Idle rings keep them."""
    share, held = (pool << 10) * 3 // 4, 0
    # A buffer of n pages is posted only while receiving holds under 1/n of its share.
    for size in LARGE_KIB:
        count = min(entries, (share * PAGE_KIB // size - held) // size)
        held, entries = held + count * size, entries - count
    return math.ceil((held + entries * PAGE_KIB) / 1024)


def _rings(vm: Vm) -> Iterator[Finding]:
    if vm.port.get("prpr", "off") != "off":
        seen = f"{vm.rx_ring} entries; a merged packet takes up to 45"
        yield judge("ring-size", vm.rx_ring >= RX_RING, seen, f"set rx-ring = {RX_RING}", WARN)
    if pool := pool_mib(vm.zcio or ""):
        entries = vm.queues * vm.rx_ring
        rings = _rings_mib(entries, pool)
        seen = f"receive rings keep up to {rings} of its {pool} MiB, even when idle"
        # In a pool of four pages for each entry, they take just under half.
        fix = f"set zcio = {4 * entries * PAGE_KIB >> 10}M"
        yield judge("pool-size", pool >= 2 * rings, seen, fix, WARN)


def check(host: Host, vm: Vm) -> Iterator[Finding]:
    """Check a guest that is about to start."""
    yield from _files(vm)
    yield from memory.check(host, vm)
    yield from _rings(vm)
    if vm.platform == "snp" and WITHOUT_VAES.fullmatch(vm.cpu_model):
        seen = f"{vm.cpu_model} hides VAES, so the guest gets a slower cipher"
        yield Finding("cpu", WARN, seen, "set cpu = EPYC-Milan-v2, or a later model")
    if vm.platform == "snp" and host.enabled("snp") and (cbit := host.cbit()):
        seen = f"the processor's is {cbit}"
        yield judge("cbit", cbit == vm.cbit, seen, f"set cbit = {cbit}")


def check_sharing(host: Host) -> Iterator[Finding]:
    """Find guests that others started with memory that OVS cannot map. Their link stays down."""
    for process in sorted(host.path("/proc").glob("[0-9]*")):
        program, *words = host.read(f"/proc/{process.name}/cmdline").split("\0")
        line = " ".join(words)
        if "qemu" in program and "vhost-user" in line and not SHARED_BACKEND.search(line):
            seen = f"QEMU process {process.name} uses vhost-user with private memory"
            fix = "use memory-backend-memfd,share=on, or libvirt's <access mode='shared'/>"
            yield Finding("shared-memory", WARN, seen, fix)
