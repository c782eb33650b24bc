# SPDX-License-Identifier: BSD-3-Clause
"""The input from which existing tools compute what a guest's attestation should say."""

import json
import shlex

from .description import DescriptionError
from .vm import Vm


def _sev_snp_measure(vm: Vm) -> str:
    if not vm.kernel_hashes:
        raise DescriptionError("with kernel-hashes = no, neither the kernel nor zcio= is measured")
    if vm.cpu_model in {"host", "max"}:
        raise DescriptionError("the CPU model is measured; name one, such as cpu = EPYC-Milan")
    options = {
        "mode": "snp",
        "vcpus": vm.cpus,
        "vcpu-type": vm.cpu_model,
        "ovmf": vm.firmware,
        "kernel": vm.kernel,
        "initrd": vm.initrd,
        "append": vm.cmdline,
    }
    words = (f"--{name}={value}" for name, value in options.items() if value)
    return shlex.join(["sev-snp-measure", *words])


def _tdx_measure(vm: Vm) -> str:
    if not vm.initrd:
        raise DescriptionError("tdx-measure needs an initrd; add a line for: initrd")
    metadata = {
        "boot_config": {
            "cpus": vm.cpus,
            "memory": f"{vm.memory_mib}M",
            "bios": str(vm.firmware),
            # Only RTMR0 depends on these.
            "acpi_tables": "acpi_tables.bin",
        },
        "direct": {"kernel": str(vm.kernel), "initrd": str(vm.initrd), "cmdline": vm.cmdline},
    }
    return json.dumps(metadata, indent=2)


def recipe(vm: Vm) -> str:
    """Return a command line of sev-snp-measure, or the metadata file of tdx-measure."""
    if not vm.encrypted:
        raise DescriptionError(f"platform = {vm.platform} has no measurement; only snp and tdx do")
    return _sev_snp_measure(vm) if vm.platform == "snp" else _tdx_measure(vm)
