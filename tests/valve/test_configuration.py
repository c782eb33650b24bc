# SPDX-License-Identifier: BSD-3-Clause
"""The configuration file, and `bifrost-valve check`."""

import random
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from bifrost.build.valve import COMMAND, SOURCE
from bifrost.lab.valve import identity
from bifrost_valve import check, config, cores, start
from bifrost_valve.settings import SettingsError
from cryptography import x509
from cryptography.hazmat.primitives import serialization

SAMPLE = Path(__file__).with_name("version-1.conf")
PEER = "[peer other]\naddress = 192.0.2.3\ncertificate = o.pem\nnetworks = 10.0.0.0/8\n"


def changed(key, value, text=None, *, of_peer=False):
    """Return the sample with one of the valve's lines, or of its last peer's, set or removed."""
    top, mark, rest = (text or SAMPLE.read_text()).rpartition("[peer")
    part = re.sub(rf"(?m)^{key} = .*\n", "", rest if of_peer else top)
    part += "" if value is None else f"{key} = {value}\n"
    return top + mark + part if of_peer else part + mark + rest


@pytest.fixture
def file(tmp_path):
    return tmp_path / "web.conf"


@pytest.fixture
def load(file):
    def read(text):
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return config.load(file)

    return read


def test_version_1_means_what_it_did(load, tmp_path):
    words = start.arguments(load(SAMPLE.read_text()))
    assert {"--allow=0000:03:00.0", "--lcores=0@3,1@3,2@2"} < set(words)
    assert " ".join(words[words.index("--") + 1 :]).replace(f"{tmp_path}/", "") == (
        "vhost=/run/bifrost/web.valve outside=0000:03:00.0 size=1500 mtu=1500 port=4500 "
        "certificate=web.pem key=web.key address=192.0.2.1 interval-ns=12000 "
        "packets-per-key=50000000 queue-cells=2048 udp=1 sleeps=0 "
        "peer=store peer-next-hop=192.0.2.2 peer-address=192.0.2.2 peer-certificate=store.pem "
        "route=fd99::2 route-bits=128 route-peer=0 route=10.99.0.2 route-bits=32 route-peer=0"
    )


def test_the_example_loads_and_the_manuals_name_every_key():
    keys = set(config.load(SOURCE / "example.conf").valve.values) | {"networks"}
    assert all(f"*{key}*" in (SOURCE / "bifrost-valve.8.scd").read_text() for key in keys)
    assert all(f"`{key}`" in (SOURCE.parent / "docs/valve.md").read_text() for key in keys)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(" = ", "\t=  ").replace("\n", "  \n\n  "),
        lambda text: text.replace("outside-cpu", "Outside_CPU").replace("[peer", "[ Peer "),
        lambda text: text.replace("1 Gbit/s", '"1000Mbps" # Fast.').replace("0000:03", "03"),
        lambda text: text.replace("1 Gbit/s", "1.0 gbit").replace(", fd99::2", " FD99:0::2/128,"),
    ],
)
def test_a_file_as_people_save_it_means_the_same(load, saved):
    text = SAMPLE.read_text()
    assert start.arguments(load(saved(text))) == start.arguments(load(text))


