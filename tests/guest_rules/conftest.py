# SPDX-License-Identifier: BSD-3-Clause
"""A stock guest, shared by the tests of a module."""

import pytest

from support.host import Host
from support.rules import loaded

# Spelled out, so that no test depends on the shipped defaults.
PORT = {
    "prpr": "on",
    "prpr-max-segments": 60,
    "prpr-timeout-us": 300,
    "prpr-irq-interval-us": 700,
    "prpr-max-timeout-us": 5000,
}


@pytest.fixture(scope="module")
def booted(boot):
    with boot(kernel="stock", port=PORT) as running:
        yield running


@pytest.fixture
def guest(booted):
    """Each test finds the port's own rules in force. Turning PRPR off forgets the guest's."""
    booted.switch.set_options(booted.port, {"prpr": "off"})
    booted.switch.set_options(booted.port, PORT)
    return booted


@pytest.fixture(scope="module")
def host(booted):
    with Host(booted) as handle:
        yield handle


@pytest.fixture
def module(guest):
    with loaded(guest):
        yield
