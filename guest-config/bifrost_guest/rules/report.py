# SPDX-License-Identifier: BSD-3-Clause
"""A port's rules, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator

from ..command import FAILED, OK, Outcome
from .channel import ETHERTYPE
from .port import Status
from .values import DEFAULTS, RULES, Rules

FAILURES = {
    "down": "the link is down, so the host cannot be asked",
    "unanswered": "no answer: the backend has no PRPR, or the port has options:prpr=off",
    "refused": "the host refused the request; it may speak another version of the rule channel",
    "invalid": "the host's answer is out of range, and was discarded",
}
BLOCKERS = {
    "xdp": "an XDP program is attached",
    "rx-gro-hw": "rx-gro-hw is off",
    "gro": "GRO is off",
}


def notes(status: Status) -> Iterator[str]:
    """Explain each difference between what was asked and what the guest gets."""
    asked, (state, granted, host, set_in_force) = status.asked, status.answer
    if not granted or not host:
        yield FAILURES[state]
        if state == "unanswered" and status.blocked_by == "xdp":
            yield f"the XDP program must pass EtherType {ETHERTYPE:#x} for answers to arrive"
        return
    if status.blocked_by and granted["merge"]:
        yield f"the host still merges although {BLOCKERS[status.blocked_by]}; load prpr_guest"
    elif status.blocked_by:
        yield f"merging is off while {BLOCKERS[status.blocked_by]}"
    elif not host.ipv4 and not host.ipv6:
        yield "nothing can merge: the device lacks guest_csum, mrg_rxbuf or guest_tso"
    elif not granted["merge"] and asked and asked["merge"] is None and host.mode == "guest":
        yield "the host merges once asked: bifrostctl rules set --merge on"
    if asked is None:
        yield "another program has set these rules"
    elif not status.module and asked != DEFAULTS:
        if set_in_force:
            yield "prpr_guest is not loaded, so a pause or an OVS restart will undo these rules"
        else:
            yield "the host has forgotten these rules; set them again, or load prpr_guest"


def rules_table(status: Status) -> Iterator[str]:
    """Yield a line for each rule."""
    granted, host = status.answer.granted, status.answer.host
    caps: Rules = {}
    if host:
        caps = dict(zip(RULES, (None, host.segments_cap, host.time_cap_us, host.time_cap_us)))
    yield f"  {'':<13} {'asked':<9} {'granted':<9} host's cap"
    for name, rule in RULES.items():
        cells = [
            "-" if not column else blank if (value := column[name]) is None else rule.show(value)
            for column, blank in ((status.asked, "default"), (granted, "-"), (caps, "-"))
        ]
        yield f"  {rule.option:<13} {cells[0]:<9} {cells[1]:<9} {cells[2]}"


def rules_line(rules: Rules) -> str:
    """Return the rules on one line."""
    return ", ".join(f"{rule.option} {rule.write(rules[name])}" for name, rule in RULES.items())


def rules_json(rules: Rules | None) -> dict[str, object] | None:
    """Return the rules with merge as a Boolean."""
    if rules is None:
        return None
    return {**rules, "merge": None if rules["merge"] is None else bool(rules["merge"])}


def rules_outcome(name: str, status: Status) -> Outcome:
    """Describe a port."""
    state, granted, host, _ = status.answer
    remarks = list(notes(status))
    data: dict[str, object] = {
        "interface": name,
        "module": status.module,
        "state": state,
        "blocked_by": status.blocked_by,
        "asked": rules_json(status.asked),
        "granted": rules_json(granted),
        "host": host._asdict() if host else None,
        "notes": remarks,
    }
    title = f"{name}: " + (f"the port has prpr={host.mode}" if host else "nothing is granted")
    lines = [title, *rules_table(status), *(f"note: {remark}" for remark in remarks)]
    return Outcome(data, "\n".join(lines), OK if granted else FAILED)
