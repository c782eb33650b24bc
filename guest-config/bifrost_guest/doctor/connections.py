# SPDX-License-Identifier: BSD-3-Clause
"""Causes that the kernel gives for open kTLS connections."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..facts.connections import Connection
from ..facts.endpoint import is_internal
from ..facts.snapshot import Snapshot
from ..text import plural
from .causes import FIXES, PROGRAM_FIXES, STRICT_FIX, WARNING, Finding

# More than a handshake moves. Below it, kTLS may be yet to start.
BULK_BYTES = 32 << 10
STRICT_CAUSES = ("hook:netfilter", "hook:tap", "hook:send")
UNKNOWN_HOOK_FIX = "Remove it."


def _causes(each: Connection) -> Iterator[tuple[str, str]]:
    """Yield each cause, with the words that end its evidence."""
    verdicts = (each.rx, each.tx)
    if "cipher" in verdicts and each.cipher in ("aes-128-gcm", "aes-256-gcm"):
        yield "cipher_driver", "the kernel's driver for AES-GCM is not single-access"
    elif "cipher" in verdicts:
        yield "cipher", f"the cipher is {each.cipher or 'not a single-access AES-GCM'}"
    if "path_elsewhere" in verdicts and each.namespace:
        yield "container", "packets reach another network namespace by a bridge, veth or NAT"
    elif "path_elsewhere" in verdicts:
        yield "path", "packets do not go straight between the socket and virtio-net"
    if each.rx == "nat":
        yield "nat", "NAT changes an address or port, so the driver cannot find the socket"
    if each.rx.startswith("hook:"):
        yield each.rx, f"a hook ({each.rx.removeprefix('hook:')}) would see what is received"
    if each.tx == "hook":
        yield "hook:send", "in strict mode, a hook would see what is sent"
    if each.socket and each.rx == "not_tls" and each.socket.received_bytes >= BULK_BYTES:
        yield "one_direction", "kTLS is on only for sending"
    if each.socket and each.tx == "not_tls" and each.socket.sent_bytes >= BULK_BYTES:
        yield "one_direction", "kTLS is on only for receiving"


def check_connections(facts: Snapshot) -> Iterator[Finding]:
    """Yield one finding for all the connections that share a cause and its fix."""
    groups = defaultdict(list)
    listening = facts.listening_ports()
    for each in facts.connections:
        if not is_internal(each.local, each.remote):
            # A server's settings have no say in the connections that it opens itself.
            server = each.process.name if each.process and each.local.port in listening else ""
            for cause, why in _causes(each):
                fix = PROGRAM_FIXES.get((cause, server)) or FIXES.get(cause, UNKNOWN_HOOK_FIX)
                if facts.pool.strict and cause in STRICT_CAUSES:
                    fix += f" {STRICT_FIX}"
                groups[cause, why, fix].append(each)
    for (cause, why, fix), members in groups.items():
        first = members[0]
        owner = f"{first.process.name} at " if first.process else ""
        example = f"{owner}{first.local} with {first.remote}"
        which = f"{plural(len(members), 'connection')}, such as {example}"
        yield Finding(cause, WARNING, f"Copying on {which}: {why}.", fix)
