# SPDX-License-Identifier: BSD-3-Clause
"""The error that users see."""


class LaunchError(Exception):
    """A failure with a known cause. It is printed without a traceback."""
