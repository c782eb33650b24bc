# SPDX-License-Identifier: BSD-3-Clause
"""The run, and its report. Whatever fails, the report is written."""

import argparse
import json
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from bifrost_vm.check import emulator, kernel
from bifrost_vm.check.finding import FAIL, OK, WARN, Finding, failed, table
from bifrost_vm.check.firmware import check as check_firmware
from bifrost_vm.platforms import PLATFORMS, Host
from bifrost_vm.vm import QEMU

from .. import paths
from ..errors import BifrostError
from ..lab.guest import Guest
from ..lab.machine import DEFAULT_POOL, Machine, firmware
from ..lab.switch import Switch
from . import checks

VERSION = 1
REPORT = paths.OUT / "acceptance.json"
TRANSFER_MIB = 8
GUEST_EVIDENCE = {
    "guest-kernel": "uname -rv; cat /proc/cmdline",
    "zcio": f"cd {checks.SYSFS} && grep -r . || true",
    "dmesg": "dmesg",
}


@dataclass
class Report:
    """Findings, and the lines that someone who reads them will ask for."""

    machine: Machine
    findings: list[Finding] = field(default_factory=list)
    evidence: dict[str, list[str]] = field(default_factory=dict)

    def add(self, findings: Iterable[Finding]) -> None:
        """Record and show each finding as it comes."""
        for finding in findings:
            self.findings.append(finding)
            print(table([finding]), flush=True)

    def attach(self, name: str, text: str) -> None:
        """Record some evidence."""
        self.evidence[name] = text.splitlines()

    def verdict(self) -> str:
        """Sum it up in one sentence."""
        if failed(self.findings):
            return f"FAILED on {self.machine.platform}."
        if self.machine.encrypted:
            return f"Passed on a real {self.machine.platform} guest."
        return "Passed on an emulated CVM. This says nothing about SEV-SNP or TDX."

    def write(self, file: Path) -> None:
        """Save it as JSON."""
        report = {
            "version": VERSION,
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
            "platform": self.machine.platform,
            "encrypted": self.machine.encrypted,
            "passed": not failed(self.findings),
            "verdict": self.verdict(),
            "findings": [finding._asdict() for finding in self.findings],
            "evidence": self.evidence,
        }
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(report, indent=2) + "\n")


def _check_host(report: Report, host: Host) -> None:
    platform = report.machine.platform
    names = ("vendor_id", "model name", "microcode", "flags")
    report.attach("host-cpu", "\n".join(f"{name}: {host.cpu(name)}" for name in names))
    report.attach("host-kernel", host.read("/proc/version"))
    report.add(kernel.check(host, platform))
    qemu = emulator.check_qemu(QEMU, platform)
    report.add([qemu._replace(fix="run make with LAB_QEMU=backports") if qemu.fix else qemu])
    if report.machine.encrypted:
        hashes, image = report.machine.kernel_hashes, report.machine.image
        found = check_firmware(firmware(), platform, kernel_hashes=hashes, kernel=image)
        # A guest with the host's files does without measured boot, and its boot tests a signature.
        report.add(finding for finding in found if finding.status != WARN)


def _check_guest(report: Report, guest: Guest, size: int) -> None:
    report.attach("qemu", shlex.join(guest.command_line))
    report.add([Finding("boot", OK, f"Linux {guest.run('uname -r').strip()}")])
    try:
        report.add(checks.encryption(guest))
        report.add(checks.privacy(guest))
        report.add(checks.conversion(guest))
        report.add(checks.traffic(guest, size))
        for name, script in GUEST_EVIDENCE.items():
            report.attach(name, guest.run(script))
    finally:
        report.add(checks.kernel_log(guest))
        for name, log in {"console": guest.console, "qemu-log": guest.qemu.log}.items():
            report.attach(name, log.read_text(errors="replace"))
        report.attach("prpr/show", guest.switch.appctl("prpr/show"))


def accept(machine: Machine, host: Host, size: int = TRANSFER_MIB * checks.MIB) -> Report:
    """Check the host and, if it is ready, a guest on a switch of its own."""
    report = Report(machine)
    _check_host(report, host)
    if failed(report.findings):
        return report
    try:
        with Switch() as switch:
            report.attach("ovs", switch.appctl("version"))
            try:
                with Guest(switch, machine) as guest:
                    _check_guest(report, guest, size)
            finally:
                report.attach("ovs-log", switch.vswitchd.log.read_text(errors="replace"))
    except (BifrostError, OSError) as error:
        report.attach("error", str(error))
        report.add([Finding("run", FAIL, str(error), checks.REPORT_IT)])
    return report


def _file(name: str) -> Path:
    """Return a file's name in the sandbox, where build/out's links to the cache lead nowhere."""
    file = Path(name).resolve()
    for outer, inner in ((paths.HOST_CACHE, paths.CACHE), (paths.HOST_CHECKOUT, paths.CHECKOUT)):
        if file.is_relative_to(outer):
            file = inner / file.relative_to(outer)
            break
    if not file.is_file():
        raise argparse.ArgumentTypeError(f"{name} is not a file in this checkout")
    return file


def main(arguments: list[str]) -> int:
    """Run it, and write the report."""
    host = Host()
    parser = argparse.ArgumentParser(prog="make accept ARGS=")
    parser.add_argument(
        "--platform",
        type=str.lower,
        choices=PLATFORMS,
        # Never the best on offer: a host that is set up wrongly would pass on KVM.
        default=kernel.native_platform(host),
        help="the default suits the processor; kvm and emulated give an emulated CVM",
    )
    parser.add_argument("--image", type=_file, help="a kernel to boot in place of the lab's")
    parser.add_argument("--initrd", type=_file, help="an initrd that mounts a 9p root for it")
    chosen = parser.parse_args(arguments)
    # Emulated processors gain nothing but spend their time waiting for each other.
    cpus = 1 if chosen.platform == "emulated" else 2
    machine = Machine(
        platform=chosen.platform,
        image=chosen.image,
        initrd=chosen.initrd,
        zcio=DEFAULT_POOL,
        port={"prpr": "guest"},
        cpus=cpus,
        queues=cpus,
        memory_mib=512,
    )
    report = accept(machine, host)
    report.write(REPORT)
    print(f"{report.verdict()}\nThe report is {paths.on_host(REPORT)}")
    return int(failed(report.findings))
