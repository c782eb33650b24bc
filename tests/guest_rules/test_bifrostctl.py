# SPDX-License-Identifier: BSD-3-Clause
"""`bifrostctl rules` in a guest, with the module and without."""

from contextlib import nullcontext

import pytest
from bifrost.lab.process import wait_for

from support.bpf import XDP_PASS
from support.rules import await_in_force, in_force, loaded, read, rules, write

NOBODY = ("setpriv", "--reuid=65534")
SAVED = ("--file", "/tmp/saved/rules.conf")


def save(guest, *lines):
    text = "\n".join(["version = 1", *lines])
    guest.run(["sh", "-c", 'mkdir -p /tmp/saved; echo "$0" >"$1"', text, SAVED[1]])
    return text


def values(merge=None, segments=None, timeout=None, interval=None):
    names = ("merge", "max_segments", "timeout_us", "irq_interval_us")
    return dict(zip(names, (merge, segments, timeout, interval), strict=True))


@pytest.fixture(autouse=True)
def _no_earlier_rules(guest):
    guest.run("rm -rf /run/bifrostctl")


@pytest.fixture(params=[True, False], ids=["module", "no module"])
def with_module(request, guest):
    with loaded(guest) if request.param else nullcontext():
        yield request.param


def test_set_show_and_reset(guest, with_module):
    guest.switch.set_options(guest.port, {"prpr": "guest"})
    report = rules(guest, "set", "--timeout", "50us", "--max-segments", "1000")
    assert report["module"] == with_module
    assert report["asked"] == values(True, 1000, 50)
    assert report["granted"] == values(True, 256, 50, 700)
    assert report["host"] == {
        "mode": "guest",
        "segments_cap": 256,
        "time_cap_us": 5000,
        "ipv4": True,
        "ipv6": True,
    }

    assert guest.run("bifrostctl rules set --irq-interval 1s").splitlines()[:6] == [
        "eth0: the port has prpr=guest",
        "                asked     granted   host's cap",
        "  merge         on        on        -",
        "  max-segments  1000      256       256",
        "  timeout       50us      50us      5ms",
        "  irq-interval  1s        5ms       5ms",
    ]
    assert in_force(guest) == ("guest", True, 256, 50, 5000)
    assert rules(guest, "show")["asked"] == values(True, 1000, 50, 1000000)

    report = rules(guest, "reset")
    assert report["asked"] == values()
    if with_module:
        assert (report["granted"], report["notes"]) == (values(True, 60, 300, 700), [])
        assert in_force(guest) == ("guest", True, 60, 300, 700)
    else:
        assert report["granted"] == values(False, 60, 300, 0)
        assert report["notes"] == ["the host merges once asked: bifrostctl rules set --merge on"]
        assert in_force(guest) == ("port", False, 60, 300, 0)


def test_a_preset_replaces_every_rule_that_is_not_given(guest):
    rules(guest, "set", "throughput", "--irq-interval", "2ms")
    assert in_force(guest) == ("guest", True, 256, 1000, 2000)
    rules(guest, "set", "latency")
    assert in_force(guest) == ("guest", True, 60, 0, 0)


def test_it_says_when_the_backend_has_no_prpr(guest, with_module):
    guest.switch.set_options(guest.port, {"prpr": "off"})
    report = rules(guest, "show", status=1)
    assert (report["state"], report["granted"]) == ("unanswered", None)
    assert "the backend has no PRPR" in report["notes"][0]


def test_it_says_when_the_link_is_down(guest, host, with_module):
    with host.changed("ip link set eth0 down", "ip link set eth0 up"):
        assert rules(guest, "show", status=1)["state"] == "down"


def test_without_the_module_a_pause_undoes_the_rules(guest):
    assert "prpr_guest is not loaded" in rules(guest, "set", "--merge", "off")["notes"][0]
    guest.qmp("stop")
    wait_for("the host to forget", lambda: in_force(guest)[0] == "port")
    guest.qmp("cont")
    report = rules(guest, "show")
    assert (report["asked"]["merge"], report["granted"]["merge"]) == (False, True)
    assert "forgotten" in report["notes"][0]


