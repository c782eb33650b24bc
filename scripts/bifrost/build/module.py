# SPDX-License-Identifier: BSD-3-Clause
"""prpr_guest.ko and other modules, built out of tree against a lab kernel."""

import shutil
from pathlib import Path

from .. import cache, paths
from ..steps import step
from . import kernel

SOURCE = paths.CHECKOUT / "kernel/prpr_guest"


def build_from(source: Path, flavour: str) -> Path:
    """Return the module that a directory is named after, at a path that guests can read."""
    built, name = kernel.build(flavour).parent, f"{source.name}.ko"

    def fill(product: Path) -> None:
        # Kbuild writes beside the source, and the checkout is read-only.
        directory = shutil.copytree(source, product / "source")
        title = f"Building {name} for the {flavour} kernel"
        with cache.locked(kernel.work_dir(flavour)), step(title) as current:
            # The kernel may have come from the cache, with its objects gone or out of date.
            kernel.configure(current, flavour)
            kernel.make(current, flavour, "modules_prepare")
            shutil.copy(built / "Module.symvers", kernel.objects(flavour))
            kernel.make(current, flavour, f"M={directory}", "W=1e", "modules")
        shutil.copy(directory / name, product)
        cache.remove(directory)

    key = cache.digest(built.name, source)
    return cache.entry(paths.PRODUCTS / f"{source.name}-{flavour}-{key}", fill) / name


def build(flavour: str) -> Path:
    """Return prpr_guest.ko for a flavour."""
    module = build_from(SOURCE, flavour)
    cache.publish(module, kernel.published("prpr_guest", flavour) + ".ko")
    return module
