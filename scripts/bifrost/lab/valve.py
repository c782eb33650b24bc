# SPDX-License-Identifier: BSD-3-Clause
"""Sandboxes in network namespaces, joined natively by valves or by what they are compared with.

    sandbox eth0 - in0 [ gate ] out0 --- out0 [ gate ] in0 - eth0 sandbox
    10.99.0.1               192.0.2.1    192.0.2.2               10.99.0.2

Each sandbox and each gate has a namespace of its own. With more than two, a bridge is the wire.

    with Link(Setup(kind="valve", size=1500, rate=200_000_000)) as link:
        one, other = link.ends
        subprocess.run(one.sandbox.inside(["ping", "-c1", other.ipv4]))   # Its device is eth0.
        one.valve.counters()["missed_ticks"]

`kind="forwarder"` puts a plain DPDK forwarder at the same rate in each valve's place.

A valve skips the ticks that it is late for, so on shared CPUs use `realtime=True`, and check
missed_ticks against sent_packets. Each tick then costs a wake-up, so fewer and larger packets
(`size=9000, mtu=9000`) leave more of the CPUs to the sandboxes.
"""

import math
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from json import loads
from pathlib import Path
from socket import AF_UNIX, socket
from typing import Any, Self

from .. import cache, paths
from ..build import programs
from ..build import valve as build
from ..errors import BifrostError
from ..steps import output
from .namespace import Namespace
from .process import TIMEOUT, Daemon, wait_for
from .virtio_user import EAL

# Linux must take no part in a gate's traffic.
NO_IPV6 = "sysctl -q net.ipv6.conf.default.disable_ipv6=1"
GATED = ("valve", "forwarder")
WIREGUARD_OVERHEAD = 80
# The regularizer comes first, then the control thread, which a busy inside thread must not delay.
# The control thread is the main one, so it has the first 15 bytes of the program's name.
CONTROL_THREAD = "bifrost-valve-d"
PRIORITIES = {"valve-outside": 3, CONTROL_THREAD: 2, "valve-inside": 1, "forwarder": 1}


@dataclass(frozen=True)
class Setup:
    """What joins the sandboxes."""

    # valve, forwarder, wireguard (wireguard-go), or cable for nothing at all.
    kind: str = "valve"
    # A valve's outer IP packets, and the bits per second of those that a gate sends to each peer.
    size: int = 1500
    rate: int = 10_000_000
    # The sandboxes' MTU. A forwarder's wire has it too.
    mtu: int = 1500
    ends: int = 2
    # For each end, the CPUs of its outside and inside threads. A forwarder runs on the first.
    # They count from 0 among those that this process may use.
    cpus: tuple[tuple[int, int], ...] = ((0, 0), (1, 1))
    wait: str = "sleep"
    # Whether the gates' threads run ahead of all others. That needs root, and `wait="sleep"`.
    realtime: bool = False
    outer_ipv6: bool = False
    # Whether two valves' wire is shared memory. That is faster, but nobody can watch it.
    memif: bool = False
    # More lines for the configuration of every valve, and then for single ends by their index.
    settings: Mapping[str, object] = field(default_factory=dict)
    settings_of: Mapping[int, Mapping[str, object]] = field(default_factory=dict)


def cpu(index: int) -> int:
    """Return one of the CPUs that this process may use."""
    allowed = sorted(os.sched_getaffinity(0))
    return allowed[index % len(allowed)]


def identity(name: str) -> tuple[Path, Path]:
    """Return a certificate and its key. They protect nothing."""

    def fill(product: Path) -> None:
        request = f"openssl req -x509 -newkey ed25519 -nodes -days 9999 -subj /CN={name}"
        output([*request.split(), "-keyout", "key.pem", "-out", "certificate.pem"], product)

    folder = cache.entry(paths.PRODUCTS / f"valve-identity-{name}", fill)
    return folder / "certificate.pem", folder / "key.pem"


def _threads(daemon: Daemon) -> dict[str, int]:
    folders = Path(f"/proc/{daemon.process.pid}/task").iterdir()
    return {(folder / "comm").read_text().strip(): int(folder.name) for folder in folders}


def _hurry(daemon: Daemon) -> None:
    for name, thread in _threads(daemon).items():
        if name in PRIORITIES:
            os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(PRIORITIES[name]))


