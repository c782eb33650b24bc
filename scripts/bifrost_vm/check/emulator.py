# SPDX-License-Identifier: BSD-3-Clause
"""QEMU."""

from ..errors import LaunchError
from ..program import run
from ..qemu import GUEST_OBJECTS
from .finding import FAIL, OK, Finding

RELEASES = {"snp": "9.1", "tdx": "10.1"}


def check_qemu(program: str, platform: str) -> Finding:
    """Ask QEMU what it can do, since distributions add features to older releases."""
    try:
        version = run([program, "--version"]).partition("\n")[0]
        objects = run([program, "-object", "help"]).split()
    except LaunchError as error:
        return Finding("qemu", FAIL, str(error), "install qemu-system-x86")
    if platform in GUEST_OBJECTS and GUEST_OBJECTS[platform] not in objects:
        seen = f"{version} has no {GUEST_OBJECTS[platform]}"
        return Finding("qemu", FAIL, seen, f"install QEMU {RELEASES[platform]} or later")
    return Finding("qemu", OK, version)
