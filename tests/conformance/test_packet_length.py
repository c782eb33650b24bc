# SPDX-License-Identifier: BSD-3-Clause
"""check_pkt_larger judges a guest's TSO packet by the frames that it will become."""

import re

import pytest

from conformance.checks import flows

FRAME = 1514
SIZE = 1 << 18
# Meters count what takes each branch. A flow's own counters are credited with both.
FITS, TOO_LARGE = 1, 2


@pytest.fixture(autouse=True)
def _meters(switch):
    for meter in (FITS, TOO_LARGE):
        switch.ofctl("add-meter", "-OOpenFlow13", f"meter={meter},pktps,band=type=drop,rate=999999")
    yield
    switch.ofctl("del-meters", "-OOpenFlow13")


def metered(switch, meter):
    shown = switch.ofctl("meter-stats", "-OOpenFlow13", f"meter={meter}")
    return [int(re.search(rf"{unit}_in_count:(\d+)", shown)[1]) for unit in ("packet", "byte")]


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
@pytest.mark.parametrize(("limit", "verdict"), [(FRAME, FITS), (FRAME - 1, TOO_LARGE)])
def test_a_tso_packet_is_as_long_as_its_segments(switch, host, family, limit, verdict):
    with (
        flows(
            switch,
            f"in_port={host.guest.port},actions=check_pkt_larger({limit})->reg0[0],resubmit(,1)",
            f"table=1,reg0=0,actions=meter:{FITS},output:wire",
            f"table=1,reg0=1,actions=meter:{TOO_LARGE},output:wire",
        ),
        host.connect(getattr(host.guest, family)) as connection,
    ):
        connection.check_send(host.rng.randbytes(SIZE))
        oversized, _ = metered(switch, TOO_LARGE)
        packets, size = metered(switch, verdict)
    assert bool(oversized) == (verdict == TOO_LARGE), oversized
    # Only TSO packets can be so long.
    assert size > FRAME * packets
