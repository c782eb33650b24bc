# SPDX-License-Identifier: BSD-3-Clause
"""The guests that the benchmarks compare. Those without ZCIO run unpatched Linux."""

from dataclasses import replace

from ..lab.machine import DEFAULT_POOL, Machine

# The shipped default. A stock kernel does not ask for merging, so its port must insist.
PRPR = {"prpr": "guest"}
UNASKED = {"prpr": "on"}

CONFIGURATIONS = {
    "vanilla": Machine(kernel="stock", confidential=False),
    "cvm": Machine(kernel="stock"),
    "zc": Machine(zcio=DEFAULT_POOL),
    "prpr": Machine(kernel="stock", port=UNASKED),
    "bifrost": Machine(zcio=DEFAULT_POOL, port=PRPR),
}

# Port options that space out interrupts but merge nothing, and the reverse.
IRQ_ONLY = {**UNASKED, "prpr-max-segments": 1}
MERGE_ONLY = {**UNASKED, "prpr-irq-interval-us": 0}

# The five, and what tells their parts apart.
VARIANTS = {
    **CONFIGURATIONS,
    **{
        f"{name}+irq": replace(CONFIGURATIONS[name], port=IRQ_ONLY)
        for name in ("vanilla", "cvm", "zc")
    },
    **{
        f"{name}-no-irq": replace(CONFIGURATIONS[name], port=MERGE_ONLY)
        for name in ("prpr", "bifrost")
    },
    "no-ottr": replace(CONFIGURATIONS["bifrost"], kernel="no-ottr"),
    "no-pool": Machine(),
}
