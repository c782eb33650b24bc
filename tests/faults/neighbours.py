# SPDX-License-Identifier: BSD-3-Clause
"""Faults in which another guest on the switch, and on its one PMD thread, behaves badly.

programs/dpdk/neighbour.c stands in for that guest, and for the NIC that sends to it.
"""

import os
import subprocess
import threading
from contextlib import ExitStack, contextmanager

from bifrost.lab.neighbours import MANY_FLOWS, NIC, Load, drain, port, send
from bifrost.lab.process import wait_for
from bifrost.lab.virtio_user import EAL, Traffic, program

from support.connection import meanwhile

NEIGHBOUR = 1
PORT = port(NEIGHBOUR)
# More than its ring holds.
SEGMENTS = 2880
BUDGET = 128
OPTIONS = {"prpr": "on", "prpr-timeout-us": 10000, "prpr-queue-budget": BUDGET}
# The seconds between two rounds of its traffic, which leave the emulated guest some CPU time.
REST = 1


@contextmanager
def _neighbour(switch):
    argv = [program("neighbour"), *EAL, "-l", str(min(os.sched_getaffinity(0)))]
    log = switch.directory / "neighbour.log"
    with ExitStack() as stack:
        for number, name in enumerate((NIC, PORT)):
            path = switch.directory / name
            stack.callback(path.unlink, missing_ok=True)
            switch.add_port(name, "dpdkvhostuserclient", {"vhost-server-path": path})
            stack.callback(switch.vsctl, "del-port", name)
            # It takes the peer's broadcasts for damaged data.
            switch.ofctl("mod-port", name, "no-flood")
            argv.append(f"--vdev=net_virtio_user{number},path={path},server=1,queue_size=1024")
        switch.set_options(PORT, OPTIONS)
        switch.ofctl("add-flow", f"in_port={NIC},actions=output:{PORT}")
        stack.callback(switch.ofctl, "del-flows", f"in_port={NIC}")

        errors, pipe = stack.enter_context(log.open("w")), subprocess.PIPE
        process = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=errors, text=True)
        running = Traffic(switch, stack.enter_context(process), log)
        running.ask()
        wait_for("its ports", lambda: switch.can_send(NIC) and switch.can_send(PORT))
        yield running


@contextmanager
def _loaded(running, segments, load, counter):
    """Send round after round during the block, once the counter has risen. Yield their results."""
    rounds, stop = [], threading.Event()

    def repeat():
        rounds.extend(send(running, segments, load))
        while not stop.wait(REST):
            rounds.extend(send(running, segments, load))

    def struck():
        shown = running.switch.prpr(PORT)
        assert shown["held"] <= BUDGET
        return shown[counter]

    sending = meanwhile(repeat)
    try:
        wait_for("the neighbour's traffic", lambda: struck() or sending.done())
        yield rounds
    finally:
        stop.set()
        sending.result()
    assert struck()


@contextmanager
def never_refills(rig):
    """Each of its segments must be in its ring, or be counted as dropped."""
    switch, load = rig.switch, Load(NEIGHBOUR, stalled=True)
    with _neighbour(switch) as running:
        with _loaded(running, SEGMENTS, load, "dropped_segments") as rounds:
            yield
        read = []

        def accounted_for():
            read.append(drain(running, NEIGHBOUR).segments)
            return sum(read) + switch.prpr(PORT)["dropped_segments"] == SEGMENTS * len(rounds)

        wait_for("the neighbour's segments", accounted_for)


@contextmanager
def gets_many_flows(rig):
    """It checks every byte of every flow."""
    with _neighbour(rig.switch) as running:
        with _loaded(running, MANY_FLOWS, Load(NEIGHBOUR, MANY_FLOWS), "flush_budget") as rounds:
            yield
        assert {read.segments for read in rounds} == {MANY_FLOWS}
