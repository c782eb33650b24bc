# SPDX-License-Identifier: BSD-3-Clause
"""The acceptance command, in emulated mode."""

import json

import pytest
from bifrost import paths
from bifrost.accept import run
from bifrost.build import kernel
from bifrost.lab.machine import Machine
from bifrost_vm.platforms import Host


def statuses(report):
    return {finding.name: finding.status for finding in report.findings}


def test_it_passes_and_says_that_nothing_was_encrypted(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(run, "REPORT", tmp_path / "report.json")
    # As in build/out.
    (tmp_path / "bzImage").symlink_to(paths.on_host(kernel.build("bifrost")))
    assert run.main(["--platform", "emulated", "--image", str(tmp_path / "bzImage")]) == 0
    assert "says nothing about SEV-SNP or TDX" in capsys.readouterr().out

    report = json.loads(run.REPORT.read_text())
    assert (report["version"], report["passed"], report["encrypted"]) == (1, True, False)
    found = {finding["name"]: finding["status"] for finding in report["findings"]}
    # `privacy` is skipped only if the host found the secret, which shows that its search works.
    assert (found["encryption"], found["privacy"]) == ("skip", "skip")
    for name in ("pool", "conversion", "zero-copy-receive", "zero-copy-send", "merging"):
        assert found[name] == "ok"
    assert "state:on" in report["evidence"]["zcio"]


@pytest.mark.full
def test_a_guest_that_only_claims_to_be_protected_fails_every_check(monkeypatch):
    class Impostor(Machine):
        encrypted = True

        def vm(self, *arguments):
            return Machine(platform="emulated", memory_mib=self.memory_mib).vm(*arguments)

    monkeypatch.setattr(run.kernel, "check", lambda *_: [])
    found = statuses(run.accept(Impostor(platform="snp", memory_mib=512), Host(), 1 << 20))
    assert [name for name, status in found.items() if status == "fail"] == [
        *("encryption", "privacy", "pool", "conversion"),
        *("zero-copy-receive", "merging", "zero-copy-send"),
    ]


def test_a_host_without_the_hardware_fails_and_boots_nothing(tmp_path):
    report = run.accept(Machine(platform="snp"), Host(tmp_path))
    assert statuses(report)["processor"] == "fail"
    assert "boot" not in statuses(report)
    assert report.verdict() == "FAILED on snp."


def test_a_guest_that_does_not_start_leaves_its_cause_in_the_report(tmp_path):
    report = run.accept(Machine(platform="emulated", image=tmp_path / "lost"), Host())
    assert statuses(report)["run"] == "fail"
    assert "could not open kernel file" in "\n".join(report.evidence["error"])
    assert report.evidence["ovs-log"]
