# SPDX-License-Identifier: BSD-3-Clause
"""One guest for each file of tests."""

import pytest

from support.host import Host
from support.leaks import driver_unbound


@pytest.fixture(scope="module")
def host(boot):
    with boot(zcio="32M", port={"prpr": "on"}) as guest, Host(guest) as running:
        yield running


@pytest.fixture
def small_buffers(host):
    """A new ring. Earlier tests leave large buffers, out of which short packets are copied."""
    with driver_unbound(host.guest):
        pass
