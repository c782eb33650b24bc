# SPDX-License-Identifier: BSD-3-Clause
"""What single access adds to each main loop that the series changes, in executed instructions."""

import pytest
from bifrost.build.cipher import IMPLEMENTATIONS

from cipher.emulator import Emulator
from cipher.native import Native
from cipher.request import COUNTER, GHASH, KEY

# What counts, the bytes in one turn of the loop, and the most instructions that a turn may gain.
LOOPS = {
    "aesni": (Native, 128, {"enc": 0, "dec": 0}),
    "aesni_avx": (Native, 128, {"enc": 0, "dec": 0}),
    "vaes_avx2": (Emulator, 128, {"enc": 2, "dec": 4}),
    "vaes_avx512": (Emulator, 256, {"enc": 0, "dec": 4}),
}


def instructions(cipher, direction, length):
    private, traced = cipher.ram.private, cipher.ram.traced
    arguments = (private + KEY, private + COUNTER, private + GHASH, traced, traced + length, length)
    function = f"aes_gcm_{direction}_update_{cipher.implementation.name}"
    return cipher.machine.count(function, arguments)


@pytest.mark.parametrize("zen", [False, True], ids=["other", "zen"])
@pytest.mark.parametrize("key_bits", [128, 256])
@pytest.mark.parametrize("direction", ["enc", "dec"])
@pytest.mark.parametrize("name", [each.name for each in IMPLEMENTATIONS if each.name in LOOPS])
def test_instructions_in_the_loop(load, name, direction, key_bits, zen):
    machine, stride, added = LOOPS[name]
    turn = {}
    for patched in (False, True):
        cipher = load(name, machine, patched=patched, zen=zen)
        cipher.set_key(bytes(key_bits // 8))
        short, longer = (instructions(cipher, direction, turns * stride) for turns in (2, 3))
        turn[patched] = longer - short
    print(f"{stride} bytes take {turn[False]} instructions in stock, and {turn[True]} patched")
    assert 0 < turn[True] <= turn[False] + added[direction]
