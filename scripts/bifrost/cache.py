# SPDX-License-Identifier: BSD-3-Clause
"""Cache entries: directories named after their inputs, which exist only when complete."""

import fcntl
import hashlib
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Union

from . import paths
from .steps import say


def files_in(directory: Path) -> list[Path]:
    """Return every file below a directory, in a stable order."""
    return sorted(path for path in directory.rglob("*") if path.is_file())


def digest(*inputs: Union[str, Path]) -> str:
    """Hash strings, and the relative names and contents of files and directories."""
    state = hashlib.sha256()

    def add(data: bytes) -> None:
        state.update(len(data).to_bytes(8, "little") + data)

    for item in inputs:
        if isinstance(item, str):
            add(item.encode())
            continue
        for file in [item] if item.is_file() else files_in(item):
            add(bytes(file.relative_to(item.parent)))
            add(file.read_bytes())
    return state.hexdigest()[:16]


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keep other builds out of a directory."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with directory.with_name(directory.name + ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"==> Waiting for another build in {paths.on_host(directory)}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def remove(directory: Path) -> None:
    """Delete a directory, if it is there."""
    if directory.exists():
        shutil.rmtree(directory)


def entry(directory: Path, fill: Callable[[Path], None]) -> Path:
    """Return the directory, after calling `fill` on an empty one if it is missing."""
    if not directory.exists():
        with locked(directory):
            if not directory.exists():
                partial = directory.with_name(directory.name + ".partial")
                remove(partial)
                partial.mkdir()
                fill(partial)
                partial.rename(directory)
    return directory


@contextmanager
def output(name: str) -> Iterator[Path]:
    """Give a path to create, which then replaces a file of build/out in one step."""
    paths.OUT.mkdir(parents=True, exist_ok=True)
    draft = paths.OUT / f".{uuid.uuid4()}"
    yield draft
    draft.replace(paths.OUT / name)


def publish(product: Path, name: str) -> None:
    """Link a product into build/out."""
    with output(name) as link:
        link.symlink_to(paths.on_host(product))
