# SPDX-License-Identifier: BSD-3-Clause
"""Parameters that only `make test-full` runs."""

import pytest


def full(*values, **options):
    return pytest.param(*values, marks=pytest.mark.full, **options)


def sampled(cases, *kept):
    """Return every case as a parameter, of which `make test` runs those in `kept`."""
    cases = list(cases)
    assert all(case in cases for case in kept)
    return [
        case if case in kept else full(*(case if isinstance(case, tuple) else [case]))
        for case in cases
    ]
