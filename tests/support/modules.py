# SPDX-License-Identifier: BSD-3-Clause
"""One-file kernel modules, for what a test cannot ask of a guest from user space."""

import shutil

from bifrost import cache, paths
from bifrost.build import kernel
from bifrost.steps import step


def build(source, flavour):
    """Return the module for a flavour, at a path that its guests can read."""
    built, name = kernel.build(flavour).parent, source.stem

    def fill(product):
        shutil.copy(source, product)
        (product / "Kbuild").write_text(f"obj-m := {name}.o\n")
        with cache.locked(kernel.work_dir(flavour)), step(f"Building {name}.ko") as current:
            kernel.configure(current, flavour)
            kernel.make(current, flavour, "modules_prepare")
            shutil.copy(built / "Module.symvers", kernel.objects(flavour))
            kernel.make(current, flavour, f"M={product}", "W=1e", "modules")

    key = cache.digest(built.name, source)
    return cache.entry(paths.PRODUCTS / f"{name}-{flavour}-{key}", fill) / f"{name}.ko"
