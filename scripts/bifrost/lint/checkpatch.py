# SPDX-License-Identifier: BSD-3-Clause
"""Linux's and OVS's own style checkers, on our files and patches for each.

Neither asks for a Signed-off-by: that is a person's statement, made by whoever submits a patch.
"""

import difflib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .. import paths
from ..build.source import LINUX, OVS
from .files import OVS_GLUE, is_kernel
from .tool import findings


def check_linux(files: list[Path]) -> Iterator[str]:
    """Check strictly, as the networking maintainers do."""
    tree = LINUX.upstream()
    checkpatch = [
        # In a git checkout, it would take a committed patch for a source file.
        *("env", "GIT_DIR=/nonexistent"),
        str(tree / "scripts/checkpatch.pl"),
        f"--root={tree}",
        "--strict",
        "--terse",
        "--show-types",
        "--no-summary",
        # No for_each macro can avoid the first. The second asks for an entry in MAINTAINERS.
        "--ignore=MACRO_ARG_REUSE,FILE_PATH_CHANGES",
        # It asks for kzalloc_obj(), which Linux 6.12 lacks.
        "--ignore=ALLOC_WITH_SIZEOF",
        # Debian's source has no history in which to look up the commit of a Fixes: tag.
        "--ignore=UNKNOWN_COMMIT_ID",
    ]
    yield from findings([*checkpatch, "--file", file] for file in files if is_kernel(file))
    patches = (file for file in files if file.match("patches/*/*.patch"))
    yield from findings([*checkpatch, "--no-signoff", patch] for patch in patches)


def _as_patch(file: Path, directory: Path) -> Path:
    """Write a patch that adds the file. OVS 3.5's --check-file fails any file, for its subject."""
    lines = (paths.CHECKOUT / file).read_text(errors="replace").splitlines(keepends=True)
    diff = difflib.unified_diff([], lines, "/dev/null", f"b/{file}")
    patch = directory / file
    patch.parent.mkdir(parents=True, exist_ok=True)
    patch.write_text("Subject: [PATCH] prpr: Add a file.\n\n---\n" + "".join(diff))
    return patch


def check_ovs(files: list[Path]) -> Iterator[str]:
    """Check the glue and the patches. libprpr is not OVS code."""
    checkpatch = ["python3", str(OVS.upstream() / "utilities/checkpatch.py")]
    with tempfile.TemporaryDirectory() as name:
        glue = [_as_patch(file, Path(name)) for file in files if file.is_relative_to(OVS_GLUE)]
        patches = (*glue, *OVS.patches())
        yield from findings([*checkpatch, "--skip-signoff-lines", patch] for patch in patches)
