# SPDX-License-Identifier: BSD-3-Clause
"""Tests that depend on what the chosen line of Linux has."""

import pytest
from bifrost.build.source import LINE
from bifrost.lines import LINES


def has(feature):
    assert any(feature in line.lacks for line in LINES.values())
    return feature not in LINE.lacks


def needs(feature):
    return pytest.mark.skipif(not has(feature), reason=f"Linux {LINE.name} has no {feature}")
