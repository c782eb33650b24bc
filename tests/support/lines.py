# SPDX-License-Identifier: BSD-3-Clause
"""What differs between the lines of Linux, as far as a test can tell. `FACTS` is this line's."""

from typing import NamedTuple

import pytest
from bifrost.build.source import LINE

LACKS = {
    "6.12": {
        "rekeying without our patches",
        "kexec with a pool",
        "ciphers shown without root",
        "virtio-net page_pool",
    },
    "7.3": {"asynchronous AES-GCM", "check of a KeyUpdate's length"},
}


class Facts(NamedTuple):
    # The default kernel's name in build/out.
    image_name: str
    # How often a stock CVM's swiotlb copies each received byte.
    receive_bounces: int
    # The parameter of cryptomgr that leaves out the fuzzing self-tests.
    no_fuzzing_parameter: str
    # What the AVX-512 assembly calls its first last-round key, and its first two vectors.
    avx512_registers: tuple[str, str, str]


FACTS = {
    "6.12": Facts(
        image_name="bzImage",
        receive_bounces=2,
        no_fuzzing_parameter="noextratests",
        avx512_registers=("RNDKEYLAST0", "V0", "V1"),
    ),
    "7.3": Facts(
        image_name="bzImage-7.3",
        receive_bounces=1,
        no_fuzzing_parameter="noslowtests",
        avx512_registers=("LASTKEY0", "%zmm0", "%zmm1"),
    ),
}[LINE.name]


def has(feature):
    assert any(feature in lacking for lacking in LACKS.values())
    return feature not in LACKS[LINE.name]


def needs(feature):
    return pytest.mark.skipif(not has(feature), reason=f"Linux {LINE.name} has no {feature}")
