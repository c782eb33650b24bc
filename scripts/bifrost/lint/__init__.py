# SPDX-License-Identifier: BSD-3-Clause
"""`make lint`. A linter takes the checkout's files, and yields a text for each finding."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ..errors import BifrostError
from ..steps import say
from . import checkpatch, locks, python, shell, sparse, spdx, tidy
from .files import checkout_files

# The quick ones come first.
LINTERS: dict[str, Callable[[list[Path]], Iterator[str]]] = {
    "spdx": spdx.check,
    "shellcheck": shell.check,
    "ruff": python.check_ruff,
    "mypy": python.check_mypy,
    "checkpatch": checkpatch.check_linux,
    "ovs-checkpatch": checkpatch.check_ovs,
    "ovs-locks": locks.check,
    "clang-tidy": tidy.check,
    "sparse": sparse.check,
}


def main(arguments: list[str]) -> int:
    """Run the named linters, or all. One that fails does not stop the others."""
    for name in arguments:
        if name not in LINTERS:
            raise BifrostError(f"no linter is named {name!r}; use {', '.join(LINTERS)}")
    files = checkout_files()
    failed = []
    for name in arguments or LINTERS:
        say(f"==> {name}")
        try:
            findings = list(LINTERS[name](files))
        except BifrostError as error:
            findings = [str(error)]
        if findings:
            print(*findings, sep="\n", flush=True)
            failed.append(name)
    if failed:
        raise BifrostError(f"findings from: {', '.join(failed)}")
    return 0
