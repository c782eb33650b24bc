# SPDX-License-Identifier: BSD-3-Clause
"""A boot is slow, above all with sanitizers, so all of these tests share three guests."""

from contextlib import contextmanager

import pytest
from bifrost.lab.guest import Guest

from support import fixtures
from support.guests import ASSERTION, HOSTILE, booted, machine
from support.host import Host
from support.leaks import renew_ring
from support.paths import Paths

ATTACKED = {"kernel": HOSTILE, "zcio": "16M", "memory_mib": 512, "port": {"prpr": "on"}}

shared_switch, host = fixtures.shared_switch, fixtures.host


@pytest.fixture(scope="package")
def shared_host(shared_switch):
    with booted(shared_switch, **ATTACKED) as guest, Host(guest) as running:
        yield running


@pytest.fixture(scope="module")
def small_buffers(shared_host):
    renew_ring(shared_host.guest)


@pytest.fixture(scope="package")
def paths(shared_switch, shared_host):
    """Ways to a second guest, which has WireGuard and IPsec even where this machine does not."""
    plain = {"kernel": HOSTILE, "confidential": False, "memory_mib": 512}
    with booted(shared_switch, 3, **plain) as guest, Host(guest) as far:
        yield Paths(shared_host, far)


@pytest.fixture(scope="package")
def boot_control(shared_switch):
    """Boot a guest in which CONFIG_ZCIO_DEBUG's assertions may trip, but nothing else.

    A `spoiled` one may report anything.
    """

    @contextmanager
    def control_guest(number=5, *, spoiled=False, **fields):
        with Guest(shared_switch, machine(**{**ATTACKED, **fields}), number) as guest:
            yield guest
            if spoiled:
                return
            reports = guest.kernel_reports()
            tripped = guest.console.read_text(errors="replace").count(ASSERTION)
            assert len(guest.reportable.findall(reports)) == tripped, reports

    return control_guest


@pytest.fixture(scope="package")
def control(boot_control):
    """For controls that leave a guest unfit for the other tests."""
    with boot_control(4) as guest, Host(guest) as running:
        yield running
