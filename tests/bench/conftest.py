# SPDX-License-Identifier: BSD-3-Clause
"""Keeps the tests' results out of build/bench."""

import pytest
from bifrost.bench.report import render, results
from bifrost.bench.suite import evaluation


@pytest.fixture
def results_directory(tmp_path, monkeypatch):
    for module in (render, results, evaluation):
        monkeypatch.setattr(module, "DIRECTORY", tmp_path)
    return tmp_path
