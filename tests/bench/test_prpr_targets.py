# SPDX-License-Identifier: BSD-3-Clause
"""Which PMD results `make bench-prpr` calls a miss."""

import pytest
from bifrost.bench.micro.prpr import BULK_MERGE_RATIO, CASES, pmd_row
from bifrost.bench.micro.prpr_pmd import Cost


@pytest.mark.parametrize(
    ("kind", "ratios", "missed"),
    [
        ("bulk", (1.1, 1.2, 1.22, 1.3), False),
        ("bulk-offloaded", (0.9, 0.99, 1.02, 1.05), False),
        ("bulk-offloaded", (0.9, 1.01, 1.02, 1.05), True),
        ("acks", (1.0, 1.02, 1.04, 1.1), False),
        ("acks", (1.0, 1.02, 1.06, 1.1), True),
    ],
)
def test_verdicts(kind, ratios, missed):
    cases = [case for case in CASES if case.kind == kind]
    assert cases
    for case in cases:
        merged = BULK_MERGE_RATIO if case.merges else 1
        off = Cost(100, 1, preempted=False, round_trips=(2000,))
        pairs = [(Cost(100 * ratio, merged, preempted=False), off) for ratio in ratios]
        assert pmd_row(case, "", pairs).missed == missed