@pytest.mark.parametrize(
    ("key", "value", "fix"),
    [
        ("version", "2", "version = 1"),
        ("size", "1502", "a multiple of 4"),
        ("size", "9004", "576 to 9000"),
        ("rate", "100", "with their unit"),
        ("rate", "100 MB/s", "bits per second"),
        ("rate", "1,5 Gbit/s", "bits per second"),
        ("rate", "1.000 Mbit/s", "bits per second"),
        ("rate", "0 bit/s", "use 120 kbit/s to 120 Gbit/s"),
        ("rate", "500 Gbit/s", "use 120 kbit/s to 120 Gbit/s"),
        ("rekey", "600", "with its unit"),
        ("address", "192.0.2.1", "with its prefix"),
        ("gateway", "fe80::1", "an IPv4 address"),
        ("outside", "eth0", "interface:NAME"),
        ("outside", "vhost-user:x", "only the inside"),
        ("inside", "net_memif0,role=server", "not known to be safe"),
        ("inside", "net_vhost0,iface=x", "not known to be safe"),
        ("inside", "net_virtio_user0,path=x", "not known to be safe"),
        ("inside", "net_ring0", "not known to be safe"),
        ("inside", "net_failsafe0,dev(net_tap0)", "not known to be safe"),
        ("outside-cpu", "3", "other than inside-cpu"),
        ("socket", "s" * 108, "at most 107"),
        ("rat", "1", "use rate"),
        ("networks", "10.0.0.0/8", "below a [peer NAME]"),
        ("peer address", "198.51.100.1", "add a gateway"),
        ("peer address", "192.0.2.1", "own address"),
        ("peer address", "192.0.2.2", "[peer store] has that address"),
        ("peer address", "224.0.0.1", "one machine"),
        ("peer address", "2001:db8::1", "an IPv4 address"),
        ("peer networks", "10.1.2.3/24", "write 10.1.2.0/24 or else 10.1.2.3"),
        ("peer networks", "fd99::2", "[peer store] has fd99::2/128"),
        ("peer networks", " ".join(f"10.0.{n}.0/24" for n in range(255)), "at most 256"),
        ("peer size", "1500", "above the first [peer NAME]"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_value_names_its_line(load, key, value, fix):
    of_peer, _, key = key.rpartition(" ")
    text = changed(key, value, SAMPLE.read_text() + PEER * bool(of_peer), of_peer=bool(of_peer))
    line = text[: text.rindex(f"\n{key} = {value}\n")].count("\n") + 2
    with pytest.raises(SettingsError, match=rf"web.conf:{line}: {key} = .*{re.escape(fix)}"):
        load(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changed("rate", None), "web.conf: add a line for: rate"),
        (
            changed("networks", None, of_peer=True),
            r":\d+: \[peer store\]: add a line for: networks",
        ),
        (SAMPLE.read_text().partition("[peer")[0], r"add a \[peer NAME\]"),
        (SAMPLE.read_text() + "address = 192.0.2.9", r"line \d+ has set this already"),
        (SAMPLE.read_text() + "[peer store]", "a name of its own"),
        (SAMPLE.read_text() + '[peer "x"]', r"write \[peer NAME\]"),
        (SAMPLE.read_text() + "".join(f"[peer {n}]\n" for n in range(32)), "at most 32 peers"),
    ],
    ids=range(7),
)
def test_a_missing_or_repeated_part_is_named(load, text, message):
    with pytest.raises(SettingsError, match=message):
        load(text)


def test_a_tap_may_be_either_port_but_not_both(load):
    load(changed("outside", "net_tap1"))
    load(changed("inside", "net_tap0", changed("outside", "net_memif0")))
    with pytest.raises(SettingsError, match=r"outside = .* poll this tap too"):
        load(changed("inside", "net_tap0", changed("outside", "net_tap1")))


def test_any_damage_gives_a_configuration_or_a_message(load):
    generator, outcomes = random.Random(1), set()
    for _ in range(1500):
        data = bytearray(SAMPLE.read_bytes())
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(data))
            data[at : at + generator.randint(0, 4)] = generator.choice(
                [b"", b"0", b"999", b"\n", b"/", b":", b"%", b"\xff", b"\0", b"~", b"[", b"-"]
            )
        try:
            outcomes.add(bool(start.arguments(load(bytes(data)))))
        except SettingsError:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_no_key_encrypts_more_than_its_share(load):
    loaded = load(changed("rekey", "100 h", changed("rate", "100 Gbit/s")))
    assert loaded.packets_per_key * 1500 <= 1 << 38


@pytest.fixture
def runnable(tmp_path):
    """The sample, with files and a port that this machine has."""
    for source, name in zip(identity("end1"), ("web.pem", "web.key"), strict=True):
        shutil.copy(source, tmp_path / name)
    shutil.copy(identity("end2")[0], tmp_path / "store.pem")
    text = None
    for key, value in {"outside": "net_null0", "outside-cpu": 0, "inside-cpu": 0}.items():
        text = changed(key, value, text)
    text = changed("isolated-core", "no", changed("wait", "sleep", text))
    return changed("socket", "run/status", text)


def expire(folder):
    key = serialization.load_pem_private_key((folder / "web.key").read_bytes(), None)
    name, (first, last) = x509.Name([]), (datetime(year, 1, 1, tzinfo=UTC) for year in (2001, 2002))
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, first, last).sign(
        key, None
    )
    (folder / "web.pem").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))


