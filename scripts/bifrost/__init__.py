# SPDX-License-Identifier: BSD-3-Clause
"""Build, lab and benchmark tooling for Bifrost. It is for developers, and does not ship.

The modules at this level and in build/ may run on the host, so they need only Python 3.9. The other
packages run only in the Debian tree.
"""
