# SPDX-License-Identifier: BSD-3-Clause
"""An interrupt that falls due while its ring is unmapped arrives later, with no more traffic."""

import pytest
from bifrost.lab.process import wait_for

from prpr.frontend import FRAME, RECEIVE, RINGS, SEND, Frontend, bare_switch

PORT = "quiet"


@pytest.fixture
def switch():
    with bare_switch("unmap.c") as running:
        yield running


def test_both_rings_get_their_interrupt(switch):
    with Frontend(switch, PORT, {"prpr": "on"}) as guest:
        switch.ofctl("add-flow", f"in_port={PORT},actions=in_port")
        # Each of these sends interrupts too, and could stand in for the one under test.
        wait_for("the HELLO", lambda: guest.used(RECEIVE))
        log = switch.vswitchd.log
        wait_for("both rings", lambda: log.read_text().count("changed to 'enabled'") >= len(RINGS))

        unmapped = switch.directory / "unmapped"
        unmapped.mkdir()
        guest.send(FRAME)
        wait_for("the frame's return", lambda: (guest.used(SEND), guest.used(RECEIVE)) == (1, 2))
        wait_for("both attempts", lambda: all((unmapped / str(ring)).exists() for ring in RINGS))
        for ring in RINGS:
            guest.interrupted(ring)

        # The PMD keeps writing to it, so it cannot be removed in place.
        unmapped.rename(unmapped.with_name("mapped"))
        wait_for("the send completion's interrupt", lambda: guest.interrupted(SEND))
        wait_for("the received frame's interrupt", lambda: guest.interrupted(RECEIVE))
