# SPDX-License-Identifier: BSD-3-Clause
"""One guest for each file of tests."""

import pytest

from support.host import Host
from support.leaks import renew_ring


@pytest.fixture(scope="module")
def host(boot):
    with boot(zcio="32M", port={"prpr": "on"}) as guest, Host(guest) as running:
        yield running


@pytest.fixture
def small_buffers(host):
    renew_ring(host.guest)