def test_without_the_module_it_never_asks_for_what_the_driver_would_drop(guest, host):
    with host.changed("ethtool -K eth0 rx-gro-hw off", "ethtool -K eth0 rx-gro-hw on"):
        assert rules(guest, "set", "--merge", "on")["blocked_by"] == "rx-gro-hw"
        assert in_force(guest) == ("guest", False, 60, 300, 700)
    program = host.bpf.attach_xdp(XDP_PASS)
    try:
        assert rules(guest, "reset")["notes"] == ["merging is off while an XDP program is attached"]
        assert in_force(guest) == ("guest", False, 60, 300, 700)
    finally:
        program.close()


def test_anyone_may_read_the_modules_rules_but_not_change_them(guest):
    assert "needs root" in rules(guest, "show", status=1, prefix=NOBODY)["error"]
    with loaded(guest):
        write(guest, max_segments=9)
        assert rules(guest, "show", prefix=NOBODY)["granted"]["max_segments"] == 9
        assert "needs root" in rules(guest, "reset", status=1, prefix=NOBODY)["error"]
        assert read(guest, "max_segments") == ["9"]


@pytest.mark.parametrize(
    ("name", "problem"),
    [("lo", "lo is not a virtio-net interface"), ("../eth0", "no interface is named '../eth0'")],
)
def test_a_wrong_interface_is_named(guest, name, problem):
    assert rules(guest, "show", "-i", name, status=1) == {
        "error": f"{problem}; use --interface eth0"
    }


@pytest.mark.full
def test_each_interface_has_rules_of_its_own(boot):
    """The second has QEMU's own backend, with nothing behind it."""
    second = ("-device", "virtio-net-pci,romfile=")
    with boot(3, kernel="stock", port={"prpr": "on"}, qemu=second) as guest, loaded(guest):
        guest.run("ip link set eth1 up")
        assert rules(guest, status=1)["error"].endswith("use --interface eth0 or eth1")
        report = rules(guest, "set", "latency", "--interface", "eth1", status=1)
        assert (report["state"], report["asked"]["timeout_us"]) == ("unanswered", 0)
        assert rules(guest, "-i", "eth0", "show")["asked"] == values()


def test_saved_rules_come_back(guest, with_module):
    rules(guest, "set", "--timeout", "50us", "--irq-interval", "1s")
    guest.run("rm -rf /tmp/saved")
    assert rules(guest, "save", *SAVED)["rules"] == {"eth0": values(True, None, 50, 1000000)}
    rules(guest, "set", "throughput")
    (report,) = rules(guest, "restore", *SAVED)["interfaces"]
    assert report["asked"] == values(True, None, 50, 1000000)
    assert in_force(guest) == ("guest", True, 60, 50, 5000)


@pytest.mark.parametrize(
    ("action", "line", "error"),
    [
        ("restore", "[lo]", "4: no virtio-net interface is named 'lo'; use eth0"),
        ("save", "timeout = 9", "4: timeout '9' has no unit; write 9us or 9ms"),
    ],
)
def test_a_wrong_line_changes_nothing(guest, action, line, error):
    text = save(guest, "[eth0]", "merge = off", line)
    assert rules(guest, action, *SAVED, status=1) == {"error": f"{SAVED[1]}:{error}"}
    assert (in_force(guest)[0], guest.read(SAVED[1])) == ("port", text)


def test_the_module_keeps_restored_rules_until_the_link_is_up(guest, host, module):
    save(guest, "max-segments = 7")
    with host.changed("ip link set eth0 down", "ip link set eth0 up"):
        assert rules(guest, "restore", *SAVED)["interfaces"][0]["state"] == "down"
    await_in_force(guest, "guest", True, 7, 300, 700)


def test_rules_that_nobody_knows_are_not_saved_over_the_old(guest):
    text = save(guest, "[eth0]", "merge = off")
    guest.switch.set_options(guest.port, {"prpr": "off"})
    assert "are unknown" in rules(guest, "save", *SAVED, status=1)["error"]
    assert guest.read(SAVED[1]) == text
