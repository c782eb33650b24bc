# SPDX-License-Identifier: BSD-3-Clause
"""QEMU's command line, libvirt's XML and the measurement's inputs, checked without hardware."""

import json
import re
import shlex
import subprocess
import xml.etree.ElementTree as ET
from dataclasses import replace
from pathlib import Path

import pytest
from bifrost import paths
from bifrost.errors import BifrostError
from bifrost.lab.machine import DEBIAN_FIRMWARE, Machine
from bifrost.steps import output
from bifrost_vm import description, libvirt, measurement, qemu
from bifrost_vm.check.guest import WITHOUT_VAES
from bifrost_vm.description import DescriptionError
from bifrost_vm.vm import QEMU

EXAMPLES = paths.CHECKOUT / "examples"
AWKWARD = "a,b=c <&> \"d\" 'e' $(f) é"


def example(name):
    return description.load(EXAMPLES / f"{name}.conf")


def values(argv, flag):
    return [argv[place + 1] for place, word in enumerate(argv) if word == flag]


@pytest.fixture
def everything(describe):
    """A description with every key that reaches QEMU, and awkward text in each that takes any."""
    return describe(
        firmware=DEBIAN_FIRMWARE,
        kernel=AWKWARD,
        initrd=AWKWARD,
        append=AWKWARD[:-2],
        disk=[f"raw {AWKWARD}", "qcow2 b"],
        root_directory=AWKWARD,
        console=AWKWARD,
        cpus=4,
        nodes=2,
        queues=2,
        qemu=f"/usr/bin/{QEMU}",
        qemu_options="-name '<a b>'",
    )


def test_a_shell_gets_the_printed_command_line_unchanged(everything, bifrost_vm):
    printed = bifrost_vm("qemu", everything).stdout
    words = output(["sh", "-c", f"printf '%s\\0' {printed}"]).split("\0")[:-1]
    assert words == qemu.command(description.load(everything))


@pytest.mark.parametrize("platform", ["snp", "tdx"])
def test_qemu_accepts_the_guest_object(platform):
    """QEMU makes the object from its properties before it needs KVM."""
    (guest,) = (word for word in qemu.command(example(platform)) if "qom-type" in word)
    if qemu.GUEST_OBJECTS[platform] not in output([QEMU, "-object", "help"]):
        pytest.skip("this QEMU is older than TDX; LAB_QEMU=backports is not")

    def status(properties):
        argv = [
            QEMU,
            "-M",
            "none",
            "-preconfig",
            "-display",
            "none",
            "-qmp",
            "stdio",
            "-object",
            properties,
        ]
        script = b'{"execute": "qmp_capabilities"} {"execute": "quit"}'
        return subprocess.run(argv, input=script, capture_output=True, check=False).returncode

    assert status(guest) == 0
    assert status(json.dumps({**json.loads(guest), "no-such": 1})) == 1


@pytest.mark.parametrize("platform", ["snp", "tdx"])
def test_a_real_cvm_in_the_lab(platform):
    def command(**fields):
        return Machine(platform=platform, **fields).command(Path("k"), Path("d"), 2, "null")

    real, plain = command(), command(confidential=False)
    assert "confidential-guest-support=cc0" in values(real, "-machine")
    assert values(real, "-bios") == [str(DEBIAN_FIRMWARE)]
    assert values(real, "-accel") == values(plain, "-accel") == ["kvm"]
    assert "swiotlb=force" not in " ".join(real + plain)
    assert "cc0" not in " ".join(plain)
    with pytest.raises(BifrostError, match="only TCG counts"):
        command(count_instructions=True)


def validate(domain, directory):
    file = directory / "domain.xml"
    ET.ElementTree(domain).write(file)
    output(["virt-xml-validate", file, "domain"])


