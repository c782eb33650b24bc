# SPDX-License-Identifier: BSD-3-Clause
"""From a clone to a running guest, and back, with nothing but the packages and Debian's own.

peer - OVS in one minimal Debian - QEMU - OVMF, kernel, initramfs and systemd of another
"""

import json
import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from bifrost import clean_system, paths
from bifrost.build import ovs, programs, series
from bifrost.lab.counters import counting
from bifrost.lab.machine import DEBIAN_FIRMWARE
from bifrost.lab.stream import Stream, transfer
from bifrost.lab.switch import Switch
from bifrost.package import release
from bifrost.steps import output

from packages.system import minimal_debian
from support.guests import booted

pytestmark = pytest.mark.packages

SIZE = 4 << 20
NEXT_VERSION = f"{release.VERSION}+next"
OURS = "/usr/lib/openvswitch-switch-prpr/ovs-vswitchd"
DEBIANS = "/usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk"
NETWORK = "[Match]\nName=eth0\n[Network]\nAddress=10.77.0.2/24\n"
RULES = "version = 1\n[eth0]\ntimeout = 2ms\n"
OFFLINE = "export PIP_NO_INDEX=1 PIP_FIND_LINKS=/usr/share/python-wheels"
# For a kernel that lacks it, as far as DKMS can tell.
BUILD_WITH_DKMS = """
release=$(ls /usr/lib/modules)
grep -v CONFIG_PRPR_GUEST "/boot/config-$release" >/tmp/config
dkms install "$(dkms status | cut -d: -f1)" -k "$release" --config /tmp/config
"""


def debs(directory, *patterns):
    return [file for pattern in patterns for file in directory.glob(f"{pattern}_*.deb")]


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """The URL of a repository that holds the checkout, with its uncommitted work."""
    repository = tmp_path_factory.mktemp("origin")
    output(["git", "init", "-q", "--bare", repository])
    git = ["git", *series.IDENTITY, f"--git-dir={repository}", "--work-tree=."]
    for command in ("add .", "commit -qm Bifrost"):
        output([*git, *command.split()], paths.CHECKOUT)
    # Debian 13's pipx refuses a URL without a host.
    return f"file://localhost{repository}"


@pytest.fixture(scope="module")
def built(origin, tmp_path_factory):
    """The packages of a clone that is gone again."""
    top = tmp_path_factory.mktemp("clone")
    clone = top / "clone"
    output(["git", "clone", "-q", origin, clone])
    output(["make", "packages", "ARGS="], clone)
    directory = Path(shutil.move(clone / "build/out/packages", top))
    shutil.rmtree(clone)
    output(["sha256sum", "-c", "SHA256SUMS"], directory)
    return directory


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    directory = tmp_path_factory.mktemp("newer")
    release.build(directory, NEXT_VERSION, with_kernel=False)
    return directory


@pytest.fixture(scope="module")
def host_system():
    with minimal_debian() as system:
        system.apt("install", *clean_system.HOST)
        yield system


@pytest.fixture
def host(host_system, built):
    """Our OVS is installed and selected."""
    host_system.apt("install", *debs(built, "openvswitch-switch-prpr"))
    host_system.run(f"update-alternatives --set ovs-vswitchd {OURS}")
    return host_system


@pytest.fixture(scope="module")
def bare_guest():
    with minimal_debian() as system:
        system.apt("install", *clean_system.GUEST, "initramfs-tools")
        yield system


@pytest.fixture(scope="module")
def guest_system(bare_guest, built):
    bare_guest.apt("install", *debs(built, "linux-*", "bifrostctl", "prpr-guest-dkms"))
    return bare_guest


