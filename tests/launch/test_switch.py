# SPDX-License-Identifier: BSD-3-Clause
"""`bifrost-vm` on a real OVS: its checks, its ports, and a guest that it starts."""

import json
import shlex
import shutil
from contextlib import ExitStack

import pytest
from bifrost import paths
from bifrost.accept.checks import ping
from bifrost.build import kernel
from bifrost.lab.channel import Channel
from bifrost.lab.machine import DEBIAN_FIRMWARE, INIT
from bifrost.lab.process import Daemon, wait_for
from bifrost_vm.check.switch import check_rings
from bifrost_vm.ovs import Ovs


@pytest.fixture
def tool(bifrost_vm, on_switch, switch):
    yield lambda command, *rest: bifrost_vm(command, *on_switch, *rest)
    switch.vsctl("--if-exists", "del-port", "web")


@pytest.fixture
def faults(tool):
    def check(*arguments):
        done = tool("check", "--json", *arguments)
        result = json.loads(done.stdout)
        assert done.returncode == (not result["ready"])
        # Other tests' guests and memory are no fault of the switch's.
        bad = (found for found in result["findings"] if found["status"] == "fail")
        return {found["name"]: found["fix"] for found in bad}

    return check


def test_a_good_switch_and_one_without_iommu_support(faults, tool, describe, switch):
    assert faults("--platform", "emulated") == {}
    switch.vsctl("remove", "Open_vSwitch", ".", "other_config", "vhost-iommu-support")
    try:
        ((name, fix),) = faults(describe()).items()
        assert name == "vhost-iommu-support"
        assert faults(describe(confidential="no")) == {}
        refused = tool("start", describe())
        assert (refused.returncode, fix in refused.stderr) == (1, True)
        assert "web" not in switch.vsctl("list-ports", "br0").split()
    finally:
        switch.vsctl("set", "Open_vSwitch", ".", "other_config:vhost-iommu-support=true")


def test_a_missing_bridge_is_made_by_its_fix(faults, describe, switch):
    file = describe(bridge="br1")
    switch.vsctl(*shlex.split(faults(file)["bridge"])[1:])
    assert faults(file) == {}
    switch.vsctl("del-br", "br1")


def test_no_switch(faults, tmp_path):
    assert list(faults("--platform=emulated", f"--db=unix:{tmp_path}/none")) == ["ovs"]


def test_a_switch_without_prpr(faults, describe, tmp_path, monkeypatch):
    """The lab builds no such OVS, so hide what its own says of PRPR."""
    appctl = tmp_path / "ovs-appctl"
    appctl.write_text(f'#!/bin/sh\n{shutil.which("ovs-appctl")} "$@" | grep -v prpr\n')
    appctl.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert list(faults(describe())) == ["prpr"]
    assert faults(describe(prpr="off")) == {}


def test_plugging_again_updates_the_port_and_keeps_the_rest(tool, describe, switch, tmp_path):
    socket = 'é "a",b'
    assert tool("plug", describe(socket=socket, prpr_timeout_us=50)).returncode == 0
    assert switch.prpr("web")["timeout-us"] == 50
    switch.vsctl("set", "Port", "web", "tag=7")
    number = switch.get("web", "ofport")

    assert tool("plug", describe(socket=socket, prpr_timeout_us="5 ms")).returncode == 2
    assert switch.prpr("web")["timeout-us"] == 50

    file = describe(socket=socket, prpr="guest")
    assert tool("plug", file).returncode == 0
    wanted = {"prpr": "guest", "vhost-server-path": str(tmp_path / socket)}
    assert switch.get("web", "options") == wanted
    assert switch.get("web", "ofport") == number
    assert switch.vsctl("get", "Port", "web", "tag") == "7\n"

    assert "port web uses" in tool("plug", describe(name="other", socket=socket)).stderr
    assert [tool("unplug", file).returncode for _ in range(2)] == [0, 0]
    assert switch.vsctl("list-ports", "br0").split() == ["wire"]


