# SPDX-License-Identifier: BSD-3-Clause
"""QEMU's command line, libvirt's XML and the measurement's inputs, checked without hardware."""

import base64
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
LAUNCH_KEYS = {
    "snp": {
        "policy": "0x130000",
        "host_data": "ab" * 32,
        "id_block": "00" * 90 + "13" + "00" * 5,
        "id_auth": "cd" * 4096,
        "guest_visible_workarounds": "ef" * 16,
        "author_key": "yes",
        "vcek": "no",
    },
    "tdx": {"mrconfigid": "ab" * 48, "mrowner": "cd" * 48, "mrownerconfig": "ef" * 48},
}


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
        disk=[f"raw {AWKWARD}", "qcow2 b", "read-only direct raw /dev/vg/none"],
        seed=AWKWARD,
        vsock=7,
        mtu=9000,
        cpu="EPYC-v4,+vaes,-rdseed,-pmu",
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


@pytest.mark.parametrize(("platform", "more"), [("snp", {}), ("tdx", {"quote_port": 4050})])
def test_qemu_accepts_the_guest_object(describe, platform, more):
    """QEMU makes the object from its properties before it needs KVM."""
    vm = description.load(describe(platform=platform, **LAUNCH_KEYS[platform], **more))
    plain, guest = (
        next(word for word in qemu.command(each) if "qom-type" in word)
        for each in (example(platform), vm)
    )
    for name in vm.launch_data:
        data = base64.b64decode(json.loads(guest)[name])
        assert data.hex() == LAUNCH_KEYS[platform][name.replace("-", "_")]
    if platform == "snp":
        wanted = {"policy": 0x130000, "author-key-enabled": True, "vcek-disabled": True}
        assert wanted.items() <= json.loads(guest).items()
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

    assert status(plain) == status(guest) == 0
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


@pytest.mark.parametrize("name", ["snp", "tdx", "emulated", "prpr"])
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
    disks = [(each.get("type"), each.find("readonly") is not None) for each in domain.iter("disk")]
    assert disks == [("file", False), ("file", False), ("block", True), ("file", True)]
    flags = {each.get("name"): each.get("policy") for each in domain.iter("feature")}
    assert flags == {"vaes": "require", "rdseed": "disable"}
    assert domain.find("features/pmu").get("state") == "off"
    assert domain.find("devices/interface/mtu").get("size") == "9000"
    assert domain.find("devices/vsock/cid").get("address") == "7"


def test_libvirt_is_given_snps_launch_data(describe, tmp_path):
    vm = description.load(describe(platform="snp", **LAUNCH_KEYS["snp"]))
    domain = ET.fromstring(libvirt.domain_xml(vm))
    validate(domain, tmp_path)
    security = domain.find("launchSecurity")
    assert (security.get("authorKey"), security.get("vcek")) == ("yes", "no")
    assert security.findtext("policy") == "0x130000"
    assert base64.b64decode(security.findtext("hostData")).hex() == "ab" * 32


@pytest.mark.parametrize("confidential", [True, False])
def test_every_virtio_device_of_a_cvm_uses_the_dma_api(everything, confidential):
    vm = replace(description.load(everything), confidential=confidential)
    devices = values(qemu.command(vm), "-device")
    assert ["iommu_platform=on" in device for device in devices] == [confidential] * 7
    drivers = ET.fromstring(libvirt.domain_xml(vm)).iterfind("devices/*/driver[@iommu='on']")
    assert len(list(drivers)) == 7 * confidential


@pytest.mark.parametrize("platform", ["emulated", "snp", "tdx"])
@pytest.mark.parametrize("how", [{"uki": "/u"}, {"boot": "disk"}])
def test_a_ukis_command_line_is_not_replaced(describe, platform, how):
    keys = {"kernel": None, "firmware": "f", "disk": ["raw a", "raw b"], **how}
    vm = description.load(describe(platform=platform, **keys))
    argv, domain = qemu.command(vm), ET.fromstring(libvirt.domain_xml(vm))
    assert (values(argv, "-append"), domain.find("os/cmdline")) == ([], None)
    programs = [each.text for each in domain.iter("kernel")]
    assert values(argv, "-kernel") == programs == ["/u"] * ("uki" in how)
    first = ["boot" in how, False]
    assert ["bootindex" in device for device in values(argv, "-device")[:2]] == first
    assert [disk.find("boot") is not None for disk in domain.iter("disk")] == first
    for text in (" ".join(argv), libvirt.domain_xml(vm)):
        assert ("swiotlb=force" in text) == (platform == "emulated")


