# SPDX-License-Identifier: BSD-3-Clause
"""A guest as QEMU's command line."""

import json
from collections.abc import Mapping
from typing import Optional

from .vm import ROOT_TAG, SNP_POLICY, TDX_ATTRIBUTES, TX_RING, Vm

# The class of QEMU's object that protects a guest.
GUEST_OBJECTS = {"snp": "sev-snp-guest", "tdx": "tdx-guest"}


def _option(kind: str, properties: Mapping[str, object]) -> str:
    """Join properties. QEMU reads a doubled comma as part of the value."""
    pairs = (f"{name}={str(value).replace(',', ',,')}" for name, value in properties.items())
    return ",".join([kind, *pairs])


def _switch(value: bool) -> str:
    return "on" if value else "off"


def _protection(vm: Vm) -> list[str]:
    if not vm.encrypted:
        return []
    guest: dict[str, object] = {"qom-type": GUEST_OBJECTS[vm.platform], "id": "cc0"}
    if vm.platform == "snp":
        guest["cbitpos"] = vm.cbit
        guest["reduced-phys-bits"] = 1
        guest["policy"] = SNP_POLICY
        guest["kernel-hashes"] = vm.kernel_hashes
    else:
        guest["attributes"] = TDX_ATTRIBUTES
        if vm.quote_socket:
            guest["quote-generation-socket"] = {"type": "unix", "path": str(vm.quote_socket)}
    # This also puts every virtio device behind the DMA API, and turns SMM off.
    return ["-object", json.dumps(guest), "-machine", "confidential-guest-support=cc0"]


def _accelerator(vm: Vm) -> str:
    """Emulated CPUs take turns unless the guest says otherwise.

    QEMU 10.0 looks a TLB entry's device up in the newest memory map. If one CPU sizes a PCI BAR
    while another's thread touches a device, as at each boot, that finds the wrong one or aborts.
    """
    if vm.platform != "emulated":
        return "kvm"
    return f"tcg,thread={'multi' if vm.threaded else 'single'}"


def _memory(vm: Vm) -> list[str]:
    """OVS maps these backends. Preallocating them would double an encrypted guest's footprint."""
    options = ["-m", f"{vm.memory_mib}M"]
    size = vm.memory_mib // vm.nodes
    kind = "memory-backend-file" if vm.ram_file else "memory-backend-memfd"
    for node in range(vm.nodes):
        place = {"mem-path": vm.ram_file, "offset": f"{node * size}M"} if vm.ram_file else {}
        backend = {"id": f"ram{node}", "share": "on", **place, "size": f"{size}M"}
        options += ["-object", _option(kind, backend)]
        if vm.nodes > 1:
            options += ["-numa", f"node,memdev=ram{node},cpus={vm.node_cpus(node)}"]
    return options if vm.nodes > 1 else [*options, "-machine", "memory-backend=ram0"]


def _boot(vm: Vm) -> list[str]:
    # Private memory cannot be flash, so the firmware is one stateless file.
    files = {"-bios": vm.firmware, "-kernel": vm.kernel, "-initrd": vm.initrd}
    options = [word for flag, file in files.items() if file for word in (flag, str(file))]
    return [*options, "-append", vm.cmdline]


def _storage(vm: Vm) -> list[str]:
    options = []
    if vm.root_directory:
        export = {"id": "root", "path": vm.root_directory, "security_model": "none"}
        options += ["-fsdev", _option("local", {**export, "readonly": "on", "multidevs": "remap"})]
        options += ["-device", f"virtio-9p-pci,fsdev=root,mount_tag={ROOT_TAG}"]
    for number, disk in enumerate(vm.disks):
        file = {"driver": "file", "filename": str(disk.path)}
        node = {"node-name": f"disk{number}", "driver": disk.format, "file": file}
        options += ["-blockdev", json.dumps(node), "-device", f"virtio-blk-pci,drive=disk{number}"]
    return options


def _network(vm: Vm) -> list[str]:
    device = {
        "id": "nic",
        "netdev": "net",
        "mac": vm.mac,
        "romfile": "",
        "disable-legacy": "on",
        "iommu_platform": _switch(vm.confidential),
        "rx_queue_size": vm.rx_ring,
        "tx_queue_size": TX_RING,
        "mq": _switch(vm.queues > 1),
        "vectors": 2 * vm.queues + 2,
        **vm.nic,
    }
    return [
        *("-chardev", _option("socket", {"id": "vhost", "path": vm.socket, "server": "on"})),
        *("-netdev", f"vhost-user,id=net,chardev=vhost,queues={vm.queues}"),
        *("-device", _option("virtio-net-pci", device)),
    ]


def _console(vm: Vm) -> str:
    return (
        _option("file", {"path": vm.console, "append": "on"}) if vm.console else "stdio,signal=off"
    )


def command(vm: Vm, console: Optional[str] = None) -> list[str]:
    """Return the command line. `console` is a -chardev backend to use in place of the guest's."""
    return [
        *(vm.qemu, "-nodefaults", "-display", "none"),
        *("-machine", "q35,sata=off,smbus=off,i8042=off"),
        *_protection(vm),
        *("-accel", _accelerator(vm)),
        *("-cpu", vm.cpu_model, "-smp", f"{vm.cpus},sockets={vm.nodes}"),
        *_memory(vm),
        *_boot(vm),
        *_storage(vm),
        *_network(vm),
        *("-chardev", f"{console or _console(vm)},id=console", "-serial", "chardev:console"),
        *vm.qemu_options,
    ]
