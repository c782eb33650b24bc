# SPDX-License-Identifier: BSD-3-Clause
"""The figures that section 7 of the Bifrost paper (USENIX ATC 2023) states in its text."""

NOTE = (
    "The paper's figures are throughput, measured on other hardware with a 200 Gbit/s wire: "
    "SEV-ES with fewer interrupts on an AMD EPYC 7T83, and a simulated CVM with posted interrupts "
    "on an Intel Xeon Gold 5317."
)

# Throughput against the plain VM's, by workload and machine.
THROUGHPUT = {
    ("tls-receive-4", "AMD"): {"cvm": 0.7590, "zc": 0.9219, "prpr": 1.2110, "bifrost": 1.5355},
    ("tls-receive-4", "Intel"): {"cvm": 0.7297, "zc": 0.9741, "prpr": 1.0495, "bifrost": 1.6220},
    ("tls-send-4", "AMD"): {"cvm": 0.7697, "zc": 0.8863, "prpr": 0.7799, "bifrost": 0.8921},
    ("memcached-256k-4cpu", "AMD"): {"bifrost": 1.0826},
    ("memcached-256k-4cpu", "Intel"): {"cvm": 0.7256, "bifrost": 1.2150},
    # Its worst case, of all sizes.
    ("nginx-256k", "Intel"): {"bifrost": 0.972},
}

# What stands beside a workload of ours. The paper says only that Redis is like memcached.
NEAREST = {
    "tls-receive": "tls-receive-4",
    "tls-send": "tls-send-4",
    "memcached-256k": "memcached-256k-4cpu",
}

OTHER_FIGURES = "It puts OTTR at 2% of throughput at most, and pool use at 200 MB at most."


def beside(workload: str) -> dict[str, dict[str, float]]:
    """Return the paper's figures for a workload, or for its nearest, by machine."""
    name = NEAREST.get(workload, workload)
    return {machine: row for (each, machine), row in THROUGHPUT.items() if each == name}
