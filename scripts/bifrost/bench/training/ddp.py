# SPDX-License-Identifier: BSD-3-Clause
"""Time the same PyTorch job behind valves and behind plain forwarders, a step of each in turn."""

import json
import os
import select
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ... import paths, pytorch
from ...errors import BifrostError
from ...lab import counters
from ...lab.process import wait_for
from ...lab.valve import End, Link, Setup, cpu
from ...steps import Argv, output, say, tail

FORWARDER, VALVE = KINDS = ("forwarder", "valve")
RANK = Path(__file__).with_name("rank.py")
# Any English text would do. This one is at hand, and never changes.
TEXT = paths.CHECKOUT / "LICENSES/GPL-2.0-only.txt"
RENDEZVOUS_PORT = 29500
ONE_THREAD = ("OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "TOKENIZERS_PARALLELISM=false")
# In its first step, DistributedDataParallel has only one bucket.
WARM_UP_STEPS = 1
# Only a hang should reach this, even with a large model on a slow wire.
STEP_TIMEOUT = 3600
SPIN = "while :; do :; done"


class Placement(NamedTuple):
    """Each end's CPUs, counted from 0 among those that this process may use."""

    ranks: tuple[int, int]
    # Its regularizer's or its forwarder's, and its valve's inside thread's.
    gates: tuple[tuple[int, int], ...]


def placement(cpus: int = os.process_cpu_count() or 1) -> Placement:
    """Keep the ranks and the inside threads off the regularizers' CPUs, as a valve requires.

    An inside thread runs its sandbox's TCP in Linux, where a regularizer cannot preempt it.
    """
    for_ranks = min(2, cpus // 2)
    ranks = (0, max(for_ranks - 1, 0))
    outside = [for_ranks + n % (cpus - for_ranks) for n in range(2)]
    spare = range(max(outside) + 1, cpus)
    return Placement(ranks, tuple(zip(outside, spare if spare[1:] else ranks, strict=False)))


def _keep_awake(cleanup: ExitStack) -> None:
    """Fill the gates' CPUs with work that yields to all else. A halted CPU wakes too late."""
    for index in {outside for outside, _ in placement().gates}:
        argv = ["taskset", "-c", str(cpu(index)), "chrt", "--idle", "0", "sh", "-c", SPIN]
        spinner = cleanup.enter_context(subprocess.Popen(argv))
        cleanup.callback(spinner.kill)


class Step(NamedTuple):
    """One training step."""

    seconds: float
    losses: tuple[float, ...]
    # How much the figures of Job.sample() grew.
    grown: Counter[str]


@dataclass(frozen=True)
class Training:
    """What one kind of link gave. `weights` is each rank's description of its last ones."""

    steps: list[Step]
    weights: list[dict[str, Any]]


def _cpu_nanoseconds(processes: Sequence[int]) -> int:
    files = (file for pid in processes for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in files)


def _sent(end: End) -> int:
    (device,) = json.loads(end.sandbox.run(f"ip -json -stats link show {end.device}"))
    return int(device["stats64"]["tx"]["bytes"])


class Job:
    """Two ranks at the ends of a link. `program` lacks only a rank's number and the address."""

    def __init__(self, cleanup: ExitStack, setup: Setup, program: Argv) -> None:
        self._link = cleanup.enter_context(Link(setup))
        ends = self._link.ends
        listings = (output(["ip", "netns", "pids", end.gate.name]) for end in ends)
        self._gates = [int(pid) for listing in listings for pid in listing.split()]
        self._log = self._link.directory / "ranks.log"
        self._ranks = []
        for rank, end in enumerate(ends):
            words = (str(rank), f"{ends[0].ipv4}:{RENDEZVOUS_PORT}")
            taskset = ("taskset", "-c", str(cpu(placement().ranks[rank])))
            argv = end.sandbox.inside([*taskset, *program, *words])
            with self._log.open("a") as log:
                process = subprocess.Popen(
                    argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0
                )
            self._ranks.append(cleanup.enter_context(process))
            cleanup.callback(process.kill)
        cleanup.callback(self._signal, signal.SIGCONT)

    def _signal(self, number: int) -> None:
        for pid in self._gates:
            os.kill(pid, number)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Run the gates for a block only. An idle valve would slow the other job's steps too."""
        self._signal(signal.SIGCONT)
        one, other = self._link.ends
        wait_for("the link", partial(one.reaches, other.ipv4))
        yield
        self._signal(signal.SIGSTOP)

    def ask(self, command: str) -> list[dict[str, Any]]:
        """Return each rank's answer to a command."""
        waiting = {}
        for number, rank in enumerate(self._ranks):
            assert rank.stdin
            assert rank.stdout
            rank.stdin.write(f"{command}\n".encode())
            waiting[rank.stdout] = number
        answers = {}
        while waiting:
            ready = select.select(waiting, [], [], STEP_TIMEOUT)[0]
            if not (ready and (line := ready[0].readline())):
                raise BifrostError(f"a rank did not answer `{command}`:\n{tail(self._log)}")
            answers[waiting.pop(ready[0])] = json.loads(line)
        return [answers[number] for number in sorted(answers)]

    def sample(self) -> Counter[str]:
        """Return the valves' counters, the bytes that the ranks have sent, and CPU times."""
        ends = self._link.ends
        valves = (end.valve.counters() for end in ends if self._link.setup.kind == VALVE)
        totals = sum(valves, Counter(rank_bytes=sum(map(_sent, ends))))
        totals["rank_ns"] = _cpu_nanoseconds([rank.pid for rank in self._ranks])
        totals["gate_ns"] = _cpu_nanoseconds(self._gates)
        return totals

    def step(self) -> Step:
        """Train once. The step lasts until the slower rank has updated its weights."""
        with self.turn(), counters.growth(self.sample) as grown:
            start = time.monotonic()
            answers = self.ask("step")
            seconds = time.monotonic() - start
        return Step(seconds, tuple(answer["loss"] for answer in answers), grown)


def check(results: dict[str, Training]) -> None:
    """Raise unless both jobs learned the very same, and their gradients crossed their links."""
    pairs = zip(results[FORWARDER].steps, results[VALVE].steps, strict=True)
    for number, (plain, valved) in enumerate(pairs, 1):
        if plain.losses != valved.losses:
            raise BifrostError(
                f"step {number} has the losses {valved.losses} with valves, "
                f"and {plain.losses} without"
            )
    if len({each["sha256"] for result in results.values() for each in result.weights}) != 1:
        raise BifrostError("the ranks ended with different weights")
    for kind, result in results.items():
        gradients = sum(each["bytes"] for each in result.weights)
        if (sent := min(step.grown["rank_bytes"] for step in result.steps)) < gradients:
            raise BifrostError(f"a step sent {sent} of {gradients} bytes to the {kind}s")


def pytorch_rank(batch: int) -> Argv:
    """Return the program for Job."""
    # Debian builds PyTorch without libuv.
    python = pytorch.python("GLOO_SOCKET_IFNAME=eth0", "USE_LIBUV=0", *ONE_THREAD)
    return [*python, "-P", RANK, pytorch.MODEL, TEXT, str(batch)]


def measure(program: Argv, steps: int, rate: int, mtu: int) -> dict[str, Training]:
    """Train for the warm-up and `steps` more. `rate` is in bits a second."""
    taken: dict[str, list[Step]] = {kind: [] for kind in KINDS}
    with ExitStack() as cleanup:
        _keep_awake(cleanup)
        jobs = {}
        for kind in KINDS:
            say(f"==> Starting two ranks behind {kind}s")
            setup = Setup(kind, size=mtu, rate=rate, mtu=mtu, cpus=placement().gates, realtime=True)
            jobs[kind] = Job(cleanup, setup, program)
            with jobs[kind].turn():
                jobs[kind].ask("weights")
        for number in range(WARM_UP_STEPS + steps):
            for kind in reversed(KINDS) if number % 2 else KINDS:
                taken[kind].append(step := jobs[kind].step())
                say(f"    step {number + 1}, {kind}s: {step.seconds:.2f} s")
        results = {kind: Training(taken[kind], jobs[kind].ask("weights")) for kind in KINDS}
    check(results)
    return results
