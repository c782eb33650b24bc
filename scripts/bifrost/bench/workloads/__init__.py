# SPDX-License-Identifier: BSD-3-Clause
"""What an evaluation asks of a guest: the servers, and the load on them."""
