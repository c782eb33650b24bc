# SPDX-License-Identifier: BSD-3-Clause
"""The PMD benchmark keeps apart what it measured on near cores and on far ones."""

from bifrost.bench.micro.prpr_pmd import Cost, by_placement


def pair(on, off):
    return tuple(Cost(1, 1, preempted=False, round_trips=(trip, trip)) for trip in (on, off))


def test_a_pair_that_saw_both_placements_is_left_out():
    near, far = [pair(1600, 1700)] * 6, [pair(4000, 4500)] * 20
    assert by_placement([*near, pair(1600, 4000), *far]) == {"near": near, "far": far}


def test_one_placement_is_not_split_at_its_noise():
    pairs = [pair(trip, trip) for trip in range(4000, 5000, 50)]
    assert by_placement(pairs) == {"": pairs}
