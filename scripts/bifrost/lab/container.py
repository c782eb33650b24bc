# SPDX-License-Identifier: BSD-3-Clause
"""A container in a guest, behind a bridge and NAT."""

from .. import paths
from .guest import Guest
from .stream import Stream

NETWORK = paths.CHECKOUT / "scripts/guest/container"
NAMESPACE, ADDRESS = "container", "172.17.0.2"


class ContainedStream(Stream):
    """A transfer whose server is in the container. The client dials the guest's address."""

    def command(self, role: str, guest: Guest, port: int) -> list[str]:
        """Return the command line of the server or of the client."""
        argv = super().command(role, guest, port)
        if role != "server":
            return argv
        inside = (ADDRESS if word == guest.ipv4 else word for word in argv)
        return ["ip", "netns", "exec", NAMESPACE, *inside]
