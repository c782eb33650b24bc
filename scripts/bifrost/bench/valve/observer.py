# SPDX-License-Identifier: BSD-3-Clause
"""The observer on the wire, who tries to read the spy's bits.

It is given every advantage: it knows when each bit's slot began, and it learns from a run of known
bits on the same link just before the secret ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...lab.wiretap import Seen
from .spy import SLOT_NS

type Numbers = NDArray[np.float64]

# Offsets in an Ethernet frame with IPv4.
TOS, TTL = 15, 22
FEATURES = ("packets", "bytes", "span", "longest gap", "jitter", "lateness", "TOS", "TTL")


class Guess(NamedTuple):
    """One decoder's reading of the secret bits."""

    decoder: str
    bits: list[int]
    accuracy: float


def _lateness(times: NDArray[np.int64], period_ns: int) -> Numbers:
    """Return how far each frame is from the valve's grid, without the rare long delays."""
    phases = np.exp(2j * np.pi * (times % period_ns) / period_ns)
    offsets = np.angle(phases / phases.mean()) * period_ns / (2 * np.pi)
    clipped: Numbers = np.clip(offsets, *np.percentile(offsets, [5, 95]))
    return clipped


def features(frames: Sequence[Seen], starts: Sequence[int], period_ns: int) -> Numbers:
    """Return a row for each slot: FEATURES, and then each tick's lateness beside the others'.

    The valve's period is no secret.
    """
    times = np.array([frame.time for frame in frames], dtype=np.int64)
    lateness = _lateness(times, period_ns)
    rows = []
    for start in starts:
        first, end = np.searchsorted(times, [start, start + SLOT_NS])
        seen = frames[first:end]
        gaps = np.diff(times[first:end]) if seen[1:] else np.zeros(1)
        jitter = np.median(np.abs(gaps - np.median(gaps)))
        timing = (gaps.sum(), gaps.max(), jitter, lateness[first:end].mean() if seen else 0)
        fields = (max((frame.start[at] for frame in seen), default=0) for at in (TOS, TTL))
        ticks = np.zeros(SLOT_NS // period_ns)
        if seen:
            late = lateness[first:end]
            ticks[(times[first:end] - start) // period_ns] = late - np.median(late)
        rows.append((len(seen), sum(frame.length for frame in seen), *timing, *fields, *ticks))
    return np.array(rows, dtype=np.float64)


def _by_threshold(values: Numbers, known: Numbers) -> list[int]:
    """Split the values where that suits the known bits best, and read the rest by that."""
    learnt, unknown = values[: len(known)], values[len(known) :]
    cuts = np.unique(learnt)
    scores = ((learnt > cuts[:, None]) == known).mean(axis=1)
    best = np.abs(scores - 0.5).argmax()
    return list(map(int, (unknown > cuts[best]) ^ (scores[best] < 1 / 2)))


def _combined(rows: Numbers, known: Numbers) -> Numbers:
    """Return the linear mix of the features' ranks that predicts the known bits best."""
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in rows.T])
    inputs = np.column_stack([ranks / len(rows), np.ones(len(rows))])
    mixed: Numbers = inputs @ np.linalg.lstsq(inputs[: len(known)], known)[0]
    return mixed


def best_guess(rows: Numbers, known_bits: Sequence[int], secret: Sequence[int]) -> Guess:
    """Try a decoder for each feature, one for all and one for the ticks. Return the luckiest."""
    known = np.array(known_bits, dtype=np.float64)
    signals = {name: rows[:, column] for column, name in enumerate(FEATURES)}
    signals["all together"] = _combined(rows[:, : len(FEATURES)], known)
    signals["tick by tick"] = _combined(rows[:, len(FEATURES) :], known)
    guesses = []
    for name, values in signals.items():
        bits = _by_threshold(values, known)
        guesses.append(Guess(name, bits, float(np.equal(bits, secret).mean())))
    return max(guesses, key=lambda guess: guess.accuracy)


def distance(one: Sequence[int], other: Sequence[int]) -> float:
    """Return the two-sample Kolmogorov-Smirnov statistic."""
    points = np.concatenate([one, other])
    first, second = (
        np.searchsorted(np.sort(each), points, side="right") / len(each) for each in (one, other)
    )
    return float(np.abs(first - second).max())
