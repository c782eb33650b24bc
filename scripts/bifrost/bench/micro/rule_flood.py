# SPDX-License-Identifier: BSD-3-Clause
"""What one VM's flood of rule frames costs another VM, beside an equal flood of ordinary frames.

The VMs share a PMD thread, so the measure is its busy cycles for each of the victim's packets.
"""

import argparse
import struct
from statistics import median
from typing import NamedTuple

from ...errors import BifrostError
from ...lab.virtio_user import Traffic, traffic

PORTS = ("sender", "receiver", "flooder", "sink")
ROUNDS = 21
# OVS counts the time that a PMD is preempted as work, so a round is the best of some short tries.
TRIES = 3
BURSTS = 100

ADDRESSES = bytes.fromhex("0180c200000e 020000000003")
RULE_TYPE, ORDINARY_TYPE, VLAN_TAG = b"\x88\xb5", b"\x88\xb6", b"\x81\x00\x00\x01"
SHORTEST, LONGEST = 60, 1514
GET, SET = 1, 2


class Flood(NamedTuple):
    """Frames to send in turn, and the counter of the flooder's port that shows they were read."""

    description: str
    frames: list[bytes]
    counter: str = "rule_rate_limited"


def _request(operation: int, segments: int = 1, tags: int = 0) -> bytes:
    body = struct.pack("!4sBB10xBxH26x", b"PRPR", 1, operation, 1, segments)
    return ADDRESSES + VLAN_TAG * tags + RULE_TYPE + body


FLOODS = (
    Flood("GET", [_request(GET)]),
    # Three, so that the requests that get past the rate limit differ too.
    Flood("SET, each a change", [_request(SET, segments) for segments in (2, 3, 4)]),
    Flood("malformed", [_request(SET, tags=1)], "rule_malformed"),
    Flood(
        "1,512 bytes, nearly all tags",
        [_request(SET, tags=(LONGEST - SHORTEST) // len(VLAN_TAG))],
        "rule_malformed",
    ),
)


def _cycles(running: Traffic, frames: list[bytes]) -> float:
    request = " ".join([str(BURSTS), *(frame.hex() for frame in frames)]) + "\n"
    tries = (running.timed(request) for _ in range(TRIES))
    return min(cycles / packets for cycles, (packets, _) in tries)


def _compare(running: Traffic, flood: Flood) -> tuple[float, float]:
    """Return the cycles with rule frames and with ordinary ones, in the median pair of rounds."""
    ordinary = [(ADDRESSES + ORDINARY_TYPE).ljust(len(frame), b"\0") for frame in flood.frames]
    before = running.switch.prpr("flooder")[flood.counter]
    rounds = [(_cycles(running, flood.frames), _cycles(running, ordinary)) for _ in range(ROUNDS)]
    if running.switch.prpr("flooder")[flood.counter] == before:
        raise BifrostError(f"{flood.description}: OVS counted no {flood.counter}")
    return sorted(rounds, key=lambda pair: pair[0] / pair[1])[ROUNDS // 2]


def main(arguments: list[str]) -> int:
    """Print the table. A flood of rule frames that costs more than the ordinary one fails."""
    parser = argparse.ArgumentParser(prog="make bench-rules ARGS=", description=__doc__)
    parser.parse_args(arguments)
    missed = False
    with traffic("rule_flood", PORTS) as running:
        running.switch.ofctl("add-flow", "in_port=flooder,actions=output:sink")
        for port in PORTS:
            running.switch.set_options(port, {"prpr": "on"})
        print(f"{'PMD cycles per victim packet':<32}{'rules':>8}{'ordinary':>10}{'ratio':>7}")
        quiet = median(_cycles(running, []) for _ in range(ROUNDS))
        print(f"{'no flood':<32}{quiet:8.0f}", flush=True)
        for flood in FLOODS:
            rules, ordinary = _compare(running, flood)
            missed |= rules > ordinary
            figures = f"{rules:8.0f}{ordinary:10.0f}{rules / ordinary:7.2f}"
            verdict = "  MISSED" if rules > ordinary else ""
            print(f"{flood.description:<32}{figures}{verdict}", flush=True)
    return int(missed)
