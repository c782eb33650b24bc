# SPDX-License-Identifier: BSD-3-Clause
"""Sparse, on our kernel code. The debug kernel's configuration enables all of it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .. import cache
from ..build import kernel
from ..build.source import LINUX
from ..steps import step

FLAVOUR = "debug"
# Linux 7.3 uses these, and Debian 13's sparse does not know them.
STAND_INS = "-D__typeof_unqual__=__typeof__ '-D__builtin_strlen(s)=(sizeof(s)-1)'"
INCLUDE = re.compile(r'^#include ["<](?:.*/)?(.*)[">]', re.MULTILINE)
DIAGNOSTIC = re.compile(r"^(\S+?):\d+:\d+: (warning|error): .*", re.MULTILINE)


def _units(ours: dict[Path, Path]) -> set[Path]:
    """Return the C files to compile: ours, and those of Linux that have a header to themselves."""
    units = {name for name in ours if name.suffix == ".c"}
    covered = {part for file in ours.values() for part in INCLUDE.findall(file.read_text())}
    left = {name.name for name in ours if name.suffix == ".h"} - covered
    theirs = sorted(LINUX.changed_files().items(), key=lambda item: len(item[1]))
    # One is enough for a header. The shortest is least likely to have errors of its own.
    for name, content in theirs:
        if name.suffix == ".c" and (found := left.intersection(INCLUDE.findall(content.decode()))):
            units.add(name)
            left -= found
    return units


def _in_tree(name: str) -> Path:
    """Return the name in the source tree of a file that Kbuild has named."""
    return Path(os.path.normpath(name).removeprefix("../"))


def check(_files: list[Path]) -> Iterator[str]:
    """Report warnings in our files, and errors anywhere: after one, sparse stops warning."""
    ours = LINUX.overlay()
    units = _units(ours)
    if not units:
        return
    with cache.locked(kernel.work_dir(FLAVOUR)), step("Running sparse") as current:
        kernel.configure(current, FLAVOUR)
        kernel.make(current, FLAVOUR, "prepare")
        objects = sorted(str(unit.with_suffix(".o")) for unit in units)
        kernel.make(current, FLAVOUR, "C=2", f"CF={STAND_INS}", *objects)
        log = current.log.read_text(errors="replace")
    checked = set(map(_in_tree, re.findall(r"^\s+CHECK\s+(\S+)", log, re.MULTILINE)))
    for unit in sorted(units - checked):
        yield f"{unit}: sparse did not run on it"
    found = DIAGNOSTIC.finditer(log)
    yield from sorted(
        {each[0] for each in found if each[2] == "error" or _in_tree(each[1]) in ours}
    )
