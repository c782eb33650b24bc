# SPDX-License-Identifier: BSD-3-Clause
"""Many TLS connections, and large pools. bench/micro/scale.py measures what they cost."""

import pytest
from bifrost.lab import crowd, usage
from bifrost.lab.counters import counting

from support.leaks import assert_all_back
from support.pool import SYSFS
from support.prpr import counting as switch_counting

pytestmark = pytest.mark.full

# The pool and the guest's memory, in MiB. The guest clears its pool, so the host needs that much.
SIZES = [
    pytest.param((512, 1536), id="512M"),
    pytest.param((5120, 8192), id="5G"),
]


@pytest.fixture(scope="module", params=SIZES)
def guest(boot, request):
    pool, memory = request.param
    with boot(zcio=f"{pool}M", memory_mib=memory, port={"prpr": "on"}) as running:
        assert running.read(f"{SYSFS}/reason") == ""
        assert int(running.read(f"{SYSFS}/size_bytes")) == pool << 20
        yield running


@pytest.mark.parametrize("count", [100, 1000])
def test_every_connection_is_zero_copy(guest, count):
    size = count * crowd.MESSAGE
    with (
        crowd.gathered(guest, count) as connections,
        counting(guest) as zcio,
        switch_counting(guest) as prpr,
        connections.backlog(),
    ):
        assert usage.pool_pages(guest) * usage.PAGE_SIZE > 0.9 * size
    assert zcio["rx_zero_copy_bytes"] > 0.95 * size, +zcio
    assert zcio["tx_zero_copy_bytes"] > 0.95 * size, +zcio
    assert prpr["merged_packets"] > 0
    assert_all_back(guest)