@pytest.mark.parametrize(
    ("spoil", "fix"),
    [
        (lambda folder: (folder / "store.pem").unlink(), "store.pem: No such file"),
        (lambda folder: (folder / "store.pem").write_text("?"), "holds a certificate"),
        (lambda folder: shutil.copy(folder / "web.pem", folder / "store.pem"), "this valve has"),
        (lambda folder: shutil.copy(identity("end2")[1], folder / "web.key"), "not the key of"),
        (lambda folder: (folder / "web.key").chmod(0o644), "chmod 600"),
        (expire, "valid only from Jan  1 00:00:00 2001"),
    ],
    ids=["missing", "rubbish", "own", "wrong-key", "readable", "expired"],
)
def test_check_names_a_bad_credential(load, runnable, tmp_path, spoil, fix):
    spoil(tmp_path)
    with pytest.raises(SettingsError, match=rf"web.conf:\d+: (certificate|key) = .*{fix}"):
        check.warnings(load(runnable))


@pytest.mark.parametrize(
    ("key", "value"),
    [("outside", "interface:missing0"), ("outside", "ffff:ff:1f.7"), ("inside-cpu", "1023")],
)
def test_what_the_machine_lacks_stops_run_before_it_changes_anything(file, runnable, key, value):
    def command(word):
        argv = [sys.executable, "-S", COMMAND, word, file]
        return subprocess.run(argv, capture_output=True, text=True, check=False)

    file.write_text(runnable)
    done = command("check")
    assert (done.returncode, "which is 1000 Mbit/s" in done.stdout) == (0, True)
    assert "shares a core" in done.stderr
    file.write_text(changed(key, value, runnable))
    done = command("run")
    assert (done.returncode, f"{key} = '{value}'" in done.stderr) == (2, True)
    assert not (file.parent / "run").exists()


@pytest.mark.parametrize(
    ("outside", "isolcpus", "interrupts", "fix"),
    [
        (2, "managed_irq,domain,2,6", "000000bb", None),
        (2, "domain,managed_irq,1-2,5-7", "00000000,00000001", None),
        (2, "", "ff", "`isolcpus=managed_irq,domain,2,6 nohz_full=2,6 irqaffinity=0,1,3,4,5,7`"),
        (2, "managed_irq,domain,1-2", "01", "domain,1,2,6 nohz_full=1,2,6 irqaffinity=0,3,4,5,7`"),
        (2, "managed_irq,domain,2,6", "41", "or interrupts may use its core"),
        (2, "2,6", "01", "or interrupts may use its core"),
        (7, "managed_irq,domain,3,7", "01", "shares a core with inside-cpu"),
        (4, "managed_irq,domain,4", "01", "the core of CPU 0"),
        (2, "managed_irq,domain,2,6", "01", "this is a VM"),
    ],
    ids=["good", "ranges", "usual-boot", "sibling", "irq", "queues", "inside", "first", "vm"],
)
def test_the_regularizer_needs_an_isolated_core(
    load, tmp_path, monkeypatch, outside, isolcpus, interrupts, fix
):
    """The machine has four cores with two threads each."""
    files = {
        **{f"cpu{n}/topology/thread_siblings_list": f"{n % 4},{n % 4 + 4}" for n in range(8)},
        "online": "0-7",
        "cpuinfo": "flags : fpu hypervisor lm" if fix == "this is a VM" else "flags : fpu lm",
        "isolated": re.sub("[a-z_]+,", "", isolcpus),
        "cmdline": f"ro isolcpus={isolcpus} quiet",
        "irq/default_smp_affinity": interrupts,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(cores, "CPUS", tmp_path)
    monkeypatch.setattr(cores, "PROC", tmp_path)
    text = changed("outside-cpu", outside)
    accepted = list(cores.warnings(load(changed("isolated-core", "no", text)).valve))
    assert [fix in warning for warning in accepted] == [True] * bool(fix)
    if fix:
        with pytest.raises(SettingsError, match=rf"web.conf:\d+: outside-cpu = .*{re.escape(fix)}"):
            list(cores.warnings(load(text).valve))
    else:
        assert not list(cores.warnings(load(text).valve))
