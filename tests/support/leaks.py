# SPDX-License-Identifier: BSD-3-Clause
"""Checks that every page of a pool, and every mbuf of a switch, has come back.

Close the test's sockets first. One that is closed with data unsent keeps its pages until it is
reset, so give it SO_LINGER with a time of 0.
"""

from contextlib import contextmanager

from bifrost.errors import BifrostError
from bifrost.lab import usage
from bifrost.lab.process import wait_for

DRIVER = "/sys/bus/virtio/drivers/virtio_net"
PATIENCE = 120


def link_up_script(guest):
    """What gives eth0 the lab's addresses, after it has been down or gone."""
    return f"""
echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad
ip -batch - <<END
address replace {guest.ipv4}/24 dev eth0
address replace {guest.ipv6}/64 dev eth0 nodad
link set eth0 up
END
"""


@contextmanager
def driver_unbound(guest):
    """Afterwards eth0 is a new device, with the lab's addresses and no other setting."""
    script = f"cd {DRIVER}; for each in virtio*; do echo $each >unbind; echo $each; done"
    devices = " ".join(guest.run(script).split())
    try:
        yield
    finally:
        bind = f"for each in {devices}; do echo $each >{DRIVER}/bind; done"
        guest.run(bind + link_up_script(guest))


def renew_ring(guest):
    """Bulk traffic leaves large buffers in the ring, out of which short packets are copied."""
    with driver_unbound(guest):
        pass


def _assert_none(what, count, patience):
    try:
        wait_for(what, lambda: not count(), patience)
    except BifrostError:
        left = count()
        assert not left, f"{what} that did not come back: {left}"


def assert_pages_back(guest, patience=PATIENCE):
    """The driver is unbound meanwhile, since its rings hold a varying number of pages."""
    with driver_unbound(guest):
        _assert_none("pool pages", lambda: usage.pool_pages(guest), patience)


def assert_mbufs_back(switch, patience=PATIENCE):
    """This suits af_packet and vhost ports, which keep no mbufs in receive rings."""

    def in_use():
        pools = usage.mbufs(switch)
        assert pools
        return {name: count for name, count in pools.items() if count}

    _assert_none("mbufs", in_use, patience)


def assert_all_back(guest):
    """No mbuf or pool page is in use, and the guest's kernel has reported nothing."""
    assert_mbufs_back(guest.switch)
    if guest.machine.zcio:
        assert_pages_back(guest)
    reports = guest.kernel_reports()
    assert not reports, reports
