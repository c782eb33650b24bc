# SPDX-License-Identifier: BSD-3-Clause
"""OVS-DPDK with PRPR."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from .. import cache, paths
from ..steps import Step, output, step
from .source import OVS, package_version

LIBPRPR = paths.CHECKOUT / "ovs-dpdk-prpr/libprpr"
WARNINGS = ("-Wall", "-Wextra", "-Wshadow", "-Wmissing-prototypes", "-Werror")
LINKER_FLAGS = ("-l", "-L", "-Wl,")
PROGRAMS = (
    "vswitchd/ovs-vswitchd",
    "ovsdb/ovsdb-server",
    "ovsdb/ovsdb-tool",
    "utilities/ovs-appctl",
    "utilities/ovs-ofctl",
    "utilities/ovs-vsctl",
)
SCHEMA = "vswitchd/vswitch.ovsschema"
CONFIGURE = (
    "--with-dpdk=shared",
    "--prefix=/usr",
    "--localstatedir=/var",
    "--sysconfdir=/etc",
    "--enable-afxdp",
    "--enable-libcapng",
    "--enable-ssl",
    "CC=ccache gcc",
    # The lab runs the program that is packaged, so it is hardened as Debian's is.
    "CFLAGS=-O2 -fstack-protector-strong -fstack-clash-protection -fcf-protection",
    "CPPFLAGS=-D_FORTIFY_SOURCE=2",
    "LDFLAGS=-Wl,-z,relro,-z,now",
)


def _configured(current: Step) -> Path:
    tree = OVS.patched(link=False)
    stamp = tree / ".bifrost-configured"
    if not stamp.exists() or stamp.read_text() != repr(CONFIGURE):
        current.run(["autoreconf", "--install", "--force"], cwd=tree)
        current.run(["./configure", *CONFIGURE], cwd=tree)
        # Objects do not depend on their flags.
        current.run(["make", "mostlyclean"], cwd=tree)
        stamp.write_text(repr(CONFIGURE))
    return tree


def prepared(current: Step) -> Path:
    """Return the build tree, ready to compile in. Hold cache.locked() on it while you do."""
    tree = _configured(current)
    # Automake generates its sources only on the way to `all`, which builds far more.
    rule = tree / ".bifrost-generated.mk"
    rule.write_text("generated: $(BUILT_SOURCES)\n")
    jobs = f"-j{os.process_cpu_count()}"
    current.run(["make", jobs, "-f", "Makefile", "-f", rule, "generated"], cwd=tree)
    return tree


def _compile(product: Path) -> None:
    with cache.locked(OVS.work_dir("patched")), step("Building OVS-DPDK") as current:
        tree = prepared(current)
        current.run(["make", f"-j{os.process_cpu_count()}", *PROGRAMS], cwd=tree)
        for name in (*PROGRAMS, SCHEMA):
            shutil.copy(tree / name, product)


def build() -> Path:
    """Return a directory that holds OVS's programs and its database schema."""
    tools = map(package_version, ("libdpdk-dev", "gcc-14"))
    key = cache.digest(OVS.upstream_key, OVS.changes_key(), *CONFIGURE, *PROGRAMS, *tools)
    product = cache.entry(paths.PRODUCTS / f"ovs-{key}", _compile)
    cache.publish(product / "ovs-vswitchd", "ovs-vswitchd")
    return product


def suite_tree() -> Path:
    """Return a fresh copy of the build tree, in which OVS's test suite blocks no other build."""
    copy = OVS.work_dir("suite")
    with cache.locked(OVS.work_dir("patched")), step("Preparing OVS's test suite") as current:
        cache.remove(copy)
        current.run(["cp", "-a", _configured(current), copy])
        # The suite finds its programs and keys by the absolute paths that configure records.
        current.run(["./configure", *CONFIGURE], cwd=copy)
    return copy


def libprpr(compiler: str, *flags: str) -> Path:
    """Return libprpr.a, compiled with `flags` for linking into a program."""
    cflags = " ".join(("-g", *WARNINGS, *flags))

    def fill(product: Path) -> None:
        variables = (f"O={product}", f"CC={compiler}", f"CFLAGS={cflags}", "PIC=")
        output(["make", f"-j{os.process_cpu_count()}", "static", *variables], LIBPRPR)

    tools = (output([compiler, "--version"]), package_version("libdpdk-dev"))
    key = cache.digest(LIBPRPR, cflags, *tools)
    return cache.entry(paths.PRODUCTS / f"libprpr-{key}", fill) / "libprpr.a"


def with_libprpr(compiler: str, sources: Sequence[Path], *flags: str) -> Path:
    """Return a program made of libprpr and `sources`, and named after the first of them."""
    name = sources[0].stem
    directories = sorted({source.parent for source in sources})
    library = libprpr(compiler, *(flag for flag in flags if not flag.startswith(LINKER_FLAGS)))

    def fill(product: Path) -> None:
        dpdk = output(["pkg-config", "--cflags", "libdpdk"]).replace("-I", "-isystem").split()
        includes = [f"-I{path}" for path in (LIBPRPR / "include", LIBPRPR / "src", *directories)]
        options = ["-g", "-D_GNU_SOURCE", *WARNINGS, *dpdk, *includes]
        output([compiler, *options, "-o", product / name, *sources, library, *flags])

    headers = [header for directory in directories for header in sorted(directory.glob("*.h"))]
    # The library's path holds a key for its own source, the compiler and DPDK.
    key = cache.digest(str(library), *sources, *headers, *flags)
    return cache.entry(paths.PRODUCTS / f"{name}-{key}", fill) / name
