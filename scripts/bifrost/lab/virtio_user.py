# SPDX-License-Identifier: BSD-3-Clause
"""A switch whose ports are virtio-user devices of one DPDK program, in place of guests."""

import json
import os
import re
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..build import programs
from ..errors import BifrostError
from ..steps import tail
from .process import TIMEOUT, wait_for
from .switch import Switch

EAL = ("--no-huge", "-m", "256", "--no-pci", "--no-shconf", "--no-telemetry", "--log-level=error")
PORTS = ("sender", "receiver")
POLLING = {"pmd-sleep-max": "0"}


def program(name: str) -> Path:
    """Return one of the programs in programs/dpdk."""
    return programs.build(name)


class Traffic:
    """The running generator, and the switch that it loads."""

    def __init__(self, switch: Switch, process: "subprocess.Popen[str]", log: Path) -> None:
        self.switch = switch
        self._process = process
        self._log = log

    def ask(self, request: str = "") -> list[str]:
        """Write to the generator, and return the words of its next line."""
        requests, replies = self._process.stdin, self._process.stdout
        if not requests or not replies:
            raise BifrostError("the traffic generator has no pipes")
        requests.write(request)
        requests.flush()
        if not (reply := replies.readline()):
            raise BifrostError(f"the traffic generator ended:\n{tail(self._log)}")
        return reply.split()

    def _busy_cycles(self) -> int:
        """Ask without ovs-appctl, which takes longer to start than a try takes to run."""
        request = {"id": 0, "method": "dpif-netdev/pmd-stats-show", "params": []}
        with socket.socket(socket.AF_UNIX) as control:
            control.settimeout(TIMEOUT)
            control.connect(str(self.switch.directory / "ovs-vswitchd.ctl"))
            control.sendall(json.dumps(request).encode())
            reply = b""
            while part := control.recv(1 << 16):
                reply += part
                with suppress(json.JSONDecodeError):
                    report = json.loads(reply)["result"]
                    return sum(map(int, re.findall(r"\n +processing cycles: (\d+)", report)))
        raise BifrostError(f"ovs-vswitchd did not answer:\n{tail(self.switch.vswitchd.log)}")

    def timed(self, request: str) -> tuple[int, list[int]]:
        """Return the PMD's busy cycles during a request, and the numbers in the reply."""
        if len(os.sched_getaffinity(0)) == 1:
            raise BifrostError("the PMD benchmark needs two CPUs")
        before = self._busy_cycles()
        reply = list(map(int, self.ask(request)))
        return self._busy_cycles() - before, reply


@contextmanager
def traffic(
    generator: str = "prpr_traffic",
    ports: Sequence[str] = PORTS,
    settings: Mapping[str, str] = POLLING,
) -> Iterator[Traffic]:
    """Start OVS on the last CPU, and the generator on the first. Port 0 sends to port 1."""
    argv = [str(program(generator)), *EAL, "-l", str(min(os.sched_getaffinity(0)))]
    with Switch(settings) as switch:
        switch.vsctl("del-port", "wire")
        for number, port in enumerate(ports):
            path = switch.directory / port
            switch.add_port(port, "dpdkvhostuserclient", {"vhost-server-path": path})
            argv.append(f"--vdev=net_virtio_user{number},path={path},server=1,queue_size=1024")
        switch.ofctl("del-flows")
        switch.ofctl("add-flow", f"priority=0,in_port={ports[0]},actions=output:{ports[1]}")
        log = switch.directory / "traffic.log"
        pipe = subprocess.PIPE
        with (
            log.open("w") as errors,
            subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=errors, text=True) as process,
        ):
            running = Traffic(switch, process, log)
            running.ask()
            wait_for("the ports", lambda: all(map(switch.can_send, ports)))
            yield running
