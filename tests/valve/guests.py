# SPDX-License-Identifier: BSD-3-Clause
"""The lab's guests, with no OVS."""

from support.guests import booted

GUEST_NETWORKS = ("10.77.0.2", "fd77::2")


class NoSwitch:
    """What a guest needs of a switch. The guest's peer is a namespace, and no port is made."""

    def __init__(self, directory, namespace):
        self.directory, self.inside, self.run = directory, namespace.inside, namespace.run

    def add_port(self, *_port):
        pass

    def vsctl(self, *_words):
        pass


def behind(link, socket):
    """Put the first valve's inside on a socket, and give the far sandbox the peer's addresses."""
    near, far = link.ends
    near.valve.settings["inside"] = f"vhost-user:{socket}"
    near.valve.peers[far.name]["networks"] = "10.77.0.1, fd77::1"
    far.valve.peers[near.name]["networks"] = ", ".join(GUEST_NETWORKS)
    far.sandbox.run(
        "ip address add 10.77.0.1/24 dev eth0; ip address add fd77::1/64 dev eth0 nodad"
    )
    for end in link.ends:
        end.valve.start()
    for end in link.ends:
        end.valve.wait_until_up()


def boot(link, namespace, **fields):
    return booted(NoSwitch(link.directory, namespace), **fields)


def succeeds(guest, command):
    return not guest.finish(guest.start(command)).status
