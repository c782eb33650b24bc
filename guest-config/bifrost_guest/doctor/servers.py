# SPDX-License-Identifier: BSD-3-Clause
"""Causes that keep TLS in user space.

The kernel cannot tell such a connection from plain TCP, and the library does not say why it left
kTLS off. Only a handshake that was seen is proof. Otherwise we go by who owns the socket.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..facts.endpoint import is_internal
from ..facts.handshakes import Handshake
from ..facts.snapshot import Snapshot
from ..facts.sockets import Socket
from ..text import plural
from .causes import NOTE, PROGRAM_FIXES, WARNING, Finding, finding
from .connections import BULK_BYTES
from .programs import serves_tls, upstreams_without_ktls

HTTPS_PORT = 443
# IANA's numbers: TLS 1.3, then TLS 1.2 with RSA, DH or PSK, with ECDH, and with ECDHE and PSK.
AES_GCM_SUITES = {0x1301, 0x1302, *range(0x009C, 0x00AE), *range(0xC02B, 0xC033), 0xD001, 0xD002}


def _example(handshakes: list[Handshake]) -> str:
    first = handshakes[0]
    return f"In {plural(len(handshakes), 'handshake')}, such as {first.local} with {first.remote},"


def _busy_without_ktls(facts: Snapshot, explained: list[Handshake]) -> Iterator[Socket]:
    known = {(each.local, each.remote) for each in facts.connections}
    peers = {each.remote for each in explained}
    for each in facts.sockets:
        ends = each.local, each.remote
        busy = each.sent_bytes + each.received_bytes >= BULK_BYTES
        if busy and ends not in known and each.remote not in peers and not is_internal(*ends):
            yield each


def _lack(sockets: list[Socket]) -> str:
    return f"no kTLS on {plural(len(sockets), 'busy connection')}"


def _check_port(facts: Snapshot, sockets: list[Socket], *, seen: bool) -> Iterator[Finding]:
    """Judge the connections that one port has accepted. `seen` tells of a handshake there."""
    port, owner = sockets[0].local.port, facts.owners.get(sockets[0].inode)
    name = owner.name if owner else ""
    server, lack = f"{name or 'The server'} on port {port}", _lack(sockets)
    if any(each.local.port == port and each.namespace is None for each in facts.connections):
        evidence = f"{server} uses kTLS, but has {lack}, such as that of {sockets[0].remote}."
        yield finding("ktls_declined", WARNING, evidence)
        return

    configured = serves_tls(owner, port) if owner else None
    ktls_programs = {each.process.name for each in facts.connections if each.process}
    # If the program uses kTLS elsewhere, this is likely its plain port.
    likely = name not in ktls_programs if configured is None else configured
    if seen:
        evidence = f"{server} speaks TLS, but has {lack}."
    elif likely and owner and owner.has_tls_library():
        evidence = f"{server} has a TLS library loaded, but {lack}."
    else:
        return
    if ("no_ktls", name) in PROGRAM_FIXES and configured is not False:
        yield finding("no_ktls", WARNING, evidence, name)
    else:
        yield finding("user_space_tls", NOTE, evidence)


def _check_clients(facts: Snapshot, sockets: list[Socket]) -> Iterator[Finding]:
    """Judge TLS connections that this guest has opened."""
    programs = defaultdict(list)
    for each in sockets:
        programs[facts.owners.get(each.inode)].append(each)
    for owner, opened in programs.items():
        # check_upstreams() has the fix for those.
        if not (owner and upstreams_without_ktls(owner)):
            name = owner.name if owner else "A program"
            evidence = f"{name} has {_lack(opened)} that it opened, such as to {opened[0].remote}."
            yield finding("user_space_tls", NOTE, evidence)


def check_servers(facts: Snapshot, handshakes: list[Handshake]) -> Iterator[Finding]:
    """Look for TLS that is not kTLS."""
    # A handshake goes by its remote end, because NAT may give the socket another local one.
    with_ktls = {each.remote for each in facts.connections}
    others = [each for each in handshakes if each.remote not in with_ktls]
    if short := [each for each in others if each.max_fragment_length]:
        asked = f"the client asked for a max_fragment_length of {short[0].max_fragment_length}"
        yield finding("max_fragment_length", WARNING, f"{_example(short)} {asked}.")
    if odd := [each for each in others if each.suite not in AES_GCM_SUITES]:
        chosen = f"the server chose the cipher suite {odd[0].suite:#06x}, which is not AES-GCM"
        yield finding("cipher", WARNING, f"{_example(odd)} {chosen}.")

    tls_peers = {each.remote for each in handshakes}
    tls_ports = {each.local.port for each in handshakes}
    tls_ports |= {each.local.port for each in facts.sockets if each.remote in tls_peers}
    listening, accepted, opened = facts.listening_ports(), defaultdict(list), []
    for each in _busy_without_ktls(facts, short + odd):
        if each.local.port in listening:
            accepted[each.local.port].append(each)
        elif each.remote in tls_peers or each.remote.port == HTTPS_PORT:
            opened.append(each)
    for port, sockets in accepted.items():
        yield from _check_port(facts, sockets, seen=port in tls_ports)
    yield from _check_clients(facts, opened)
