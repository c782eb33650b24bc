# SPDX-License-Identifier: BSD-3-Clause
"""Benchmarks that each answer one question, and print their own table."""
