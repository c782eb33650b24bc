# SPDX-License-Identifier: BSD-3-Clause
"""A description that puts a guest behind a valve."""

import subprocess
import xml.etree.ElementTree as ET

import pytest
from bifrost import paths
from bifrost.build import kernel
from bifrost.lab.process import Daemon
from bifrost.lab.valve import Link, Setup
from bifrost_vm import description, libvirt, qemu
from bifrost_vm.check import valve as host_check
from bifrost_vm.description import DescriptionError
from bifrost_vm.platforms import Host

from valve.guests import behind

LAUNCHER = paths.CHECKOUT / "scripts/bifrost-vm"
GUEST = "version = 3\nname = web\nplatform = tdx\nfirmware = ovmf\nkernel = vmlinuz\n"
ON_VALVE = "network = valve\n"
GPU = "qemu-options = -device vfio-pci,host=41:00.0\n"


@pytest.fixture
def load(tmp_path):
    def read(text):
        (tmp_path / "web.conf").write_text(text)
        return description.load(tmp_path / "web.conf")

    return read


def test_the_guests_only_nic_is_on_the_valves_socket(load):
    vm = load(GUEST + ON_VALVE)
    words = qemu.command(vm)
    assert words.count("-netdev") == 1
    assert "socket,id=vhost,path=/run/bifrost/web.valve,server=on" in words
    assert 'path="/run/bifrost/web.valve" mode="server"' in libvirt.domain_xml(vm)


def test_libvirts_domain_has_no_other_device_that_leads_out(load):
    domain = ET.fromstring(libvirt.domain_xml(load(GUEST + ON_VALVE + GPU)))
    kinds = [(each.tag, each.get("type"), each.get("model")) for each in domain.find("devices")]
    assert kinds == [
        ("interface", "vhostuser", None),
        ("serial", "pty", None),
        ("controller", "usb", "none"),
        ("memballoon", None, "none"),
    ]
    assert [each.tag for each in domain.find("launchSecurity")] == ["policy"]
    words = [each.get("value") for each in domain.iter(f"{{{libvirt.QEMU_NAMESPACE}}}arg")]
    assert words == ["-device", "vfio-pci,host=41:00.0"]


@pytest.mark.parametrize("output", ["libvirt", "qemu"])
def test_a_device_that_is_no_gpu_is_printed_only_without_a_valve(tmp_path, output):
    def printed(lines):
        file = tmp_path / "web.conf"
        file.write_text(f"{GUEST}qemu-options = -device vfio-pci,host=ffff:ff:1f.7\n{lines}")
        return subprocess.run([LAUNCHER, output, file], capture_output=True, text=True, check=False)

    assert "vfio-pci" in printed("").stdout
    done = printed(ON_VALVE)
    assert (done.returncode, done.stdout, "is no GPU" in done.stderr) == (1, "", True)


@pytest.mark.parametrize(
    "way_out",
    [
        "vsock = 3",
        "root-directory = /srv",
        "seed-directory = seed",
        "quote-socket = /run/qgs",
        "quote-port = 4050",
        "qemu-options = -nic user",
        "qemu-options = -device vfio-pci,host=41:00.0 -device usb-net",
        "qemu-options = -device",
    ],
)
def test_another_way_out_is_refused_behind_a_valve_only(load, way_out):
    load(f"{GUEST}{way_out}\n")
    with pytest.raises(DescriptionError, match=r"web.conf:6: .* way past the valve"):
        load(f"{GUEST}{way_out}\n{ON_VALVE}")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (f"[nic a]\n{ON_VALVE}[nic b]\n", r":8: '\[nic b\]': a second NIC"),
        (f"[nic a]\nnetwork = ovs\n[nic b]\n{ON_VALVE}", r":6: '\[nic a\]': a second NIC"),
        (f"[nic a]\n{ON_VALVE}[nic b]\n{ON_VALVE}", r":8: '\[nic b\]': a second NIC"),
        (f"{ON_VALVE}socket = web.sock", ":7: socket .* ends in .valve"),
        ("network = ovs\nsocket = web.valve", ":7: socket .* ends in .valve"),
        (f"{ON_VALVE}queues = 2", ":7: queues .* one queue"),
        (f"{ON_VALVE}bridge = br0", ":7: bridge .* tap or ovs only"),
    ],
)
def test_a_second_nic_and_a_switchs_settings_are_refused(load, lines, message):
    with pytest.raises(DescriptionError, match=message):
        load(GUEST + lines)


@pytest.mark.parametrize(("pci_class", "status"), [("0x030200", "ok"), ("0x020000", "fail")])
def test_a_gpu_may_be_passed_through_and_a_nic_may_not(load, tmp_path, pci_class, status):
    device = tmp_path / "sys/bus/pci/devices/0000:41:00.0"
    device.mkdir(parents=True)
    (device / "class").write_text(f"{pci_class}\n")
    found = host_check.check(Host(tmp_path), load(GUEST + ON_VALVE + GPU))
    assert {each.name: each.status for each in found} == {"valve": "warn", "passed-device": status}


@pytest.mark.lab
def test_the_launcher_starts_a_guest_that_the_valve_attaches_to(tmp_path, monkeypatch):
    """The lab's kernel can take its root only from a shared directory, so it gets no further."""
    with Link(Setup(rate=1_000_000), start=False) as link:
        monkeypatch.setenv("BIFROST_VM_RUN_DIR", str(link.directory / "run"))
        file, valve = link.directory / "web.conf", link.ends[0].valve
        file.write_text(
            f"version = 3\nname = web\nplatform = emulated\nkernel = {kernel.build('bifrost')}\n"
            f"memory = 256M\nzcio = 32M\nconsole = console\n{ON_VALVE}socket = web.valve\n"
            # On a busy host Linux takes a late timer tick for a broken IO-APIC, and panics.
            "append = no_timer_check\n"
        )
        behind(link, link.directory / "web.valve")
        checked = subprocess.run(
            [LAUNCHER, "check", file], capture_output=True, text=True, check=True
        )
        assert "a valve is running" in checked.stdout
        assert valve.status()["guest_attached"] is False
        launcher = Daemon(
            "bifrost-vm", [LAUNCHER, "start", "--stop-timeout=0", file], tmp_path / "log"
        )
        try:
            launcher.wait_for("the guest", lambda: valve.status()["guest_attached"])
        finally:
            launcher.stop()
        valve.daemon.wait_for("the guest's end", lambda: not valve.status()["guest_attached"])
