# SPDX-License-Identifier: BSD-3-Clause
"""I1: no ordinary allocation gets a page of the pool."""

from functools import partial
from pathlib import Path

import pytest
from bifrost.build import kernel, module
from bifrost.lab.counters import counting
from bifrost.lab.process import wait_for
from bifrost.lab.stream import Stream, transfer

from support.guests import ASSERTION, HOSTILE
from support.host import SWITCHES, Host
from support.lines import has, needs
from support.marker import marker_gets_in
from support.marks import needs_debug
from support.pool import SYSFS, ranges

WAYS = ("mbind", "set_mempolicy", "move_pages", "cpuset", "hugetlb")
# So that it is soon full.
SMALL = {"zcio": "32M", "memory_mib": 256}
SYS_KEXEC_LOAD = 246
MEMORY_BLOCK = 128 << 20
HAS_MEMORY = "/sys/devices/system/node/has_memory"
HOT_ADD = Path(__file__).with_name("module") / "hot_add"
# kexec_file_load() with no initrd, then reboot() into it.
KEXEC = """
import ctypes, os, sys
libc, line = ctypes.CDLL(None), sys.argv[2].encode() + bytes(1)
assert libc.syscall(320, os.open(sys.argv[1], os.O_RDONLY), -1, len(line), line, 4) == 0
libc.reboot(0x45584543)
"""


@pytest.mark.parametrize("way", WAYS)
@needs_debug
def test_no_way_reaches_the_node(host, way):
    assert not marker_gets_in(host, way)


@needs_debug
def test_control_every_way_reaches_an_ordinary_node(boot_control):
    words = "swiotlb=4096 zcio_test.off=node kunit.enable=1 kunit.filter_glob=zcio_pool.page_all*"
    with boot_control(**SMALL, cmdline=words) as guest, Host(guest) as host:
        log = guest.run("dmesg")
        assert "not ok 1 page_allocator_refuses_the_node" in log
        assert f"{ASSERTION} get_page_from_freelist" in log
        assert [way for way in (*WAYS, "exhaust") if not marker_gets_in(host, way)] == []


@pytest.mark.parametrize(
    ("fields", "words", "nodes"),
    [
        ({}, "", "1"),
        ({"nodes": 2, "cpus": 2}, "", "2-3"),
        ({"nodes": 2, "cpus": 2}, "numa=off", "1"),
        ({"cpus": 2}, "movablecore=50%", "1"),
        ({"kernel": HOSTILE}, "numa=fake=2", "2-3"),
    ],
    ids=["no-srat", "srat", "numa=off", "movablecore", "numa=fake"],
)
def test_running_out_of_memory_leaves_the_pool_alone(boot, fields, words, nodes):
    with boot(**SMALL, **fields, cmdline=f"swiotlb=4096 {words}") as guest, Host(guest) as host:
        read = host.tools.read
        assert read(f"{SYSFS}/nodes").strip() == nodes, read(f"{SYSFS}/reason")
        assert read(f"/sys/devices/system/node/node{nodes[-1]}/cpulist") == "\n"
        assert not marker_gets_in(host, "exhaust")
        assert int(read(f"{SYSFS}/free_bytes")) > 24 << 20


def block_becomes(guest, address, wanted, off=""):
    """Ask for a state of the memory block at an address, with the defences in `off` off."""
    state = f"/sys/devices/system/memory/memory{address // MEMORY_BLOCK}/state"
    script = f"echo {off} >{SWITCHES}; echo {wanted} >{state} || true; cat {state}"
    return guest.run(script).strip() == wanted


@needs_debug
def test_hotplug_cannot_open_the_node(boot):
    """The pool is whole memory blocks, in the last of which nothing is allocated.

    It is also large enough for Linux to defer setting up its pages, and in KASLR's way.
    """
    with boot(kernel=HOSTILE, zcio="384M@256M") as guest:
        [(base, size)] = ranges(guest)
        assert int(guest.read(f"{SYSFS}/free_bytes")) > size - (8 << 20)
        becomes = partial(block_becomes, guest, base + size - MEMORY_BLOCK)
        assert not becomes("offline")
        assert becomes("offline", off="hotplug")
        assert not becomes("online")
        assert guest.read(HAS_MEMORY) == "0"
        assert becomes("online", off="hotplug")
        assert guest.read(HAS_MEMORY) == "0-1"


@needs_debug
def test_new_memory_cannot_open_the_node(boot):
    """No page of it is the pool's, so only its node tells. mem= keeps it from Linux at first."""
    hot_add = module.build_from(HOT_ADD, HOSTILE)
    ordinary, ours = 512 << 20, 640 << 20
    with boot(kernel=HOSTILE, zcio="16M", memory_mib=896, cmdline="mem=512M") as guest:
        [(base, size)] = ranges(guest)
        assert base + size <= ordinary
        assert guest.read(f"{SYSFS}/nodes") == "1"
        # With no node of its own, a block must not get the pool's.
        for node, start in ((-1, ordinary), (1, ours)):
            guest.run(f"insmod {hot_add} node={node} start={start}; rmmod {hot_add.stem}")

        assert block_becomes(guest, ordinary, "online")
        assert not block_becomes(guest, ours, "online")
        assert guest.read(HAS_MEMORY) == "0"
        assert block_becomes(guest, ours, "online", off="hotplug")
        assert guest.read(HAS_MEMORY) == "0-1"


@pytest.mark.skipif(has("kexec with a pool"), reason="this line allows it")
def test_kexec_is_refused(host, paths):
    with pytest.raises(PermissionError):
        host.tools.syscall(SYS_KEXEC_LOAD, 0, 0, 0, 0)
    # That guest has no pool.
    assert paths.far.tools.syscall(SYS_KEXEC_LOAD, 0, 0, 0, 0) == 0


@needs("kexec with a pool")
def test_the_next_kernel_gets_the_pool_back(boot):
    """It is smaller there, so the rest of it is ordinary memory again."""
    with boot(kernel=HOSTILE, zcio="128M@256M", memory_mib=768) as guest:
        line = guest.read("/proc/cmdline").replace("128M@256M", "32M@256M")
        guest.start(["python3", "-Sc", KEXEC, kernel.build("bifrost"), f"{line} loglevel=7"])
        wait_for("the next kernel", lambda: "Run /src" in guest.console.read_text(errors="replace"))
        guest.wait_for_agent()
        assert ranges(guest) == [(256 << 20, 32 << 20)]
        with counting(guest) as counts:
            transfer(guest, Stream("receive", 1 << 20))
        assert counts["rx_zero_copy_bytes"] > 0.9 * (1 << 20)
