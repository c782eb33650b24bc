# SPDX-License-Identifier: BSD-3-Clause
"""`bifrostctl status` on a real guest."""

import json
import re
from contextlib import ExitStack

import pytest

from doctor.control import SIZE, exchange, metrics, run, status
from support.lines import has

ZERO_COPY = ("zero_copy", "zero_copy")


def test_the_machine(host):
    report = status(host)
    assert (report["cvm"], report["ktls"], report["notes"]) == ("emulated", True, [])
    assert (report["pool"]["state"], report["pool"]["size_bytes"]) == ("on", 64 << 20)
    assert 0 < report["pool"]["receive_bytes"] <= report["pool"]["peak_bytes"] < 64 << 20
    assert 0 < report["swiotlb"]["peak_bytes"] < report["swiotlb"]["size_bytes"] == 64 << 20
    (interface,) = report["interfaces"]
    assert (interface["mergeable_buffers"], interface["native_xdp"]) == (True, False)
    shown = host.guest.switch.prpr(host.guest.port)
    assert interface["rules"]["granted"]["max_segments"] == shown["max-segments"]


def test_the_share_and_the_reasons_follow_the_traffic(host):
    before = status(host)
    with host.connect() as plain, host.connect() as fast, host.connect() as other:
        for connection in (plain, fast.use_tls(), other.use_tls(cipher="chacha")):
            exchange(host, connection)
    after = status(host)
    for way in ("rx", "tx"):
        old, new = before[way], after[way]
        assert new["zero_copy_bytes"] - old["zero_copy_bytes"] > 0.9 * SIZE
        for reason in ("not_tls", "cipher"):
            assert new["copied_bytes"][reason] - old["copied_bytes"][reason] > 0.9 * SIZE
        total = new["zero_copy_bytes"] + sum(new["copied_bytes"].values())
        assert new["zero_copy_share"] == new["zero_copy_bytes"] / total


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_a_connection(host, family):
    address = getattr(host.guest, family)
    with host.connect(address) as connection, host.connect():
        exchange(host, connection.use_tls(cipher="aes256"))
        (shown,) = status(host)["connections"]
        peer, port = connection.outside.getsockname()[:2]
    assert shown["local"].startswith(f"{address}:" if family == "ipv4" else f"[{address}]:")
    assert shown["remote"] == (f"{peer}:{port}" if family == "ipv4" else f"[{peer}]:{port}")
    assert (shown["rx"], shown["tx"], shown["cipher"]) == (*ZERO_COPY, "aes-256-gcm")
    assert (shown["process"]["pid"], shown["namespace"]) == (host.os.getpid(), None)


def test_ipv4_on_an_ipv6_socket(host):
    mapped = f"::ffff:{host.guest.ipv4}"
    with host.connect(mapped) as connection:
        exchange(host, connection.use_tls())
        (shown,) = status(host)["connections"]
    assert (shown["local"].split(":")[0], shown["cipher"]) == (host.guest.ipv4, "aes-128-gcm")


def test_text_shows_no_control_character_of_a_process_name(host):
    host.tools.write("/proc/self/comm", "a\x1b[2J\nb")
    try:
        with host.connect() as connection:
            exchange(host, connection.use_tls())
            code, text = run(host, "status")
    finally:
        host.tools.write("/proc/self/comm", "python3")
    assert code == 0
    assert re.search(
        r"^Pool: +on, [\d.]+ MiB of 64 MiB in use, .* at the peak$", text, re.MULTILINE
    )
    assert re.search(r"^  zero copy +[\d.]+% +[\d.]+ [KM]iB$", text, re.MULTILINE)
    assert "1 kTLS connection, 1 zero-copy both ways" in text
    assert text.split()[-4:] == [*ZERO_COPY, "aes-128-gcm", f"a?[2J?b[{host.os.getpid()}]"]


def test_prometheus(host):
    with host.connect() as fast, host.connect() as other:
        exchange(host, fast.use_tls())
        exchange(host, other.use_tls(cipher="chacha"))
        values, counters = metrics(host, "status"), host.tools.zcio_counters()
    assert values["bifrost_guest_info", "emulated"] == values["bifrost_pool_enabled",] == 1
    assert values["bifrost_zero_copy_bytes_total", "tx"] == counters["tx_zero_copy_bytes"]
    assert (
        values["bifrost_copied_bytes_total", "tx", "cipher"] == counters["tx_copied_cipher_bytes"]
    )
    assert values["bifrost_tls_connections", "rx", "zero_copy"] == 1
    assert values["bifrost_tls_connections", "rx", "cipher"] == 1
    timeout = host.guest.switch.prpr(host.guest.port)["timeout-us"]
    assert values["bifrost_prpr_timeout_seconds", "eth0"] == timeout / 1e6


def test_more_connections_than_one_read_or_one_netlink_message_holds(host):
    with ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(host.connect()).use_tls()
        ciphers = [each["cipher"] for each in status(host)["connections"]]
    assert ciphers == ["aes-128-gcm"] * 100


def test_without_root_it_says_what_is_hidden(host):
    with host.connect() as connection:
        exchange(host, connection.use_tls())
        argv = ["setpriv", "--reuid=65534", "bifrostctl", "status", "--json"]
        report = json.loads(host.guest.run(argv))
    (shown,) = report["connections"]
    cipher = "aes-128-gcm" if has("ciphers shown without root") else None
    assert (shown["rx"], shown["cipher"], shown["process"]) == ("zero_copy", cipher, None)
    assert report["swiotlb"] is None
    # Anyone may read the rules that the kernel keeps.
    assert report["interfaces"][0]["rules"]["granted"]["merge"]
    assert "without root" in report["notes"][0]