@pytest.mark.parametrize("name", ["snp", "tdx", "emulated"])
def test_libvirt_validates_the_examples(name, tmp_path):
    domain = ET.fromstring(libvirt.domain_xml(example(name)))
    assert domain.find("memoryBacking/access").get("mode") == "shared"
    driver = domain.find("devices/interface/driver")
    assert (driver.get("iommu"), driver.get("rx_queue_size")) == ("on", "1024")
    security = domain.find("launchSecurity")
    if name == "snp":
        assert security.attrib == {"type": "sev-snp", "kernelHashes": "yes"}
    if name == "tdx":
        assert (security.get("type"), security.findtext("policy")) == ("tdx", "0x10000000")
        # Debian 13's schema is older than TDX.
        domain.remove(security)
    validate(domain, tmp_path)

    domain.find("devices/interface/driver").set("iommu", "maybe")
    with pytest.raises(BifrostError, match="fails to validate"):
        validate(domain, tmp_path)


def test_text_stays_text_in_xml(everything, bifrost_vm, tmp_path):
    domain = ET.fromstring(bifrost_vm("libvirt", everything).stdout)
    validate(domain, tmp_path)
    assert domain.findtext("os/kernel") == str(tmp_path / AWKWARD)
    assert domain.findtext("os/cmdline") == description.load(everything).cmdline
    assert [cell.get("cpus") for cell in domain.iter("cell")] == ["0-1", "2-3"]


def test_what_is_measured_is_what_boots():
    vm = example("snp")
    booted = qemu.command(vm)
    _, *words = shlex.split(measurement.recipe(vm))
    measured = dict(word.removeprefix("--").split("=", 1) for word in words)
    same = {"ovmf": "bios", **{x: x for x in ("kernel", "initrd", "append")}}
    for option, flag in same.items():
        assert [measured[option]] == values(booted, f"-{flag}")
    assert "zcio=256M" in measured["append"]
    assert (measured["vcpu-type"], values(booted, "-cpu")) == ("EPYC-Milan", ["EPYC-Milan-v2"])

    vm = example("tdx")
    metadata = json.loads(measurement.recipe(vm))
    assert [metadata["direct"]["cmdline"]] == values(qemu.command(vm), "-append")


def measured_model(model):
    words = shlex.split(measurement.recipe(replace(example("snp"), cpu=model)))
    return dict(word.split("=", 1) for word in words[1:])["--vcpu-type"]


@pytest.fixture(scope="module")
def models():
    """The properties of each of QEMU's EPYC models."""
    names = re.findall(r"(?m)^\s*(EPYC\S*)", output([QEMU, "-cpu", "help"]))
    expand = (
        {
            "execute": "query-cpu-model-expansion",
            "arguments": {"type": "static", "model": {"name": name}},
            "id": name,
        }
        for name in names
    )
    script = map(json.dumps, [{"execute": "qmp_capabilities"}, *expand, {"execute": "quit"}])
    argv = [QEMU, "-M", "none", "-display", "none", "-qmp", "stdio"]
    done = subprocess.run(argv, input="".join(script), capture_output=True, text=True, check=True)
    answers = map(json.loads, done.stdout.splitlines())
    return {each["id"]: each["return"]["model"]["props"] for each in answers if "id" in each}


def test_the_example_has_vaes_and_the_check_knows_which_models_lack_it(models):
    assert models[example("snp").cpu]["vaes"]
    for name, properties in models.items():
        assert bool(WITHOUT_VAES.fullmatch(name)) != properties["vaes"], name


def test_a_model_is_measured_under_a_name_with_the_same_signature(models):
    assert measured_model("EPYC-Genoa-v2") == "EPYC-Genoa"
    for name, properties in models.items():
        for field in ("family", "model", "stepping"):
            assert models[measured_model(name)][field] == properties[field]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernel_hashes": False}, "nor zcio= is measured"),
        ({"cpu": None}, "name one"),
        ({"platform": "kvm"}, "no measurement"),
    ],
)
def test_no_misleading_measurement(change, message):
    with pytest.raises(DescriptionError, match=message):
        measurement.recipe(replace(example("snp"), **change))
