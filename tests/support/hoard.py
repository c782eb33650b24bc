# SPDX-License-Identifier: BSD-3-Clause
"""A switch whose mempools a test can empty."""

import re
import socket
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bifrost.build.programs import compile_c
from bifrost.lab.process import TIMEOUT, wait_for
from bifrost.lab.switch import SETTINGS
from bifrost.steps import output


def settings():
    """Return the other_config that loads the plug-in."""
    flags = output(["pkg-config", "--cflags", "libdpdk"]).split()
    plugin = compile_c(Path(__file__).with_name("hoard.c"), "-shared", "-fPIC", *flags)
    return {"dpdk-extra": f"{SETTINGS['dpdk-extra']} -d {plugin}"}


@contextmanager
def only(switch, port, left):
    """Leave a port's pool that many mbufs during the block.

    Those that were in use come back to a busy port's pool. Call what this yields to take them too.
    """
    pool = re.match(r"mempool <(.*)>@", switch.appctl("netdev-dpdk/get-mempool-info", port))[1]
    address = switch.directory / "hoard"
    wait_for("the plug-in", address.exists)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as control:

        def ask(request):
            control.sendto(request.encode(), str(address))
            assert control.recv(4) == b"done"

        control.settimeout(TIMEOUT)
        # Not an abstract address, which ovs-vswitchd's network namespace could not answer.
        reply_to = address.with_suffix(".reply")
        reply_to.unlink(missing_ok=True)
        control.bind(str(reply_to))
        take = partial(ask, f"{left} {pool}")
        take()
        try:
            yield take
        finally:
            ask("back")
