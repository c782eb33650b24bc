# SPDX-License-Identifier: BSD-3-Clause
"""These tests play the host of their own guest, through the file that backs its memory.

Each attack is a function that returns whether it worked. A test runs it against the hostile kernel,
where it must not, and again with the fewest defences off that let it work.
"""
