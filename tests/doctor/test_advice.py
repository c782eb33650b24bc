# SPDX-License-Identifier: BSD-3-Clause
"""Each setting that `doctor` names is taken from its words, and tried with the real program."""

import json
import re
from contextlib import closing, suppress

import pytest
from bifrost.lab.process import wait_for

from doctor.control import (
    BULK,
    doctor,
    exchange,
    is_zero_copy,
    only,
    round_trip,
    run,
    store_and_fetch,
    verdicts,
)
from doctor.other_servers import Asyncio, Haproxy, Node, Postgres
from doctor.upstreams import PEER, upstreams
from support.connection import Connection
from support.openssl_client import CHACHA_FIRST, Client, connected, negotiated
from support.servers import PORT, Memcached, Nginx, Redis, running


def advice(host, server, cause, *options, ktls=False):
    """Return the only warning's text, while a client is copied."""
    with running(host, server, ktls=ktls), connected(host.guest, PORT, *options) as client:
        assert not is_zero_copy(store_and_fetch(host, server, client))
        return only(doctor(host), cause)


def setting(text):
    (quoted,) = re.findall(r"`([^`]+)`", text)
    return quoted


def check_cured(host, server, *options, ktls=False):
    with running(host, server, ktls=ktls), connected(host.guest, PORT, *options) as client:
        assert is_zero_copy(store_and_fetch(host, server, client))
        assert doctor(host) == {}


@pytest.mark.parametrize("kind", [Nginx, Memcached])
def test_turning_ktls_on(host, kind):
    check_cured(host, kind(setting(advice(host, kind(), "no_ktls"))))


def test_turning_ktls_on_in_redis(host):
    assert "redis/openssl.cnf" in advice(host, Redis(), "no_ktls")
    check_cured(host, Redis(), ktls=True)


def test_a_server_block_that_inherits_no_commands(host):
    own = "ssl_conf_command Options -SessionTicket;"
    text = advice(host, Nginx(server=own), "no_ktls", ktls=True)
    assert "in each server block" in text
    check_cured(host, Nginx(server=own + setting(text)), ktls=True)


@pytest.mark.parametrize(
    "make", [lambda own="": Nginx(server=own), Redis], ids=["nginx", "redis-server"]
)
@pytest.mark.full
def test_a_client_that_prefers_chacha(host, make):
    text = advice(host, make(), "cipher", *CHACHA_FIRST, ktls=True)
    with running(host, make(setting(text))) as server:
        for version in ("-tls1_2", "-tls1_3"):
            assert is_zero_copy(round_trip(host, server, version, *CHACHA_FIRST))
        assert "CHACHA20" in negotiated(host.guest, PORT, "-tls1_2", "-cipher", "ECDHE+CHACHA20")


@pytest.mark.parametrize("server", [Nginx(listen=""), Memcached(tls="")], ids=lambda s: s.name)
@pytest.mark.full
def test_a_server_without_tls_gets_no_advice(host, server):
    with running(host, server, ktls=False), closing(host.peer_socket()) as sock:
        sock.connect((host.guest.ipv4, PORT))
        client = Client(sock)
        with client.replies:
            store_and_fetch(host, server, client)
        assert doctor(host) == {}


def check_unadvised(host, server, client):
    server.make_busy(client)
    findings = doctor(host, notes=True)
    assert {each["severity"] for each in findings.values()} == {"note"}, findings
    assert f"{server.name} on port {PORT}" in findings["user_space_tls"]["evidence"]
    assert not any("Options" in each["fix"] for each in findings.values()), findings


@pytest.mark.parametrize("server", [Haproxy(), Node(), Asyncio()], ids=lambda s: s.name)
@pytest.mark.full
def test_a_program_that_ignores_the_option_gets_no_advice(host, server):
    with running(host, server), connected(host.guest, PORT) as client:
        check_unadvised(host, server, client)
        assert verdicts(host) == []


@pytest.mark.full
def test_postgresql_gets_no_advice(host):
    with (
        running(host, Postgres(), ktls=False) as server,
        connected(host.guest, PORT, *server.client_options) as client,
    ):
        check_unadvised(host, server, client)


