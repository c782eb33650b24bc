# SPDX-License-Identifier: BSD-3-Clause
"""What Linux rewrites in the assembly when it boots on a Zen."""

import pytest
from bifrost.build.cipher import IMPLEMENTATIONS, Implementation, assemble
from bifrost.errors import BifrostError
from bifrost.steps import output

from cipher.disassembly import LINE

# Prefetches in a file's main loops: those that only other CPUs run, and those that all do.
PREFETCHES = {"aesni": (8, 0), "aesni_avx": (8, 0), "vaes_avx2": (2, 0), "vaes_avx512": (0, 2)}


def listing(source: str, *, zen: bool) -> dict[str, tuple[str, str]]:
    """Map each offset to the encoding and the text of its instruction."""
    text = output(["objdump", "-d", "-w", "-M", "intel", assemble(source, zen=zen)])
    return {offset: (encoding, words) for offset, encoding, words in LINE.findall(text)}


@pytest.mark.parametrize("implementation", IMPLEMENTATIONS, ids=lambda each: each.name)
def test_zen_only_has_nops_in_place_of_prefetches(implementation: Implementation) -> None:
    source = implementation.source(patched=True)
    other, zen = (listing(source, zen=each) for each in (False, True))
    assert other.keys() == zen.keys()
    changed = [offset for offset in other if other[offset][0] != zen[offset][0]]
    for offset in changed:
        assert (other[offset][1].split()[0], zen[offset][1].split()[0]) == ("prefetcht0", "nop")
    kept = sum(words.startswith("prefetch") for _, words in zen.values())
    assert (len(changed), kept) == PREFETCHES.get(implementation.name, (0, 0))
    assert implementation.differs_on_zen() == bool(changed)


@pytest.mark.parametrize("zen", [False, True])
def test_a_feature_that_is_not_traced_does_not_assemble(zen: bool) -> None:
    source = IMPLEMENTATIONS[0].source(patched=True)
    with pytest.raises(BifrostError, match="non-constant expression"):
        assemble(source.replace("X86_FEATURE_ZEN", "X86_FEATURE_ZEN3"), zen=zen)
