# SPDX-License-Identifier: BSD-3-Clause
"""An unmodified OpenSSL program gets zero copy."""

import pytest
from bifrost.errors import BifrostError
from bifrost.lab.counters import bounces, counting, unbounced_share
from bifrost.lab.measure import measure
from bifrost.lab.stream import Stream, transfer

SIZE = 2 << 20


@pytest.fixture(scope="module")
def guest(boot):
    with boot(zcio="64M", port={"prpr": "on"}) as running:
        yield running


@pytest.mark.parametrize("direction", ["receive", "send", "sendfile"])
@pytest.mark.parametrize("version", ["1.2", "1.3"])
@pytest.mark.parametrize("bits", [128, 256])
@pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
def test_transfer_is_zero_copy(guest, direction, version, bits, ipv6):
    with counting(guest) as counts, bounces(guest) as bounced:
        transfer(guest, Stream(direction, SIZE, version, bits, ipv6))
    side = "rx" if direction == "receive" else "tx"
    assert counts[f"{side}_zero_copy_bytes"] > 0.98 * SIZE, +counts
    assert bounced["bytes"] < 0.1 * SIZE
    if side == "rx":
        assert unbounced_share(guest) >= 1
    else:
        assert counts["dma_direct_bytes"] > 0.9 * SIZE


@pytest.mark.parametrize("direction", ["receive", "send"])
@pytest.mark.baseline
def test_swiotlb_really_is_skipped(boot, direction):
    """By the count of swiotlb itself, with a stock CVM as the control."""

    def bounced(**fields):
        with boot(3, count_instructions=True, port={"prpr": "on"}, **fields) as counted:
            return measure(counted, direction, SIZE).bounced_per_byte

    assert bounced(zcio="64M") < 0.05
    assert bounced(kernel="stock") >= 1


def test_a_benchmark_without_zero_copy_is_an_error(boot):
    with (
        boot(3, zcio="lots", count_instructions=True) as refused,
        pytest.raises(BifrostError, match="zero copy was not in use"),
    ):
        measure(refused, "receive", SIZE)