@pytest.mark.full
def test_postgresql_with_the_option_is_reported_as_broken(host):
    with running(host, Postgres()) as server:
        with connected(host.guest, PORT, *server.client_options) as client, suppress(OSError):
            assert not server.log_in(client)
        assert "/etc/ktls.cnf turns on" in only(doctor(host), "ktls_breaks_server")


def fetch_through(host, server, modules):
    with connected(host.guest, PORT) as client, host.counting() as counts:
        for module in modules:
            assert server.fetch(client, BULK, f"/{module}") == bytes(BULK)
    return counts


@pytest.mark.full
def test_nginx_as_a_proxy(host, tmp_path):
    """Each connection to the upstream has closed before `doctor` looks."""
    with upstreams(host, tmp_path) as urls:
        routes = "".join(
            f"location /{module} {{ {module}_pass {url}; }}" for module, url in urls.items()
        )
        serving = "ssl_conf_command Options KTLS;"
        with running(host, Nginx(serving, routes), ktls=False) as server:
            assert fetch_through(host, server, urls)["rx_copied_not_tls_bytes"] > 3 * BULK
            findings = json.loads(run(host, "doctor", "--json")[1])["findings"]
        fixes = [setting(each["fix"]) for each in findings if each["severity"] == "warning"]
        assert len(fixes) == len(urls), findings
        with running(host, Nginx(serving + "".join(fixes), routes), ktls=False) as server:
            assert fetch_through(host, server, urls)["rx_zero_copy_bytes"] > 0.9 * 3 * BULK
            assert doctor(host) == {}
        with running(host, Nginx(server=routes)) as server:
            counts = fetch_through(host, server, ["proxy", "uwsgi"])
            assert counts["rx_zero_copy_bytes"] > 0.9 * 2 * BULK
            assert "grpc_pass" in only(doctor(host), "no_ktls_upstream")


@pytest.mark.full
def test_a_client_in_the_guest_is_only_a_note(host, tmp_path):
    with upstreams(host, tmp_path) as urls:
        # Nothing reads the pipe, so curl keeps its connection.
        fetch = f"mkfifo /tmp/stall; exec curl -sk {urls['proxy']}/proxy 1<>/tmp/stall"
        pid = host.guest.start(fetch)
        try:
            found = wait_for("curl", lambda: doctor(host, notes=True).get("user_space_tls"))
            assert "curl has no kTLS on 1 busy connection that it opened" in found["evidence"]
            assert doctor(host) == {}
        finally:
            host.os.kill(pid, 15)
            host.guest.finish(pid)


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_a_server_behind_dnat(host, family):
    address = host.guest.ipv4 if family == "ipv4" else f"[{host.guest.ipv6}]"
    rule = f"tcp dport 443 dnat {'ip' if family == 'ipv4' else 'ip6'} to {address}:{PORT}"
    chain = f"chain in {{ type nat hook prerouting priority dstnat; {rule}; }}"
    with (
        host.changed(f"nft 'table inet test {{ {chain}; }}'", "nft delete table inet test"),
        running(host, Nginx()) as server,
    ):
        with connected(host.guest, 443, address=address) as client:
            counts = store_and_fetch(host, server, client)
            assert counts["rx_zero_copy_bytes"] == 0
            assert counts["tx_zero_copy_bytes"] > 0.95 * BULK
            assert verdicts(host) == [("nat", "zero_copy")]
            assert f"nginx at {address}:{PORT}" in only(doctor(host), "nat")
        with connected(host.guest, PORT, address=address) as client:
            assert is_zero_copy(store_and_fetch(host, server, client))
            assert verdicts(host) == [("zero_copy", "zero_copy")]
            assert doctor(host) == {}


def test_a_connection_whose_source_is_translated(host):
    rule = "meta l4proto tcp snat to :999"
    chain = f"chain out {{ type nat hook postrouting priority srcnat; {rule}; }}"
    with (
        host.changed(f"nft 'table ip test {{ {chain}; }}'", "nft delete table ip test"),
        host.peer_socket() as listener,
    ):
        listener.bind((PEER, 0))
        listener.listen()
        inside = host.guest_socket()
        inside.connect(listener.getsockname())
        with closing(Connection(host, inside, listener.accept()[0])) as connection:
            with host.counting() as counts:
                exchange(host, connection.use_tls())
            assert counts["rx_zero_copy_bytes"] == 0
            assert verdicts(host) == [("nat", "zero_copy")]
