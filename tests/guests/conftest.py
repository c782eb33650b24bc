# SPDX-License-Identifier: BSD-3-Clause
"""A guest with a small pool, and a stock one to compare it with, for all of these tests."""

from contextlib import contextmanager

import pytest

from guests.stalls import CGROUPS
from support import fixtures
from support.guests import booted
from support.host import Host

shared_switch, host = fixtures.shared_switch, fixtures.host


@contextmanager
def started(switch, number, **fields):
    with booted(switch, number, port={"prpr": "on"}, **fields) as guest, Host(guest) as running:
        guest.run(f"mkdir {CGROUPS}; mount -t cgroup2 none {CGROUPS}")
        running.tools.write(f"{CGROUPS}/cgroup.subtree_control", "+memory")
        yield running


@pytest.fixture(scope="package")
def shared_host(shared_switch):
    with started(shared_switch, 2, zcio="16M") as running:
        yield running


@pytest.fixture(scope="package")
def stock(shared_switch):
    with started(shared_switch, 3, kernel="stock") as running:
        yield running


@pytest.fixture(scope="package")
def roomy(shared_switch):
    """Its pool is large enough for the largest receive buffers."""
    with started(shared_switch, 4, zcio="128M") as running:
        yield running
