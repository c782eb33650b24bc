# SPDX-License-Identifier: BSD-3-Clause
"""A Bifrost guest on a wire that can go bad, and one trial of it."""

from contextlib import ExitStack, closing, contextmanager

from bifrost.lab.process import wait_for
from bifrost.lab.relay import relayed
from bifrost.lab.switch import PEER_DEVICE, Switch

from faults import second_nic
from faults.queues import QUEUES
from faults.transfer import BOTH_WAYS, Transfer
from support import hoard
from support.guests import booted
from support.host import SEED, Host
from support.leaks import assert_all_back

# Nothing merges until the guest asks, so a merged packet shows that its rules are in force.
# The timeout is long, so that faults find packets held.
PORT = {"prpr": "guest", "prpr-timeout-us": 10000}
MACHINE = {"zcio": "32M", "memory_mib": 512, "queues": QUEUES, "port": PORT}


class Rig:
    def __init__(self, guest, relay):
        self.guest, self.switch, self.relay = guest, guest.switch, relay
        self.transfer = None
        second_nic.give_to_peer(self.switch)
        # Or the peer's connect() fails if the guest is slow to answer after an outage.
        for address in (guest.ipv4, guest.ipv6):
            self.switch.run(f"ip neighbour replace {address} lladdr {guest.mac} dev {PEER_DEVICE}")
        self.steer()
        self.start()

    def steer(self):
        """Or OVS sends all that one thread handles to one queue."""
        self.switch.vsctl("set", "Interface", self.guest.port, "other_config:tx-steering=hash")

    def start(self):
        """Set up a guest that has just booted."""
        self.host = Host(self.guest)

    def close(self):
        self.host.close()

    def _peer_is_waiting(self):
        """Whether it has had to send again, if it has anything in flight."""
        sockets = self.switch.run("ss -Htin state established")
        return "backoff:" in sockets or "unacked:" not in sockets

    def trial(self, faults, streams=BOTH_WAYS):
        """Strike running streams with each fault in turn, undo them, and return the bytes moved."""
        self.transfer = Transfer(self.host, streams)
        try:
            self.transfer.await_fast_paths()
            # closing() undoes the faults whatever happens, for the sake of the next trial.
            with closing(ExitStack()) as struck:
                for fault in faults:
                    struck.enter_context(fault.strike(self))
                    if fault.outage:
                        wait_for("the peer to notice", self._peer_is_waiting)
                    elif not fault.fatal:
                        self.transfer.advance()
            moved = 0
            if any(fault.fatal for fault in faults):
                moved = self.transfer.abandon()
                self.transfer = Transfer(self.host, streams)
            self.transfer.await_fast_paths()
            moved += self.transfer.finish()
        finally:
            self.transfer.close()
        # A connection may have ended for lack of memory, but never over a damaged record.
        assert self.host.tools.zcio_counters()["rx_failed_records"] == 0
        reports = self.guest.kernel_reports()
        assert not reports, reports
        return moved

    def assert_all_back(self):
        assert_all_back(self.guest)


@contextmanager
def running(kernel, cpus=QUEUES, **fields):
    fields = {**MACHINE, "qemu": second_nic.QEMU, **fields}
    with (
        Switch(hoard.settings()) as switch,
        relayed(switch, SEED) as relay,
        booted(switch, kernel=kernel, cpus=cpus, **fields) as guest,
        closing(Rig(guest, relay)) as rig,
    ):
        yield rig
