# SPDX-License-Identifier: BSD-3-Clause
"""A valve's configuration file. docs/valve.md lists its keys."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from . import settings, values
from .settings import Heading, Setting, SettingsError

VERSION = "1"
SOCKETS = Path("/run/bifrost-valve")
MAX_PEERS = 32
MAX_NETWORKS = 256
NS_PER_SECOND = 10**9
# From one packet to the next. A peer that is silent for 2 seconds counts as gone.
SHORTEST_TICK_NS, LONGEST_INTERVAL_NS = 100, NS_PER_SECOND // 10
# No key encrypts more than this, which keeps AES-GCM within the margin of RFC 8446, section 5.5.
BYTES_PER_KEY = 1 << 38
# A receiver can follow one change of key at a time, so a key outlasts a burst of losses.
FEWEST_PACKETS_PER_KEY = 256
# A queue holds this much time, but always several of a guest's largest packets.
QUEUE_NS, QUEUE_BYTES = 20 * 10**6, range(1 << 18, 1 << 24)
NAME = "[A-Za-z0-9][A-Za-z0-9_.-]{0,31}"
# DPDK picks a virtual device's driver by the start of its name.
TAP = "net_tap"
FREE_TEXT = {"certificate", "key", "socket", "inside", "outside"}

Readers = Mapping[str, Callable[[str], Any]]


@dataclass
class Section:
    """The valve's own settings, or one peer's."""

    file: Path
    name: str = ""
    line: int = 0
    lines: dict[str, Setting] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, key: str) -> Any:  # noqa: ANN401
        return self.values[key]

    def fault(self, key: str, fix: str) -> SettingsError:
        """Return an error at a key's line, or else at the section's."""
        if key in self.lines:
            return self.lines[key].fault(fix)
        place = f":{self.line}: [peer {self.name}]" if self.line else ""
        return SettingsError(f"{self.file}{place}: {fix}")

    def read(self, readers: Readers, defaults: Mapping[str, Any], others: Readers) -> None:
        """Fill in the values. `others` are the keys of the other kind of section."""
        for key, line in self.lines.items():
            if key in others and key not in readers:
                where = "above the first" if self.line else "below a"
                raise line.fault(f"move this {where} [peer NAME]")
            if key not in readers:
                likely = difflib.get_close_matches(key, readers, cutoff=0.7) or readers
                raise line.fault(f"no such key; use {', '.join(likely)}")
            if not line.text.strip() or not "".join(line.text.split()).isprintable():
                raise line.fault("give a value in printable characters, or remove the line")
            try:
                self.values[key] = readers[key](line.text.strip())
            except ValueError as error:
                raise line.fault(str(error)) from error
        self.values = {**defaults, **self.values}
        if missing := [key for key in readers if key not in self.values]:
            raise self.fault("", f"add a line for: {', '.join(missing)}")


@dataclass
class Config:
    """A whole file."""

    valve: Section
    peers: list[Section]

    @property
    def interval_ns(self) -> int:
        """The time between two packets to one peer. It is rounded so as never to pass the rate."""
        ticks = len(self.peers)
        tick = -(-self.valve["size"] * 8 * NS_PER_SECOND // (max(self.valve["rate"], 1) * ticks))
        return int(tick * ticks)

    @property
    def packets_per_key(self) -> int:
        """How many packets each sending key serves."""
        wanted = max(
            self.valve["rekey"] * NS_PER_SECOND // self.interval_ns, FEWEST_PACKETS_PER_KEY
        )
        return int(min(wanted, BYTES_PER_KEY // self.valve["size"]))

    @property
    def queue_cells(self) -> int:
        """How many packets' worth of data may wait for one peer. It is a power of 2."""
        wanted = self.valve["rate"] // 8 * QUEUE_NS // NS_PER_SECOND
        cells = min(max(wanted, QUEUE_BYTES.start), QUEUE_BYTES.stop) // self.valve["size"]
        return 1 << int(cells - 1).bit_length()

    def next_hop(self, peer: Section) -> values.Address | None:
        """Return the neighbour that takes a peer's packets."""
        on_link = peer["address"] in self.valve["address"].network
        hop: values.Address | None = peer["address"] if on_link else self.valve["gateway"]
        return hop


def _sections(file: Path) -> list[Section]:
    sections = [Section(file)]
    for line in settings.parse(file, settings.load(file), FREE_TEXT):
        if isinstance(line, Heading):
            place = f"{file}:{line.line}: {settings.shown(f'[{line.name}]')}"
            if not (found := re.fullmatch(rf"(?i:peer)\s+({NAME})", line.name)):
                raise SettingsError(f"{place}: write [peer NAME], in letters, digits, _ . or -")
            if any(section.name == found[1] for section in sections):
                raise SettingsError(f"{place}: give each peer a name of its own")
            sections.append(Section(file, found[1], line.line))
        elif (first := sections[-1].lines.setdefault(line.key, line)) is not line:
            raise line.fault(f"line {first.line} has set this already")
    return sections


