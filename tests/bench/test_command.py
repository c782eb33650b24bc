# SPDX-License-Identifier: BSD-3-Clause
"""`make bench` from end to end, with its load made in a second network namespace."""

import subprocess

import pytest
from bifrost import bench_access
from bifrost.bench.report.results import load
from bifrost.bench.suite import evaluation, trial
from bifrost.build.source import LINE
from bifrost.errors import BifrostError
from bifrost.steps import output

PEER = "ip netns exec loadgen env ARGS= python3 -m bifrost bench-peer"
WIRE = ["--dpdk-port", "net_af_packet0,iface=to-loadgen,framecnt=8192", "--peer", PEER]


@pytest.fixture
def other_machine():
    script = """
        ip netns add loadgen
        ip link add to-loadgen type veth peer name nic netns loadgen
        ip netns exec loadgen ethtool -K nic tx off tso off
        ip -n loadgen link set nic up"""
    output(["sh", "-ec", script])
    yield lambda command: output(["ip", "-n", "loadgen", *command.split()])
    output(["sh", "-c", "ip link delete to-loadgen; ip netns delete loadgen"])


@pytest.fixture
def bench(monkeypatch):
    """Do what make does on the host, and then what it does in the sandbox."""

    def run(line):
        arguments = [*line.split(), *WIRE]
        options, host_network = bench_access.for_bench(arguments)
        assert host_network
        monkeypatch.setenv(
            bench_access.PEER_PIPES, options[options.index(bench_access.PEER_PIPES) + 1]
        )
        return evaluation.main(arguments)

    return run


@pytest.mark.full
def test_an_interrupted_evaluation_resumes(
    other_machine, bench, results_directory, monkeypatch, capsys
):
    other_machine("address add 10.77.0.1/24 dev nic")
    measure, made = trial.measure, []

    def interrupted_once(station, peer, run, *rest):
        made.append(run.configuration)
        if len(made) == 2:
            raise KeyboardInterrupt
        return measure(station, peer, run, *rest)

    monkeypatch.setattr(trial, "measure", interrupted_once)
    file = results_directory / "mine.json"
    with pytest.raises(KeyboardInterrupt):
        bench("tls-receive --configs prpr,cvm --rounds 1 --mib 2 --platform emulated --name mine")
    (kept,) = load(file).runs
    assert "--resume --name mine" in capsys.readouterr().err

    assert bench("--resume") == 0
    assert made == ["prpr", "cvm", "cvm"]
    results = load(file)
    assert results.runs[0] == kept
    # Each byte is copied in a helper that the plugin charges to its caller.
    copies = LINE.receive_bounces
    assert results.mean("tls-receive", "cvm", "functions")["swiotlb_bounce"] > 0.25 * copies
    assert results.mean("tls-receive", "cvm", "kinds")["bouncing"] > 0.25 * copies
    assert "to-loadgen" in results.setup["wire"]
    shown = capsys.readouterr()
    assert "[2/2, 0:00 left] tls-receive cvm" in shown.err
    assert "The CVM is emulated" in shown.out
    assert "swiotlb_bounce" in file.with_suffix(".html").read_text()
    # The device is back.
    output(["ip", "link", "show", "to-loadgen"])

    results.setup["builds"] = "others"
    results.save(file)
    with pytest.raises(BifrostError, match="cannot resume: the results have builds others"):
        evaluation.main(["--resume"])


def test_a_peer_without_its_address_makes_no_load(other_machine):
    done = subprocess.run(PEER.split(), input="", capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "the address 10.77.0.1/24" in done.stderr


def test_a_device_with_an_address_is_left_alone(other_machine, results_directory):
    output(["ip", "address", "add", "192.0.2.1/24", "dev", "to-loadgen"])
    with pytest.raises(BifrostError, match="to-loadgen has an address"):
        evaluation.main(["tcp-send", "--configs", "cvm", *WIRE])
    assert "192.0.2.1" in output(["ip", "address", "show", "to-loadgen"])