def test_a_port_loses_only_the_mtu_that_the_launcher_set(tool, describe, switch):
    def request(**keys):
        assert tool("plug", describe(**keys)).returncode == 0
        return switch.get("web", "mtu_request")

    assert (request(mtu=1400), request()) == (1400, [])
    switch.vsctl("set", "Interface", "web", "mtu_request=1300")
    assert request() == 1300


def test_another_guests_port_is_left_alone(tool, describe, switch):
    assert tool("plug", describe()).returncode == 0
    sections = (f"[nic {name}]\nnetwork = ovs\nsocket = {name}.sock" for name in ("new", "web"))
    other = describe(*sections, name="other")
    for command in ("plug", "unplug"):
        assert "port web belongs to the guest web" in tool(command, other).stderr
    assert switch.vsctl("list-ports", "br0").split() == ["web", "wire"]


@pytest.mark.parametrize("command", ["plug", "unplug", "start"])
def test_a_port_that_others_made_is_left_alone(tool, describe, switch, command):
    done = tool(command, describe(name="wire"))
    assert (done.returncode, "did not make" in done.stderr) == (1, True)
    assert switch.get("wire", "type") == "dpdk"


def test_start_boots_a_guest_the_way_hardware_would(tool, on_switch, describe, switch, tmp_path):
    """That is through OVMF, from a memfd, with every virtio device behind swiotlb."""
    (tmp_path / "a,b.img").write_bytes(bytes(1 << 20))
    modern = " ".join(f"-global virtio-{x}-pci.disable-legacy=on" for x in ("9p", "blk", "serial"))
    file = describe(
        firmware=DEBIAN_FIRMWARE,
        kernel=kernel.build("bifrost"),
        append=f"init={INIT} LAB_NUMBER=9 no_timer_check",
        root_directory="/",
        disk="raw a,b.img",
        memory="512M",
        zcio="32M",
        socket="a,b.sock",
        console="a,b.log",
        qemu_options=f"{modern} -global virtio-device.iommu_platform=on "
        f"-device virtio-serial-pci -chardev socket,id=a,path={tmp_path}/agent,server=on,wait=off "
        "-device virtserialport,chardev=a",
    )
    with ExitStack() as cleanup:
        argv = [paths.CHECKOUT / "scripts/bifrost-vm", "start", *on_switch, file]
        argv.append("--stop-timeout=0")
        qemu = Daemon("bifrost-vm", argv, tmp_path / "log")
        cleanup.callback(qemu.stop)
        agent = Channel(qemu, tmp_path / "agent")
        cleanup.callback(agent.close)
        agent.wait_for_agent()
        assert agent("guest-sync", id=-1) == -1
        ping(switch, "10.77.0.9")
        assert "zcio: on" in (tmp_path / "a,b.log").read_text(errors="replace")

        wait_for("OVS's status", lambda: switch.get("web", "status").get("vring_0_size") == "1024")
        row = Ovs(f"unix:{switch.directory}/db.sock").row("Interface", "web")
        assert list(check_rings([row])) == []
        # Some releases of QEMU 10.0 cannot make a smaller ring.
        row["status"]["vring_0_size"] = "256"
        assert ["has 256 entries" in found.seen for found in check_rings([row])] == [True]

        for command in ("start", "unplug"):
            assert "a guest is running" in tool(command, file).stderr
        moved = describe(socket="elsewhere")
        assert "unplug it to change that" in tool("plug", moved).stderr
        assert "a guest is connected" in tool("unplug", moved).stderr
        ping(switch, "10.77.0.9")

    # The lab's kernel has no driver for the power button.
    assert qemu.process.returncode == 3
    wait_for("the port", lambda: switch.get("web", "status")["status"] == "disconnected")
    assert tool("unplug", moved).returncode == 0
