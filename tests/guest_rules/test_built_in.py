# SPDX-License-Identifier: BSD-3-Clause
"""Our own kernel asks for merging and gives it up, with no module and no command."""

from contextlib import closing, contextmanager

import pytest
from bifrost.build import module as builder
from bifrost.lab.process import wait_for

from support.bpf import XDP_FLAGS_SKB_MODE, XDP_PASS
from support.merging import gro_hw_off, merged_in_a_stretch, streaming, xdp
from support.prpr import LONGEST
from support.rules import PROMPTLY, in_force, read, rules, write


@pytest.fixture(scope="module")
def booted(boot):
    with boot(zcio="32M", port={"prpr": "guest", **LONGEST}) as running:
        yield running


def gro_off(host):
    return host.changed("ethtool -K eth0 gro off", "ethtool -K eth0 gro on")


@contextmanager
def generic_xdp(host):
    """Linux turns rx-gro-hw off for it, and never on again."""
    try:
        with closing(host.bpf.attach_xdp(XDP_PASS, XDP_FLAGS_SKB_MODE)):
            yield
    finally:
        host.guest.run("ethtool -K eth0 rx-gro-hw on")


def await_merging(guest, *, on):
    what = "merging to start" if on else "merging to stop"
    wait_for(what, lambda: in_force(guest)[1] == on, PROMPTLY)


def test_it_asks_from_boot(host):
    with streaming(host) as connection:
        assert merged_in_a_stretch(connection) > 0


@pytest.mark.parametrize("mode", ["guest", "on"])
@pytest.mark.parametrize(
    ("change", "blocker"),
    [(gro_off, "gro"), (gro_hw_off, "rx-gro-hw"), (xdp, "xdp"), (generic_xdp, "xdp")],
)
def test_it_gives_up_merging_and_asks_again(host, mode, change, blocker):
    guest = host.guest
    guest.switch.set_options(guest.port, {"prpr": mode})
    with streaming(host) as connection:
        with change(host):
            await_merging(guest, on=False)
            assert merged_in_a_stretch(connection) == 0
            assert read(guest, "blocked_by") == [blocker]
        await_merging(guest, on=True)
        assert merged_in_a_stretch(connection) > 0


def test_a_user_may_ask_for_merging_without_gro(host):
    with gro_off(host):
        assert rules(host.guest, "show")["notes"] == ["merging is off while GRO is off"]
        try:
            write(host.guest, merge=1)
            with streaming(host) as connection:
                assert merged_in_a_stretch(connection) > 0
        finally:
            write(host.guest, merge="default")


def test_the_module_does_no_harm_beside_it(host):
    guest = host.guest
    guest.switch.set_options(guest.port, {"prpr": "guest"})
    guest.run(["insmod", builder.build("bifrost")])
    guest.run("rmmod prpr_guest")
    assert read(guest, "merge", "blocked_by") == ["default", "none"]
    with streaming(host) as connection:
        assert merged_in_a_stretch(connection) > 0
