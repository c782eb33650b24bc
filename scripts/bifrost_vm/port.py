# SPDX-License-Identifier: BSD-3-Clause
"""A guest's port on the switch. Ports that others made are never changed."""

import fcntl
import os
from typing import Any, Optional

from .description import PRPR_NUMBERS
from .errors import LaunchError
from .ovs import Ovs, pairs
from .vm import Vm

# The key in external_ids that marks a port as the launcher's.
OWNER = "bifrost-vm"


def claim(vm: Vm) -> int:
    """Return a descriptor that keeps other launchers off the guest's socket while it is open."""
    try:
        vm.socket.parent.mkdir(parents=True, exist_ok=True)
        lock = os.open(f"{vm.socket}.lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise LaunchError(f"cannot write to {vm.socket.parent}: {error.strerror}") from error
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        os.close(lock)
        raise LaunchError(f"a guest is running on {vm.socket}; stop it first") from error
    return lock


def _own(ovs: Ovs, vm: Vm) -> Optional[dict[str, Any]]:
    interface = ovs.row("Interface", vm.name)
    if interface and OWNER not in interface["external_ids"]:
        raise LaunchError(f"OVS has a port {vm.name} that bifrost-vm did not make")
    return interface


def require_unused(ovs: Ovs, vm: Vm) -> None:
    """Refuse a port that a guest is using, such as one that libvirt started."""
    interface = _own(ovs, vm)
    if interface and interface["status"].get("status") == "connected":
        raise LaunchError(f"a guest is connected to port {vm.name}; stop it first")


def plug(ovs: Ovs, vm: Vm) -> None:
    """Make the port, or update it. Its number and its other settings, such as a VLAN, stay."""
    before = _own(ovs, vm)
    for other in ovs.rows("Interface"):
        if other["name"] != vm.name and other["options"].get("vhost-server-path") == str(vm.socket):
            raise LaunchError(f"port {other['name']} uses {vm.socket} already")
    if before and before["options"].get("vhost-server-path") != str(vm.socket):
        require_unused(ovs, vm)
    options = pairs("options", vm.port_options)
    ovs.vsctl(
        *("--may-exist", "add-port", vm.bridge, vm.name),
        *("--", "remove", "Interface", vm.name, "options", *PRPR_NUMBERS),
        *("--", "set", "Interface", vm.name, "type=dpdkvhostuserclient", *options),
        f"external_ids:{OWNER}=1",
    )
    after = ovs.row("Interface", vm.name)
    if after and after["error"]:
        if not before:
            ovs.vsctl("del-port", vm.name)
        raise LaunchError(f"OVS cannot open port {vm.name}: {after['error']}")


def unplug(ovs: Ovs, vm: Vm) -> None:
    """Remove the port, if it is there."""
    require_unused(ovs, vm)
    ovs.vsctl("--if-exists", "del-port", vm.name)
