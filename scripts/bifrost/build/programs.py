# SPDX-License-Identifier: BSD-3-Clause
"""The C programs that programs/Makefile builds, and the lab's certificate."""

import shlex
from pathlib import Path
from typing import Union

from .. import cache, paths
from ..steps import output
from .ovs import LIBPRPR
from .source import package_version

SOURCES = paths.CHECKOUT / "programs"
MAKEFILE = SOURCES / "Makefile"


def _make(source: Path, flags: tuple[str, ...], *more_inputs: Union[str, Path]) -> Path:
    name = source.stem

    def fill(product: Path) -> None:
        # The caller may itself run under make, whose options and variables are not for this one.
        make = ["env", "-u", "MAKEFLAGS", "make", "-f", str(MAKEFILE)]
        words = shlex.join(flags).replace("$", "$$")
        output([*make, f"SOURCE={source}", f"EXTRA={words}", name], product)

    headers = sorted(source.parent.glob("*.h"))
    key = cache.digest(MAKEFILE, source, *headers, *flags, package_version("gcc-14"), *more_inputs)
    return cache.entry(paths.PRODUCTS / f"{name}-{key}", fill) / name


def compile_c(source: Path, *flags: str) -> Path:
    """Return the program of any one C file, at a path that guests and the peer can both run."""
    return _make(source, flags)


def build(name: str, *flags: str) -> Path:
    """Return one of the programs in programs/."""
    (source,) = SOURCES.rglob(f"{name}.c")
    if source.parent.name == "dpdk":
        return _make(source, flags, LIBPRPR, package_version("libdpdk-dev"))
    return _make(source, flags)


def stream() -> Path:
    """Return the program at both ends of a transfer."""
    return build("stream")


def certificate() -> Path:
    """Return a self-signed certificate with its key. It protects nothing."""

    def fill(product: Path) -> None:
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 9999"
        output(
            [*request.split(), "-subj", "/CN=lab", "-keyout", "lab.pem", "-out", "lab.pem"], product
        )

    return cache.entry(paths.PRODUCTS / "certificate", fill) / "lab.pem"
