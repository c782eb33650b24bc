# SPDX-License-Identifier: BSD-3-Clause
"""An unmodified OpenSSL program gets zero copy."""

import itertools

import pytest
from bifrost.errors import BifrostError
from bifrost.lab.counters import bounces, counting, unbounced_share
from bifrost.lab.measure import measure
from bifrost.lab.stream import Stream, transfer

from support.leaks import renew_ring
from support.marks import full, sampled

SIZE = 2 << 20
# The sample has each pair of values.
TRANSFERS = sampled(
    itertools.product(
        ["receive", "send", "sendfile"], ["1.2", "1.3"], [128, 256], ["ipv4", "ipv6"]
    ),
    ("receive", "1.2", 128, "ipv4"),
    ("receive", "1.3", 256, "ipv6"),
    ("send", "1.2", 256, "ipv4"),
    ("send", "1.3", 128, "ipv6"),
    ("sendfile", "1.2", 128, "ipv6"),
    ("sendfile", "1.3", 256, "ipv4"),
)


@pytest.fixture(scope="module")
def guest(boot):
    with boot(zcio="64M", port={"prpr": "on"}) as running:
        yield running


@pytest.mark.parametrize(("direction", "version", "bits", "family"), TRANSFERS)
def test_transfer_is_zero_copy(guest, direction, version, bits, family):
    if direction == "receive":
        renew_ring(guest)
    with counting(guest) as counts, bounces(guest) as bounced:
        transfer(guest, Stream(direction, SIZE, version, bits, family == "ipv6"))
    side = "rx" if direction == "receive" else "tx"
    assert counts[f"{side}_zero_copy_bytes"] > 0.98 * SIZE, +counts
    assert bounced["bytes"] < 0.1 * SIZE
    if side == "rx":
        assert unbounced_share(guest) >= 1
    else:
        assert counts["dma_direct_bytes"] > 0.9 * SIZE


@pytest.mark.parametrize("direction", [full("receive"), "send"])
@pytest.mark.baseline
def test_swiotlb_really_is_skipped(boot, direction):
    """By the count of swiotlb itself, with a stock CVM as the control."""

    def bounced(**fields):
        with boot(3, count_instructions=True, port={"prpr": "on"}, **fields) as counted:
            return measure(counted, direction, SIZE).bounced_per_byte

    assert bounced(zcio="64M") < 0.05
    assert bounced(kernel="stock") >= 1


@pytest.mark.full
def test_a_benchmark_without_zero_copy_is_an_error(boot):
    with (
        boot(3, zcio="lots", count_instructions=True) as refused,
        pytest.raises(BifrostError, match="zero copy was not in use"),
    ):
        measure(refused, "receive", SIZE)
