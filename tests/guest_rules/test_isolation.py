# SPDX-License-Identifier: BSD-3-Clause
"""One guest cannot read, change or forge another's rules, even on a switch that floods all.

Each attack has a control in which it succeeds.
"""

import socket
from contextlib import closing

import pytest
from bifrost.lab.process import wait_for
from bifrost.lab.switch import PEER_DEVICE

from guest_rules.frames import ACK, ETHERTYPE, GET, HELLO, RESET, SET, Frame, address
from support.host import Host
from support.rules import in_force, write

pytestmark = pytest.mark.usefixtures("module")

NONCE = b"attacker"
SECRET_TIMEOUT = 4321
VICTIMS = ("guest", True, 7, SECRET_TIMEOUT, 700)
# Another user of the EtherType. Once it has passed, nothing that was sent before it can arrive.
LAST = bytes(Frame(destination=b"\xff" * 6, magic=b"LAST"))


@pytest.fixture(scope="module")
def other(boot, switch):
    with boot(3, kernel="stock") as guest, Host(guest) as handle:
        switch.ofctl("add-flow", "priority=1,actions=flood")
        yield handle


@pytest.fixture
def attacker(other):
    with closing(other.remote.module("support.capture").Capture()) as capture:
        yield capture


@pytest.fixture
def victim(host):
    with closing(host.remote.module("support.capture").Capture()) as capture:
        yield capture


def set_modes(switch, victims, attackers):
    switch.set_options("vm2", {"prpr": victims})
    switch.set_options("vm3", {"prpr": attackers})


def heard_until(capture, wanted):
    heard = []

    def arrived():
        heard.extend(frame for _, frame in capture.drain())
        return any(map(wanted, heard))

    wait_for("a frame", arrived)
    return [frame for frame in heard if b"PRPR" in frame]


def disguises(frame, guest):
    tags = [[(0x8100, 0)], [(0x8100, 5)], [(0x88A8, 5), (0x8100, 6)], [(0x8100, 0)] * 8]
    return [
        bytes(frame),
        bytes(frame._replace(destination=address(guest.mac))),
        bytes(frame._replace(destination=b"\xff" * 6)),
        *(frame.tagged(*stack) for stack in tags),
    ]


def overheard(guest, victim, attacker):
    """Return the timeouts in the rule frames that reach the attacker as the victim sets its own."""
    write(guest, max_segments=7, timeout_us=SECRET_TIMEOUT)
    victim.send([LAST])
    return {Frame.parse(frame).timeout for frame in heard_until(attacker, LAST.__eq__)}


@pytest.mark.parametrize("attackers", ["on", "off"])
def test_rules_cannot_be_overheard(switch, guest, victim, attacker, attackers):
    set_modes(switch, "on", attackers)
    assert SECRET_TIMEOUT not in overheard(guest, victim, attacker)
    assert in_force(guest) == VICTIMS


def test_control_a_stock_switch_lets_them_be_overheard(switch, guest, victim, attacker):
    set_modes(switch, "off", "off")
    assert SECRET_TIMEOUT in overheard(guest, victim, attacker)


def test_a_get_in_the_victims_name_reads_only_the_senders_rules(switch, guest, victim, attacker):
    def timeout_told(sender):
        sender.send([bytes(Frame(operation=GET, source=address(guest.mac), nonce=NONCE))])
        answers = heard_until(sender, lambda frame: NONCE in frame)
        return next(Frame.parse(frame).timeout for frame in answers if NONCE in frame)

    set_modes(switch, "on", "on")
    write(guest, timeout_us=SECRET_TIMEOUT)
    assert timeout_told(attacker) == switch.prpr("vm3")["timeout-us"] != SECRET_TIMEOUT
    # The control.
    assert timeout_told(victim) == SECRET_TIMEOUT


@pytest.mark.parametrize("operation", [SET, RESET])
@pytest.mark.parametrize("attackers", ["on", "off"])
def test_rules_cannot_be_changed(switch, guest, victim, attacker, attackers, operation):
    set_modes(switch, "on", attackers)
    write(guest, max_segments=7, timeout_us=SECRET_TIMEOUT)
    request = Frame(operation=operation, source=address(guest.mac), nonce=NONCE, merge=0)
    attacker.send([*disguises(request, guest), LAST])
    assert not [frame for frame in heard_until(victim, LAST.__eq__) if NONCE in frame]
    assert in_force(guest) == VICTIMS
    # The control: on the victim's own port, the same frame works.
    victim.send([bytes(request)])
    heard_until(victim, lambda frame: NONCE in frame)
    assert in_force(guest) != VICTIMS


@pytest.mark.parametrize("origin", ["guest", "wire"])
@pytest.mark.parametrize(
    ("victims", "attackers", "protected"),
    [("on", "on", True), ("on", "off", True), ("off", "on", True), ("off", "off", False)],
)
def test_answers_cannot_be_forged(host, victim, attacker, origin, victims, attackers, protected):
    """The control is a switch with no PRPR port, where every forgery arrives."""
    set_modes(host.guest.switch, victims, attackers)
    answers = (Frame(operation=operation, nonce=NONCE) for operation in (ACK, HELLO))
    forgeries = [frame for answer in answers for frame in disguises(answer, host.guest)]
    if origin == "guest":
        attacker.send([*forgeries, LAST])
    else:
        with host.peer_socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
            for frame in (*forgeries, LAST):
                wire.sendto(frame, (PEER_DEVICE, ETHERTYPE))
    arrived = [frame for frame in heard_until(victim, LAST.__eq__) if NONCE in frame]
    assert len(arrived) == (0 if protected else len(forgeries))
