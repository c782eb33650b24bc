# SPDX-License-Identifier: BSD-3-Clause
"""Whether this machine has what a configuration names. Nothing here changes anything."""

from __future__ import annotations

import array
import fcntl
import socket
import ssl
import stat
import struct
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from . import cores
from .config import Config, Section

PCI_DEVICES = Path("/sys/bus/pci/devices")
SIOCETHTOOL, ETHTOOL_GDRVINFO, ETHTOOL_GGRO = 0x8946, 0x03, 0x2B
SOON_SECONDS = 30 * 24 * 3600


def _openssl(section: Section, key: str, *arguments: str) -> str:
    try:
        with section[key].open("rb") as file:
            argv = ["openssl", *arguments]
            done = subprocess.run(argv, stdin=file, capture_output=True, text=True, check=False)
    except OSError as error:
        raise section.fault(key, f"{error.filename}: {error.strerror}") from error
    if done.returncode:
        kind = "private key without a passphrase" if key == "key" else "certificate"
        raise section.fault(key, f"use a file that holds a {kind}, in PEM format")
    return done.stdout


def _certificate(section: Section) -> tuple[str, str]:
    """Return a valid certificate's public key, and the end of its validity."""
    shown = _openssl(section, "certificate", "x509", "-noout", "-dates", "-pubkey")
    if b"-----BEGIN CERTIFICATE-----" not in section["certificate"].read_bytes():
        raise section.fault("certificate", "convert it to PEM format, with: openssl x509")
    first, last, public = shown.split("\n", 2)
    start, end = (line.partition("=")[2] for line in (first, last))
    if not ssl.cert_time_to_seconds(start) <= time.time() < ssl.cert_time_to_seconds(end):
        raise section.fault("certificate", f"it is valid only from {start} to {end}")
    return public, end


def _credentials(config: Config) -> Iterator[str]:
    valve = config.valve
    owners: dict[str, str] = {}
    for section in (valve, *config.peers):
        public, end = _certificate(section)
        if public in owners:
            raise section.fault("certificate", f"{owners[public]} has that key; give each its own")
        owners[public] = f"[peer {section.name}]" if section.name else "this valve"
        if ssl.cert_time_to_seconds(end) < time.time() + SOON_SECONDS:
            yield str(section.fault("certificate", f"no handshake will succeed after {end}"))
    if _openssl(valve, "key", "pkey", "-pubout", "-passin", "pass:") != next(iter(owners)):
        raise valve.fault("key", "it is not the key of this valve's certificate")
    if valve["key"].stat().st_mode & stat.S_IRWXO:
        raise valve.fault("key", "every user may read or change it; run chmod 600 on it")


def _ethtool(interface: str, command: int) -> bytes:
    """Return the answer to a question about an interface."""
    answer = array.array("I", [command] + [0] * 63)
    with socket.socket(socket.AF_UNIX) as handle:
        request = struct.pack("16sP16x", interface.encode(), answer.buffer_info()[0])
        fcntl.ioctl(handle, SIOCETHTOOL, request)
    return answer[1:].tobytes()


def _offloads(valve: Section) -> Iterator[str]:
    """AF_PACKET takes frames as Linux has them, which may be merged or lack their checksums."""
    kind, name, _ = valve["inside"]
    if kind != "interface":
        return
    if any(_ethtool(name, ETHTOOL_GGRO)):
        raise valve.fault("inside", f"Linux would merge its frames; run: ethtool -K {name} gro off")
    if _ethtool(name, ETHTOOL_GDRVINFO).startswith(b"veth\0"):
        fix = "TCP and UDP pass only after `ethtool -K DEVICE tx off` on the sandbox's end"
        yield str(valve.fault("inside", fix))


def _ports(valve: Section) -> None:
    for key in ("inside", "outside"):
        kind, name, _ = valve[key]
        if kind == "pci" and not (PCI_DEVICES / name).exists():
            raise valve.fault(key, "this machine has no such PCI device")
        if kind == "interface" and name not in dict(socket.if_nameindex()).values():
            raise valve.fault(key, "this network namespace has no such interface")


def warnings(config: Config) -> list[str]:
    """Raise if the valve cannot start, and otherwise return what its operator should know."""
    _ports(config.valve)
    return [*_offloads(config.valve), *_credentials(config), *cores.warnings(config.valve)]
