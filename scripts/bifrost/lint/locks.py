# SPDX-License-Identifier: BSD-3-Clause
"""Clang's thread-safety analysis, on the OVS glue. GCC, which builds OVS, ignores annotations."""

from collections.abc import Iterator
from pathlib import Path

from .. import cache
from ..build import ovs
from ..build.source import OVS
from ..steps import output, step
from .files import OVS_GLUE
from .tool import findings


def check(files: list[Path]) -> Iterator[str]:
    """Check each source file against the headers of the configured OVS tree."""
    dpdk = output(["pkg-config", "--cflags", "libdpdk"]).split()
    glue = [file for file in files if file.suffix == ".c" and file.is_relative_to(OVS_GLUE)]
    with cache.locked(OVS.work_dir("patched")), step("Checking the OVS glue's locks") as current:
        tree = ovs.prepared(current)
        includes = (f"-I{tree / name}" for name in (".", "include", "lib", "lib/libprpr/include"))
        clang = ["clang", "-fsyntax-only", "-Wthread-safety", "-Werror", *includes, *dpdk]
        found = list(findings([*clang, file] for file in glue))
    yield from found
