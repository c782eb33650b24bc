# SPDX-License-Identifier: BSD-3-Clause
"""The rigs that tests of more than one subject share."""
