# SPDX-License-Identifier: BSD-3-Clause
"""The make targets, as a user runs them."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from bifrost import paths
from bifrost.__main__ import TARGETS
from bifrost.build.source import LINE, LINUX
from bifrost.lab.process import TIMEOUT
from bifrost.steps import output


def start(target, **variables):
    """The tests already run in the sandbox, where this is all that make does."""
    pipe = subprocess.PIPE
    return subprocess.Popen(
        ["env", "--default-signal=INT", "python3", "-m", "bifrost", target],
        env={**os.environ, "ARGS": "", **variables},
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def read_until(process, text):
    seen = ""
    while text not in seen:
        character = process.stdout.read(1)
        assert character, seen
        seen += character
    return seen


def lab_traces(process):
    """Return the path of each process, directory and network namespace that a lab has now."""
    children = output(["ps", "--ppid", str(process.pid), "-ww", "-o", "pid=,args="])
    name = re.search(r"switch-\w+", children)[0]
    pids = (line.split()[0] for line in children.splitlines())
    return [paths.SCRATCH / name, Path("/run/netns", name), *(Path("/proc", pid) for pid in pids)]


def test_every_target_is_in_the_makefile_and_the_help():
    shown = output(["make", "-s", "help"], paths.CHECKOUT)
    for name in TARGETS:
        assert f"\n  {name} " in shown
        assert f"bifrost {name}" in output(["make", "-n", name], paths.CHECKOUT)


@pytest.mark.parametrize(
    ("target", "variables", "cause"),
    [
        ("kernel", {"KERNEL": "5.4"}, "KERNEL=5.4 is not supported"),
        ("kernel", {"ARGS": "fast"}, "no kernel is named 'fast'"),
        ("tree", {"PROJECT": "qemu"}, "PROJECT=qemu is not known"),
        ("demo", {"ARGS": "'--mib"}, "cannot read ARGS"),
        ("demo", {"ARGS": "--mib 0"}, "--mib must be from 1"),
    ],
)
def test_bad_input_names_its_cause(target, variables, cause):
    with start(target, **variables) as process:
        text, _ = process.communicate(timeout=TIMEOUT)
    assert process.returncode
    assert cause in text
    assert "Traceback" not in text


def test_demo_prints_every_row_and_says_what_it_is():
    with start("demo", ARGS="--mib 2") as process:
        text, _ = process.communicate(timeout=3 * TIMEOUT)
    assert process.returncode == 0, text
    table = text[text.index("instr/byte") :].split("\n\n")[0].splitlines()[1:]
    rows = [line.split()[-6:] for line in table]
    assert [name for name, *_ in rows] == ["vanilla", "cvm", "zc", "prpr", "bifrost"] * 2
    bounced = {name: float(figures[2]) for name, *figures in rows[:5]}
    assert bounced["vanilla"] == 0 <= bounced["bifrost"] < 0.02
    assert bounced["cvm"] > LINE.receive_bounces
    assert "The CVM is emulated" in text
    assert f"{LINUX.package} {LINUX.line}." in (paths.OUT / "versions.txt").read_text()


@pytest.mark.full
def test_shell_is_a_bifrost_guest():
    with start("shell") as process:
        read_until(process, "# ")
        line = "echo state=$(cat /sys/kernel/mm/zcio/state); ping -c1 10.77.0.1; exit\n"
        text, _ = process.communicate(line, timeout=TIMEOUT)
    assert process.returncode == 0
    assert "state=on" in text
    assert "1 received" in text


@pytest.mark.full
def test_ctrl_c_leaves_nothing_behind():
    with start("demo", ARGS="--mib 2") as process:
        read_until(process, "Measuring cvm")
        traces = lab_traces(process)
        assert len(traces) >= 4
        assert all(trace.exists() for trace in traces[:4])
        process.send_signal(signal.SIGINT)
        text, _ = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 128 + signal.SIGINT, text
    assert [trace for trace in traces if trace.exists()] == []
