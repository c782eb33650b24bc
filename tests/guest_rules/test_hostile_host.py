# SPDX-License-Identifier: BSD-3-Clause
"""The module against a backend that the test plays, on a switch with no PRPR port."""

import socket
import time

import pytest
from bifrost.lab.process import TIMEOUT, wait_for
from bifrost.lab.switch import PEER_DEVICE

from guest_rules.frames import BAD_ANSWERS, ETHERTYPE, HELLO, SET, Frame, address, non_answers
from support.rules import FILES, granted, loaded, read, settle

HELLOS = [Frame(operation=HELLO, segments=1)] * 5


class Backend:
    def __init__(self, guest, sock):
        self.guest, self.socket = guest, sock
        self.serial = 0

    def request(self):
        return Frame.parse(self.socket.recv(100))

    def provoke(self):
        """Change a rule, and return the request that follows."""
        self.serial += 1
        self.guest.run(f"echo {self.serial} >{FILES}/timeout_us")
        while (request := self.request()).timeout != self.serial:
            pass
        return request

    def send(self, *frames):
        """Return when the guest has handled the frames: it answers a ping that follows them."""
        for frame in frames:
            self.socket.send(bytes(frame))
        ping = f"! ping -c1 {self.guest.ipv4} >&2 || echo yes"
        wait_for("an answer to ping", lambda: self.guest.switch.run(ping))


@pytest.fixture(scope="module")
def backend(boot, switch):
    with boot(kernel="stock") as guest, loaded(guest):
        switch.ofctl("add-flow", "priority=1,actions=flood")
        # Until its next revalidation, the datapath would go on dropping the module's requests.
        switch.appctl("revalidator/purge")
        with switch.as_peer():
            sock = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        with sock:
            sock.bind((PEER_DEVICE, ETHERTYPE))
            sock.settimeout(TIMEOUT)
            yield Backend(guest, sock)


def test_a_request_is_as_documented_and_is_retried(backend):
    request = backend.provoke()
    unset = {"segments": 0xFFFF, "interval": 0xFFFFFFFF}
    hosts = dict.fromkeys(("mode", "state", "segments_cap", "time_cap"), 0)
    ours = {"source": address(backend.guest.mac), "nonce": request.nonce, "timeout": backend.serial}
    assert request == Frame(operation=SET, merge=1, **unset, **hosts, **ours)
    assert [backend.request() for _ in range(3)] == [request] * 3
    assert settle(backend.guest) == "unanswered"
    assert backend.provoke().nonce != request.nonce


def test_only_the_right_answer_counts_and_only_once(backend):
    ack = Frame(nonce=backend.provoke().nonce)
    backend.send(*non_answers(ack))
    assert settle(backend.guest) == "unanswered"
    backend.send(bytes(ack) + b"\xff" * 1000, ack._replace(segments=1))
    assert granted(backend.guest) == [1, 33, 44, 55]
    assert read(backend.guest, "timeout_us") == [str(backend.serial)]


def test_an_answer_to_an_earlier_request_is_ignored(backend):
    earlier, later = backend.provoke(), backend.provoke()
    backend.send(Frame(nonce=earlier.nonce, segments=1), Frame(nonce=later.nonce, segments=2))
    assert read(backend.guest, "granted_max_segments") == ["2"]


@pytest.mark.parametrize(("fields", "state"), BAD_ANSWERS, ids=str)
def test_a_bad_answer_grants_nothing(backend, fields, state):
    backend.send(Frame(nonce=backend.provoke().nonce, **fields))
    assert read(backend.guest, "state") == [state]


def test_hellos_leave_the_grant_alone(backend):
    def grant_after_hellos():
        nonce = backend.provoke().nonce
        backend.send(Frame(nonce=nonce), *HELLOS)
        while backend.request().nonce == nonce:
            pass
        guest = backend.guest
        return guest.finish(guest.start(["cat", f"{FILES}/granted_max_segments"])).stdout

    # Nobody answers the request that they prompt, so after 1.5 s the module shows no grant at all.
    assert wait_for("a grant", grant_after_hellos) == "33\n"


def test_a_flood_of_hellos_prompts_ten_requests_a_second_at_most(backend):
    backend.send(Frame(nonce=backend.provoke().nonce))
    start, nonces = time.monotonic(), set()
    for _ in range(100):
        backend.send(*HELLOS)
    backend.serial += 1
    backend.guest.run(f"echo {backend.serial} >{FILES}/timeout_us")
    elapsed = time.monotonic() - start
    while (request := backend.request()).timeout != backend.serial:
        nonces.add(request.nonce)
    # One nonce may be that of a retry from before the flood.
    assert 1 < len(nonces) <= 10 * elapsed + 2


@pytest.mark.full
def test_the_rules_are_refreshed(backend):
    first = backend.provoke()
    backend.send(Frame(nonce=first.nonce))
    while (request := backend.request()) == first:
        pass
    assert request == first._replace(nonce=request.nonce)
