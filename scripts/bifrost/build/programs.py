# SPDX-License-Identifier: BSD-3-Clause
"""One-file C programs for the lab, and the lab's certificate."""

from pathlib import Path

from .. import cache, paths
from ..steps import output
from .source import package_version

SOURCES = paths.CHECKOUT / "programs"
CFLAGS = ("-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE")


def compile_c(source: Path, *flags: str) -> Path:
    """Return the program, at a path that guests and the peer can both run."""

    def fill(product: Path) -> None:
        output(["gcc", *CFLAGS, "-o", product / source.stem, source, *flags])

    key = cache.digest(
        source, *sorted(source.parent.glob("*.h")), *CFLAGS, *flags, package_version("gcc-14")
    )
    return cache.entry(paths.PRODUCTS / f"{source.stem}-{key}", fill) / source.stem


def linked(name: str) -> Path:
    """Return one of the programs in programs/tls."""
    return compile_c(SOURCES / f"tls/{name}.c", "-lssl", "-lcrypto")


def stream() -> Path:
    """Return the program at both ends of a transfer."""
    return linked("stream")


def certificate() -> Path:
    """Return a self-signed certificate with its key. It protects nothing."""

    def fill(product: Path) -> None:
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 9999"
        output(
            [*request.split(), "-subj", "/CN=lab", "-keyout", "lab.pem", "-out", "lab.pem"], product
        )

    return cache.entry(paths.PRODUCTS / "certificate", fill) / "lab.pem"
