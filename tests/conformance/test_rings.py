# SPDX-License-Identifier: BSD-3-Clause
"""Packed rings, several queues and several PMD threads."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from bifrost.lab.switch import BRIDGE, Switch

from conformance.checks import assert_merged, capturing
from conformance.wires import add_veth, plug
from support.prpr import counting
from support.traffic import send

CPUS = sorted(os.sched_getaffinity(0))[-2:]
VIRTIO_F_RING_PACKED = 34
# The guest's address on each wire. Each wire has a PMD thread of its own.
ADDRESSES = ("10.77.0.2", "10.78.0.2")
# Enough that a hash puts some on each queue.
FLOWS = 20
FLOW_SIZE = 1 << 16

two_cpus = pytest.mark.skipif(len(CPUS) == 1, reason="two PMD threads need two CPUs")


@pytest.fixture(scope="module")
def switch():
    with Switch({"pmd-cpu-mask": hex(sum(1 << cpu for cpu in CPUS))}) as running:
        add_veth(running, "peer1", "wire1")
        plug(running, BRIDGE, "wire1")
        # Both of the peer's devices are on the bridge, and each must answer only for itself.
        running.run(
            "sysctl -q net.ipv4.conf.all.arp_ignore=1; ip address add 10.78.0.1/24 dev peer1"
        )
        running.vsctl("set", "Open_vSwitch", ".", "other_config:pmd-rxq-assign=group")
        running.vsctl("set", "Open_vSwitch", ".", "other_config:pmd-rxq-isolate=false")
        for wire, cpu in zip(("wire", "wire1"), CPUS, strict=False):
            running.vsctl("set", "Interface", wire, f"other_config:pmd-rxq-affinity=0:{cpu}")
        yield running


@pytest.fixture(scope="module", params=["split", "packed"])
def host(request, start):
    packed = request.param == "packed"
    with start(queues=2, cpus=2, nic={"packed": "on" if packed else "off"}) as handle:
        features = handle.guest.read("/sys/class/net/eth0/device/features")
        assert int(features[VIRTIO_F_RING_PACKED]) == packed
        handle.guest.run(f"ip address add {ADDRESSES[1]}/24 dev eth0")
        yield handle


@pytest.mark.parametrize(("family", "segment_size"), [("ipv4", 1448), ("ipv6", 1428)])
def test_one_flow(host, family, segment_size):
    with host.connect(getattr(host.guest, family)) as connection:
        assert_merged(connection, segment_size)


def merged_by_queue(host, meanwhile=lambda: None):
    """Receive many flows at once, from both wires. Return each queue's merged packets."""
    with ExitStack() as stack, ThreadPoolExecutor(FLOWS) as threads:
        queues = [stack.enter_context(capturing(host, by_queue=True)) for _ in range(2)]
        connections = [stack.enter_context(host.connect(ADDRESSES[n % 2])) for n in range(FLOWS)]
        with counting(host.guest) as rise:
            sent = threads.map(lambda each: send(each.outside, FLOW_SIZE, False), connections)
            meanwhile()
            for each in connections:
                assert host.traffic.receive(each.inside, FLOW_SIZE, False) == (FLOW_SIZE, False)
            assert not any(sent)
        assert rise["merged_segments"] > FLOWS * FLOW_SIZE / 1448 / 2
        return [len(queue.segment_sizes()) for queue in reversed(queues)]


@two_cpus
@pytest.mark.parametrize("steering", ["thread", "hash"])
def test_two_threads_merge_into_two_queues(switch, host, steering):
    switch.vsctl("set", "Interface", host.guest.port, f"other_config:tx-steering={steering}")
    threads = switch.appctl("dpif-netdev/pmd-rxq-show").split("pmd thread")[1:]
    assert [re.findall(r"port: (wire1?) ", thread) for thread in threads] == [["wire"], ["wire1"]]
    assert all(merged_by_queue(host))


@two_cpus
def test_two_threads_share_the_queue_that_is_left(host):
    with host.changed("ethtool -L eth0 combined 1", "ethtool -L eth0 combined 2"):
        first, second = merged_by_queue(host)
    assert first > 0
    assert second == 0


@two_cpus
def test_neither_queue_goes_silent_across_a_pause(switch, host):
    guest = host.guest
    switch.set_options(guest.port, {"prpr-irq-interval-us": 50000})
    switch.vsctl("set", "Interface", guest.port, "other_config:tx-steering=hash")

    def pause():
        guest.qmp("stop")
        guest.qmp("cont")

    merged_by_queue(host, pause)
    assert all(merged_by_queue(host))
