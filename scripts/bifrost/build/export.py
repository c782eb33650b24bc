# SPDX-License-Identifier: BSD-3-Clause
"""`make export`: the Linux series with our own files in it, for git am. This runs on the host."""

import argparse
import difflib
import os
import posixpath
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

from .. import paths
from ..errors import BifrostError
from ..steps import say
from . import outline
from .source import LINUX, Project

REFERENCE = re.compile(r'^\s*(?:#\s*include|source)\s+[<"]([^>"]+)[>"]', re.MULTILINE)
KBUILD_ITEM = re.compile(r"(?<=\s)([\w/-]+)(\.o|/)(?=\s)")


def git_apply(patch: str, *options: str, tree: Path) -> "subprocess.CompletedProcess[str]":
    """Run git apply, which allows no fuzz and changes every file or none."""
    if not shutil.which("git"):
        raise BifrostError("git is missing; install it")
    return subprocess.run(
        ["git", "apply", "--whitespace=nowarn", "--no-ignore-whitespace", *options],
        input=patch,
        cwd=tree,
        # In a directory below the top of some repository, git would skip every file.
        env={**os.environ, "GIT_DIR": os.devnull},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )


def _named_by(name: str, text: str) -> Iterator[str]:
    """Yield the files that some lines of a file may include, source, build or list."""
    directory = posixpath.dirname(name)
    for target in REFERENCE.findall(text):
        for base in (directory, "include", ""):
            yield posixpath.normpath(posixpath.join(base, target))
    if posixpath.basename(name) in ("Makefile", "Kbuild"):
        for stem, kind in KBUILD_ITEM.findall(text):
            for ending in ("/Makefile", "/Kbuild") if kind == "/" else (".c", ".S"):
                yield posixpath.join(directory, stem + ending)
    if posixpath.basename(name) == "index.rst":
        for page in text.split():
            yield posixpath.join(directory, f"{page}.rst")


def _needed_by(patch: str, ours: dict[str, str]) -> set[str]:
    """Return those of our files that a patch's new lines lead to."""
    pending = [
        (name, "".join(f"{text}\n" for text in outline.changed(diff)))
        for name, diff in outline.diffs(patch)
    ]
    needed: set[str] = set()
    while pending:
        found = set(_named_by(*pending.pop())).intersection(ours) - needed
        needed |= found
        pending += [(name, ours[name]) for name in found]
    return needed


def _creation(name: str, text: str) -> str:
    hunk = difflib.unified_diff([], re.findall(r".*\n|.+", text), "/dev/null", f"b/{name}")
    end = "\n\\ No newline at end of file\n" if text[-1:] not in ("\n", "") else ""
    return f"diff --git a/{name} b/{name}\nnew file mode 100644\n{''.join(hunk)}{end}"


def _extended(patch: str, creations: Collection[str], place: str) -> str:
    head, rest = patch.split("\n---\n", 1)
    diffs = rest[rest.index("diff --git ") :] + "".join(creations)
    stat = git_apply(diffs, "--stat", "--summary", tree=paths.CHECKOUT)
    if stat.returncode:
        raise BifrostError(f"patch {place} is damaged: {stat.stderr.strip()}")
    return f"{head.replace('[PATCH]', f'[PATCH {place}]', 1)}\n---\n{stat.stdout}\n{diffs}"


def whole_series(project: Project) -> dict[str, str]:
    """Return each patch by name. A file of ours is in the first that needs it, or in the last."""
    ours = {str(name): file.read_text("utf-8") for name, file in project.overlay().items()}
    patches = project.patches()
    series = {}
    for number, file in enumerate(patches, 1):
        patch = file.read_text("utf-8")
        names = sorted(ours if file == patches[-1] else _needed_by(patch, ours))
        creations = [_creation(name, ours.pop(name)) for name in names]
        series[file.name] = _extended(patch, creations, f"{number:02}/{len(patches):02}")
    return series


def main(arguments: list[str]) -> int:
    """Write the series to a directory."""
    default = paths.OUT / "series"
    parser = argparse.ArgumentParser(prog="make export ARGS=", description="Export the series.")
    parser.add_argument("directory", nargs="?", type=Path, help="new or empty; build/out/series")
    chosen = parser.parse_args(arguments).directory
    directory = chosen.expanduser() if chosen else default
    series = whole_series(LINUX)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if chosen and any(directory.iterdir()):
            raise BifrostError(f"{directory} is not empty")
        for stale in directory.glob("*.patch"):
            stale.unlink()
        for name, patch in series.items():
            (directory / name).write_text(patch, "utf-8")
    except OSError as error:
        raise BifrostError(f"cannot write to {directory}: {error.strerror}") from error
    say(f"Wrote {len(series)} patches for Linux {LINUX.line} to {directory}")
    say("Lines that they add to Linux's own files or remove from them:")
    for topic, count in outline.changed_lines(LINUX.line, LINUX.patches()).items():
        say(f"{count:7} {topic}")
    return 0
