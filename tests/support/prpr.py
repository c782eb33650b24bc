# SPDX-License-Identifier: BSD-3-Clause
"""Traffic between the peer and a guest, and what PRPR counted meanwhile."""

import socket
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

from bifrost.build import programs
from bifrost.lab.process import TIMEOUT, wait_for
from bifrost.lab.switch import BRIDGE

from support.capture import PACKET_VNET_HDR, SOL_PACKET

DEFAULTS = {"prpr": "on"}
# The longest timeout, so that segments merge on a busy machine too.
LONGEST = {"prpr-timeout-us": 50000, "prpr-max-timeout-us": 50000}
MIB = 1 << 20
TCP_PORT = 4433
# struct virtio_net_hdr: flags, GSO type, header size, segment size, checksum start and offset.
VNET_HEADER = struct.Struct("=BBHHHH")
NEEDS_CHECKSUM, TCP_CHECKSUM_AT = 1, 16


@contextmanager
def counting(guest):
    """Yield a dict, which after the block holds how much each counter rose."""
    before, rise = guest.switch.prpr(guest.port), {}
    yield rise
    after = guest.switch.prpr(guest.port)
    rise.update({key: n - before.get(key, 0) for key, n in after.items() if isinstance(n, int)})


@contextmanager
def transferring(guest, direction, size, address=None):
    """Run a TLS transfer during the block, and check it. `direction` is the guest's."""
    common = [address or guest.ipv4, str(TCP_PORT), str(size), programs.certificate()]
    server = guest.start([programs.stream(), "server", direction, *common])
    opposite = "send" if direction == "receive" else "receive"
    argv = guest.switch.inside([programs.stream(), "client", opposite, *common])
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as client:
        try:
            client.stdin.write(b"\n\n")
            client.stdin.flush()
            yield client
            assert client.wait(TIMEOUT) == 0
        finally:
            client.kill()
    result = guest.finish(server)
    assert result.status == 0, result.stderr


def transfer(guest, direction, size=8 * MIB, address=None):
    """Return how much each counter rose in one transfer."""
    with counting(guest) as rise, transferring(guest, direction, size, address):
        pass
    return rise


def helper():
    """Return the program that tests run in the guest."""
    return programs.compile_c(Path(__file__).with_name("guest.c"))


def connect(guest, port):
    """Return the peer's connection to the guest, once that listens."""

    def attempt():
        with guest.switch.as_peer():
            client = socket.socket()
        client.settimeout(TIMEOUT)
        if client.connect_ex((guest.ipv4, port)) == 0:
            return client
        client.close()
        return None

    return wait_for("a server in the guest", attempt)


@contextmanager
def from_the_bridge(switch, port):
    """Yield a packet socket whose TCP goes to a port through a tap device, which no PMD polls.

    Each frame starts with a VNET_HEADER.
    """
    switch.run(f"sysctl -q net.ipv6.conf.{BRIDGE}.disable_ipv6=1; ip link set {BRIDGE} up")
    # A flow that matches only the port takes OVS's short cut, which overlooks partial checksums.
    switch.ofctl("add-flow", f"priority=65000,in_port=LOCAL,tcp,actions=output:{port}")
    try:
        switch.appctl("revalidator/purge")
        with switch.as_peer():
            raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        with raw:
            raw.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
            raw.bind((BRIDGE, 0))
            yield raw
    finally:
        switch.run(f"ip link set {BRIDGE} down")
        switch.ofctl("del-flows", "in_port=LOCAL")
