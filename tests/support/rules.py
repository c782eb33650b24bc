# SPDX-License-Identifier: BSD-3-Clause
"""The guest's controls, and what the host says of them."""

import json
from contextlib import contextmanager

from bifrost.build import module
from bifrost.lab.process import wait_for

FILES = "/sys/class/net/eth0/prpr"
RULES = ("merge", "max_segments", "timeout_us", "irq_interval_us")
# Less than the module's refresh, which would hide a missed event.
PROMPTLY = 20


@contextmanager
def loaded(guest):
    """Load the module. Afterwards, the host has no rules of the guest's."""
    guest.run(["insmod", module.build(guest.machine.kernel)])
    try:
        settle(guest)
        yield
    finally:
        write(guest, **dict.fromkeys(RULES, "default"))
        guest.run("rmmod prpr_guest")


def settle(guest):
    """Return what came of the module's request."""

    def outcome():
        state = guest.read(f"{FILES}/state")
        return state != "pending" and state

    return wait_for("the module's request", outcome, PROMPTLY)


def write(guest, **files):
    guest.run("\n".join(f"echo {value} >{FILES}/{name}" for name, value in files.items()))
    return settle(guest)


def read(guest, *names):
    return guest.run(["cat", *(f"{FILES}/{name}" for name in names)]).split()


def granted(guest):
    return [int(value) for value in read(guest, *(f"granted_{name}" for name in RULES))]


def rules(guest, *arguments, status=0, prefix=()):
    """Run `bifrostctl rules`, and return its JSON."""
    result = guest.finish(guest.start([*prefix, "bifrostctl", "rules", *arguments, "--json"]))
    assert result.status == status, result
    return json.loads(result.stdout)


def in_force(guest):
    """Return whose rules the host applies, whether it merges, and the three limits."""
    shown = guest.switch.prpr(guest.port)
    limits = (shown[key] for key in ("max-segments", "timeout-us", "irq-interval-us"))
    return (shown["rules"], not shown["merging"].startswith("no"), *limits)


def await_in_force(guest, *expected):
    wait_for(f"the rules {expected}", lambda: in_force(guest) == expected, PROMPTLY)
