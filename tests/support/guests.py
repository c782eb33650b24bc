# SPDX-License-Identifier: BSD-3-Clause
"""Guests whose kernel must stay quiet."""

import os
from contextlib import contextmanager

import pytest
from bifrost.build import kernel
from bifrost.lab.guest import Guest
from bifrost.lab.machine import Machine

# How CONFIG_ZCIO_DEBUG reports a page that breaks I1 or I2.
ASSERTION = "zcio: shared page in"
# The kernel whose defences can be switched off. `make test-full` and `make soak` use `debug`.
HOSTILE = os.environ.get(kernel.HOSTILE_CHOICE, "hostile")


def machine(**fields):
    if fields.get("kernel") in {"hostile", "debug"}:
        # The crypto self-tests take minutes, and one test runs them.
        fields["cmdline"] = "cryptomgr.notests kunit.autorun=1 " + fields.get("cmdline", "")
    return Machine(**fields)


@contextmanager
def booted(switch, number=2, **fields):
    with Guest(switch, machine(**fields), number) as guest:
        try:
            yield guest
        finally:
            reports = guest.kernel_reports()
            if reports:
                pytest.fail(reports[:4000], pytrace=False)
