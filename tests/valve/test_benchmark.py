# SPDX-License-Identifier: BSD-3-Clause
"""The observer must be able to find a leak, and the commands must run."""

import random
import subprocess
import sys

import pytest
from bifrost.bench.valve import demo, observer, speed
from bifrost.bench.valve.spy import SLOT_NS
from bifrost.lab.wiretap import Seen

KNOWN = 500
LEAKS = {
    "nothing": lambda *_: (0, 1514, 0),
    "size": lambda bit, _: (0, 1514 - 4 * bit, 0),
    "delay": lambda bit, _: (100 * bit, 1514, 0),
    "which-tick-is-late": lambda bit, tick: (200 * (tick % 4 == 2 + bit), 1514, 0),
    "ecn": lambda bit, _: (0, 1514, bit),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_the_observer_finds_a_small_leak_and_invents_none(leak):
    generator = random.Random(1)
    bits = generator.choices((0, 1), k=KNOWN + 2000)
    frames = []
    for slot, bit in enumerate(bits):
        for tick in range(1, 9):
            delay, length, tos = LEAKS[leak](bit, tick)
            time = slot * SLOT_NS + tick * 120_000 + delay + generator.randrange(100)
            frames.append(Seen(time, length, bytes(15) + bytes([tos]) + bytes(9)))
    rows = observer.features(frames, range(0, len(bits) * SLOT_NS, SLOT_NS), 120_000)
    accuracy = observer.best_guess(rows, bits[:KNOWN], bits[KNOWN:]).accuracy
    assert accuracy < 0.53 if leak == "nothing" else accuracy > 0.99


def test_the_distance_is_the_largest_gap_between_two_distributions():
    assert observer.distance([1, 2, 3, 4], [3, 4, 5, 6]) == 0.5
    assert observer.distance([1, 1, 2], [2, 1, 1]) == 0


def test_the_cycle_benchmark_sends_what_it_counts():
    assert min(speed.cycles(1500, 2)) > 0


@pytest.mark.full
@pytest.mark.lab
@pytest.mark.parametrize(("target", "arguments"), [("demo", ""), ("bench", "--short")])
def test_the_commands_run(target, arguments, monkeypatch):
    monkeypatch.setenv("ARGS", arguments)
    argv = [sys.executable, "-m", "bifrost", f"{target}-valve"]
    shown = subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert shown.count("the valve") >= 3
    assert target == "bench" or demo.PLOT.stat().st_size
