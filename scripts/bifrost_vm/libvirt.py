# SPDX-License-Identifier: BSD-3-Clause
"""A guest as a libvirt domain."""

import string
import xml.etree.ElementTree as ET
from typing import Optional

from .description import DescriptionError
from .vm import QEMU, ROOT_TAG, SNP_POLICY, TDX_ATTRIBUTES, TX_RING, Vm

QEMU_NAMESPACE = "http://libvirt.org/schemas/domain/qemu/1.0"


def _add(
    parent: ET.Element, tag: str, text: Optional[object] = None, /, **attributes: object
) -> ET.Element:
    child = ET.SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})
    child.text = None if text is None else str(text)
    return child


def _boot(domain: ET.Element, vm: Vm) -> None:
    system = _add(domain, "os")
    _add(system, "type", "hvm", arch="x86_64", machine="q35")
    if vm.firmware:
        _add(system, "loader", vm.firmware, type="rom", stateless="yes")
    _add(system, "kernel", vm.kernel)
    if vm.initrd:
        _add(system, "initrd", vm.initrd)
    _add(system, "cmdline", vm.cmdline)
    _add(_add(domain, "features"), "acpi")


def _processor(domain: ET.Element, vm: Vm) -> None:
    model, *removed = vm.cpu_model.split(",-")
    mode = {"host": "host-passthrough", "max": "maximum"}.get(model, "custom")
    _add(domain, "vcpu", vm.cpus)
    cpu = _add(domain, "cpu", mode=mode)
    if mode == "custom":
        # Another model would change the measurement.
        _add(cpu, "model", model, fallback="forbid")
    _add(cpu, "topology", sockets=vm.nodes, cores=vm.cpus // vm.nodes, threads=1)
    for feature in removed:
        _add(cpu, "feature", policy="disable", name=feature)
    if vm.nodes > 1:
        numa, size = _add(cpu, "numa"), vm.memory_mib // vm.nodes
        for node in range(vm.nodes):
            _add(numa, "cell", id=node, cpus=vm.node_cpus(node), memory=size, unit="MiB")


def _memory(domain: ET.Element, vm: Vm) -> None:
    _add(domain, "memory", vm.memory_mib, unit="MiB")
    backing = _add(domain, "memoryBacking")
    _add(backing, "source", type="memfd")
    _add(backing, "access", mode="shared")


def _storage(devices: ET.Element, vm: Vm) -> None:
    if vm.root_directory:
        export = _add(devices, "filesystem", type="mount", accessmode="squash", multidevs="remap")
        _add(export, "source", dir=vm.root_directory)
        _add(export, "target", dir=ROOT_TAG)
        _add(export, "readonly")
    for number, disk in enumerate(vm.disks):
        element = _add(devices, "disk", type="file", device="disk")
        _add(element, "driver", name="qemu", type=disk.format)
        _add(element, "source", file=disk.path)
        _add(element, "target", dev=f"vd{string.ascii_lowercase[number]}", bus="virtio")


def _network(devices: ET.Element, vm: Vm) -> None:
    interface = _add(devices, "interface", type="vhostuser")
    _add(interface, "mac", address=vm.mac)
    _add(interface, "source", type="unix", path=vm.socket, mode="server")
    _add(interface, "target", dev=vm.name)
    # On a PCI Express port this has no legacy interface.
    _add(interface, "model", type="virtio")
    iommu = "on" if vm.confidential else "off"
    rings = {"rx_queue_size": vm.rx_ring, "tx_queue_size": TX_RING}
    _add(interface, "driver", queues=vm.queues, iommu=iommu, **rings)
    _add(interface, "rom", enabled="no")


def _devices(domain: ET.Element, vm: Vm) -> None:
    devices = _add(domain, "devices")
    if vm.qemu != QEMU:
        if "/" not in vm.qemu:
            raise DescriptionError(f"libvirt does not search for qemu = {vm.qemu}; give its path")
        _add(devices, "emulator", vm.qemu)
    _storage(devices, vm)
    _network(devices, vm)
    serial = _add(devices, "serial", type="file" if vm.console else "pty")
    if vm.console:
        _add(serial, "source", path=vm.console, append="on")
    _add(devices, "controller", type="usb", model="none")
    _add(devices, "memballoon", model="none")


def _protection(domain: ET.Element, vm: Vm) -> None:
    if vm.platform == "snp":
        hashes = "yes" if vm.kernel_hashes else "no"
        security = _add(domain, "launchSecurity", type="sev-snp", kernelHashes=hashes)
        _add(security, "cbitpos", vm.cbit)
        _add(security, "reducedPhysBits", 1)
        _add(security, "policy", f"{SNP_POLICY:#x}")
    elif vm.platform == "tdx":
        security = _add(domain, "launchSecurity", type="tdx")
        _add(security, "policy", f"{TDX_ATTRIBUTES:#x}")
        if vm.quote_socket:
            _add(security, "quoteGenerationService", path=vm.quote_socket)


def domain_xml(vm: Vm) -> str:
    """Return the domain of a guest that came from a description."""
    domain = ET.Element("domain", type="qemu" if vm.platform == "emulated" else "kvm")
    _add(domain, "name", vm.name)
    for part in (_memory, _processor, _boot, _devices, _protection):
        part(domain, vm)
    if vm.qemu_options:
        domain.set("xmlns:qemu", QEMU_NAMESPACE)
        extra = _add(domain, "qemu:commandline")
        for word in vm.qemu_options:
            _add(extra, "qemu:arg", value=word)
    ET.indent(domain)
    return ET.tostring(domain, encoding="unicode")
