# SPDX-License-Identifier: BSD-3-Clause
"""The suites that run inside the hostile kernel: our KUnit tests, and Linux's crypto self-tests."""

import re

import pytest
from bifrost.build import kernel
from bifrost.build.source import LINE
from bifrost.lab.process import wait_for

from support.guests import HOSTILE
from support.host import SEED
from support.marks import needs_debug

SUITES = {"zcio_acks", "zcio_dma", "zcio_option", "zcio_parse", "zcio_pool", "zcio_share"}
TAINT_TEST = 1 << 18


def results(guest):
    """Return each line of KUnit's that ends a case or a suite."""
    return re.findall(r"^\s*((?:not )?ok \d+ .*)", guest.run("dmesg -t"), re.MULTILINE)


@needs_debug
def test_kunit(boot):
    words = f"kunit.enable=1 zcio_parse_test.seed={SEED} log_buf_len=1M"
    with boot(kernel=HOSTILE, zcio="64M", nodes=2, cpus=2, cmdline=words) as guest:
        lines = results(guest)
        assert [line for line in lines if line.startswith("not") or "SKIP" in line] == []
        assert {line.split()[2] for line in lines} >= SUITES


def gcm_verdicts(guest):
    entries = guest.read("/proc/crypto").split("\n\n")
    ours = (entry for entry in entries if re.search(r"driver +: generic-gcm-aesni", entry))
    return {re.search(r"selftest +: (\w+)", entry)[1] for entry in ours}


def test_crypto_self_tests_pass_with_extra_fuzzing(boot):
    """With a pool, AES-GCM takes our walk over the scatterlists."""
    words = "cryptomgr.notests=0 cryptomgr.panic_on_fail=1 cryptomgr.fuzz_iterations=20"
    with boot(kernel=HOSTILE, zcio="16M", cmdline=f"{words} log_buf_len=1M") as guest:
        assert guest.read("/sys/kernel/mm/zcio/state") == "on"
        assert guest.read(f"/sys/module/cryptomgr/parameters/{LINE.no_fuzzing_parameter}") == "N"
        assert re.search(r"(extra|full) crypto tests enabled", guest.run("dmesg"))
        # They run in threads of their own, which the boot does not wait for.
        wait_for("AES-GCM to pass its self-tests", lambda: gcm_verdicts(guest) == {"passed"})


@needs_debug
def test_page_poisoning_turns_the_pool_off(boot):
    """It would read free pages of the pool."""
    with boot(kernel=HOSTILE, zcio="16M", memory_mib=256, cmdline="page_poison=1") as guest:
        assert "page_poison" in guest.read("/sys/kernel/mm/zcio/reason")


def test_the_switches_taint_the_kernel(host):
    assert int(host.guest.read("/proc/sys/kernel/tainted")) & TAINT_TEST


@pytest.mark.parametrize("flavour", ["bifrost", HOSTILE])
@pytest.mark.lab
def test_the_shipped_kernel_lacks_the_switches(flavour):
    symbols = kernel.build(flavour).with_name("System.map").read_text()
    assert ("zcio_defences_off" in symbols) == (flavour == HOSTILE)
