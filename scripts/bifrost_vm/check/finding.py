# SPDX-License-Identifier: BSD-3-Clause
"""The result of one check."""

from collections.abc import Iterable
from typing import NamedTuple

OK, WARN, FAIL, SKIP = "ok", "warn", "fail", "skip"


class Finding(NamedTuple):
    """What was seen, and what to do if that is not good."""

    name: str
    status: str
    seen: str
    fix: str = ""


def judge(name: str, good: object, seen: str, fix: str, otherwise: str = FAIL) -> Finding:
    """Return a finding that has a fix only if it needs one."""
    return Finding(name, OK, seen) if good else Finding(name, otherwise, seen, fix)


def failed(findings: Iterable[Finding]) -> bool:
    """Tell whether any is a failure."""
    return any(finding.status == FAIL for finding in findings)


def table(findings: Iterable[Finding]) -> str:
    """Lay findings out for a terminal."""
    lines = []
    for finding in findings:
        status = FAIL.upper() if finding.status == FAIL else finding.status
        lines.append(f"{status:<5} {finding.name:<20} {finding.seen}")
        if finding.fix:
            lines.append(f"{'':<26} fix: {finding.fix}")
    return "\n".join(lines)
