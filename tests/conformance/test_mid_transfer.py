# SPDX-License-Identifier: BSD-3-Clause
"""A guest that can no longer take merged packets stops getting them, and loses no data."""

import pytest
from bifrost.lab.process import wait_for

from support.merging import gro_hw_off, merged_in_a_stretch, streaming, xdp
from support.rules import PROMPTLY, in_force, loaded


@pytest.mark.parametrize("change", [gro_hw_off, xdp])
def test_merging_stops_and_resumes(host, change):
    guest = host.guest
    # With GRO off, the module would refuse merging, and leave that refusal to the next tests.
    gro = host.changed("ethtool -K eth0 gro on", "ethtool -K eth0 gro off")
    with gro, loaded(guest), streaming(host) as connection:
        assert merged_in_a_stretch(connection) > 0
        with change(host):
            wait_for("merging to stop", lambda: not in_force(guest)[1], PROMPTLY)
            assert merged_in_a_stretch(connection) == 0
        wait_for("merging to resume", lambda: in_force(guest)[1], PROMPTLY)
        assert merged_in_a_stretch(connection) > 0


def test_control_without_the_module_rx_gro_hw_stops_nothing(host):
    with streaming(host) as connection, gro_hw_off(host):
        assert merged_in_a_stretch(connection) > 0


def test_control_without_the_module_xdp_drops_merged_packets(host):
    def drops():
        statistics = host.guest.run("ethtool -S eth0").split()
        return int(statistics[statistics.index("rx_xdp_drops:") + 1])

    before = drops()
    with streaming(host), xdp(host):
        wait_for("a drop", lambda: drops() > before, PROMPTLY)
    assert in_force(host.guest)[:2] == ("port", True)
