# SPDX-License-Identifier: BSD-3-Clause
"""Every form of zcio=, in a booted guest.

Each case takes a boot, so `make test` has a sample.
"""

import pytest
from bifrost.lab.counters import counting
from bifrost.lab.stream import Stream, transfer

from support.marks import full
from support.pool import SYSFS, ranges

MIB = 1 << 20


def log_lines(guest):
    return [line for line in guest.run("dmesg -t").splitlines() if line.startswith("zcio:")]


@pytest.mark.parametrize(
    ("value", "mib"),
    [
        full("512m", 512),
        full("512MB", 512),
        full("512MiB", 512),
        full("0x4000000", 64),
        ("50000000", 48),
    ],
)
def test_size(boot, value, mib):
    """KASLR could leave no gap for one range, which is the next test's case."""
    with boot(zcio=value, cmdline="nokaslr") as guest:
        assert guest.read(f"{SYSFS}/state") == "on"
        assert [size for _, size in ranges(guest)] == [mib * MIB]
        assert int(guest.read(f"{SYSFS}/size_bytes")) == mib * MIB


@pytest.mark.full
def test_a_size_that_fits_no_single_gap_is_split(boot):
    """Reserved memory stands in for the kernel, which KASLR may put anywhere."""
    with boot(zcio="600M", cmdline="nokaslr memmap=4M$512M") as guest:
        sizes = [size for _, size in ranges(guest)]
        assert (len(sizes), sum(sizes)) == (2, 600 * MIB), guest.read(f"{SYSFS}/reason")
        with counting(guest) as counts:
            transfer(guest, Stream("receive", MIB))
        assert counts["rx_zero_copy_bytes"] > 0.9 * MIB


def test_ranges_on_either_side_of_4_gib(boot):
    value = "64M@0x100000000,32MiB@1G"
    with boot(zcio=value, memory_mib=4096) as guest:
        assert ranges(guest) == [(1 << 32, 64 * MIB), (1 << 30, 32 * MIB)]
        assert guest.read(f"{SYSFS}/nodes") == "1-2"
        with counting(guest) as counts:
            transfer(guest, Stream("receive", MIB))
        assert counts["rx_zero_copy_bytes"] > 0.9 * MIB


@pytest.mark.full
def test_kaslr_avoids_a_range(boot):
    """The range covers two thirds of the places that the kernel could be put."""
    for _ in range(4):
        with boot(zcio="704M@128M") as guest:
            assert guest.read(f"{SYSFS}/state") == "on", log_lines(guest)


@pytest.mark.parametrize("value", [None, full("off")])
def test_off_is_silent_and_stock(boot, value):
    with boot(zcio=value) as guest:
        assert guest.read(f"{SYSFS}/state") == "off"
        assert guest.read("/sys/devices/system/node/online") == "0"
        assert not log_lines(guest)
        with counting(guest) as counts:
            transfer(guest, Stream("receive", MIB))
            transfer(guest, Stream("send", MIB))
        assert set(+counts) == {"rx_packets", "tx_packets", "interrupts"}


@pytest.mark.baseline
@pytest.mark.full
def test_the_patches_build_and_do_nothing_without_config_zcio(boot):
    with boot(kernel="no-zcio", zcio="64M") as guest:
        assert "zcio" not in guest.run("ls /sys/kernel/mm")
        assert guest.read("/sys/devices/system/node/online") == "0"
        transfer(guest, Stream("receive", MIB))
        transfer(guest, Stream("send", MIB))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        full("lots", "zcio=lots is malformed"),
        full("64M@512M,64M", "each range in a list needs a base"),
        full("512", "512 bytes is too small"),
        ("64M@512M,64M@544M", "overlaps another range"),
        full("64M@8G", "is outside RAM"),
        full("64M@513M", "is not aligned to 4 MiB"),
        ("64M@16M nokaslr", "overlaps the kernel"),
        full("900M", "leaves too little memory"),
    ],
)
def test_bad_value_gives_one_line_and_a_stock_guest(boot, value, cause):
    with boot(zcio=value) as guest:
        [line] = log_lines(guest)
        assert cause in line
        assert line == f"zcio: off: {guest.read(f'{SYSFS}/reason')}"
        assert guest.read(f"{SYSFS}/state") == "off"
        assert guest.read("/sys/devices/system/node/online") == "0"
        # A range that was reserved before the fault was seen has come back.
        assert int(guest.read("/proc/meminfo").split()[1]) > 900 << 10


@pytest.mark.full
def test_range_across_two_nodes_is_refused(boot):
    with boot(zcio="64M@480M", nodes=2, cpus=2) as guest:
        assert "spans two nodes" in guest.read(f"{SYSFS}/reason")
