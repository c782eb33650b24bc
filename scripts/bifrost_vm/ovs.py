# SPDX-License-Identifier: BSD-3-Clause
"""The host's Open vSwitch, through its own tools."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Optional

from .program import run

TIMEOUT = "--timeout=120"


def plain(value: Any) -> Any:  # noqa: ANN401
    """Turn OVSDB's JSON into a dict, a list or a single value."""
    if not isinstance(value, list):
        return value
    return dict(value[1]) if value[0] == "map" else value[1]


def pairs(column: str, values: Mapping[str, object]) -> list[str]:
    """Return the arguments that set keys of a column. ovs-vsctl's strings are JSON's."""
    return [f"{column}:{key}={json.dumps(str(value))}" for key, value in values.items()]


@dataclass(frozen=True)
class Ovs:
    """`database` is ovs-vsctl's --db, and `target` is ovs-appctl's --target."""

    database: Optional[str] = None
    target: Optional[str] = None

    def vsctl(self, *arguments: str) -> str:
        """Run ovs-vsctl."""
        place = [f"--db={self.database}"] if self.database else []
        return run(["ovs-vsctl", TIMEOUT, *place, *arguments])

    def appctl(self, *arguments: str) -> str:
        """Run ovs-appctl."""
        place = [f"--target={self.target}"] if self.target else []
        return run(["ovs-appctl", TIMEOUT, *place, *arguments])

    def rows(self, table: str) -> list[dict[str, Any]]:
        """Return a table."""
        listing = json.loads(self.vsctl("--format=json", "list", table))
        return [dict(zip(listing["headings"], map(plain, row))) for row in listing["data"]]

    def row(self, table: str, name: str) -> Optional[dict[str, Any]]:
        """Return the row of that name, if there is one."""
        return next((row for row in self.rows(table) if row["name"] == name), None)
