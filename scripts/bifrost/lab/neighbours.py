# SPDX-License-Identifier: BSD-3-Clause
"""A NIC and many guests on one switch, all played by programs/dpdk/neighbour.c."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from .virtio_user import Traffic, traffic

NIC = "nic"
MANY_FLOWS = 100_000
FEW_GUESTS, MANY_GUESTS = 2, 20
# One mempool for all ports, as OVS has by default. One for each of 21 would not fit in the lab.
ONE_POOL = {"per-port-memory": "false"}


class Load(NamedTuple):
    """What one guest is sent. Guests are numbered from 1."""

    guest: int
    flows: int = 1
    stalled: bool = False

    def __str__(self) -> str:
        return f"{self.guest}:{self.flows}{':stalled' if self.stalled else ''}"


class Read(NamedTuple):
    """What one guest has read, and found correct."""

    segments: int
    packets: int


def port(guest: int) -> str:
    """Return the name of a guest's port."""
    return f"guest{guest}"


@contextmanager
def guests(count: int, settings: Mapping[str, str]) -> Iterator[Traffic]:
    """Start a switch with a NIC and some guests, which have `prpr=on`."""
    numbers = range(1, count + 1)
    with traffic("neighbour", [NIC, *map(port, numbers)], settings) as running:
        for guest in numbers:
            rule = f"dl_dst=02:00:00:00:00:{guest:02x},actions=output:{port(guest)}"
            running.switch.ofctl("add-flow", rule)
        set_options(running, numbers, {"prpr": "on"})
        yield running


def set_options(running: Traffic, numbers: Sequence[int], options: Mapping[str, object]) -> None:
    """Change some options of some guests' ports."""
    for guest in numbers:
        running.switch.set_options(port(guest), options)


def send_request(segments: int, loads: Sequence[Load]) -> str:
    """Return the line that asks the generator for these loads."""
    return f"send {segments} {' '.join(map(str, loads))}\n"


def send(running: Traffic, segments: int, *loads: Load) -> list[Read]:
    """Send each guest that many segments. Lost, late or wrong data is an error, unless stalled."""
    numbers = list(map(int, running.ask(send_request(segments, loads))))
    return list(map(Read, numbers[::2], numbers[1::2]))


def drain(running: Traffic, guest: int) -> Read:
    """Let a stalled guest read what its ring holds."""
    return Read(*map(int, running.ask(f"drain {guest}\n")))
