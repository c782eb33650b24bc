# SPDX-License-Identifier: BSD-3-Clause
"""The file in which an operator describes a guest. docs/launcher.md lists its keys."""

import difflib
import hashlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from . import settings, values
from .errors import LaunchError
from .platforms import PLATFORMS
from .settings import Heading, Setting, SettingsError
from .vm import ROOT_TAG, Vm

# The versions differ only in the default of `prpr`.
DEFAULT_PRPR = {"1": "on", "2": "guest"}
VERSION = "2"
REQUIRED = ("name", "platform", "kernel")
SOCKETS = Path("/run/bifrost")
# Keys that mean something on one platform only.
ONLY_ON = {"cbit": "snp", "kernel-hashes": "snp", "quote-socket": "tdx"}
PATHS = ("firmware", "kernel", "initrd", "root-directory", "socket", "quote-socket", "console")
# Keys whose values are not cut short at a # or ; that follows no space.
FREE_TEXT = {*PATHS, "disk", "qemu", "qemu-options", "append", "zcio", "name", "bridge", "cpu"}
# Fields of Vm that are not named after their keys.
FIELDS = {"memory": "memory_mib"}
NINEP_ROOT = f"root={ROOT_TAG} rootfstype=9p ro rootflags=trans=virtio,cache=loose,msize=512000"

# OVS's own limits.
PRPR_NUMBERS = {
    "prpr-max-segments": (1, 256),
    "prpr-timeout-us": (0, 50000),
    "prpr-irq-interval-us": (0, 50000),
    "prpr-max-timeout-us": (0, 50000),
    "prpr-queue-budget": (8, 4096),
    "prpr-port-budget": (8, 4096),
}
MAX_DISKS = 16
MAX_SOCKET_BYTES = 107
# Linux's 2,047, less the " initrd=initrd" that OVMF adds.
MAX_CMDLINE = 2033
# What the guest kernel keeps private: this much, and a quarter of its memory.
MIN_PRIVATE_MIB = 128


class DescriptionError(LaunchError):
    """A description that cannot be used."""


def _readers(directory: Path) -> dict[str, Callable[[str], Any]]:
    path = partial(values.path, directory=directory)
    # OpenFlow cuts longer names short.
    name = values.matching("[A-Za-z0-9][A-Za-z0-9_.-]{0,14}", "1 to 15 letters, digits, _ . or -")
    return {
        "version": str,
        "name": name,
        "platform": values.choice(*PLATFORMS),
        "confidential": values.flag,
        **dict.fromkeys(PATHS, path),
        "append": values.kernel_words,
        "zcio": values.pool,
        "cpu": values.cpu,
        "cpus": values.whole(1, 255),
        "memory": values.memory,
        "nodes": values.whole(1, 16),
        "disk": partial(values.disk, directory=directory),
        "mac": values.mac,
        "bridge": name,
        "queues": values.whole(1, 128),
        "rx-ring": lambda text: int(values.choice("256", "512", "1024")(text)),
        "prpr": values.choice("off", "guest", "on"),
        **{key: values.whole(*limits) for key, limits in PRPR_NUMBERS.items()},
        "cbit": values.whole(32, 63),
        "kernel-hashes": values.flag,
        "qemu": lambda text: str(path(text)) if "/" in text else text,
        "qemu-options": values.shell_words,
    }


def _settings(file: Path) -> Iterator[Setting]:
    for line in settings.parse(file, settings.load(file), FREE_TEXT):
        if isinstance(line, Heading):
            heading = settings.shown(f"[{line.name}]")
            raise SettingsError(f"{file}:{line.line}: {heading}: write key = value")
        if not line.text.replace("\t", " ").isprintable():
            raise line.fault("use printable characters, and save the file as UTF-8")
        # Spaces inside the quotes could be meant only in a file's name.
        yield (
            line if line.key in {*PATHS, "disk", "qemu"} else line._replace(text=line.text.strip())
        )


def _check_version(file: Path, lines: list[Setting]) -> None:
    """Do this first, since another version may have other keys."""
    versions = [line for line in lines if line.key == "version"]
    if not versions:
        raise DescriptionError(f"{file}: no version; add the line: version = {VERSION}")
    if versions[0].text not in DEFAULT_PRPR:
        raise versions[0].fault(f"this launcher reads versions {' and '.join(DEFAULT_PRPR)} only")


