# SPDX-License-Identifier: BSD-3-Clause
"""The settings in guest-config/ give Debian's servers zero copy, and change nothing else."""

import re
import socket
import ssl
import struct
from contextlib import suppress
from shlex import quote

import pytest
from bifrost.lab.process import TIMEOUT
from bifrost.steps import output

from doctor.control import is_zero_copy, round_trip
from support.marks import sampled
from support.openssl_client import CHACHA_FIRST, Client, negotiated
from support.servers import PORT, SETTINGS, Memcached, Nginx, Redis, running

SERVERS = pytest.mark.parametrize("server", [Nginx(), Redis(), Memcached()], ids=lambda s: s.name)
AES_128, AES_256 = "ECDHE-ECDSA-AES128-GCM-SHA256", "ECDHE-ECDSA-AES256-GCM-SHA384"
CLIENTS = {
    "usual": (),
    "ChaCha20 first": CHACHA_FIRST,
    "only ChaCha20": ("-tls1_3", "-ciphersuites", "TLS_CHACHA20_POLY1305_SHA256"),
    "only AES-128": ("-tls1_3", "-ciphersuites", "TLS_AES_128_GCM_SHA256"),
    "only P-256": ("-tls1_3", "-groups", "P-256"),
    "TLS 1.2, only ChaCha20": ("-tls1_2", "-cipher", "ECDHE+CHACHA20"),
    "TLS 1.2, only AES-128": ("-tls1_2", "-cipher", AES_128),
    "TLS 1.2, only CBC": ("-tls1_2", "-cipher", "ECDHE-ECDSA-AES128-SHA256"),
}


def policy(ssl_section, default_section):
    """Return a script that makes the system's OpenSSL stricter, in sections of these names."""
    text = f"""
    [openssl_init]
    ssl_conf = {ssl_section}
    [{ssl_section}]
    system_default = {default_section}
    [{default_section}]
    Ciphersuites = TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256
    Groups = X25519
    Options = ServerPreference
    """
    return f"echo {quote(text)} >>/etc/ssl/openssl.cnf"


USUAL_POLICY = policy("ssl_sect", "system_default_sect")
STRICT_NGINX = f"ssl_ciphers {AES_256}; ssl_conf_command Ciphersuites TLS_AES_256_GCM_SHA384;"
# A server, a change to its system, and whether it then serves all the clients.
OPERATORS = {
    "nginx": (Nginx(), "", True),
    "nginx with ciphers": (Nginx(STRICT_NGINX), "", False),
    "redis": (Redis(), "", True),
    "redis with ciphers": (Redis(f"tls-ciphers {AES_256}"), USUAL_POLICY, False),
    "redis with Fedora's sections": (Redis(), policy("ssl_module", "crypto_policy"), False),
    "memcached": (Memcached(), "", True),
    "memcached with ciphers": (Memcached(f"-o ssl_ciphers={AES_256}"), USUAL_POLICY, False),
}


@pytest.fixture(scope="module")
def host(another):
    """The guest has the GRUB snippet's command line, with its optional line too."""
    snippet = re.sub(r"#(?=GRUB)", "", (SETTINGS / "grub/bifrost.cfg").read_text())
    words = output(["sh", "-c", f"GRUB_CMDLINE_LINUX=earlier\n{snippet}echo $GRUB_CMDLINE_LINUX"])
    first, options = words.strip().split(" ", 1)
    assert first == "earlier"
    with another(cmdline=options) as handle:
        yield handle


def test_the_grub_snippet_sizes_the_pool_and_swiotlb(host):
    assert int(host.tools.read("/sys/kernel/mm/zcio/size_bytes")) == 256 << 20
    assert int(host.tools.read("/sys/kernel/debug/swiotlb/io_tlb_nslabs")) * 2048 == 128 << 20


@SERVERS
def test_zero_copy_both_ways(host, server):
    with running(host, server):
        for version in ("-tls1_2", "-tls1_3"):
            counts = round_trip(host, server, version)
            assert is_zero_copy(counts), (version, counts)


def open_tls(host):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    sock = host.peer_socket()
    sock.settimeout(TIMEOUT)
    sock.connect((host.guest.ipv4, PORT))
    return context.wrap_socket(sock)


def drain(sock):
    """Read, below TLS, until the server has closed."""
    with suppress(ConnectionResetError):
        while socket.socket.recv(sock, 1 << 16):
            pass


def leave_politely(_server, sock):
    with suppress(OSError):
        sock.unwrap()
    drain(sock)


def leave_without_an_alert(_server, sock):
    sock.shutdown(socket.SHUT_WR)
    drain(sock)


def reset(_server, sock):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def reset_in_a_download(server, sock):
    sock.sendall(server.request * 20)
    assert sock.recv(1)
    reset(server, sock)


def leave_in_a_record(server, sock):
    socket.socket.sendall(sock, b"\x17\3\3\1\0" + bytes(100))
    leave_without_an_alert(server, sock)


def send_a_damaged_record(server, sock):
    socket.socket.sendall(sock, b"\x17\3\3\1\0" + bytes(256))
    leave_without_an_alert(server, sock)


ENDINGS = (
    leave_politely,
    leave_without_an_alert,
    reset,
    reset_in_a_download,
    leave_in_a_record,
    send_a_damaged_record,
)


def lines_logged(server):
    """Leave out dates, numbers, OpenSSL's trace of an error, and memcached's races to accept."""
    text = re.sub(r"\(SSL: .*?\)|^accept4?\(\): .*\n", "", server.log, flags=re.MULTILINE)
    # Redis names the month.
    text = re.sub(r"\d\d [A-Z][a-z]{2} \d{4}", "DATE", text)
    return sorted(re.sub(r"(0x)?[0-9][0-9a-f]*", "N", text).splitlines())


def conduct(host, server, system, *, ktls):
    """Return each client's cipher, and what the server has logged."""
    with running(host, server, ktls=ktls, system=system):
        round_trip(host, server)
        for end in ENDINGS:
            with open_tls(host) as sock:
                client = Client(sock)
                with client.replies:
                    server.greet(client)
                end(server, sock)
        ciphers = {name: negotiated(host.guest, PORT, *each) for name, each in CLIENTS.items()}
    return ciphers, lines_logged(server)


@pytest.mark.parametrize("operator", sampled(OPERATORS, "nginx with ciphers", "redis with ciphers"))
def test_a_server_starts_serves_and_logs_as_it_did(host, operator):
    server, system, serves_all = OPERATORS[operator]
    ciphers, log = conduct(host, server, system, ktls=False)
    assert ciphers["usual"]
    assert all(ciphers.values()) == serves_all
    ciphers_after, log_after = conduct(host, server, system, ktls=True)
    assert ciphers_after == ciphers
    assert log_after == log


def test_redis_gets_zero_copy_beside_the_systems_own_options(host):
    with running(host, Redis(), system=USUAL_POLICY) as server:
        assert is_zero_copy(round_trip(host, server, *CHACHA_FIRST))


def test_nginx_logs_nothing_for_a_lingering_close(host):
    """With a request left unread, nginx reads on below TLS, and meets the client's alert."""
    logs = []
    for ktls in (False, True):
        with running(host, Nginx(), ktls=ktls) as server, open_tls(host) as sock:
            sock.sendall(b"GET /value HTTP/1.0\r\n\r\n" * 2)
            assert b" 404 " in b"".join(iter(sock.recv, b""))
            leave_politely(server, sock)
        logs.append(lines_logged(server))
    assert logs[1] == logs[0]
