# SPDX-License-Identifier: BSD-3-Clause
"""`make apply` and `make export`, on those files of Linux that the series touches."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from bifrost import cache, paths
from bifrost.build import config_check, export, series
from bifrost.build.source import LINUX
from bifrost.steps import output

FIT = {**config_check.changes({}), "IPV6": "y", "AMD_MEM_ENCRYPT": "y"}


def make(target, *words):
    return subprocess.run(
        ["make", "-s", target],
        cwd=paths.CHECKOUT,
        env={**os.environ, "ARGS": shlex.join(map(str, words))},
        capture_output=True,
        text=True,
        check=False,
    )


def git(tree, *words):
    return output(["git", *series.IDENTITY, *words], tree)


def contents(tree):
    files = (file.relative_to(tree) for file in cache.files_in(tree))
    return {name: (tree / name).read_bytes() for name in files if name.parts[0] != ".git"}


def configure(file, **changes):
    lines = (f"CONFIG_{name}={value}\n" for name, value in {**FIT, **changes}.items() if value)
    file.write_text("".join(lines))


@pytest.fixture(scope="module")
def as_built():
    return LINUX.changed_files()


@pytest.fixture
def tree(tmp_path, as_built):
    top = tmp_path / "a user's linux"
    for name in (*as_built, "Makefile", "scripts/config"):
        if (LINUX.upstream() / name).exists():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(LINUX.upstream() / name, top / name)
    return top


def test_git_am_gives_the_tree_that_the_build_uses(tree, tmp_path, as_built):
    expected = {**contents(tree), **as_built}
    assert make("export", tmp_path / "series").returncode == 0
    git(tree, "init", "-q")
    git(tree, "add", ".")
    git(tree, "commit", "-qm", "Linux")
    git(tree, "am", "--whitespace=error", *cache.files_in(tmp_path / "series"))
    assert contents(tree) == expected
    subjects = git(tree, "log", "--format=%s").splitlines()
    assert len(subjects) == len(LINUX.patches()) + 1
    assert not [subject for subject in subjects if "PATCH" in subject]


def test_each_file_comes_with_the_first_patch_that_needs_it(tmp_path):
    steps = [
        ("mm/slab.c", "#include <linux/a.h>", {"include/linux/a.h", "include/linux/b.h"}),
        ("mm/Makefile", "obj-y += z/", {"mm/z/Makefile", "mm/z/one.c", "mm/z/own.h"}),
        ("net/Makefile", "obj-y += y/", {"net/y/Kbuild", "net/y/two.c"}),
        ("mm/Kconfig", 'source "mm/z/Kconfig"', {"mm/z/Kconfig"}),
        ("doc/index.rst", "   z", {"doc/z.rst"}),
        ("mm/swap.c", "#include <linux/b.h>", set()),
        ("mm/last.c", "hook();", {"mm/z/README"}),
    ]
    texts = {
        "include/linux/a.h": "#include <linux/b.h>\n",
        "mm/z/Makefile": "obj-y := one.o\n",
        "net/y/Kbuild": "obj-y := two.o\n",
        "mm/z/one.c": '#include <linux/a.h>\n#include "own.h"\n',
    }
    for number, (file, line, ours) in enumerate(steps):
        diff = f"diff --git a/{file} b/{file}\n--- a/{file}\n+++ b/{file}\n@@ -0,0 +1 @@\n+{line}\n"
        (tmp_path / f"{number}.patch").write_text(f"Subject: [PATCH] Step\n\n---\n{diff}")
        for name in ours:
            (tmp_path / "ours" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "ours" / name).write_text(texts.get(name, "no newline"))

    project = replace(LINUX, patch_dir=tmp_path, overlays={tmp_path / "ours": Path()})
    patches = export.whole_series(project).values()
    created = [set(re.findall(r"create mode 100644 (.*)", patch)) for patch in patches]
    assert created == [ours for *_, ours in steps]


def test_export_leaves_a_users_files_alone(tmp_path):
    (tmp_path / "0001-mine.patch").write_text("mine")
    before = contents(tmp_path)
    assert "is not empty" in make("export", tmp_path).stderr
    assert "cannot write to" in make("export", tmp_path / "0001-mine.patch").stderr
    assert contents(tmp_path) == before


def test_apply_gives_that_tree_too_and_can_be_repeated(tree, tmp_path, as_built):
    git(tmp_path, "init", "-q")  # The tree lies somewhere in another repository.
    expected = {**contents(tree), **as_built}
    for message in ("Applied", "has the series already"):
        done = make("apply", tree)
        assert done.returncode == 0, done.stderr
        assert message in done.stderr
        assert "No configuration was checked" in done.stderr
        assert contents(tree) == expected


def test_apply_prints_the_command_that_mends_the_configuration(tree):
    configure(tree / ".config", ZCIO=None, TLS=None, IPV6="m", ZCIO_TEST_SWITCHES="y")
    before = (tree / ".config").read_text()
    done = make("apply", tree)
    assert done.returncode
    assert set(re.findall(r"CONFIG_(\w+) is", done.stderr)) >= {"ZCIO", "TLS", "ZCIO_TEST_SWITCHES"}
    assert (tree / ".config").read_text() == before

    output(["sh", "-c", done.stdout])
    done = make("apply", tree)
    assert done.returncode == 0, done.stderr
    assert "has all that Bifrost needs" in done.stderr
    assert "warning" not in done.stderr


def test_a_configuration_may_have_modules_and_come_from_another_system(tree, tmp_path):
    config = tmp_path / "config"
    configure(config, TLS="m", VIRTIO_NET="m", AMD_MEM_ENCRYPT=None)
    config.write_text(
        "\ufeff" + config.read_text() + "\n# CONFIG_KASAN is not set\n", newline="\r\n"
    )
    done = make("apply", tree, "--config", config)
    assert done.returncode == 0, done.stderr
    assert "cannot be a confidential guest" in done.stderr


def test_what_zcio_depends_on_is_checked():
    assert config_check.changes({**FIT, "X86_64": "n"}) == {"X86_64": "y"}


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("Makefile", "# Linux\nVERSION = 6\nPATCHLEVEL = 1\n", "Linux 6.1; only 6.12 or 7.3"),
        ("Makefile", "all:\n", "not the top of a Linux source tree"),
        # The last patch fails, after all the others have fitted.
        ("drivers/net/virtio_net.c", "\n", "drivers/net/virtio_net.c: patch does not apply"),
        ("include/linux/zcio.h", "older\n", "another version of the series"),
        (".config", "all:\n", "is not a kernel configuration"),
    ],
)
def test_a_tree_that_does_not_fit_is_left_as_it_was(tree, file, text, cause):
    (tree / file).parent.mkdir(parents=True, exist_ok=True)
    (tree / file).write_text(text)
    before = contents(tree)
    done = make("apply", tree)
    assert done.returncode
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert contents(tree) == before


def test_a_configuration_that_is_named_must_exist(tree):
    before = contents(tree)
    assert "cannot read /missing" in make("apply", tree, "--config", "/missing").stderr
    assert contents(tree) == before