@pytest.fixture(scope="module")
def machine(guest_system, tmp_path_factory):
    """Machine's fields for that system."""
    guest_system.write("/etc/systemd/network/lab.network", NETWORK)
    guest_system.write("/etc/bifrost/rules.conf", RULES)
    guest_system.run("systemctl enable systemd-networkd")
    guest_system.copy_in(programs.stream())
    guest_system.copy_in(programs.certificate())
    directory = tmp_path_factory.mktemp("machine")
    guest_system.write_image(directory / "disk")
    image, initrd = (
        Path(shutil.copy(next(guest_system.root.glob(f"boot/{kind}-*")), directory))
        for kind in ("vmlinuz", "initrd.img")
    )
    return {
        "image": image,
        "initrd": initrd,
        "zcio": "64M",
        "cmdline": "root=/dev/vda rootfstype=ext4 rootflags=errors=panic rw init=/sbin/init "
        "net.ifnames=0 systemd.firstboot=0 "
        "systemd.default_device_timeout_sec=0 systemd.default_timeout_start_sec=0",
        "port": {"prpr": "guest"},
        "qemu": (
            *("-bios", str(DEBIAN_FIRMWARE)),
            *("-drive", f"if=none,id=disk,format=raw,snapshot=on,file={directory / 'disk'}"),
            *("-device", "virtio-blk-pci,drive=disk,disable-legacy=on,iommu_platform=on"),
        ),
    }


@contextmanager
def installed_switch(host, directory):
    """The lab's switch, made of the programs and the schema that the host has installed."""
    for name in (Path(program).name for program in ovs.PROGRAMS):
        variables = 'OVS_RUNDIR="$OVS_RUNDIR" OVS_SYSCONFDIR="$OVS_SYSCONFDIR"'
        script = f'#!/bin/sh\nexec {shlex.join(host.chroot)} {variables} {name} "$@"\n'
        (directory / name).write_text(script)
        (directory / name).chmod(0o755)
    shutil.copy(host.root / "usr/share/openvswitch/vswitch.ovsschema", directory)
    switch = Switch()
    switch.programs = directory
    with switch:
        yield switch


def running_program(switch, host):
    exe = Path(f"/proc/{switch.vswitchd.process.pid}/exe").readlink()
    return f"/{exe.relative_to(host.root)}"


def selected(host):
    return host.run("readlink -f /usr/sbin/ovs-vswitchd").strip()


def test_a_transfer_is_zero_copy_and_merged_and_outlasts_a_rollback(machine, host, tmp_path):
    with installed_switch(host, tmp_path) as switch, booted(switch, **machine) as guest:
        assert running_program(switch, host) == OURS
        state = guest.finish(guest.start("systemctl is-system-running --wait")).stdout
        assert state == "running\n", guest.run("systemctl --failed; journalctl -b -p warning")
        assert guest.run("uname -r").endswith(f"-bifrost-{release.VERSION}\n")
        guest.run("test -d /sys/firmware/efi")

        # With prpr=guest, only the unit can have asked for this.
        assert switch.prpr(guest.port)["timeout-us"] == 2000
        for direction, side in (("receive", "rx"), ("send", "tx")):
            with counting(guest) as counts:
                transfer(guest, Stream(direction, SIZE))
            assert counts[f"{side}_zero_copy_bytes"] > 0.98 * SIZE, +counts
        assert switch.prpr(guest.port)["merged_packets"] > 0
        guest.run("bifrostctl status")

        # The rule channel is built in, so nothing that is out of tree or unsigned gets loaded.
        guest.run("modprobe -a overlay veth br_netfilter nft_compat wireguard prpr_guest")
        assert not guest.run("cat /sys/module/*/taint").strip()
        assert json.loads(guest.run("bifrostctl rules set --timeout 1ms --json"))["module"]

        host.run(f"update-alternatives --set ovs-vswitchd {DEBIANS}")
        switch.stop_vswitchd()
        switch.start_vswitchd()
        assert running_program(switch, host) == DEBIANS
        switch.run(f"ping -c 1 -w 200 {guest.ipv4}")
        with counting(guest) as counts:
            transfer(guest, Stream("receive", SIZE))
        assert counts["rx_zero_copy_bytes"] > 0.9 * SIZE, +counts


