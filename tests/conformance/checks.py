# SPDX-License-Identifier: BSD-3-Clause
"""A transfer that must arrive intact and merged, and the means to send it by another path."""

from contextlib import closing, contextmanager

from support.prpr import counting
from support.traffic import send

SIZE = 1 << 19


def capturing(host, *arguments, **keywords):
    return closing(host.remote.module("support.capture").Capture(*arguments, **keywords))


def receive(connection, size=SIZE):
    """Send to the guest, which checks every byte."""
    traffic = connection.host.traffic
    reader = connection.host.tools.Background(traffic.receive, connection.inside, size, False)
    assert send(connection.outside, size, secret=False) == 0
    assert reader.outcome() == (size, False)


def assert_merged(connection, segment_size):
    """Most of a transfer merges, and the guest sees each packet that the host says it made."""
    host = connection.host
    with capturing(host) as capture, counting(host.guest) as rise:
        receive(connection)
        sizes = capture.segment_sizes()
    assert rise["merged_segments"] > SIZE / segment_size / 2
    assert len(sizes) == rise["merged_packets"]
    assert max(sizes) == segment_size
    assert rise["bad_checksums"] == rise["dropped_segments"] == 0


@contextmanager
def flows(switch, *rules):
    """Add OpenFlow rules for the block. Unless they say otherwise, they come before NORMAL."""
    try:
        for rule in rules:
            switch.ofctl("add-flow", "-OOpenFlow13", f"cookie=1,{rule}")
        switch.appctl("revalidator/purge")
        yield
    finally:
        switch.ofctl("del-flows", "cookie=1/-1")
        switch.appctl("revalidator/purge")
