# SPDX-License-Identifier: BSD-3-Clause
"""A stock guest with PRPR on, shared by the tests of a module."""

import pytest

from support.prpr import DEFAULTS


@pytest.fixture(scope="module")
def booted(boot):
    with boot(kernel="stock", port=DEFAULTS) as running:
        yield running


@pytest.fixture
def guest(booted):
    """Each test finds the port with `prpr=on` and no other option."""
    yield booted
    options = booted.switch.get(booted.port, "options")
    extra = [key for key in options if key.startswith("prpr") and key not in DEFAULTS]
    if extra:
        booted.switch.vsctl("remove", "Interface", booted.port, "options", *extra)
    booted.switch.set_options(booted.port, DEFAULTS)
