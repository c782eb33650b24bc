# SPDX-License-Identifier: BSD-3-Clause
"""Linux builds at each patch of the exported series."""

import re
import shutil

import pytest
from bifrost import cache
from bifrost.build import export, kernel
from bifrost.build.source import LINUX
from bifrost.steps import output, step


@pytest.mark.full
def test_linux_builds_at_every_patch():
    """ZCIO is on from the patch that adds it. Kconfig ignores the setting before that."""
    built = kernel.build("bifrost").parent
    tree, has_zcio = LINUX.work_dir("every-patch"), []
    with cache.locked(tree), step("Building at every patch") as current:
        cache.remove(tree)
        LINUX.copy("every-patch", link=True)
        objects = tree / ".objects"
        objects.mkdir()
        if kernel.objects("stock").exists():
            output(["cp", "-aT", kernel.objects("stock"), objects])
        for name, patch in export.whole_series(LINUX).items():
            assert not export.git_apply(patch, tree=tree).returncode, name
            shutil.copy(built / ".config", objects)
            kernel.kbuild(current, tree, objects, "olddefconfig", "bzImage")
            has_zcio.append("CONFIG_ZCIO=y" in (objects / ".config").read_text())
        warnings = re.findall(r".*warning: .*", current.log.read_text())
        cache.remove(tree)
    assert has_zcio == sorted(has_zcio)
    assert has_zcio[-1]
    assert not warnings
