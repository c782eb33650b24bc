# SPDX-License-Identifier: BSD-3-Clause
"""Allocations that fail in the guest, on the debug kernel."""

import errno

import pytest

from faults.rig import running
from faults.table import DEBUGFS, cases
from support.marks import needs_debug
from support.records import MAX_PAYLOAD, TLS12, TLS13

pytestmark = needs_debug


@pytest.fixture(scope="module")
def rig():
    with running("debug", cpus=1) as started:
        yield started


@pytest.mark.parametrize("fault", cases(debug_kernel=True))
def test_nothing_is_lost_or_leaked(rig, fault):
    rig.trial([fault])
    rig.assert_all_back()


@pytest.mark.parametrize("version", [TLS12, TLS13], ids=["1.2", "1.3"])
def test_each_allocation_of_a_read_fails_in_turn(rig, version):
    host, errors = rig.host, []
    data = host.rng.randbytes(MAX_PAYLOAD)
    read = host.remote.module("faults.in_guest").read_with_fault
    with (
        host.counting() as counts,
        host.setting(f"{DEBUGFS}/failslab/ignore-gfp-wait", 0, 1),
        host.setting(f"{DEBUGFS}/fail_page_alloc/ignore-gfp-wait", 0, 1),
    ):
        for nth in range(1, 100):
            with host.connect() as connection:
                connection.use_tls(version).queue(connection.encode(data))
                got, error, struck = read(connection.inside, len(data), nth)
            assert got == (b"" if error else data)
            if not struck:
                break
            errors.append(error)
    assert not struck
    assert not error
    assert errno.ENOMEM in errors
    assert counts["rx_zero_copy_bytes"] > 0
    rig.assert_all_back()
