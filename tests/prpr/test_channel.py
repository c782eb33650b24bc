# SPDX-License-Identifier: BSD-3-Clause
"""The host's end of the rule channel, driven by frames built from docs/rule-channel.md."""

import struct
from collections import namedtuple

from support.prpr import MIB, counting, helper, transfer

FRAME = struct.Struct("!6s6sH4sBBBx8sBxHIIBBHI10x")
Message = namedtuple(
    "Message",
    "destination source type magic version operation status nonce "
    "merge segments timeout interval mode state segments_cap time_cap",
    defaults=(
        *(bytes.fromhex("0180c200000e"), bytes.fromhex("020000000001"), 0x88B5, b"PRPR"),
        *(1, 1, 0, b"12345678", 0xFF, 0xFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0, 0, 0, 0),
    ),
)
GET, SET, RESET, ACK = 1, 2, 3, 4
BAD_VERSION, BAD_VALUE = 1, 3


def ask(guest, **fields):
    """Return the ACK, or None."""
    lines = guest.run([helper(), "exchange", FRAME.pack(*Message(**fields)).hex()]).split()
    answers = [Message(*FRAME.unpack(bytes.fromhex(line))) for line in lines]
    return next((answer for answer in answers if answer.operation == ACK), None)


def merges(guest):
    return transfer(guest, "receive", MIB)["merged_packets"] > 0


def test_a_guest_declines_and_resets(guest):
    assert ask(guest, operation=SET, merge=0).merge == 0
    assert guest.switch.prpr(guest.port)["merging"] == "no (the guest has declined)"
    assert not merges(guest)
    assert ask(guest, operation=RESET).merge == 1
    assert merges(guest)


def test_a_guest_asks_within_the_caps(guest):
    guest.switch.set_options(guest.port, {"prpr": "guest", "prpr-max-timeout-us": 900})
    assert ask(guest, operation=GET).merge == 0
    ack = ask(guest, operation=SET, nonce=b"abcdefgh", merge=1, segments=4, timeout=10**6)
    assert (ack.status, ack.nonce, ack.mode, ack.state) == (0, b"abcdefgh", 1, 0b111)
    assert (ack.segments, ack.timeout, ack.interval, ack.time_cap) == (4, 900, 900, 900)
    rise = transfer(guest, "receive", MIB)
    assert 0 < rise["merged_segments"] <= 4 * rise["merged_packets"]


def test_a_pause_forgets_the_rules(guest):
    ask(guest, operation=SET, segments=5)
    assert guest.switch.prpr(guest.port)["rules"] == "guest"
    guest.qmp("stop")
    guest.qmp("cont")
    assert merges(guest)
    assert ask(guest, operation=GET).segments == 64


def test_bad_requests_are_refused_and_counted(guest):
    with counting(guest) as rise:
        assert ask(guest, operation=SET, version=2, merge=0).status == BAD_VERSION
        assert ask(guest, operation=SET, segments=0).status == BAD_VALUE
        assert ask(guest, operation=SET, merge=0, destination=b"\xff" * 6) is None
    assert (rise["rule_refused"], rise["rule_malformed"]) == (2, 1)
    assert guest.switch.prpr(guest.port)["rules"] == "port"


def test_a_port_that_is_off_does_not_answer(guest):
    assert ask(guest, operation=GET)
    guest.switch.set_options(guest.port, {"prpr": "off"})
    assert ask(guest, operation=GET) is None
