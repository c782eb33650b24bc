# SPDX-License-Identifier: BSD-3-Clause
"""`make bench`: the plan of an evaluation, and its runs."""