class Valve:
    """One `bifrost-valve run`. Change `settings` or `peers` before start()."""

    def __init__(self, gate: Namespace, file: Path, settings: Mapping[str, object]) -> None:
        self.gate = gate
        self.file = file
        self.socket = file.with_suffix(".status")
        self.settings = {"version": 1, "socket": self.socket, **settings}
        self.peers: dict[str, dict[str, object]] = {}
        self.daemon: Daemon | None = None

    def command(self, *words: str) -> list[str | Path]:
        """Write the configuration, and return a command line of bifrost-valve for it."""
        sections = {"": self.settings, **{f"[peer {k}]": v for k, v in self.peers.items()}}
        lines = []
        for heading, section in sections.items():
            lines += [heading, *(f"{key} = {value}" for key, value in section.items())]
        self.file.write_text("\n".join(lines) + "\n")
        search = f"PATH={build.datapath().parent}:{os.environ['PATH']}"
        return self.gate.inside(["env", search, build.COMMAND, *words, self.file])

    def start(self) -> None:
        """Start it, and do not wait."""
        self.daemon = Daemon("the valve", self.command("run"), self.file.with_suffix(".log"))

    def stop(self) -> None:
        """Stop it, if it has been started."""
        if self.daemon:
            self.daemon.stop()

    def _ask(self) -> dict[str, Any] | None:
        with socket(AF_UNIX) as valve:
            valve.settimeout(TIMEOUT)
            try:
                valve.connect(str(self.socket))
                state: dict[str, Any] | None = loads(valve.makefile().read() or "null")
            except (FileNotFoundError, ConnectionError):
                return None
        return state

    def status(self) -> dict[str, Any]:
        """Return what `status --json` shows, once the valve answers."""
        assert self.daemon
        return self.daemon.wait_for("the valve's status", self._ask)

    def threads(self) -> dict[str, int]:
        """Return its threads' IDs by their names."""
        assert self.daemon
        return _threads(self.daemon)

    def counters(self) -> Counter[str]:
        """Return its counters."""
        return Counter(self.status()["counters"])

    def wait_until_up(self) -> None:
        """Wait until every peer's packets arrive."""
        assert self.daemon
        self.daemon.wait_for(
            "the valve's peers", lambda: all(peer["up"] for peer in self.status()["peers"].values())
        )


class End:
    """A sandbox and its gate. `number` counts from 1, and ends each of their addresses."""

    def __init__(self, cleanup: ExitStack, setup: Setup, directory: Path, number: int) -> None:
        self.number = number
        self.name = f"end{number}"
        self.ipv4, self.ipv6 = f"10.99.0.{number}", f"fd99::{number}"
        self.outer = f"2001:db8::{number}" if setup.outer_ipv6 else f"192.0.2.{number}"
        self.sandbox = Namespace(cleanup, "sandbox")
        # WireGuard runs in the sandbox's own namespace, and a cable has no gate either.
        self.gate = Namespace(cleanup, "gate") if setup.kind in GATED else self.sandbox
        # Where the wire can be watched, in the gate's namespace.
        self.wire_device = "eth0" if setup.kind == "cable" else "out0"
        # The device that has the sandbox's addresses. WireGuard's must be unique on the machine.
        self.device = f"wg{os.getpid()}-{number}" if setup.kind == "wireguard" else "eth0"
        self.cpus = tuple(map(cpu, setup.cpus[(number - 1) % len(setup.cpus)]))
        certificate, key = identity(self.name)
        role = "role=server" if number == 1 else "role=client,rsize=13"
        memif = f"net_memif0,{role},socket={directory}/memif,socket-abstract=no"
        settings = {
            "inside": "interface:in0",
            "outside": memif if setup.memif else "interface:out0",
            "address": f"{self.outer}/{64 if setup.outer_ipv6 else 24}",
            "certificate": certificate,
            "key": key,
            "size": setup.size,
            "rate": f"{setup.rate} bit/s",
            "mtu": setup.mtu,
            "outside-cpu": self.cpus[0],
            "inside-cpu": self.cpus[1],
            "isolated-core": "no",
            "wait": setup.wait,
            **setup.settings,
            **setup.settings_of.get(number - 1, {}),
        }
        self.valve = Valve(self.gate, directory / f"{self.name}.conf", settings)
        cleanup.callback(self.valve.stop)

    def reaches(self, address: str) -> bool:
        """Tell whether the sandbox's ping is answered within a second."""
        argv = self.sandbox.inside(["ping", "-c", "1", "-i", "0.2", "-w", "1", address])
        return not subprocess.run(argv, capture_output=True, check=False).returncode

    def as_peer(self) -> dict[str, object]:
        """Return its section in another valve's configuration."""
        networks = f"{self.ipv4}, {self.ipv6}"
        return {"address": self.outer, "certificate": identity(self.name)[0], "networks": networks}


