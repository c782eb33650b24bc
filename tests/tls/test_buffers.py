# SPDX-License-Identifier: BSD-3-Clause
"""What makes each packet cheap: large and reused buffers, fewer ACKs, and no bounce to send."""

import socket
from contextlib import closing

import pytest
from bifrost.lab.counters import bounces, counting
from bifrost.lab.stream import Stream, transfer

from support.connection import same
from support.records import MAX_PAYLOAD

MIB = 1 << 20
ETH_P_ALL = 3


def test_merged_packets_get_large_buffers(host):
    with counting(host.guest) as counts:
        transfer(host.guest, Stream("receive", 8 * MIB))
    assert counts["rx_large_buffers"] * 8192 > counts["rx_zero_copy_bytes"] / 2 > MIB


def test_a_buffer_that_was_copied_from_is_posted_again(host):
    with host.connect() as connection:
        # Until buffers of the size that earlier traffic asked for are gone.
        for _ in range(3):
            with host.counting() as counts:
                connection.check_receive(bytes(4 * MIB))
    assert counts["rx_copied_not_tls_bytes"] > 4 * MIB
    assert counts["rx_reused_buffers"] > 100


def test_records_share_one_plaintext_buffer(host):
    with counting(host.guest) as counts:
        transfer(host.guest, Stream("receive", 8 * MIB))
    assert counts["rx_reused_plaintext_buffers"] > 0.9 * 8 * MIB / MAX_PAYLOAD


def test_plaintext_that_waits_is_not_overwritten(host):
    """One record waits in a pipe and another is half read, while the same thread goes on."""
    piped, halved, later = (host.rng.randbytes(MAX_PAYLOAD) for _ in range(3))
    source, sink = host.os.pipe()
    with host.connect() as first, host.connect() as second:
        first.use_tls().queue(first.encode(piped + halved))
        assert host.os.splice(first.inside.fileno(), sink, MAX_PAYLOAD) == MAX_PAYLOAD
        assert first.inside.recv(100) == halved[:100]
        with host.counting() as counts:
            second.use_tls().check_receive(later * 8)
        second.check_send(later)
        assert counts["rx_reused_plaintext_buffers"] > 0
        assert same(first.inside.recv(MAX_PAYLOAD), halved[100:])
        assert same(host.os.read(source, MAX_PAYLOAD), piped)
    host.os.close(source)
    host.os.close(sink)


def superseded_acks(host, address=None):
    with host.connect(address) as connection, host.counting() as counts:
        connection.use_tls().check_send(host.rng.randbytes(2 * MIB))
    return counts["rx_superseded_acks"]


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_a_run_of_acks_goes_up_the_stack_as_one(host, family):
    assert superseded_acks(host, getattr(host.guest, family)) > 0


def test_every_ack_goes_up_without_gro(host):
    with host.changed("ethtool -K eth0 gro off", "ethtool -K eth0 gro on"):
        assert superseded_acks(host) == 0


def test_a_capture_sees_every_ack(host):
    with closing(host.sockets.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))):
        assert superseded_acks(host) == 0


def test_a_sent_ack_bounces_nothing(host):
    with counting(host.guest) as counts, bounces(host.guest) as bounced:
        transfer(host.guest, Stream("receive", 8 * MIB))
    assert bounced["to_device"] < 0.5 * counts["tx_packets"]


def test_a_sent_packet_bounces_nothing(host):
    """Its headers would be one bounce, and a table of descriptors another."""
    with counting(host.guest) as counts, bounces(host.guest) as bounced:
        transfer(host.guest, Stream("send", 8 * MIB))
    assert counts["tx_zero_copy_bytes"] > 7 * MIB
    assert bounced["to_device"] < 0.3 * counts["tx_packets"]


def test_control_a_plain_packet_bounces_its_headers_and_payload(host):
    with host.connect() as connection:
        with counting(host.guest) as counts, bounces(host.guest) as bounced:
            connection.check_send(bytes(MIB))
        assert bounced["to_device"] > 1.5 * counts["tx_packets"]
