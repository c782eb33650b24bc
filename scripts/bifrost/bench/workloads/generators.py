# SPDX-License-Identifier: BSD-3-Clause
"""The load generators. Each runs one job to its end, and any failed request is an error."""

import binascii
import csv
import itertools
import json
import re
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from ...bench_access import MEMTIER_DIRECTORY, MEMTIER_NAME
from ...build import programs
from ...errors import BifrostError
from ...lab.process import TIMEOUT, wait_for
from ...steps import Argv
from .catalogue import Workload
from .servers import PORT

# One cipher for every generator, whatever its own preference.
OPENSSL = ["env", f"OPENSSL_CONF={Path(__file__).with_name('generators.cnf')}"]
CONNECTIONS_PER_THREAD = 4
REDIS_SLOTS = 16384
LONGEST_WAIT = 4 * TIMEOUT


@dataclass(frozen=True)
class Job:
    """Load for one guest."""

    workload: Workload
    address: str
    # Bytes or requests on each connection.
    amount: int
    # Whether the keys that it gets have yet to be set.
    first: bool = False

    @property
    def total(self) -> int:
        """Bytes or requests on all connections."""
        return self.amount * self.workload.connections

    @property
    def threads(self) -> int:
        """How many threads share its connections."""
        return max(1, self.workload.connections // CONNECTIONS_PER_THREAD)

    def opening(self) -> "Job":
        """Return a job that opens and closes the same connections, and carries next to nothing."""
        value_bytes = min(self.workload.value_bytes, 1)
        return replace(self, workload=replace(self.workload, value_bytes=value_bytes), amount=1)


@dataclass(frozen=True)
class Outcome:
    """What a generator saw."""

    seconds: float
    p50_ms: float | None = None
    p99_ms: float | None = None


def _run(name: str, argv: Argv, data: str = "") -> subprocess.CompletedProcess[str]:
    try:
        done = subprocess.run(
            [*OPENSSL, *argv],
            input=data,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=LONGEST_WAIT,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise BifrostError(f"{name} did not end within {LONGEST_WAIT:.0f} s") from error
    if done.returncode:
        reason = (done.stderr or done.stdout).strip()[-500:]
        raise BifrostError(f"{name} failed ({done.returncode}): {reason}")
    return done


def _bulk(job: Job) -> Outcome:
    load = job.workload
    words = (job.address, PORT, load.transport, load.direction, job.amount, load.connections)
    return Outcome(float(_run("bulk", [programs.build("bulk"), "client", *map(str, words)]).stdout))


def _memcached_client(job: Job) -> Outcome:
    words = (job.address, PORT, job.workload.value_bytes, job.amount, job.workload.connections)
    done = _run("memcached_client", [programs.build("memcached_client"), *map(str, words)])
    seconds, p50, p99 = map(float, done.stdout.split())
    return Outcome(seconds, p50 * 1000, p99 * 1000)


def _redis_key(size: int, node: int, nodes: int) -> str:
    keys = (f"{size}-{number}" for number in itertools.count())
    slots = ((key, binascii.crc_hqx(key.encode(), 0) % REDIS_SLOTS) for key in keys)
    return next(key for key, slot in slots if slot * nodes // REDIS_SLOTS == node)


def _redis_benchmark(job: Job) -> Outcome:
    """Run one program for sets and one for gets on each instance, since it cannot mix them."""
    size, nodes = job.workload.value_bytes, job.workload.cpus
    clients = job.workload.connections // nodes

    def run(node: int, command: str, connections: int, requests: int) -> Outcome:
        words = f"-h {job.address} -p {PORT + node} -c {connections} -n {requests}".split()
        words += ["-x"] * (command == "SET") + [command, _redis_key(size, node, nodes)]
        argv = ["redis-benchmark", "--tls", "--insecure", "--csv", *words]
        lines = _run("redis-benchmark", argv, "x" * size).stdout.splitlines()
        # The first column repeats the command with its value, which can be too long for csv.
        names, figures = csv.reader(line.split(",", 1)[1] for line in lines)
        row = dict(zip(names, map(float, figures), strict=True))
        return Outcome(requests / row["rps"], row["p50_latency_ms"], row["p99_latency_ms"])

    if job.first:
        for node in range(nodes):
            run(node, "SET", 1, 1)
    together = clients > 1
    shape = (max(1, clients // 2), max(1, job.total // nodes // 2))
    with ThreadPoolExecutor(2 * nodes if together else 1) as pool:
        runs = itertools.product(range(nodes), ("SET", "GET"))
        parts = list(pool.map(lambda each: run(each[0], each[1], *shape), runs))
    seconds = [part.seconds for part in parts]
    return Outcome(
        max(seconds) if together else sum(seconds),
        max(part.p50_ms or 0 for part in parts),
        max(part.p99_ms or 0 for part in parts),
    )


def memtier_command() -> list[str]:
    """Return how to run the user's memtier_benchmark with its own libraries, if there is one."""
    program = MEMTIER_DIRECTORY / MEMTIER_NAME
    if not program.exists():
        return []
    loaders = MEMTIER_DIRECTORY.glob("ld-*")
    loading = [word for each in loaders for word in (each, "--library-path", MEMTIER_DIRECTORY)]
    return list(map(str, [*loading, program]))


def parse_memtier(report: str, complaints: str, requests: int, connections: int) -> Outcome:
    """Read memtier_benchmark's JSON. It ends with status 0 whatever went wrong."""
    if found := re.search(r".*(error|failed|dropped).*", complaints, re.IGNORECASE):
        raise BifrostError(f"memtier_benchmark: {found[0].strip()[-300:]}")
    try:
        totals = json.loads(report)["ALL STATS"]["Totals"]
        count, misses = totals["Count"], totals["Misses/sec"]
        latency = {
            float(key[1:]): value
            for key, value in totals["Percentile Latencies"].items()
            if key[0] == "p"
        }
        p50, p99 = latency[50], latency[99]
        # Its own rate can be out by a second's worth, or 0: it rounds when it averages its clients'
        # times. But each connection always has one request in flight.
        seconds = count * totals["Average Latency"] / connections / 1000
    except (ValueError, KeyError, TypeError) as error:
        raise BifrostError(f"cannot read memtier_benchmark's report: {error!r}") from error
    if count != requests or misses or not seconds:
        raise BifrostError(
            f"memtier_benchmark made {count} of {requests} requests, with {misses} misses a second"
        )
    return Outcome(seconds, p50, p99)


def _memtier(job: Job) -> Outcome:
    load = job.workload
    # In a cluster, each of its clients connects to every instance.
    nodes = load.cpus if load.server == "redis" else 1
    common = [
        *memtier_command(),
        *(f"--server={job.address}", f"--port={PORT}", "--tls", "--tls-skip-verify"),
        f"--protocol={'redis' if load.server == 'redis' else 'memcache_text'}",
        *(["--cluster-mode"] if nodes > 1 else []),
        *(f"--data-size={load.value_bytes}", f"--key-prefix={load.value_bytes}-"),
        *("--key-minimum=1", f"--key-maximum={max(load.connections, 2)}", "--hide-histogram"),
    ]
    if job.first:
        fill = "--threads=1 --clients=1 --ratio=1:0 --key-pattern=P:P --requests=allkeys"
        _run(MEMTIER_NAME, [*common, *fill.split()])
    with tempfile.NamedTemporaryFile("r") as report:
        mix = [
            *(f"--threads={job.threads}", f"--clients={load.connections // job.threads // nodes}"),
            *(f"--requests={job.amount * nodes}", "--ratio=1:1", "--distinct-client-seed"),
            f"--json-out-file={report.name}",
        ]
        complaints = _run(MEMTIER_NAME, [*common, *mix]).stderr
        return parse_memtier(report.read(), complaints, job.total, load.connections)


def _interrupt(wrk: subprocess.Popen[str]) -> bool:
    """End wrk's sleep. It starts its threads before it catches the signal, and then sleeps."""
    if wrk.poll() is not None:
        return True
    caught = re.findall(r"SigCgt:\s*(\w+)", Path(f"/proc/{wrk.pid}/status").read_text())[0]
    if int(caught, 16) >> (signal.SIGINT - 1) & 1:
        wrk.send_signal(signal.SIGINT)
    return False


def _wrk(job: Job) -> Outcome:
    connections = job.workload.connections
    argv = [
        *(*OPENSSL, "wrk", f"--threads={job.threads}", f"--connections={connections}"),
        *(f"--duration={LONGEST_WAIT:.0f}", f"--timeout={TIMEOUT:.0f}"),
        f"--script={Path(__file__).with_name('quota.lua')}",
        f"https://{job.address}:{PORT}/{job.workload.value_bytes}",
        *("--", str(job.total // job.threads), str(connections // job.threads)),
    ]
    start, text = time.monotonic(), ""
    pipe, merged = subprocess.PIPE, subprocess.STDOUT
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=merged, text=True) as wrk:
        assert wrk.stdout
        while text.count("finished\n") < job.threads and (line := wrk.stdout.readline()):
            text += line
        seconds = time.monotonic() - start
        wait_for("wrk's end", lambda: _interrupt(wrk))
        text += wrk.stdout.read()
    found = re.search(rf"^result {job.total} 0 (\d+) (\d+)$", text, re.MULTILINE)
    if not found:
        raise BifrostError(f"wrk did not make {job.total} good requests: {text.strip()}")
    return Outcome(seconds, int(found[1]) / 1000, int(found[2]) / 1000)


def names() -> dict[str, str]:
    """Return the generator for each server."""
    chosen = {"memcached": "memcached_client", "redis": "redis-benchmark"}
    if command := memtier_command():
        version = _run(MEMTIER_NAME, [*command, "--version"]).stdout.partition("\n")[0]
        chosen = dict.fromkeys(chosen, " ".join(version.split()[:2]))
    return {"bulk": "bulk", **chosen, "nginx": "wrk"}


def generate(job: Job) -> Outcome:
    """Run a job with the best generator that is here."""
    stores = {"memcached": _memcached_client, "redis": _redis_benchmark}
    if job.workload.server in stores and memtier_command():
        return _memtier(job)
    return {"bulk": _bulk, "nginx": _wrk, **stores}[job.workload.server](job)