class Link:
    """Use it in a `with` block. With `start` false, the caller starts the valves that it wants."""

    def __init__(self, setup: Setup, *, start: bool = True) -> None:
        if setup.kind != "valve" and (setup.ends, start) != (Setup.ends, True):
            raise BifrostError(f"the lab's {setup.kind} joins two ends, at once")
        self.setup = setup
        self._start = start
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        setup = self.setup
        with ExitStack() as cleanup:
            self.directory = Path(tempfile.mkdtemp(prefix="valve-", dir=paths.SCRATCH))
            cleanup.callback(shutil.rmtree, self.directory)
            self.ends = [End(cleanup, setup, self.directory, n + 1) for n in range(setup.ends)]
            self._lay_cables(cleanup)
            if setup.kind == "wireguard":
                self._start_wireguard(cleanup)
            for end in self.ends:
                end.sandbox.run(
                    f"ip address add {end.ipv4}/24 dev {end.device}\n"
                    f"ip address add {end.ipv6}/64 dev {end.device} nodad"
                )
                end.valve.peers = {each.name: each.as_peer() for each in self.ends if each != end}
            if self._start:
                self._open_gates(cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_error: object) -> None:
        self._cleanup.close()

    def _lay_cables(self, cleanup: ExitStack) -> None:
        setup = self.setup
        for end in self.ends:
            if setup.kind in GATED:
                end.gate.run(NO_IPV6)
                end.gate.connect("in0", end.sandbox, "eth0", setup.mtu)
        mtu = setup.mtu if setup.kind in {"forwarder", "cable"} else setup.size
        first, *others = self.ends
        if setup.memif:
            return
        if len(others) == 1:
            first.gate.connect(first.wire_device, others[0].gate, first.wire_device, mtu)
            return
        wire = Namespace(cleanup, "wire")
        wire.run(f"{NO_IPV6}\nip link add br0 up type bridge mcast_snooping 0")
        for end in self.ends:
            end.gate.connect("out0", wire, end.name, mtu)
            wire.run(f"ip link set {end.name} master br0")

    def _start_wireguard(self, cleanup: ExitStack) -> None:
        keys = [self.directory / f"{end.name}.key" for end in self.ends]
        public = [
            output(["sh", "-c", f"wg genkey | tee {key} | wg pubkey"]).strip() for key in keys
        ]
        for end, other in zip(self.ends, reversed(self.ends), strict=True):
            device = end.device
            argv = end.gate.inside(["wireguard-go", "--foreground", device])
            daemon = Daemon("wireguard-go", argv, self.directory / f"{end.name}.log")
            cleanup.callback(daemon.stop)
            daemon.wait_for("its socket", Path(f"/run/wireguard/{device}.sock").exists)
            end.gate.run(
                f"ip address add {end.outer}/24 dev out0\n"
                f"wg set {device} private-key {keys[end.number - 1]} listen-port 51820 "
                f"peer {public[other.number - 1]} endpoint {other.outer}:51820 "
                f"allowed-ips {other.ipv4},{other.ipv6}\n"
                f"ip link set {device} mtu {self.setup.size - WIREGUARD_OVERHEAD} up"
            )

    def _start_forwarder(self, cleanup: ExitStack, end: End) -> Daemon:
        setup = self.setup
        frame = math.ceil((setup.mtu + 128) / 1024) * 1024
        sizes = f"framesz={frame},blocksz={4 * frame},framecnt=2048"
        ports = (f"--vdev=net_af_packet_{name},iface={name},{sizes}" for name in ("in0", "out0"))
        # It queues as much as a valve, and sleeps as long as a valve's inside thread.
        queue = max(setup.rate // 8 // 50, 1 << 18)
        pause = min(max(4 * setup.size * 8 * 10**9 // setup.rate, 200_000), 1_000_000)
        words = (setup.rate, queue, pause if setup.wait == "sleep" else 0)
        argv = [str(programs.build("forwarder")), *EAL, f"--lcores=0@{end.cpus[0]}", *ports, "--"]
        log = self.directory / f"{end.name}.log"
        daemon = Daemon("the forwarder", end.gate.inside([*argv, *map(str, words)]), log)
        cleanup.callback(daemon.stop)
        return daemon

    def _open_gates(self, cleanup: ExitStack) -> None:
        daemons: list[Daemon | None] = []
        if self.setup.kind == "forwarder":
            daemons += [self._start_forwarder(cleanup, end) for end in self.ends]
        if self.setup.kind == "valve":
            for end in self.ends:
                end.valve.start()
                if self.setup.memif:
                    # Its client does not try again.
                    end.valve.status()
            for end in self.ends:
                end.valve.wait_until_up()
                daemons.append(end.valve.daemon)
        first, *others = self.ends
        for other in others:
            wait_for(f"an answer from {other.ipv4}", partial(first.reaches, other.ipv4))
        if self.setup.realtime:
            for daemon in filter(None, daemons):
                _hurry(daemon)
