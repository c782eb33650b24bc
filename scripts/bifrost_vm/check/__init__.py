# SPDX-License-Identifier: BSD-3-Clause
"""The host check. It changes nothing, and names each missing prerequisite with its fix."""

from collections.abc import Iterator

from ..ovs import Ovs
from ..platforms import Host
from ..vm import QEMU, Vm
from . import emulator, firmware, guest, kernel, switch
from .finding import Finding


def for_platform(host: Host, ovs: Ovs, platform: str) -> Iterator[Finding]:
    """Check what any Bifrost guest on a platform needs."""
    yield from kernel.check(host, platform)
    yield emulator.check_qemu(QEMU, platform)
    yield from switch.check(ovs, confidential=platform != "kvm", prpr=True)
    yield from guest.check_sharing(host)


def for_guest(host: Host, ovs: Ovs, vm: Vm) -> Iterator[Finding]:
    """Check what one guest needs."""
    yield from kernel.check(host, vm.platform)
    yield emulator.check_qemu(vm.qemu, vm.platform)
    if vm.encrypted and vm.firmware:
        yield from firmware.check(
            vm.firmware, vm.platform, kernel_hashes=vm.kernel_hashes, kernel=vm.kernel
        )
    prpr = vm.port.get("prpr", "off") != "off"
    yield from switch.check(ovs, confidential=vm.confidential, prpr=prpr, bridge=vm.bridge)
    yield from guest.check(host, vm)
