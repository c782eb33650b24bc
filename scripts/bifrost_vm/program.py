# SPDX-License-Identifier: BSD-3-Clause
"""The host's programs, which may be missing."""

import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Union

from .errors import LaunchError


def run(argv: Sequence[Union[str, Path]]) -> str:
    """Run a short command and return what it printed."""
    try:
        done = subprocess.run(argv, capture_output=True, text=True, check=False)
    except OSError as error:
        raise LaunchError(f"cannot run {argv[0]}: {error.strerror}") from error
    if done.returncode:
        reason = (done.stderr or done.stdout).strip()
        raise LaunchError(f"`{shlex.join(map(str, argv))}` failed: {reason}")
    return done.stdout