def test_qemu_opens_each_kind_of_disk(describe, tmp_path):
    (tmp_path / AWKWARD).mkdir()
    (tmp_path / AWKWARD / "user-data").write_text("#cloud-config\n")
    for name in ("firmware", "a", "b"):
        (tmp_path / name).write_bytes(bytes(1 << 16))
    keys = {"kernel": None, "firmware": "firmware", "boot": "disk", "seed_directory": AWKWARD}
    vm = description.load(describe(disk=["raw a", "read-only raw b"], **keys))
    argv = [*qemu.command(replace(vm, nics=()), "null"), "-S", "-monitor", "stdio"]
    devices = (f"/machine/peripheral-anon/device[{number}]/virtio-backend" for number in range(3))
    writes = (f'qemu-io -d {device} "write -P 7 0 512"\n' for device in devices)
    # Only the partition's first sector: QEMU drops what it prints into a full pipe.
    script = "".join([*writes, f'qemu-io disk2 "read -v {63 * 512} 512"\nquit\n'])
    done = subprocess.run(argv, input=script, capture_output=True, text=True, check=True)
    assert [(tmp_path / name).read_bytes()[0] for name in "ab"] == [7, 0]
    assert (done.stdout + done.stderr).count("is read-only") == 2
    dump = re.findall(r"[0-9a-f]{8}:  ((?:[0-9a-f]{2} ){16})", done.stdout)
    assert b"CIDATA     FAT16" in bytes.fromhex("".join(dump))


def test_a_seed_moves_no_other_device(describe, tmp_path):
    """A guest names its NICs after their slots, and loses its seed after the first boot."""
    for name in ("firmware", "a", "b"):
        (tmp_path / name).write_bytes(bytes(1 << 16))

    def slot_of_the_next_device(**keys):
        keys |= {"kernel": None, "firmware": "firmware", "boot": "disk"}
        vm = replace(description.load(describe(**keys)), nics=())
        argv = [*qemu.command(vm, "null"), "-device", "virtio-rng-pci,id=next"]
        argv += ["-S", "-monitor", "stdio"]
        script = "qom-get next addr\nquit\n"
        done = subprocess.run(argv, input=script, capture_output=True, text=True, check=True)
        return re.search(r"^\d+$", done.stdout, re.MULTILINE)[0]

    usual = slot_of_the_next_device(disk="raw a")
    assert slot_of_the_next_device(disk="raw a", seed="b") == usual
    assert slot_of_the_next_device(disk=["raw a", "raw b"]) != usual


@pytest.mark.parametrize(
    ("printer", "keys", "key"),
    [
        (libvirt.domain_xml, {"seed_directory": "d"}, "seed-directory"),
        (libvirt.domain_xml, {"platform": "tdx", "quote_port": 4050}, "quote-port"),
        (measurement.recipe, {"platform": "snp", "host_debug": "yes"}, "host-debug"),
        (measurement.recipe, {"platform": "tdx", "kernel": None, "uki": "u"}, "uki"),
        (
            measurement.recipe,
            {"platform": "snp", "kernel": None, "boot": "disk", "disk": "raw a"},
            "boot = disk",
        ),
    ],
)
def test_a_key_that_an_output_cannot_express_is_refused_by_name(describe, printer, keys, key):
    with pytest.raises(DescriptionError, match=key):
        printer(description.load(describe(**keys)))


def test_measure_says_what_else_a_report_must_have(describe):
    keys = {"platform": "snp", "firmware": "elsewhere"}
    plain = measurement.command(description.load(describe(cpu="EPYC-v4", **keys)))
    file = describe(cpu="EPYC-v4,+vaes", **keys, **LAUNCH_KEYS["snp"])
    assert measurement.command(description.load(file)).splitlines() == [
        plain,
        f"# The report must also have host-data {'ab' * 32}",
        "# The report must also have policy 0x130000",
    ]
    file = describe(platform="tdx", initrd="i", **LAUNCH_KEYS["tdx"])
    assert f"mrowner {'cd' * 48}\n" in measurement.command(description.load(file))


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
def models(tmp_path_factory):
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
    # The answers are more than a pipe holds, and QEMU quits without writing what did not fit.
    file = tmp_path_factory.mktemp("models") / "answers"
    with file.open("w") as stdout:
        subprocess.run(argv, input="".join(script), stdout=stdout, text=True, check=True)
    answers = map(json.loads, file.read_text().splitlines())
    return {each["id"]: each["return"]["model"]["props"] for each in answers if "id" in each}


def test_the_example_has_vaes_and_the_check_knows_which_models_lack_it(models):
    assert models[example("snp").cpu]["vaes"]
    for name, properties in models.items():
        assert bool(WITHOUT_VAES.fullmatch(name)) != properties["vaes"], name


def test_a_model_is_measured_under_a_name_with_the_same_signature(models):
    assert measured_model("EPYC-Genoa-v2") == measured_model("EPYC-Genoa,-vaes") == "EPYC-Genoa"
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
