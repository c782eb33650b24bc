# SPDX-License-Identifier: BSD-3-Clause
"""The exported series is fit for review: it reports its size, and Linux builds at each patch."""

import re
import shutil

import pytest
from bifrost import cache
from bifrost.build import export, kernel
from bifrost.build.source import LINUX
from bifrost.steps import output, step


def test_the_report_accounts_for_every_changed_line_of_linux():
    report = export.changed_lines(LINUX)
    print(*(f"{count:7} {topic}" for topic, count in report.most_common()), sep="\n")
    series = "".join(patch.read_text() for patch in LINUX.patches())
    stated = re.findall(r" (\d+) (?:insertions?\(\+\)|deletions?\(-\))", series)
    assert report.total() == sum(map(int, stated))
    assert min(report[topic] for topic in ("crypto", "mm", "net", "tls", "virtio_net")) > 0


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
