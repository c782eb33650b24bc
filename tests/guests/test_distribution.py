# SPDX-License-Identifier: BSD-3-Clause
"""Debian 13 as an administrator runs it: systemd, udev, dhclient, a firewall and fq_codel.

The guest's settings are in scripts/guest/distribution/.
"""

import errno
import io
import json
import shutil
import signal
from contextlib import contextmanager

import pytest
from bifrost import paths
from bifrost.lab.machine import mac
from bifrost.lab.process import TIMEOUT, Daemon, wait_for
from bifrost.lab.stream import Stream, transfer
from bifrost.lab.switch import PEER_DEVICE
from scapy.layers.inet import IP, TCP
from scapy.utils import rdpcap

from support.connection import same
from support.host import Host
from support.pool import SYSFS

pytestmark = pytest.mark.full

INIT = paths.CHECKOUT / "scripts/guest/init-systemd"
# udev's name for it.
DEVICE = "lan0"
GUEST_CONFIG, RULES_UNIT = paths.CHECKOUT / "guest-config", "bifrost-rules.service"
SAVED_RULES = "version = 1\nmax-segments = 37\ntimeout = 450us\n"
SIZE = 1 << 20


@contextmanager
def dhcp_server(switch):
    options = [
        *("--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-ping", "--leasefile-ro"),
        *(f"--interface={PEER_DEVICE}", "--dhcp-range=10.77.0.0,static,12h"),
        f"--dhcp-host={mac(2)},10.77.0.2",
    ]
    log = switch.directory / "dnsmasq.log"
    server = Daemon("dnsmasq", switch.inside(["dnsmasq", *options]), log)
    try:
        server.wait_for("dnsmasq", lambda: "DHCP" in log.read_text())
        yield
    finally:
        server.stop()


def install_bifrostctl(root):
    """With saved rules, and the unit that restores them enabled."""
    units = root / "etc/systemd/system"
    for directory in (root / "etc/bifrost", root / "usr/bin", units / "multi-user.target.wants"):
        directory.mkdir(parents=True)
    (root / "etc/bifrost/rules.conf").write_text(SAVED_RULES)
    (root / "usr/bin/bifrostctl").symlink_to(GUEST_CONFIG / "bifrostctl")
    shutil.copy(GUEST_CONFIG / "systemd" / RULES_UNIT, units)
    (units / "multi-user.target.wants" / RULES_UNIT).symlink_to(f"../{RULES_UNIT}")
    return root


@pytest.fixture(scope="module")
def host(switch, boot):
    files = install_bifrostctl(switch.directory / "files")
    with (
        dhcp_server(switch),
        boot(zcio="64M", port={"prpr": "on"}, cmdline=f"init={INIT} LAB_FILES={files}") as guest,
        Host(guest) as running,
    ):
        guest.run("systemctl start multi-user.target")
        guest.run(f"ip address add {guest.ipv6}/64 dev {DEVICE} nodad")
        yield running


@pytest.fixture
def guest(host):
    return host.guest


def test_it_is_a_distribution(guest):
    assert guest.read("/proc/1/comm") == "systemd"
    assert guest.run("systemctl --failed --no-legend") == ""
    assert 'VERSION_ID="13"' in guest.read("/etc/os-release")
    assert f"inet {guest.ipv4}/24" in guest.run(f"ip -4 address show dev {DEVICE} dynamic")
    assert '"dhclient"' in guest.run("ss --packet --processes")
    assert json.loads(guest.run(f"tc -json qdisc show dev {DEVICE}"))[0]["kind"] == "fq_codel"


def test_saved_rules_apply_at_boot(guest):
    assert guest.run(["systemctl", "is-active", RULES_UNIT]) == "active\n"
    shown = guest.switch.prpr(guest.port)
    assert (shown["max-segments"], shown["timeout-us"]) == (37, 450), shown


def test_the_firewall_is_in_force(host, guest):
    with host.peer_socket() as outside:
        outside.settimeout(TIMEOUT)
        assert outside.connect_ex((guest.ipv4, 25)) == errno.EHOSTUNREACH
    with host.connect():
        assert int(guest.read("/proc/sys/net/netfilter/nf_conntrack_count")) > 0


@pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize(("direction", "side"), [("receive", "rx"), ("send", "tx")])
def test_zero_copy(host, guest, direction, side, ipv6):
    with host.counting() as counts:
        transfer(guest, Stream(direction, SIZE, ipv6=ipv6))
    assert counts[f"{side}_zero_copy_bytes"] > 0.98 * SIZE, +counts


def test_strict_mode_copies(host, guest):
    with host.setting(f"{SYSFS}/strict", 1, 0), host.counting() as counts:
        transfer(guest, Stream("receive", SIZE))
    assert counts["rx_copied_hook_bytes"] > 0.98 * SIZE, +counts
    assert counts["rx_zero_copy_bytes"] == 0


def payload_from(packets, address):
    """Put one side's segments in order. Where two overlap, they must agree."""
    segments = [each[TCP] for each in packets if each[IP].src == address and each[TCP].payload]
    stream = b""
    for segment in sorted(segments, key=lambda each: each.seq - segments[0].seq & 0xFFFFFFFF):
        offset, body = segment.seq - segments[0].seq & 0xFFFFFFFF, bytes(segment.payload)
        if offset > len(stream):
            break
        assert same(stream[offset:][: len(body)], body[: len(stream) - offset])
        stream = stream[:offset] + body + stream[offset + len(body) :]
    return stream


def test_tcpdump_captures_the_wire_bytes(host, guest):
    data = host.rng.randbytes(300_000)
    capture = host.remote.module("pathlib").Path("/tmp/capture")
    with host.connect() as connection:
        connection.use_tls().check_receive(data)
        peer, port = connection.outside.getsockname()
        options = f"-Z root -B 8192 -Uni {DEVICE} -w /tmp/capture"
        tcpdump = guest.start(f"exec tcpdump {options} tcp port {port} 2>/tmp/said")
        wait_for("tcpdump", lambda: "listening" in guest.run("cat /tmp/said || true"))

        received = connection.encode(data)
        connection.send_raw(received)
        assert same(connection.guest_reads(len(data)), (data, 0))
        connection.inside.sendall(data)
        sent = connection.read_raw(len(received))

        def captured():
            packets = rdpcap(io.BytesIO(capture.read_bytes()))
            streams = [payload_from(packets, address) for address in (peer, guest.ipv4)]
            return streams if min(map(len, streams)) >= len(sent) else None

        assert same(wait_for("the capture", captured), [received, sent])
        assert same(connection.from_guest.seal_all(data), sent)
        host.os.kill(tcpdump, signal.SIGINT)
        assert guest.finish(tcpdump).status == 0

        with host.counting() as counts:
            connection.check_receive(data)
            connection.check_send(data)
    assert min(counts["rx_zero_copy_bytes"], counts["tx_zero_copy_bytes"]) > 0.95 * len(data)
