# SPDX-License-Identifier: BSD-3-Clause
"""A wire that loses, reorders, duplicates and corrupts frames on request.

peer - veth - relay - veth - af_packet - OVS-DPDK
"""

import socket
import struct
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ..build import programs
from ..errors import BifrostError
from .process import TIMEOUT
from .switch import WIRE_DEVICE, Switch

# In the order of relay.c.
DAMAGES = ("loss", "reordering", "duplication", "corruption")
ORDER, ANSWER = struct.Struct(f"{len(DAMAGES)}d"), struct.Struct(f"{len(DAMAGES)}Q")

# Each frame's chance of each damage, in either direction.
BAD_WIRES: dict[str, dict[str, float]] = {
    "loss": {"loss": 0.01},
    "reordering": {"reordering": 0.05},
    "duplication": {"duplication": 0.05},
    "corruption": {"corruption": 0.01},
    "mixed": {"loss": 0.005, "reordering": 0.02, "duplication": 0.02, "corruption": 0.005},
}

# Both ends are in the peer's namespace, and must not answer for it.
ADD_VETH = """
ip link add relay0 type veth peer name relay1
for end in relay0 relay1; do
    sysctl -q net.ipv6.conf.$end.disable_ipv6=1
    ip link set $end arp off up
done
"""


class Relay:
    """The controls of a running relay."""

    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._chances: Mapping[str, float] = {}

    def damaged(self) -> dict[str, int]:
        """Return how many frames have met each damage."""
        self._control.send(ORDER.pack(*(self._chances.get(damage, 0) for damage in DAMAGES)))
        if not (answer := self._control.recv(ANSWER.size)):
            raise BifrostError("the wire's relay has ended")
        return dict(zip(DAMAGES, ANSWER.unpack(answer), strict=True))

    @contextmanager
    def damaging(self, chances: Mapping[str, float]) -> Iterator[None]:
        """Damage frames during a block."""
        if unknown := chances.keys() - DAMAGES:
            raise BifrostError(f"no damage is named {min(unknown)!r}; use {', '.join(DAMAGES)}")
        self._order(chances)
        try:
            yield
        finally:
            self._order({})

    def _order(self, chances: Mapping[str, float]) -> None:
        self._chances = chances
        self.damaged()


@contextmanager
def relayed(switch: Switch, seed: int) -> Iterator[Relay]:
    """Put a relay in a switch's wire for a block. It does no damage until it is asked to."""
    program = programs.build("relay")
    switch.run(ADD_VETH)
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    ours.settimeout(TIMEOUT)
    argv = switch.inside([program, WIRE_DEVICE, "relay0", str(seed)])
    with subprocess.Popen(argv, stdin=theirs.fileno(), start_new_session=True), ours:
        theirs.close()
        switch.plug_wire("relay1")
        yield Relay(ours)
    switch.plug_wire(WIRE_DEVICE)
    switch.run("ip link delete relay0")
