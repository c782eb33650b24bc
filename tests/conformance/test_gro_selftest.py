# SPDX-License-Identifier: BSD-3-Clause
"""Linux's GRO selftest, unchanged. The peer sends, and the guest checks what PRPR made of it."""

import subprocess
from pathlib import Path

import pytest
from bifrost import lines
from bifrost.build import programs
from bifrost.build.source import linux
from bifrost.lab.switch import PEER_DEVICE, PEER_MAC

from conformance.wires import use_jumbo_frames
from support.marks import full
from support.prpr import counting

# All but "ack" have a case that must merge.
MERGING_GROUPS = ["data", "flags", "tcp", "ip", "large"]
# As in Linux's gro.sh. The cases run in real time, so a stall can split a packet.
TRIES = 3

pytestmark = pytest.mark.parametrize("family", ["ipv4", full("ipv6")])


@pytest.fixture(scope="module")
def guest(host):
    use_jumbo_frames(host.guest)
    return host.guest


def run_group(guest, family, group, prefix=()):
    """Return how the receiver ended, and how PRPR's counters rose."""
    # It tests the switch, whatever the guest runs. Later lines split these groups up.
    source = linux(lines.DEFAULT).upstream() / "tools/testing/selftests/net/gro.c"
    program = programs.compile_c(source, "-w")
    argv = [program, f"--{family}", "--test", group, "--smac", PEER_MAC, "--dmac", guest.mac]
    with counting(guest) as rise:
        receiver = guest.start([*prefix, *argv, "--rx", "--verbose", "--iface", "eth0"])
        guest.run("until grep -Eq ' (0800|86dd) ' /proc/net/packet; do sleep 0.05; done")
        with subprocess.Popen(guest.switch.inside([*argv, "--iface", PEER_DEVICE])) as sender:
            result = guest.finish(receiver)
            sender.kill()
    return result, rise


@pytest.mark.parametrize("group", ["ack", *MERGING_GROUPS])
def test_the_group_passes(guest, family, group):
    guest.switch.set_options(guest.port, {"prpr": "on"})
    for _ in range(TRIES):
        result, rise = run_group(guest, family, group)
        if not result.status:
            break
    assert f"Gro::{group} test passed" in result.stderr, result
    assert (rise["merged_packets"] > 0) == (group in MERGING_GROUPS)


@pytest.mark.parametrize("group", MERGING_GROUPS)
def test_control_it_fails_with_prpr_off(guest, family, group):
    guest.switch.set_options(guest.port, {"prpr": "off"})
    # The receiver would give up after 3 s without a packet, before it had counted any too many.
    patient = programs.compile_c(Path(__file__).with_name("patient.c"), "-shared", "-fPIC")
    result, _ = run_group(guest, family, group, ["env", f"LD_PRELOAD={patient}"])
    assert "incorrect number of packets" in result.stderr, result
