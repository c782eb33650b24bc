# SPDX-License-Identifier: BSD-3-Clause
"""docs/results.json: the figures that the manual shows, each with its own date and machine."""

import json
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ...errors import BifrostError
from . import typed_json
from .plots import Bars
from .tables import Table

VERSION = 1
# The section of the guests' workloads. The others are named as `make bench` names them.
WORKLOADS = "workloads"


@dataclass(frozen=True)
class Measurement:
    """What one command gave for one section of the results page, rounded as it is shown."""

    section: str
    # What tells it from others of its section, such as a kernel line or a processor.
    # It stays until a newer measurement has the same.
    variant: str
    command: str
    date: str
    machine: str
    # Of workloads, the first table has the speed-ups, and every row starts with a workload.
    tables: list[Table] = field(default_factory=list)
    # What a benchmark printed, if it lays out its own tables.
    text: str = ""
    notes: list[str] = field(default_factory=list)
    bars: Bars = field(default_factory=dict)

    @property
    def workloads(self) -> list[str]:
        """The workloads that it has figures for."""
        return [row[0] for row in self.tables[0].rows] if self.section == WORKLOADS else []

    def without(self, workloads: list[str]) -> "Measurement":
        """Return it with no figure for those workloads."""
        tables = [table.without(workloads) for table in self.tables]
        bars = {name: each for name, each in self.bars.items() if name not in workloads}
        return replace(self, tables=[table for table in tables if table.rows], bars=bars)


@dataclass(frozen=True)
class _File:
    version: int
    measurements: list[Measurement]


def workload_variant(line: str, platform: str) -> str:
    """Return the variant of workloads. Instructions are the same on any processor."""
    return f"Linux {line}, {platform}"


def updated(measurements: list[Measurement], new: Measurement) -> list[Measurement]:
    """Put in a new measurement, and take out only the figures that it has measured again."""
    same = [(old.section, old.variant) == (new.section, new.variant) for old in measurements]
    if not any(same):
        return [*measurements, new]
    kept = []
    for index, old in enumerate(measurements):
        if index == same.index(True):
            kept.append(new)
        if not same[index]:
            kept.append(old)
        elif set(old.workloads) - set(new.workloads):
            kept.append(old.without(new.workloads))
    return kept


def load(file: Path) -> list[Measurement]:
    """Read the file."""
    try:
        stored: _File = typed_json.convert(_File, typed_json.parse(file.read_bytes()))
    except (OSError, ValueError) as error:
        raise BifrostError(f"cannot read {file.name}: {error}") from error
    if stored.version != VERSION:
        raise BifrostError(f"{file.name} has version {stored.version}; this reads {VERSION}")
    return stored.measurements


def text(measurements: list[Measurement]) -> str:
    """Return the file's content. Each row of a table is one line, so that a diff can be read."""
    spread = json.dumps(asdict(_File(VERSION, measurements)), indent=1, ensure_ascii=False)
    innermost_list = r"\[\n(?:.*[^\[{\n]\n)+? *\]"
    return re.sub(innermost_list, lambda found: re.sub(r"\n *", "", found[0]), spread) + "\n"
