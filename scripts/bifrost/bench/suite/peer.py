# SPDX-License-Identifier: BSD-3-Clause
"""The machine that makes the load: `make bench-peer`, and the benchmark's line to it.

The line is the peer's standard input and output, with one JSON object to a line. The peer greets
first, and then answers each job with its outcome or an error.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import IO, Any

from ...bench_access import PEER_PIPES
from ...errors import BifrostError
from ...lab.switch import PEER_IPV4, Switch
from ...steps import output
from ..workloads import generators
from ..workloads.catalogue import Workload
from ..workloads.generators import Job, Outcome

VERSION = 1


class PeerLostError(BifrostError):
    """No further run can succeed."""


class Peer:
    """A running peer."""

    def __init__(self, answers: IO[str], jobs: IO[str]) -> None:
        self._answers = answers
        self._jobs = jobs
        greeting = self._answer()
        if greeting.get("version") != VERSION:
            raise BifrostError("the peer has another version of Bifrost; give it this one")
        self.generators: dict[str, str] = greeting["generators"]
        self.congestion_control: str = greeting["congestion_control"]

    def _answer(self) -> dict[str, Any]:
        # make and a login may print lines of their own.
        for line in self._answers:
            if line.startswith("{"):
                return dict(json.loads(line))
        raise PeerLostError("the peer has ended; its own message, if any, is above")

    def run(self, job: Job) -> Outcome:
        """Have it run a job."""
        with suppress(BrokenPipeError):
            print(json.dumps(asdict(job)), file=self._jobs, flush=True)
        answer = self._answer()
        if "error" in answer:
            raise BifrostError(answer["error"])
        return Outcome(**answer)


@contextmanager
def connected(switch: Switch) -> Iterator[Peer]:
    """Give the peer that --peer started, or else start one at the end of the lab's wire."""
    if pipes := os.environ.get(PEER_PIPES):
        answers, jobs = map(int, pipes.split())
        yield Peer(os.fdopen(answers), os.fdopen(jobs, "w"))
        return
    argv = switch.inside(["env", "ARGS=", "python3", "-m", "bifrost", "bench-peer"])
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        assert peer.stdout
        assert peer.stdin
        try:
            yield Peer(peer.stdout, peer.stdin)
        finally:
            peer.kill()
            with suppress(BrokenPipeError):
                peer.stdin.close()


def main(arguments: list[str]) -> int:
    """Run jobs until the input ends."""
    if arguments or sys.stdin.isatty():
        raise BifrostError("bench-peer takes no options, and `make bench` starts it; see --peer")
    # Without the address, the load would follow the default route.
    if not output(["ip", "-brief", "address", "show", "up", "to", PEER_IPV4]).strip():
        raise BifrostError(f"give the peer's end of the wire the address {PEER_IPV4}/24")
    greeting = {
        "version": VERSION,
        "generators": generators.names(),
        # A sender that paces, as BBR does, leaves less to merge.
        "congestion_control": output(["sysctl", "-n", "net.ipv4.tcp_congestion_control"]).strip(),
    }
    print(json.dumps(greeting), flush=True)
    for fields in map(json.loads, sys.stdin):
        job = Job(**{**fields, "workload": Workload(**fields["workload"])})
        try:
            answer = asdict(generators.generate(job))
        except BifrostError as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), flush=True)
    return 0
