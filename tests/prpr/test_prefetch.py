# SPDX-License-Identifier: BSD-3-Clause
"""PRPR reads a guest's ring outside the vhost library, but never memory that has gone."""

import signal
import struct

import pytest
from bifrost.lab.process import TIMEOUT, wait_for
from bifrost_vm.platforms import Host

from prpr.frontend import (
    FRAME,
    GUEST_CSUM,
    GUEST_TSO4,
    MRG_RXBUF,
    NET_SET_MTU,
    RECEIVE,
    SIZE,
    Frontend,
    bare_switch,
)
from support.prpr import MIB, transfer

PORT = "looped"
BURST = 8
# So large that a later, smaller mapping leaves its first pages unmapped.
ROOMY = 1 << 32
# Bulk TCP, so it goes to the engine. Copies of it do not merge, and each comes back.
SEGMENT = bytes.fromhex(
    "020000000002 020000000001 0800"
    "4500 0410 0000 4000 4006 0000 0a000001 0a000002"
    "0009 0009 00000001 00000001 5010 ffff 0000 0000"
) + bytes(1000)


def looped(switch, **shape):
    merging = GUEST_CSUM | GUEST_TSO4 | MRG_RXBUF
    guest = Frontend(switch, PORT, {"prpr": "on"}, features=merging, **shape)
    switch.ofctl("add-flow", f"in_port={PORT},actions=in_port")
    wait_for("the HELLO", lambda: guest.used(RECEIVE))
    wait_for("the ring", lambda: switch.can_send(PORT))
    return guest


def prefetches_in_a_burst(switch, guest, frame=SEGMENT):
    before, used = switch.prpr(PORT)["prefetches"], guest.used(RECEIVE)
    guest.send(frame, BURST)
    switch.vswitchd.wait_for("the frames' return", lambda: guest.used(RECEIVE) == used + BURST)
    return switch.prpr(PORT)["prefetches"] - before


@pytest.mark.parametrize("packed", ["off", "on"], ids=["split", "packed"])
def test_a_confidential_guests_buffers_are_prefetched(boot, packed):
    with boot(port={"prpr": "on"}, nic={"packed": packed}) as guest:
        assert guest.machine.confidential
        first = transfer(guest, "receive", 2 * MIB)
        guest.qmp("stop")
        guest.qmp("cont")
        for rise in (first, transfer(guest, "receive", 2 * MIB)):
            assert rise["prefetches"] > rise["merged_segments"] / 4 > 0


@pytest.mark.lab
def test_frames_that_cannot_merge_are_prefetched_for_except_on_amd():
    amd = Host().cpu("vendor_id") == "AuthenticAMD"
    with bare_switch() as switch, looped(switch) as guest:
        assert prefetches_in_a_burst(switch, guest, FRAME) == (0 if amd else BURST)


@pytest.mark.lab
def test_prefetching_follows_a_new_memory_table():
    with bare_switch() as switch, looped(switch, size=ROOMY) as guest:
        assert prefetches_in_a_burst(switch, guest) == BURST
        guest.share(SIZE)
        assert prefetches_in_a_burst(switch, guest) == BURST


@pytest.mark.lab
def test_control_an_unheard_memory_table_crashes_the_switch():
    with bare_switch("unhook.c") as switch, looped(switch, size=ROOMY) as guest:
        assert prefetches_in_a_burst(switch, guest) == BURST
        guest.share(SIZE)
        guest.send(SEGMENT, BURST)
        assert switch.vswitchd.process.wait(TIMEOUT) == -signal.SIGSEGV


@pytest.mark.lab
def test_a_failed_message_ends_prefetching_and_nothing_else():
    with bare_switch() as switch, looped(switch) as guest:
        assert guest.ask(NET_SET_MTU, struct.pack("<Q", 1500))
        assert prefetches_in_a_burst(switch, guest) == BURST
        assert not guest.ask(NET_SET_MTU, struct.pack("<Q", 1))
        assert guest.ask(NET_SET_MTU, struct.pack("<Q", 1500))
        assert prefetches_in_a_burst(switch, guest) == 0