def _read(valve: Section, peers: list[Section]) -> None:
    directory = valve.file.parent
    file, port = (partial(reader, directory=directory) for reader in (values.file, values.port))
    of_valve: Readers = {
        "version": str,
        "inside": port,
        "outside": port,
        "address": values.interface,
        "gateway": values.address,
        "certificate": file,
        "key": file,
        "size": values.number(576, 9000, 4),
        "rate": values.rate,
        "mtu": values.number(1280, 9000),
        "encapsulation": values.one_of("udp", "esp"),
        "port": values.number(1, 65535),
        "rekey": values.seconds,
        "outside-cpu": values.number(0, 1023),
        "inside-cpu": values.number(0, 1023),
        "isolated-core": values.one_of("yes", "no"),
        "wait": values.one_of("spin", "sleep"),
        "huge-pages": values.one_of("yes", "no"),
        "socket": partial(values.socket, directory=directory),
    }
    defaults = {
        "gateway": None,
        "size": 1500,
        "mtu": 1500,
        "encapsulation": "udp",
        "port": 4500,
        "rekey": 600,
        "isolated-core": "yes",
        "wait": "spin",
        "huge-pages": "no",
        "socket": SOCKETS / valve.file.stem / "status",
    }
    of_peer: Readers = {"address": values.address, "certificate": file, "networks": values.networks}
    valve.read(of_valve, defaults, of_peer)
    for peer in peers:
        peer.read(of_peer, {}, of_valve)


def _valve_faults(config: Config) -> Iterator[tuple[str, str]]:
    valve = config.valve
    outside_is_tap = valve["outside"].name.startswith(TAP)
    if valve["outside"].kind == "vhost-user":
        yield "outside", "only the inside can be a vhost-user socket"
    # Other drivers, such as memif, vhost, virtio-user and ring, trust what their peer writes.
    if valve["inside"].kind == "virtual" and not valve["inside"].name.startswith(TAP):
        fix = f"use a PCI address, interface:NAME, vhost-user:SOCKET or {TAP}0"
        yield "inside", f"this driver is not known to be safe from a hostile sandbox; {fix}"
    if valve["inside"].kind == valve["outside"].kind == "virtual" and outside_is_tap:
        yield "outside", "the sandbox's frames would make DPDK poll this tap too; use another port"
    if valve["outside"] == valve["inside"]:
        yield "outside", "use a port other than the inside"
    if valve["outside-cpu"] == valve["inside-cpu"] and valve["wait"] == "spin":
        yield "outside-cpu", "use a CPU other than inside-cpu, or the sandbox can delay packets"
    if valve["gateway"] and valve["gateway"].version != valve["address"].version:
        yield "gateway", f"use an IPv{valve['address'].version} address, as the valve has"
    bits = valve["size"] * 8 * NS_PER_SECOND
    low, high = bits // LONGEST_INTERVAL_NS, bits // (SHORTEST_TICK_NS * len(config.peers))
    if not low <= valve["rate"] <= high:
        yield "rate", f"at this size, use {low / 1e3:g} kbit/s to {high / 1e9:g} Gbit/s"


def _peer_faults(config: Config, number: int) -> Iterator[tuple[str, str]]:
    own, peer, earlier = config.valve["address"], config.peers[number], config.peers[:number]
    if peer["address"].version != own.version:
        yield "address", f"use an IPv{own.version} address, as the valve has"
    if peer["address"] == own.ip:
        yield "address", "that is this valve's own address"
    if not config.next_hop(peer):
        yield "address", f"it is not in {own.network}; add a gateway above the first [peer NAME]"
    if sum(len(each["networks"]) for each in (*earlier, peer)) > MAX_NETWORKS:
        yield "networks", f"use at most {MAX_NETWORKS} networks in all"
    for other in earlier:
        if other["address"] == peer["address"]:
            yield "address", f"[peer {other.name}] has that address"
        for network in set(other["networks"]) & set(peer["networks"]):
            yield "networks", f"[peer {other.name}] has {network} already"


def load(file: Path) -> Config:
    """Return what a file says. The files, ports and CPUs that it names need not exist."""
    try:
        valve, *peers = _sections(file)
    except OSError as error:
        raise SettingsError(f"{file}: {error.strerror}") from error
    # This comes first, since another version may have other keys.
    if "version" not in valve.lines or valve.lines["version"].text.strip() != VERSION:
        raise valve.fault("version", f"start the file with the line: version = {VERSION}")
    if len(peers) > MAX_PEERS:
        raise peers[MAX_PEERS].fault("", f"use at most {MAX_PEERS} peers")
    _read(valve, peers)
    if not peers:
        raise valve.fault("", "add a [peer NAME] with its address, certificate and networks")
    config = Config(valve, peers)
    for broken in _valve_faults(config):
        raise valve.fault(*broken)
    for number, peer in enumerate(peers):
        for broken in _peer_faults(config, number):
            raise peer.fault(*broken)
    return config