def test_ovs_is_upgraded_downgraded_and_removed(host, built, newer):
    for directory in (newer, built):
        host.apt("install", *debs(directory, "openvswitch-switch-prpr"))
        assert selected(host) == OURS
    host.apt("purge", "openvswitch-switch-prpr")
    assert selected(host) == DEBIANS

    host.run("update-alternatives --auto ovs-vswitchd")
    automatic = selected(host)
    host.apt("install", *debs(built, "openvswitch-switch-prpr"))
    assert selected(host) == automatic
    host.apt("purge", "openvswitch-switch-prpr")
    assert selected(host) == automatic


def test_a_program_builds_with_libprpr(host_system, built):
    host_system.apt("install", "gcc", *debs(built, "libprpr*"))
    host_system.write("/client.c", Path(__file__).with_name("client.c").read_text())
    host_system.run("gcc client.c $(pkg-config --cflags --libs libprpr); ./a.out")


@pytest.fixture(scope="module")
def pipx_system():
    with minimal_debian() as system:
        system.apt("install", *clean_system.PIPX)
        yield system


@pytest.mark.parametrize("source", ["/clone/{directory}", "git+{origin}#subdirectory={directory}"])
@pytest.mark.parametrize(
    ("directory", "arguments", "shown"),
    [
        ("scripts", "bifrost-vm libvirt /web.conf", "<name>web</name>"),
        ("guest-config", "bifrostctl rules --help", "usage: bifrostctl rules"),
    ],
)
def test_pipx_installs_a_tool(pipx_system, origin, source, directory, arguments, shown):
    tool = arguments.split()[0]
    pipx_system.write("/web.conf", "version = 2\nname = web\nplatform = kvm\nkernel = vmlinuz\n")
    pipx_system.write("/vmlinuz", "")
    pipx_system.run(
        f"{OFFLINE}\n"
        f"git clone -q {origin} /clone\n"
        "trap 'rm -r /clone' EXIT\n"
        f"pipx install --global '{source.format(directory=directory, origin=origin)}'"
    )
    try:
        assert shown in pipx_system.run(f"/usr/local/bin/{arguments}")
    finally:
        pipx_system.run(f"pipx uninstall --global {tool}")


def test_the_kernel_is_for_production(guest_system):
    config = guest_system.run("cat /boot/config-*").splitlines()
    confidential = ("SEV_GUEST", "TDX_GUEST_DRIVER", "UNACCEPTED_MEMORY")
    for name in ("ZCIO", "PRPR_GUEST", "FORTIFY_SOURCE", *confidential):
        assert f"CONFIG_{name}=y" in config
    assert not [line for line in config if line.startswith(("CONFIG_ZCIO_TEST", "CONFIG_KUNIT"))]
    assert not guest_system.run("find /usr/src /usr/lib/modules /boot -name 'signing_key*'")


def test_the_guests_packages_are_upgraded_and_purged(guest_system, machine, newer):
    guest_system.apt("install", *debs(newer, "bifrostctl", "prpr-guest-dkms"))
    # DKMS skips a kernel that has it built in.
    assert guest_system.run("dkms status") == f"prpr-guest/{NEXT_VERSION}: added\n"
    guest_system.run(BUILD_WITH_DKMS)
    (status,) = guest_system.run("dkms status").splitlines()
    assert status.startswith(f"prpr-guest/{NEXT_VERSION}, ")
    assert status.endswith(": installed")

    guest_system.apt("purge", "bifrostctl", "prpr-guest-dkms", "?name(^linux-.*bifrost)")
    assert guest_system.run("cat /etc/bifrost/rules.conf") == RULES
    places = "/boot /etc/systemd /usr /var/lib/dkms"
    assert not guest_system.run(f"find {places} -name '*bifrost*' -o -name '*prpr*'")
