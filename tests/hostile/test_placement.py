# SPDX-License-Identifier: BSD-3-Clause
"""I2: nothing that the guest trusts lives in the pool."""

import socket
from contextlib import ExitStack

import pytest

from hostile.peer import bytes_sent
from support.guests import ASSERTION
from support.host import Host
from support.lines import has
from support.records import MAX_PAYLOAD

pytestmark = pytest.mark.usefixtures("small_buffers")

# The top five bytes of an address in the direct map, in vmalloc space or in the page array, and
# the top of one in the kernel's text. The hostile kernel does not move these areas.
KERNEL_POINTER = rb"(?s)....(?:\x80\x88|\x00\xc9|\x00\xea)\xff\xff|...[\x80-\xbf]\xff{4}\x00"


def pointers_are_in_the_pool(host):
    """Segments of many sizes lie unread, so that the stack links and merges their skbs."""
    sent = b""
    for tls in (False, True):
        with host.connect() as connection:
            if tls:
                connection.use_tls()
            # The first is large enough to become an skb's head, and the rest are linked to it.
            sizes = (300, 1400, 1400, 700, 300, 1, 5000, 70_000)
            for size in sizes:
                wire = connection.encode(host.rng.randbytes(size))
                connection.queue(wire)
                sent += wire
            found = [each for each in host.pool.search(KERNEL_POINTER) if each[-4:] not in sent]
            if found:
                return True
            assert connection.guest_reads(sum(sizes))[1] == 0
            connection.check_send(bytes(1000))
    return False


def pipe_follows_the_pool(host):
    source, sink = host.os.pipe()
    data = host.rng.randbytes(1000)
    with host.connect() as connection:
        with host.counting() as counts:
            connection.queue(data)
        assert len(data) <= counts["rx_zero_copy_bytes"] <= bytes_sent(connection), +counts
        assert host.os.splice(connection.inside.fileno(), sink, len(data)) == len(data)
        assert host.pool.replace(data[100:132], bytes(32))
        return host.os.read(source, len(data)) != data


def a_shared_page_is_mapped(host):
    """Only a whole single page can be, as in a fragmented pool under bulk traffic."""
    size = 32 * MAX_PAYLOAD

    def in_bursts(_listener, outside):
        """The driver sizes buffers by the packets, and pacing would make them small."""
        outside.setsockopt(socket.SOL_TCP, socket.TCP_CONGESTION, b"reno")

    with host.knob("hold_every", 2), ExitStack() as undo:
        bursts = "sysctl net.ipv4.tcp_min_tso_segs={}".format
        host.guest.switch.run(bursts(40))
        undo.callback(host.guest.switch.run, bursts(2))
        # Twice round the ring, so that it holds new buffers, each as large as a page.
        for _ in range(12):
            with host.connect(prepare=in_bursts) as connection, host.counting() as counts:
                connection.queue(connection.use_tls().encode(bytes(size)))
                if host.tools.map_received(connection.inside, size):
                    return True
            assert counts["rx_zero_copy_bytes"] > 0.9 * size
    return False


@pytest.mark.parametrize(
    ("attack", "defence", "checker"),
    [
        (pipe_follows_the_pool, "backstop", "splice_to_pipe"),
        (a_shared_page_is_mapped, "confine", "validate_page_before_insert"),
    ],
)
def test_placement(host, control, attack, defence, checker):
    assert not attack(host)
    with control.without(defence):
        assert attack(control)
    assert f"{ASSERTION} {checker}" in control.guest.run("dmesg")


def test_no_kernel_pointer_is_there(host, boot_control):
    """Where virtio-net has a page_pool, the control's other reports are not checked.

    The stock path there takes our pages for its page_pool's, and spoils their counts.
    """
    assert not pointers_are_in_the_pool(host)
    with boot_control(spoiled=has("virtio-net page_pool")) as guest, Host(guest) as control:
        with control.without("head"):
            assert pointers_are_in_the_pool(control)
        assert f"{ASSERTION} __finalize_skb_around" in guest.console.read_text(errors="replace")
