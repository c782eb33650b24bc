# SPDX-License-Identifier: BSD-3-Clause
"""Stored results, their goals, and the tables and plots that show them."""
