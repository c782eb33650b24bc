# SPDX-License-Identifier: BSD-3-Clause
"""The valve's DPDK program, and programs that are linked with its library."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from .. import cache, paths
from ..steps import output
from . import ovs
from .source import package_version

SOURCE = paths.CHECKOUT / "valve"
LIBVALVE = SOURCE / "libvalve"
COMMAND = SOURCE / "bifrost-valve"
OPTIMIZED = ("gcc", "-O2", "-flto=auto")


def _make(target: str, compiler: str, flags: Sequence[str], *inputs: Path) -> Path:
    cflags = " ".join(("-g", *ovs.WARNINGS, *flags))

    def fill(product: Path) -> None:
        variables = [f"O={product}", f"CC=ccache {compiler}", f"CFLAGS={cflags}"]
        if target == "all":
            variables.append(f"PRPR_ARCHIVE={ovs.libprpr(compiler, *flags)}")
        output(
            ["env", "-u", "MAKEFLAGS", "make", "-k", f"-j{os.cpu_count()}", target, *variables],
            SOURCE,
        )

    tools = (output([compiler, "--version"]), *map(package_version, ("libdpdk-dev", "openssl")))
    key = cache.digest(SOURCE / "Makefile", LIBVALVE, *inputs, target, cflags, *tools)
    return cache.entry(paths.PRODUCTS / f"valve-{key}", fill)


def datapath() -> Path:
    """Return the DPDK program, which bifrost-valve looks for on PATH."""
    compiler, *flags = OPTIMIZED
    product = _make("all", compiler, flags, SOURCE / "datapath", ovs.LIBPRPR)
    return product / "bifrost-valve-datapath"


def with_libvalve(
    sources: Sequence[Path], compiler: str, *flags: str, included: Path | None = None
) -> Path:
    """Return a program made of `sources`, and named after the first of them.

    A source that defines all the functions of one of the library's files takes that file's place.
    With `included`, the sources can include DPDK's headers and the files of that directory.
    """
    name = sources[0].stem
    library = _make("library", compiler, flags) / "libvalve.a"

    def fill(product: Path) -> None:
        includes = [f"-I{LIBVALVE / folder}" for folder in ("include", "src")]
        if included:
            dpdk = output(["pkg-config", "--cflags", "libdpdk"]).split()
            includes += [f"-I{included}", *(re.sub("^-I", "-isystem", word) for word in dpdk)]
        options = ["-g", "-D_GNU_SOURCE", *ovs.WARNINGS, *includes, *flags]
        output([compiler, *options, "-o", product / name, *sources, library, "-lcrypto"])

    headers = [header for source in sources for header in sorted(source.parent.glob("*.h"))]
    headers += sorted(included.iterdir()) if included else []
    key = cache.digest(str(library), *(file.read_text() for file in (*sources, *headers)))
    return cache.entry(paths.PRODUCTS / f"{name}-{key}", fill) / name
