# SPDX-License-Identifier: BSD-3-Clause
"""What the benchmark needs from outside the sandbox. This runs on the host."""

import argparse
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from . import paths
from .errors import BifrostError
from .sandbox import Access

MEMTIER_NAME = "memtier_benchmark"
MEMTIER_DIRECTORY = paths.USER_SOURCES / "memtier"
RESULTS_FILE = paths.USER_SOURCES / "results.json"
# The descriptors that read from and write to the command of --peer.
PEER_PIPES = "BIFROST_PEER_PIPES"


def add_wire_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that both the host and the sandbox read."""
    parser.add_argument(
        "--dpdk-port",
        metavar="DEVARGS",
        help="the wire to --peer: a PCI address, or net_af_packet0,iface=NAME",
    )
    parser.add_argument(
        "--peer", metavar="COMMAND", help="a command that runs `make bench-peer` on another machine"
    )


def report_parser() -> argparse.ArgumentParser:
    """Return the parser of `make bench-report`."""
    parser = argparse.ArgumentParser(
        prog="make bench-report ARGS=", description="Show stored results again."
    )
    parser.add_argument("file", nargs="?", help="the default is the newest in build/bench")
    parser.add_argument("--docs", action="store_true", help="also put them in docs/results.md")
    parser.add_argument(
        "--redraw", action="store_true", help="only draw the docs again from docs/results.json"
    )
    parser.add_argument("--profile", action="store_true", help="list the costliest functions")
    return parser


def _memtier() -> list[str]:
    """Mount it with its libraries, since it was built for the host and not for the Debian tree."""
    named = os.environ.get("MEMTIER")
    program = shutil.which(os.path.expanduser(named or MEMTIER_NAME))  # noqa: PTH111
    if not program:
        if named:
            raise BifrostError(f"MEMTIER={named} is not a program")
        return []
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    if missing := re.findall(r"(\S+) => not found", listing):
        raise BifrostError(f"{program} needs {', '.join(missing)}")
    files = {Path(file).name: file for file in re.findall(r"(?:=> |\t)(/.*) \(0x", listing)}
    return [
        word
        for name, file in {**files, MEMTIER_NAME: program}.items()
        for word in ("--ro-bind", os.path.realpath(file), str(MEMTIER_DIRECTORY / name))
    ]


def _start_peer(command: str) -> str:
    """Start the command here, where ssh has its keys and a network."""
    answers, their_output = os.pipe()
    their_input, jobs = os.pipe()
    ours = ("ARGS", "MAKEFLAGS", "MAKELEVEL")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    try:
        subprocess.Popen(
            shlex.split(command), stdin=their_input, stdout=their_output, env=environment
        )
    except (OSError, ValueError, IndexError) as error:
        raise BifrostError(f"cannot run --peer {command!r}: {error}") from error
    for descriptor in (answers, jobs):
        os.set_inheritable(descriptor, True)
    return f"{answers} {jobs}"


def for_bench(arguments: list[str]) -> Access:
    """Prepare `make bench`."""
    parser = argparse.ArgumentParser(prog="make bench ARGS=", add_help=False, allow_abbrev=False)
    add_wire_options(parser)
    chosen, _ = parser.parse_known_args(arguments)
    if not (chosen.peer and chosen.dpdk_port):
        return Access(_memtier())
    options = ["--dev-bind-try", "/dev/vfio", "/dev/vfio"]
    options += ["--setenv", PEER_PIPES, _start_peer(chosen.peer)]
    return Access(options, host_network=True)


def for_peer(_arguments: list[str]) -> Access:
    """Prepare `make bench-peer`."""
    return Access(_memtier(), host_network=True)


def for_report(arguments: list[str]) -> Access:
    """Prepare `make bench-report`."""
    named = report_parser().parse_args(arguments).file
    if not named:
        return Access([])
    file = Path(named).expanduser().resolve()
    if not file.is_file():
        raise BifrostError(f"{named} is not a file")
    return Access(["--ro-bind", str(file), str(RESULTS_FILE)])