def _values(file: Path, lines: list[Setting]) -> dict[str, Any]:
    readers = _readers(file.parent)
    found: dict[str, Any] = {"disks": ()}
    for line in lines:
        if line.key not in readers:
            likely = difflib.get_close_matches(line.key, readers, cutoff=0.7)
            raise line.fault(f"no such key; use {' or '.join(likely) or ', '.join(readers)}")
        if line.key in found:
            first = next(other for other in lines if other.key == line.key)
            raise line.fault(f"line {first.line} has set this already")
        if not line.text.strip():
            raise line.fault("give a value, or remove the line")
        try:
            value = readers[line.key](line.text)
        except ValueError as error:
            raise line.fault(str(error)) from error
        if line.key == "disk":
            found["disks"] += (value,)
        else:
            found[line.key] = value
    if missing := [key for key in REQUIRED if key not in found]:
        raise DescriptionError(f"{file}: add a line for: {', '.join(missing)}")
    return found


def _vm(found: dict[str, Any]) -> Vm:
    name = found["name"]
    port = {key: value for key, value in found.items() if key.startswith("prpr")}
    given = {
        FIELDS.get(key, key.replace("-", "_")): value
        for key, value in found.items()
        if key not in port and key != "version"
    }
    defaults: dict[str, Any] = {
        "confidential": found["platform"] != "kvm",
        "defaults": "console=ttyS0" + (f" {NINEP_ROOT}" if "root-directory" in found else ""),
        "zcio": "128M",
        "mac": "52:54:00:" + hashlib.sha256(name.encode()).digest()[:3].hex(":"),
        "socket": SOCKETS / f"{name}.sock",
        "port": {"prpr": DEFAULT_PRPR[found["version"]], **port},
    }
    return Vm(**{**defaults, **given})


def _platform_conflicts(vm: Vm) -> Iterator[tuple[str, str]]:
    if vm.encrypted and not vm.confidential:
        yield "confidential", f"{vm.platform} is always confidential; use platform = kvm"
    if vm.encrypted and not vm.firmware:
        yield "platform", "add a line for: firmware"
    if vm.platform == "tdx" and vm.cpu_model != "host":
        yield "cpu", "TDX allows only host"
    if vm.platform == "emulated" and vm.cpu_model == "host":
        yield "cpu", "host needs KVM; use max or a named model"


def _conflicts(vm: Vm) -> Iterator[tuple[str, str]]:
    """Give each rule that the values break together, with the keys to blame, likeliest first."""
    yield from _platform_conflicts(vm)
    if vm.cpus % vm.nodes or vm.memory_mib % vm.nodes:
        yield "nodes", f"use a number that divides {vm.cpus} CPUs and {vm.memory_mib} MiB"
    if len(os.fsencode(vm.socket)) > MAX_SOCKET_BYTES:
        yield "socket", f"use a path of at most {MAX_SOCKET_BYTES} bytes"
    if len(vm.cmdline) > MAX_CMDLINE:
        yield "append", f"the whole command line is at most {MAX_CMDLINE} characters"
    if len(vm.disks) > MAX_DISKS:
        yield "disk", f"use at most {MAX_DISKS} disks"
    if vm.name == vm.bridge:
        yield "name", "use a name other than the bridge's"
    pool = values.pool_mib(vm.zcio or "")
    private = max(MIN_PRIVATE_MIB, vm.memory_mib // 4)
    # The firmware keeps a little, so the guest sees less than the whole.
    if pool and pool + private >= vm.memory_mib:
        yield (
            "zcio memory",
            f"a pool of {pool} MiB must leave more than {private} of the {vm.memory_mib} MiB",
        )


def _load(file: Path) -> Vm:
    lines = list(_settings(file))
    _check_version(file, lines)
    vm = _vm(_values(file, lines))
    by_key = {line.key: line for line in lines}
    for key, platform in ONLY_ON.items():
        if key in by_key and vm.platform != platform:
            raise by_key[key].fault(f"this is for platform = {platform} only")
    for keys, allowed in _conflicts(vm):
        raise next(by_key[key] for key in keys.split() if key in by_key).fault(allowed)
    return vm


def load(file: Path) -> Vm:
    """Return the guest that a file describes. The files that it names need not exist."""
    try:
        return _load(file)
    except OSError as error:
        raise DescriptionError(f"{file}: {error.strerror}") from error
    except SettingsError as error:
        raise DescriptionError(str(error)) from error
