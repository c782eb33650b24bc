# SPDX-License-Identifier: BSD-3-Clause
"""Each fault that the shipped kernel can meet, on its own, with a stream each way."""

import select

import pytest
from bifrost.lab.process import wait_for

from faults import queues
from faults.ports import port_disabled
from faults.rig import running
from faults.table import cases
from faults.transfer import Transfer
from support.host import Host
from support.leaks import assert_pages_back, driver_unbound
from support.rules import FILES, in_force


@pytest.fixture(scope="module")
def rig():
    with running("bifrost") as started:
        yield started


@pytest.mark.parametrize("fault", cases(debug_kernel=False))
def test_nothing_is_lost_or_leaked(rig, fault):
    rig.trial([fault])
    rig.assert_all_back()


def test_a_queue_that_does_not_drain_is_kept(rig):
    with rig.host.connect() as connection:
        result = queues.lower_with_data_in_the_ring(connection.use_tls(), b"waiting")
        assert "busy" in result.stderr, result
        assert connection.peer_reads(7) == b"waiting"
    assert rig.guest.run("cd /sys/class/net/eth0/queues; echo tx-*") == "tx-0 tx-1\n"
    rig.assert_all_back()


def test_the_driver_frees_what_it_has_orphaned_and_not_sent(rig):
    """Without NAPI for sending, the pointers in the ring carry a flag."""
    with rig.host.setting("/sys/module/virtio_net/parameters/napi_tx", 0, 1):
        rig.assert_all_back()
        with rig.host.connect() as connection:
            connection.use_tls().check_send(b"first")
            with port_disabled(rig.guest):
                connection.inside.sendall(b"waiting")
                with driver_unbound(rig.guest):
                    pass
            assert connection.peer_reads(7) == b"waiting"
    rig.assert_all_back()


@pytest.mark.full
def test_control_a_stock_guest_strands_what_is_in_the_queue(boot):
    def refusals():
        return int(guest.run("nstat -saz TcpExtTCPSpuriousRtxHostQueues").split()[-2])

    fields = {"cpus": queues.QUEUES, "queues": queues.QUEUES, "port": {"prpr": "off"}}
    with boot(kernel="stock", **fields) as guest, Host(guest) as host, host.connect() as connection:
        assert queues.lower_with_data_in_the_ring(connection, b"waiting").status == 0
        before = refusals()
        wait_for("TCP to hold back a retransmission", lambda: refusals() > before)
        assert not select.select([connection.outside], [], [], 0)[0]
        guest.run(queues.RAISE)
        assert connection.peer_reads(7) == b"waiting"


def test_control_one_unread_record_counts_as_a_leak(rig):
    with rig.host.connect() as connection:
        connection.use_tls().queue(connection.encode(bytes(4000)))
        with pytest.raises(AssertionError, match="pool pages that did not come back"):
            assert_pages_back(rig.guest, patience=0)
    rig.assert_all_back()


def test_control_without_the_guests_rules_nothing_merges(rig):
    with rig.host.setting(f"{FILES}/merge", 0, "default"), Transfer(rig.host) as transfer:
        wait_for("merging to stop", lambda: not in_force(rig.guest)[1])
        with pytest.raises(AssertionError, match="merged_packets"):
            transfer.await_fast_paths(patience=0)
        transfer.finish()
